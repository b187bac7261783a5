//! No refused call reaches a tool.

use std::{future::ready, sync::Arc};

use mcp_sessions::{Principal, apps::*};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::mock::{Mock, tool};
use crate::rig::*;

#[tokio::test]
async fn only_tools_that_are_visible_to_apps_run() {
    let mock = Mock::start().await;
    let cases = [
        ("app", json!(["app"]), true),
        ("both", json!(["model", "app"]), true),
        ("null", Value::Null, true),
        ("model", json!(["model"]), false),
        ("nobody", json!([]), false),
        ("upper_case", json!(["APP"]), false),
        ("no_list", json!("app"), false),
        ("twice", json!(["model"]), false),
        ("twice", json!(["app"]), false),
    ];
    mock.state().tools = (cases
        .iter()
        .map(|(name, given, _)| tool(name, given.clone())))
    .collect();
    let calls = host(mock.descriptor()).build().unwrap();
    for (name, _, runs) in cases {
        match runs {
            true => assert_eq!(text(&calls, "t", name).await, "ran"),
            false => assert_eq!(
                refusal(&calls, name).await,
                format!("Tool not allowed: {name}")
            ),
        }
    }
    assert_eq!(mock.served("tools/call"), 3);
}

#[tokio::test]
async fn allow_tool_only_narrows_and_on_error_hears_of_it() {
    let (mock, heard) = (Mock::start().await, Arc::new(Mutex::new(Vec::new())));
    let errors = Arc::clone(&heard);
    let calls = host(mock.descriptor())
        .allow_tool(|_, caller| ready(caller.is_some()))
        .on_error(move |error, request| {
            errors
                .lock()
                .push(format!("{error} in {}", request.thread_id));
            panic!("a hook's panic costs the widget nothing");
        })
        .build()
        .unwrap();
    let ann = Principal::new("ann");
    for (tool, caller, runs) in [
        ("echo", None, false),
        ("absent", Some(&ann), false),
        ("echo", Some(&ann), true),
    ] {
        let outcome = calls
            .call_tool(McpAppCallRequest::new("t", tool), caller)
            .await;
        assert_eq!(outcome.is_ok(), runs);
    }
    assert_eq!(
        *heard.lock(),
        [
            "Tool not allowed: echo in t",
            "Tool not allowed: absent in t"
        ]
    );
    assert_eq!(mock.served("tools/call"), 1);
}

#[tokio::test]
async fn a_widget_cannot_name_a_url_or_a_command() {
    let (own, other) = (Mock::start().await, Mock::start().await);
    let folder = tempfile::tempdir().unwrap();
    let trace = folder.path().join("ran");
    let calls = host(own.descriptor()).build().unwrap();
    for transport in [
        json!({"type": "http", "url": other.url}),
        json!({"type": "stdio", "command": "touch", "args": [trace]}),
    ] {
        let body =
            json!({"threadId": "t", "toolName": "echo", "transport": transport, "url": other.url});
        let request: McpAppCallRequest = serde_json::from_value(body).unwrap();
        calls.call_tool(request.clone(), None).await.unwrap();
        for id in [other.url.clone(), transport.to_string()] {
            let outcome = calls.call_tool(request.clone().server_id(id), None).await;
            assert!(matches!(outcome, Err(CallError::UnknownServer(_))));
        }
    }
    assert_eq!(
        (own.served("tools/call"), other.served("initialize")),
        (2, 0)
    );
    assert!(!trace.exists());
}

#[tokio::test]
async fn a_stored_command_runs_only_if_the_host_allows_it() {
    let (folder, store) = (tempfile::tempdir().unwrap(), InMemoryMcpSessionStore::new());
    let touch = json!({"type": "stdio", "command": "touch", "args": ["ran"], "cwd": folder.path()});
    store
        .set("t".into(), sole(descriptor(touch)))
        .await
        .unwrap();
    let builder = McpAppCallService::builder().store(store);

    let strict = builder.clone().build().unwrap();
    assert_eq!(
        refusal(&strict, "echo").await,
        "This server's transport is not allowed"
    );
    assert!(!folder.path().join("ran").exists());

    let lax = builder.allow_stored_stdio().build().unwrap();
    assert_eq!(
        refusal(&lax, "echo").await,
        "The server could not be reached"
    );
    assert!(folder.path().join("ran").exists());
}

#[tokio::test]
async fn a_refusal_echoes_little_of_what_the_widget_sent() {
    let calls = host(Mock::start().await.descriptor()).build().unwrap();
    assert!(refusal(&calls, &"€".repeat(10_000)).await.len() < 300);
}
