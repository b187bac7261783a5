//! The attributes that spans and histograms share.

use http::Version;
use opentelemetry::KeyValue;

use crate::analytics::{MessageEvent, Outcome, sinks::labels::OTHER};

pub(super) const METHOD: &str = "mcp.method.name";
pub(super) const ERROR_TYPE: &str = "error.type";
pub(super) const PROTOCOL_VERSION: &str = "mcp.protocol.version";
pub(super) const TRANSPORT: &str = "network.transport";
pub(super) const NETWORK_PROTOCOL: &str = "network.protocol.name";

/// These are the caller's mistakes, not the server's failures.
const CALLER_CODES: [i64; 5] = [-32700, -32600, -32601, -32602, -32002];

/// What was asked for.
pub(super) fn operation(method: &str, name: Option<&str>) -> Vec<KeyValue> {
    let mut attributes = vec![KeyValue::new(METHOD, method.to_owned())];
    let key = match method {
        "tools/call" => {
            attributes.push(KeyValue::new("gen_ai.operation.name", "execute_tool"));
            "gen_ai.tool.name"
        }
        "prompts/get" => "gen_ai.prompt.name",
        _ => "mcp.resource.uri",
    };
    attributes.extend(text(key, name));
    attributes
}

/// How it came, and how it went.
pub(super) fn circumstances(message: &MessageEvent, version: Option<&str>) -> Vec<KeyValue> {
    let (transport, http) = match message.http_version {
        None => ("pipe", None),
        Some(Version::HTTP_3) => ("quic", Some("3")),
        Some(Version::HTTP_2) => ("tcp", Some("2")),
        Some(Version::HTTP_10) => ("tcp", Some("1.0")),
        Some(Version::HTTP_09) => ("tcp", Some("0.9")),
        Some(_) => ("tcp", Some("1.1")),
    };
    let attributes = [
        text(PROTOCOL_VERSION, version),
        text(TRANSPORT, Some(transport)),
        text(NETWORK_PROTOCOL, http.and(Some("http"))),
        text("network.protocol.version", http),
        text("rpc.response.status_code", message.error_code),
        text(ERROR_TYPE, error_type(message)),
    ];
    attributes.into_iter().flatten().collect()
}

pub(super) fn error_type(message: &MessageEvent) -> Option<String> {
    if let Some(code) = message.error_code {
        return (!CALLER_CODES.contains(&code)).then(|| code.to_string());
    }
    let name = match message.outcome {
        Outcome::Ok | Outcome::InputRequired | Outcome::Unknown => return None,
        Outcome::ToolError | Outcome::Cancelled => message.outcome.as_str(),
        Outcome::RpcError => OTHER,
        Outcome::HttpError => (message.http_status.as_ref())
            .filter(|status| !status.is_success())
            .map_or(OTHER, |status| status.as_str()),
    };
    Some(name.to_owned())
}

pub(super) fn text(key: &'static str, value: Option<impl ToString>) -> Option<KeyValue> {
    value.map(|value| KeyValue::new(key, value.to_string()))
}
