use std::process::Stdio;

use rmcp::{ServiceExt, model::CallToolRequestParams, transport::TokioChildProcess};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;

use crate::support::{example, within};

#[tokio::test]
async fn a_child_process_yields_events_under_one_session_id() {
    let child = TokioChildProcess::builder(example::command("stdio"));
    let (child, stderr) = child.stderr(Stdio::piped()).spawn().unwrap();
    let client = within("the handshake", ().serve(child)).await.unwrap();
    let arguments = serde_json::from_value(json!({"text": "hi"})).unwrap();
    let call = client.call_tool(CallToolRequestParams::new("shout").with_arguments(arguments));
    let result = within("the call", call).await.unwrap();
    assert_eq!(result.content[0].as_text().unwrap().text, "HI");
    client.cancel().await.unwrap();

    let (mut stderr, mut log) = (stderr.unwrap(), String::new());
    let read = within("the exit", stderr.read_to_string(&mut log));
    read.await.unwrap();
    let parse = |line| serde_json::from_str(line).unwrap();
    let events: Vec<Value> = log.lines().map(parse).collect();
    let kind = |event: &Value| event.get("method").unwrap_or(&event["type"]).clone();
    let expected = [
        "session_start",
        "initialize",
        "notifications/initialized",
        "tools/call",
        "session_end",
    ];
    assert_eq!(events.iter().map(kind).collect::<Vec<_>>(), expected);
    assert_eq!([&events[3]["name"], &events[3]["outcome"]], ["shout", "ok"]);
    let id = |event: &Value| event["session"]["session_id"].clone();
    assert!(events.iter().all(|e| id(e) == id(&events[0])), "{log}");
}
