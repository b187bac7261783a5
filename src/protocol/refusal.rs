//! Our own answers: JSON-RPC errors, and gRPC's "not found".

use std::{borrow::Cow, time::Duration};

use bytes::Bytes;
use http::{
    HeaderValue, Response, StatusCode,
    header::{ALLOW, CONTENT_TYPE, RETRY_AFTER},
};

use super::{RequestId, headers::JSON};
use crate::meter;

/// The message of the 404 that tells a client to start over.
pub const UNKNOWN_SESSION_MESSAGE: &str =
    "Unknown or expired mcp-session-id. Start a new session with an initialize request.";

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const INTERNAL_ERROR: i32 = -32603;
const UNKNOWN_SESSION: i32 = -32001;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Refusal {
    ForbiddenOrigin,
    TooLarge(usize),
    TooSlow(Duration),
    Invalid(String),
    Unreadable(String),
    Compressed,
    ConflictingIds,
    SessionRequired,
    PostOnly,
    DeleteIgnored,
    UnknownSession,
    /// Worth trying again. `on_session` is for a call that waits for an answer.
    Unavailable {
        cause: Cow<'static, str>,
        on_session: bool,
    },
    FactoryFailed,
}

impl Refusal {
    pub(crate) fn unavailable(cause: impl Into<Cow<'static, str>>) -> Self {
        let (cause, on_session) = (cause.into(), false);
        Self::Unavailable { cause, on_session }
    }

    fn status_and_code(&self) -> (StatusCode, i32) {
        match self {
            Self::ForbiddenOrigin => (StatusCode::FORBIDDEN, INVALID_REQUEST),
            Self::TooLarge(_) => (StatusCode::PAYLOAD_TOO_LARGE, INVALID_REQUEST),
            Self::TooSlow(_) => (StatusCode::REQUEST_TIMEOUT, INVALID_REQUEST),
            Self::Invalid(_) | Self::ConflictingIds | Self::SessionRequired => {
                (StatusCode::BAD_REQUEST, INVALID_REQUEST)
            }
            Self::Unreadable(_) => (StatusCode::BAD_REQUEST, PARSE_ERROR),
            Self::Compressed => (StatusCode::UNSUPPORTED_MEDIA_TYPE, PARSE_ERROR),
            Self::PostOnly | Self::DeleteIgnored => {
                (StatusCode::METHOD_NOT_ALLOWED, INVALID_REQUEST)
            }
            Self::UnknownSession => (StatusCode::NOT_FOUND, UNKNOWN_SESSION),
            // The Python 1.x client dies for good on any 5xx, and survives an error in a 200.
            Self::Unavailable { on_session, .. } if *on_session => (StatusCode::OK, INTERNAL_ERROR),
            Self::Unavailable { .. } => (StatusCode::SERVICE_UNAVAILABLE, INTERNAL_ERROR),
            Self::FactoryFailed => (StatusCode::INTERNAL_SERVER_ERROR, INTERNAL_ERROR),
        }
    }

    pub(crate) fn status(&self) -> StatusCode {
        self.status_and_code().0
    }

    fn cause(&self) -> &'static str {
        match self {
            Self::ForbiddenOrigin => "origin",
            Self::TooLarge(_) => "too_large",
            Self::TooSlow(_) => "too_slow",
            Self::Invalid(_) => "invalid",
            Self::Unreadable(_) => "unreadable",
            Self::Compressed => "compressed",
            Self::ConflictingIds => "conflicting_ids",
            Self::SessionRequired => "session_required",
            Self::PostOnly | Self::DeleteIgnored => "method",
            Self::UnknownSession => "unknown_session",
            Self::Unavailable { .. } => "unavailable",
            Self::FactoryFailed => "factory_failed",
        }
    }

    pub(crate) fn message(&self) -> Cow<'static, str> {
        match self {
            Self::ForbiddenOrigin => "This Origin is not allowed.".into(),
            Self::TooLarge(limit) => {
                format!("The request body is too large: the limit is {limit} bytes.").into()
            }
            Self::TooSlow(limit) => {
                format!("The request body timed out: it did not arrive within {limit:?}.").into()
            }
            Self::Invalid(cause) => format!("Invalid request: {cause}.").into(),
            Self::Unreadable(cause) => format!("Parse error: {cause}.").into(),
            Self::Compressed => {
                "The request body is compressed. Send it without a Content-Encoding.".into()
            }
            Self::ConflictingIds => "The request has differing mcp-session-id headers.".into(),
            Self::SessionRequired => {
                "This server requires a session. Start one with an initialize request.".into()
            }
            Self::PostOnly => "Without an mcp-session-id, only POST is allowed.".into(),
            Self::DeleteIgnored => "This server does not let clients end sessions.".into(),
            Self::UnknownSession => UNKNOWN_SESSION_MESSAGE.into(),
            Self::Unavailable { cause, .. } => {
                format!("Temporarily unavailable: {cause}. Try again shortly.").into()
            }
            Self::FactoryFailed => "The server could not start a service for this client.".into(),
        }
    }

    /// The JSON-RPC error, echoing `id` as it was written.
    pub(crate) fn json(&self, id: Option<&RequestId>) -> String {
        let id = id.map_or("null", RequestId::json);
        let (_, code) = self.status_and_code();
        let message = serde_json::Value::from(self.message());
        format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{{"code":{code},"message":{message}}}}}"#)
    }

    pub(crate) fn response(&self, id: Option<&RequestId>) -> Response<Bytes> {
        meter::refused(self.cause());
        let mut response = Response::new(Bytes::from(self.json(id)));
        *response.status_mut() = self.status();
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, JSON);
        let (name, value) = match self {
            Self::PostOnly => (ALLOW, "POST"),
            Self::DeleteIgnored => (ALLOW, "GET, POST"),
            Self::Unavailable { .. } => (RETRY_AFTER, "1"),
            _ => return response,
        };
        headers.insert(name, HeaderValue::from_static(value));
        response
    }

    /// For a gRPC call: a trailers-only response, in the caller's own content type.
    pub(crate) fn grpc_response(&self, content_type: Option<&HeaderValue>) -> Response<Bytes> {
        const NOT_FOUND: u16 = 5;
        const UNAVAILABLE: u16 = 14;
        let status = match self {
            // A browser is refused alike, whatever it speaks.
            Self::ForbiddenOrigin => return self.response(None),
            Self::Unavailable { .. } => UNAVAILABLE,
            _ => NOT_FOUND,
        };
        meter::refused(self.cause());
        let mut response = Response::new(Bytes::new());
        let headers = response.headers_mut();
        headers.extend(content_type.map(|value| (CONTENT_TYPE, value.clone())));
        headers.insert("grpc-status", status.into());
        if let Ok(message) = HeaderValue::from_str(&self.message()) {
            headers.insert("grpc-message", message);
        }
        response
    }
}
