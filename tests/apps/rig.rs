//! Short ways to make a host and to call it.

use std::time::Duration;

use mcp_sessions::apps::*;
use serde_json::{Value, json};
use tokio::{process::Command, time::sleep};

use crate::support::{harness, within};

pub const HOUR: Duration = Duration::from_secs(3600);

/// A host whose registry holds just `server`, and which would trust a tool list for an hour.
pub fn host(server: McpServerDescriptor) -> McpAppCallServiceBuilder {
    McpAppCallService::builder()
        .server(server)
        .tool_list_ttl(HOUR)
}

pub fn http(url: &str) -> McpServerDescriptor {
    McpServerDescriptor::new(Transport::http(url))
}

pub fn stdio() -> McpServerDescriptor {
    descriptor(harness::stdio_transport())
}

pub fn descriptor(transport: Value) -> McpServerDescriptor {
    serde_json::from_value(json!({"transport": transport})).unwrap()
}

pub fn sole(server: McpServerDescriptor) -> Servers {
    [("only".to_owned(), server)].into()
}

pub async fn call(calls: &McpAppCallService, thread: &str, tool: &str) -> Result<Value, CallError> {
    let request = McpAppCallRequest::new(thread, tool).args(json!({"text": "hello"}));
    calls.call_tool(request, None).await
}

/// The text of the result of a call that succeeds.
pub async fn text(calls: &McpAppCallService, thread: &str, tool: &str) -> String {
    let result = call(calls, thread, tool).await.unwrap();
    result["content"][0]["text"].as_str().unwrap().to_owned()
}

/// What a widget is told of a call that does not.
pub async fn refusal(calls: &McpAppCallService, tool: &str) -> String {
    call(calls, "t", tool).await.unwrap_err().to_string()
}

/// The `pid`, `token` and variable `names` of the process that serves `thread`.
pub async fn process(calls: &McpAppCallService, thread: &str) -> Value {
    serde_json::from_str(&text(calls, thread, "process").await).unwrap()
}

/// True of a zombie too.
pub async fn exists(process: &Value) -> bool {
    let probe = format!("kill -0 {}", process["pid"].as_u64().unwrap());
    let output = Command::new("sh").args(["-c", &probe]).output().await;
    output.unwrap().status.success()
}

pub async fn until(what: &str, mut is_so: impl AsyncFnMut() -> bool) {
    within(what, async {
        while !is_so().await {
            sleep(Duration::from_millis(20)).await;
        }
    })
    .await;
}
