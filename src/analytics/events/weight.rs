//! Roughly how much heap an event holds beyond the usual, so that a queue of them is bounded.

use serde_json::Value;

use super::{Event, ListedTool};

/// A map's first node, which even one member needs.
const OBJECT_BYTES: usize = 640;

pub(super) fn weigh(event: &Event) -> usize {
    let Event::Message(message) = event else {
        return 0;
    };
    let texts = message.intent.iter().chain(&message.error_message);
    let values = message.params.iter().chain(&message.result);
    let weights = texts.map(text).chain(values.map(value));
    weights.chain(message.listed_tools.iter().map(tool)).sum()
}

fn text(text: &String) -> usize {
    size_of::<String>() + text.capacity()
}

fn tool(tool: &ListedTool) -> usize {
    let texts = [&tool.name]
        .into_iter()
        .chain(&tool.description)
        .chain(&tool.category);
    size_of::<ListedTool>() + texts.chain(&tool.parameters).map(text).sum::<usize>()
}

/// A tree takes up to a hundred times the room of its JSON text.
fn value(tree: &Value) -> usize {
    match tree {
        Value::String(string) => string.capacity(),
        Value::Array(items) => {
            items.capacity() * size_of::<Value>() + items.iter().map(value).sum::<usize>()
        }
        Value::Object(members) => {
            let member = |(key, member)| 2 * size_of::<Value>() + text(key) + value(member);
            OBJECT_BYTES + members.iter().map(member).sum::<usize>()
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => 0,
    }
}
