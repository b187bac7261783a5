//! The edits, on `Value`.

use mcp_sessions_fuzz::json::is_same_id;
use serde_json::{Value, json};

pub const HANDLE: &str = "conversation_id";
pub const INTENT: &str = "context";
pub const INSTRUCTIONS: &str = "_mcp_instructions";

#[derive(Clone, Copy, Default)]
pub struct Room {
    pub handle: bool,
    pub intent: bool,
    pub instructions: bool,
}

impl Room {
    fn of(tool: &Value) -> Self {
        let handle = is_free(&tool["inputSchema"], HANDLE);
        Self {
            handle,
            intent: is_free(&tool["inputSchema"], INTENT),
            instructions: handle && is_free(&tool["outputSchema"], INSTRUCTIONS),
        }
    }

    /// Of the last tool with that name in a `tools/list` result.
    pub fn in_list(result: &Value, name: &str) -> Self {
        let mut tools = result["tools"].as_array().into_iter().flatten();
        tools
            .rfind(|tool| tool["name"] == name)
            .map(Self::of)
            .unwrap_or_default()
    }
}

fn is_free(schema: &Value, name: &str) -> bool {
    let is_other = |required: &Value| required.as_str().is_some_and(|required| required != name);
    schema.is_object()
        && ["$ref", "oneOf", "allOf", "anyOf"]
            .iter()
            .all(|key| schema.get(key).is_none())
        && (schema.get("properties")).is_none_or(|all| all.is_object() && all.get(name).is_none())
        && (schema.get("required"))
            .is_none_or(|all| all.as_array().is_some_and(|all| all.iter().all(is_other)))
}

/// The `result` of the first answer to the request whose id is 1.
pub fn result_in(texts: &mut [Option<Value>], is_batch: bool) -> Option<&mut Value> {
    let mut messages = texts.iter_mut().flatten().flat_map(|text| match text {
        Value::Array(batch) => batch.as_mut_slice(),
        message => std::slice::from_mut(message),
    });
    let answer = messages.find(|message| {
        message.get("result").or(message.get("error")).is_some()
            && (!is_batch || is_same_id(&message["id"], &json!(1)))
    });
    answer?.get_mut("result")
}

/// `sample` is a tool that has been given every addition, so that their wording is not repeated.
pub fn extend_tools(result: &mut Value, sample: &Value) {
    let tools = result.get_mut("tools").and_then(Value::as_array_mut);
    for tool in tools
        .into_iter()
        .flatten()
        .filter(|tool| tool["name"].is_string())
    {
        let room = Room::of(tool);
        let add = |tool: &mut Value, schema: &str, name: &str| {
            tool[schema]["properties"][name] = sample[schema]["properties"][name].clone();
        };
        if room.intent {
            add(tool, "inputSchema", INTENT);
            match &mut tool["inputSchema"]["required"] {
                Value::Array(required) => required.push(json!(INTENT)),
                absent => *absent = json!([INTENT]),
            }
        }
        if room.handle {
            add(tool, "inputSchema", HANDLE);
        }
        if room.instructions {
            add(tool, "outputSchema", INSTRUCTIONS);
        }
    }
}

pub fn strip(arguments: &mut Value, room: Room) {
    if let Some(arguments) = arguments.as_object_mut() {
        arguments.retain(|key, _| !(room.handle && key == HANDLE || room.intent && key == INTENT));
    }
}

pub fn deliver(result: &mut Value, room: Room, handle: &str, is_new: bool) {
    let note = json!({HANDLE: handle});
    if let Some(Value::Array(content)) = result.get_mut("content").filter(|_| is_new) {
        content.push(json!({"type": "text", "text": note.to_string()}));
    }
    if let Some(Value::Object(content)) = result
        .get_mut("structuredContent")
        .filter(|_| room.instructions)
    {
        content.entry(INSTRUCTIONS).or_insert(note);
    }
}
