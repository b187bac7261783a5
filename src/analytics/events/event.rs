use std::time::{Duration, SystemTime};

use http::{StatusCode, Version};
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::{ListedTool, Span};
use crate::{CloseReason, SessionInfo, hook::Hook};

/// Something that a [`Sink`](super::Sink) is told of. Its JSON form has the variant in `type`.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
#[expect(clippy::large_enum_variant, reason = "nearly every event is a message")]
pub enum Event {
    /// A client's request has been answered, or its notification received.
    Message(MessageEvent),
    /// A handshake has succeeded.
    SessionStart(SessionStart),
    /// A session is over.
    SessionEnd(SessionEnd),
}

/// One request or notification from a client, and how it went.
///
/// Text that a client chose is cut to 256 bytes.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct MessageEvent {
    /// The JSON-RPC method.
    pub method: String,
    /// The tool, the prompt, or the resource's URI without its userinfo, query and fragment.
    pub name: Option<String>,
    /// How it went.
    pub outcome: Outcome,
    /// From the message's arrival until its answer passed.
    #[serde(rename = "duration_ms", serialize_with = "milliseconds")]
    pub duration: Duration,
    /// The code of a JSON-RPC error.
    pub error_code: Option<i64>,
    /// The size of the message.
    pub request_bytes: usize,
    /// The size of its answer, or of what was sent if there was none.
    pub response_bytes: usize,
    /// Who sent it, with what the answer told of the server.
    pub session: SessionInfo,

    /// Why the model says it made the call, with [`intent`](crate::AnalyticsLayer::intent).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub intent: Option<String>,
    /// The `params` without `_meta`, with [`Capture::arguments`](super::Capture::arguments).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub params: Option<Value>,
    /// The `result`, with [`Capture::results`](super::Capture::results).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Value>,
    /// The text of an error, with [`Capture::errors`](super::Capture::errors).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_message: Option<String>,

    /// When the message arrived. This field and those below are not in the JSON form.
    #[serde(skip)]
    pub started: SystemTime,
    /// The request's `id`. A notification has none.
    #[serde(skip)]
    pub request_id: Option<Value>,
    /// Absent on stdio.
    #[serde(skip)]
    pub http_version: Option<Version>,
    /// Absent on stdio, and if the request ended before it had a response.
    #[serde(skip)]
    pub http_status: Option<StatusCode>,
    /// The `User-Agent` header.
    #[serde(skip)]
    pub user_agent: Option<String>,
    /// The `X-Anthropic-Client` header.
    #[serde(skip)]
    pub vendor_client: Option<String>,
    /// The model, if the client names it in `_meta` as Codex does.
    #[serde(skip)]
    pub model: Option<String>,
    /// What a `tools/list` was answered with.
    #[serde(skip)]
    pub listed_tools: Vec<ListedTool>,
    #[serde(skip)]
    #[cfg_attr(not(feature = "otel"), allow(dead_code))]
    pub(crate) span: Option<Hook<dyn Span>>,
}

/// How a message went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outcome {
    /// A result, or a notification that was accepted.
    Ok,
    /// A result with `isError`.
    ToolError,
    /// A JSON-RPC error.
    RpcError,
    /// An HTTP status other than 2xx, whatever the body, or a failure of the inner service.
    HttpError,
    /// A result that asks the client for input.
    InputRequired,
    /// The client cancelled the request, or left before the answer.
    Cancelled,
    /// The response ended with no answer that we could read: none, too large, or compressed.
    Unknown,
}

impl Outcome {
    /// Its name in JSON, such as `tool_error`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::ToolError => "tool_error",
            Self::RpcError => "rpc_error",
            Self::HttpError => "http_error",
            Self::InputRequired => "input_required",
            Self::Cancelled => "cancelled",
            Self::Unknown => "unknown",
        }
    }
}

impl Serialize for Outcome {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

/// A handshake that succeeded.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SessionStart {
    /// The session.
    pub session: SessionInfo,
}

/// A session that is over.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SessionEnd {
    /// The session.
    pub session: SessionInfo,
    /// Why it ended.
    pub reason: CloseReason,
    /// How long it lasted.
    #[serde(rename = "duration_ms", serialize_with = "milliseconds")]
    pub duration: Duration,
    /// Whether it ran over stdio, not HTTP.
    #[serde(skip)]
    pub is_stdio: bool,
}

fn milliseconds<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(duration.as_micros() as f64 / 1000.0)
}
