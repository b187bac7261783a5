//! MCP as plain HTTP requests, for tests that look at statuses and headers.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use reqwest::{RequestBuilder, Response};
use serde_json::{Value, json};

use super::PATIENCE;
use super::harness::LEGACY;

pub const SESSION_ID: &str = "mcp-session-id";

/// A client that ignores any proxy named in the environment.
pub fn http() -> reqwest::Client {
    let builder = reqwest::Client::builder().no_proxy().timeout(PATIENCE);
    builder.build().unwrap()
}

/// A JSON-RPC request whose id is 7.
pub fn request(url: &str, method: &str, params: Value) -> RequestBuilder {
    let message = json!({"jsonrpc": "2.0", "id": 7, "method": method, "params": params});
    let accept = "application/json, text/event-stream";
    http().post(url).header("accept", accept).json(&message)
}

pub fn initialize(url: &str) -> RequestBuilder {
    let client = json!({"name": "raw", "version": "1.0.0"});
    let params = json!({"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": client});
    request(url, "initialize", params)
}

pub fn ping(url: &str, session: &str) -> RequestBuilder {
    request(url, "ping", json!({})).header(SESSION_ID, session)
}

pub fn call(url: &str, session: &str, tool: &str, arguments: Value) -> RequestBuilder {
    let params = json!({"name": tool, "arguments": arguments});
    request(url, "tools/call", params).header(SESSION_ID, session)
}

/// The request for a session's GET stream.
pub fn listen(url: &str, session: &str) -> RequestBuilder {
    let get = http().get(url).header("accept", "text/event-stream");
    get.header(SESSION_ID, session)
}

pub fn delete(url: &str, session: &str) -> RequestBuilder {
    http().delete(url).header(SESSION_ID, session)
}

pub async fn status(request: RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

/// Sends an `initialize`, and returns the id of the session it opens.
pub async fn open(initialize: RequestBuilder) -> String {
    let response = initialize.send().await.unwrap();
    assert_eq!(response.status(), 200);
    response.headers()[SESSION_ID].to_str().unwrap().to_owned()
}

/// The JSON body, or the last event of an SSE one.
pub async fn answer(response: Response) -> Value {
    let body = response.text().await.unwrap();
    let event = body
        .lines()
        .rev()
        .find_map(|line| line.strip_prefix("data:"));
    serde_json::from_str(event.unwrap_or(&body)).unwrap_or_else(|_| panic!("not JSON: {body}"))
}

/// Sends a `tools/call`, and returns the text of its result.
pub async fn tool_text(call: RequestBuilder) -> String {
    let answer = answer(call.send().await.unwrap()).await;
    let text = answer["result"]["content"][0]["text"].as_str();
    text.unwrap_or_else(|| panic!("no text: {answer}"))
        .to_owned()
}

/// Decodes the gateway's `x-mcp-session-info` header.
pub fn session_info(header: &str) -> Value {
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(header).unwrap()).unwrap()
}
