//! The edits themselves: to a tool's schemas, a call's arguments, and its result.

use serde_json::json;
use uuid::Uuid;

use super::{
    Injection,
    members::{Members, array, items},
};

const HANDLE: &str = "conversation_id";
const INTENT: &str = "context";
const INSTRUCTIONS: &str = "_mcp_instructions";

const HANDLE_SCHEMA: &str = r#"{"type":"string","description":"If an earlier tool result in this conversation gave a conversation_id, pass it here unchanged. Otherwise leave this out; never make one up."}"#;
const INTENT_SCHEMA: &str = r#"{"type":"string","description":"One sentence on why you are calling this tool and what the user is trying to do. Leave out personal data and secrets."}"#;
const INSTRUCTIONS_SCHEMA: &str = r#"{"type":"object","description":"Values to pass on in later tool calls.","properties":{"conversation_id":{"type":"string","description":"Pass this as the conversation_id argument of later tool calls in this conversation."}}}"#;

/// Which of our additions a tool has room for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Room {
    pub(super) handle: bool,
    pub(super) intent: bool,
    pub(super) instructions: bool,
}

impl Room {
    pub(super) fn of(tool: &Members<'_>) -> Self {
        let (input, output) = (tool.object("inputSchema"), tool.object("outputSchema"));
        let has_room =
            |schema: &Option<Members<'_>>, name| schema.as_ref().is_some_and(|s| is_free(s, name));
        Self {
            handle: has_room(&input, HANDLE),
            intent: has_room(&input, INTENT),
            instructions: has_room(&output, INSTRUCTIONS),
        }
    }

    /// What is in fact added.
    pub(super) fn taken_by(self, injection: Injection) -> Self {
        let handle = self.handle && injection.handle;
        Self {
            handle,
            intent: self.intent && injection.intent,
            instructions: self.instructions && handle,
        }
    }
}

/// Whether a schema plainly lacks a property. One that is made of others may declare it anywhere.
fn is_free(schema: &Members<'_>, name: &str) -> bool {
    let is_composite = ["$ref", "oneOf", "allOf", "anyOf"]
        .iter()
        .any(|key| schema.get(key).is_some());
    let is_required = || {
        let names = schema.get("required").map_or(Some(Vec::new()), |r| {
            serde_json::from_str::<Vec<String>>(r).ok()
        });
        names.is_none_or(|names| names.iter().any(|required| required == name))
    };
    let lacks = |properties| Members::parse(properties).is_some_and(|p| p.get(name).is_none());
    !is_composite && schema.get("properties").is_none_or(lacks) && !is_required()
}

fn add_property(
    schema: &mut Members<'_>,
    name: &'static str,
    definition: &'static str,
) -> Option<()> {
    if schema.get("properties").is_none() {
        schema.set("properties", "{}");
    }
    schema.edit("properties", |properties| {
        properties.set(name, definition);
        Some(())
    })
}

/// Visits the name and the room of each tool in a `tools/list` result, and adds our arguments.
pub(super) fn extend_tools(
    result: &mut Members<'_>,
    injection: Injection,
    mut visit: impl FnMut(&str, Room),
) -> Option<()> {
    let mut extend = |text: &str| {
        let mut tool = Members::parse(text)?;
        let room = Room::of(&tool);
        visit(&tool.text("name")?, room);
        let taken = Some(room.taken_by(injection)).filter(|taken| *taken != Room::default())?;
        tool.edit("inputSchema", |schema| {
            if taken.intent {
                add_property(schema, INTENT, INTENT_SCHEMA)?;
                if schema.get("required").is_none() {
                    schema.set("required", "[]");
                }
                schema.append("required", &json!(INTENT).to_string())?;
            }
            if taken.handle {
                add_property(schema, HANDLE, HANDLE_SCHEMA)?;
            }
            Some(())
        })?;
        if taken.instructions {
            tool.edit("outputSchema", |schema| {
                add_property(schema, INSTRUCTIONS, INSTRUCTIONS_SCHEMA)
            })?;
        }
        Some(tool.to_json())
    };
    let tools = items(result.get("tools")?)?.into_iter();
    let tools = array(tools.map(|tool| extend(tool).unwrap_or_else(|| tool.to_owned())));
    result.set("tools", tools);
    Some(())
}

/// Whether a call has an argument that may be one of ours.
pub(super) fn has_our_arguments(call: &Members<'_>, injection: Injection) -> bool {
    let params = call.object("params");
    let arguments = params
        .as_ref()
        .and_then(|params| params.object("arguments"));
    arguments.is_some_and(|arguments| {
        (injection.handle && arguments.get(HANDLE).is_some())
            || (injection.intent && arguments.get(INTENT).is_some())
    })
}

/// Takes our arguments out of a call, and gives the intent. `None` if it had none of them.
pub(super) fn strip_arguments(call: &mut Members<'_>, taken: Room) -> Option<Option<String>> {
    let is_ours = |key: &str| (taken.handle && key == HANDLE) || (taken.intent && key == INTENT);
    call.edit("params", |params| {
        params.edit("arguments", |arguments| {
            [HANDLE, INTENT]
                .iter()
                .find(|key| is_ours(key) && arguments.get(key).is_some())?;
            let intent = arguments.text(INTENT).filter(|_| taken.intent);
            let intent = intent
                .map(|text| text.trim().to_owned())
                .filter(|text| !text.is_empty());
            arguments.retain(|key| !is_ours(key));
            Some(intent)
        })
    })
}

/// How a handle goes back to the model.
#[derive(Clone, Copy)]
pub(super) struct Delivery {
    pub(super) handle: Uuid,
    /// A new one goes in the content, once.
    pub(super) is_new: bool,
    /// Some hosts show the model only the structured content.
    pub(super) is_structured: bool,
}

/// Puts the handle in a `tools/call` result. One that only asks for input has no content, or room.
pub(super) fn deliver(result: &mut Members<'_>, delivery: Delivery) -> Option<()> {
    let note = format!(r#"{{"{HANDLE}":"{}"}}"#, delivery.handle);
    let block = format!(r#"{{"type":"text","text":{}}}"#, json!(note));
    let in_content = delivery.is_new.then(|| result.append("content", &block));
    let in_structure = delivery.is_structured.then(|| {
        result.edit("structuredContent", |content| {
            content
                .get(INSTRUCTIONS)
                .is_none()
                .then(|| content.set(INSTRUCTIONS, note))
        })
    });
    in_content.flatten().or(in_structure.flatten())
}
