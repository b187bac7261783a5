//! PostHog's ids, tokens and era rule, against what its own SDKs produced.

use serde_json::{Value, json};

use super::{caller::Caller, token::Token, *};
use crate::{is_modern_era_request, protocol::Scan};

const IDS: &str = include_str!("../../tests/vectors/session-ids.json");
const TOKENS: &str = include_str!("../../tests/vectors/session-tokens.json");
const ERAS: &str = include_str!("../../tests/vectors/era.json");

fn cases(file: &str, pointer: &str) -> Vec<Value> {
    let all: Value = serde_json::from_str(file).unwrap();
    let cases = all.pointer(pointer).unwrap().as_array().unwrap().clone();
    assert!(cases.len() >= 10, "{pointer} has lost its cases");
    cases
}

fn call(params: Value, user_agent: Option<&str>) -> SessionInfo {
    let body = json!({"id": 1, "method": "tools/call", "params": params}).to_string();
    let caller = Caller {
        user_agent: user_agent.map(str::as_bytes),
        ..Caller::default()
    };
    caller.describe(Scan::of(body.as_bytes()).leader(), ids::Id::new)
}

fn id_for_header(header: &str) -> Value {
    let info = get_session_info(&Connection::new(), Some(header), b"{}");
    json!((info.source() == Source::Session).then(|| info.session_id()))
}

#[test]
fn hashes() {
    for case in cases(IDS, "/from_mcp_session") {
        let id = derive_session_id_from_mcp_session(case["input"].as_str().unwrap());
        assert_eq!(id, case["id"], "{case}");
    }
    for case in cases(IDS, "/from_conversation") {
        let id = derive_session_id_from_conversation(case["input"].as_str().unwrap());
        assert_eq!(id, case["id"], "{case}");
    }
}

#[test]
fn handles() {
    for case in cases(IDS, "/handles") {
        let info = call(
            json!({"arguments": {"conversation_id": case["input"]}}),
            None,
        );
        assert_eq!(json!(info.conversation_id()), case["normalised"], "{case}");
        assert_eq!(info.source() == Source::Conversation, case["accepted"]);
        if let Some(handle) = info.conversation_id() {
            assert_eq!(
                info.session_id(),
                derive_session_id_from_conversation(handle)
            );
        }
    }
}

#[test]
fn host_conversations() {
    for case in cases(IDS, "/from_host_meta") {
        let mut meta = case["meta"].clone();
        meta["io.modelcontextprotocol/clientInfo"] = json!({"name": case["client_name"]});
        let info = call(json!({"_meta": meta}), case["user_agent"].as_str());
        let id = (info.source() == Source::Host).then(|| info.session_id());
        assert_eq!(json!(id), case["id"], "{case}");
    }
}

#[test]
fn token_encoding() {
    for case in cases(TOKENS, "/encode") {
        let field = |name: &str| case["fields"][name].as_str();
        let token = Token::new(field("sid").unwrap(), ["cn", "cv", "pv"].map(field));
        if case["name"] == "cut falls inside a surrogate pair" {
            // JavaScript keeps half of the pair, which Rust cannot. Its token still decodes.
            assert_eq!(token.unwrap().client_name.unwrap(), "n".repeat(199));
        } else {
            assert_eq!(
                json!(token.and_then(|t| t.encode())),
                case["token"],
                "{case}"
            );
        }
        let header = case["token"].as_str().unwrap_or_default();
        assert_eq!(id_for_header(header), case["session_id"], "{case}");
    }
}

#[test]
fn token_decoding() {
    for case in cases(TOKENS, "/decode") {
        let header = case["header"].as_str().unwrap();
        assert_eq!(json!(Token::decode(header)), case["fields"], "{case}");
        assert_eq!(id_for_header(header), case["session_id"], "{case}");
    }
}

#[test]
fn eras() {
    for case in cases(ERAS, "") {
        let body = json!({"id": 1, "method": case["method"], "params": {
            "protocolVersion": case["params_protocol_version"],
            "_meta": {"io.modelcontextprotocol/protocolVersion": case["meta_protocol_version"]},
        }});
        let is_modern = is_modern_era_request(body.to_string().as_bytes(), case["header"].as_str());
        assert_eq!(is_modern, case["modern"], "{case}");
    }
}
