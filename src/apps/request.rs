use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::protocol::BOM;

/// A widget's tool call. It can name a server only by its id, never by a URL or a command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    rename_all = "camelCase",
    expecting = "an object with a threadId and a toolName"
)]
#[non_exhaustive]
pub struct McpAppCallRequest {
    /// The chat thread that shows the widget.
    pub thread_id: String,
    /// Needed unless there is just one server.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server_id: Option<String>,
    /// As the server lists it, with no prefix.
    pub tool_name: String,
    /// An object. Absent means an empty one; null is refused.
    #[serde(
        default,
        deserialize_with = "present",
        skip_serializing_if = "Option::is_none"
    )]
    pub args: Option<Value>,
    /// Carried for your hooks, and not interpreted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message_id: Option<String>,
}

fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

impl McpAppCallRequest {
    /// A call with no arguments, to the thread's sole server.
    pub fn new(thread_id: impl Into<String>, tool_name: impl Into<String>) -> Self {
        Self {
            thread_id: thread_id.into(),
            server_id: None,
            tool_name: tool_name.into(),
            args: None,
            message_id: None,
        }
    }

    /// Reads a request's body. The error names the cause, and the field if there is one.
    pub(super) fn parse(body: &[u8]) -> Result<Self, String> {
        let text = str::from_utf8(body.strip_prefix(BOM).unwrap_or(body))
            .map_err(|error| format!("the body is not UTF-8: {error}"))?;
        // serde would take an array's members for the fields.
        if text.trim_start().starts_with('[') {
            return Err("expected an object, and not an array".to_owned());
        }
        // Tracking the path allocates, so only a body that has failed is read that way.
        serde_json::from_str(text).map_err(|error| {
            let mut json = serde_json::Deserializer::from_str(text);
            match serde_path_to_error::deserialize::<_, Self>(&mut json) {
                Err(located) if error.is_data() => located.to_string(),
                _ => error.to_string(),
            }
        })
    }

    /// Names the server.
    #[must_use]
    pub fn server_id(mut self, server_id: impl Into<String>) -> Self {
        self.server_id = Some(server_id.into());
        self
    }

    /// Sets the arguments.
    #[must_use]
    pub fn args(mut self, args: Value) -> Self {
        self.args = Some(args);
        self
    }
}
