//! The store and call handler of `@tanstack/ai-mcp` beside ours, on the same cases and servers.

use std::future::ready;

use mcp_sessions::apps::*;
use serde_json::{Value, from_value, json};

use crate::mock::{Mock, tool};
use crate::support::harness::{self, Upstream};
use crate::support::{raw, server::serve};

/// As `interop/src/apps/reference.mjs` does it.
async fn ours(case: &Value) -> Value {
    let store = InMemoryMcpSessionStore::new();
    let mut builder = McpAppCallService::builder()
        .store(store.clone())
        .allow_tool(|request, _| ready(request.message_id.as_deref() != Some("denied")));
    for server in from_value::<Vec<_>>(case["registry"].clone()).unwrap() {
        builder = builder.server(server);
    }
    let Ok(calls) = builder.build() else {
        return Value::Null;
    };
    for (thread, servers) in from_value::<Vec<(String, _)>>(case["sets"].clone()).unwrap() {
        store.set(thread.as_str().into(), servers).await.unwrap();
    }
    let (url, client) = (
        serve(axum::Router::new().route_service("/mcp", calls)).await,
        raw::http(),
    );
    let mut answers = Vec::<Value>::new();
    for call in case["calls"].as_array().unwrap() {
        let response = client.post(&url).json(call).send().await.unwrap();
        assert_eq!(response.status(), 200);
        answers.push(response.json().await.unwrap());
    }
    answers.into()
}

/// The reference's answers and ours, for each case.
async fn both(cases: Value) -> Vec<(Value, Value)> {
    let theirs = harness::apps_script(&["reference", &cases.to_string()]).await;
    let mut pairs = Vec::new();
    for (index, case) in cases.as_array().unwrap().iter().enumerate() {
        pairs.push((theirs[index].clone(), ours(case).await));
    }
    pairs
}

fn server(url: &str, prefix: Option<&str>) -> Value {
    let mut server = json!({"transport": {"type": "http", "url": url}});
    if let Some(prefix) = prefix {
        server["prefix"] = prefix.into();
    }
    server
}

fn case(registry: Value, sets: Value, calls: impl IntoIterator<Item = Value>) -> Value {
    json!({"registry": registry, "sets": sets, "calls": Value::from_iter(calls)})
}

fn call(mut fields: Value) -> Value {
    for (name, default) in [("threadId", "t"), ("toolName", "echo")] {
        fields
            .as_object_mut()
            .unwrap()
            .entry(name)
            .or_insert(default.into());
    }
    fields
}

/// Two of the refusals differ in their words alone.
fn in_our_words(answers: &Value) -> Value {
    let text = (answers.to_string())
        .replace(
            "No serverId provided and zero or multiple servers configured; specify serverId",
            &CallError::AmbiguousServer.to_string(),
        )
        .replace(
            "MCP client has no reconnectable transport descriptor",
            &CallError::NoTransport.to_string(),
        );
    serde_json::from_str(&text).unwrap()
}

#[tokio::test]
async fn servers_resolve_alike() {
    // A result names the path that was called, and so the descriptor that was chosen.
    let mock = Mock::start().await;
    let at = |path, prefix| server(&format!("{}/{path}", mock.url), prefix);
    let registries = [
        json!([]),
        json!([at("registry", None)]),
        json!([at("registry", Some(""))]),
        json!([at("registry", Some("a"))]),
        json!([at("registry", None), at("registry-b", Some("b"))]),
        json!([{"prefix": "a"}]),
    ];
    let sets = [
        json!([]),
        json!([["t", {"a": at("store", Some("b"))}]]),
        json!([["t", {"a": at("store", None), "": at("store-empty", None)}]]),
        json!([["t", {"a": at("first", None)}], ["t", {"b": at("second", None)}]]),
        json!([["t", {"a": at("first", None)}], ["t", {}], ["other", {"a": at("other", None)}]]),
        json!([["t", {"a": {}}]]),
    ];
    let ids = [
        json!({}),
        json!({"serverId": "a"}),
        json!({"serverId": "b"}),
        json!({"serverId": ""}),
    ];
    let with_each_set = |registry: &Value| {
        (sets.clone()).map(|sets| case(registry.clone(), sets, ids.clone().map(call)))
    };
    let cases: Value = registries.iter().flat_map(with_each_set).collect();
    for (index, (theirs, ours)) in both(cases.clone()).await.into_iter().enumerate() {
        assert!(ours.is_array());
        assert_eq!(ours, in_our_words(&theirs), "{}", cases[index]);
    }
    assert!(mock.served("tools/call") > 80);
}

#[tokio::test]
async fn both_refuse_a_registry_with_one_prefix_twice() {
    let twice = |prefixes: [Option<&str>; 2]| {
        let registry = prefixes.map(|prefix| server("http://127.0.0.1/mcp", prefix));
        case(json!(registry), json!([]), [])
    };
    let cases = [
        [Some("a"); 2],
        [None; 2],
        [None, Some("")],
        [Some("a"), Some("A")],
    ]
    .map(twice);
    let expected = [json!(null), json!(null), json!(null), json!([])];
    assert_eq!(
        both(json!(cases)).await,
        expected.map(|both| (both.clone(), both))
    );
}

#[tokio::test]
async fn arguments_tool_names_and_results_are_alike() {
    let (mock, upstream) = (Mock::start().await, Upstream::start("widgets").await);
    // The reference speaks the legacy era to this one, and we the modern.
    let dual = Upstream::start("dual").await;
    let calls = [
        json!({}),
        json!({"args": {}}),
        json!({"args": {"text": "é\u{0}\n🦀", "deep": [{"n": -1.5, "none": null}]}}),
        json!({"args": null}),
        json!({"args": []}),
        json!({"args": "text"}),
        json!({"toolName": "p_echo"}),
        json!({"toolName": "fail"}),
        json!({"toolName": "for_app", "messageId": "m1"}),
        json!({"toolName": "for_app", "messageId": "denied"}),
    ];
    let cases = [&mock.url, &upstream.url, &dual.url].map(|url| {
        case(
            json!([server(url, Some("p"))]),
            json!([]),
            calls.clone().map(call),
        )
    });
    for (theirs, ours) in both(json!(cases)).await {
        assert_eq!(ours[2]["ok"], true);
        assert_eq!(ours, theirs);
    }
}

#[tokio::test]
async fn every_kind_of_result_reaches_the_widget_alike() {
    let annotations =
        json!({"audience": ["user"], "priority": 0.8, "lastModified": "2025-01-12T15:00:58Z"});
    let blocks = [
        json!({"type": "text", "text": "", "annotations": annotations, "_meta": {"k": 1}}),
        json!({"type": "image", "data": "QUJD", "mimeType": "image/png"}),
        json!({"type": "audio", "data": "QUJD", "mimeType": "audio/wav"}),
        json!({"type": "resource_link", "uri": "ui://a", "name": "a", "title": "A", "size": 3}),
        json!({"type": "resource", "resource": {"uri": "ui://a", "text": "<p>", "_meta": {"ui": {}}}}),
        json!({"type": "resource", "resource": {"uri": "ui://a", "blob": "QUJD"}}),
    ];
    let others = [
        json!({"content": [], "isError": false}),
        json!({"structuredContent": {"n": 0.1, "none": null}}),
        json!({"content": [], "_meta": {"progressToken": 1, "own": [true]}}),
        json!({}),
    ];
    let results = blocks
        .map(|block| json!({"content": [block]}))
        .into_iter()
        .chain(others);
    let calls = results.map(|result| call(json!({"args": {"result": result}})));
    let cases = json!([case(
        json!([server(&Mock::start().await.url, None)]),
        json!([]),
        calls
    )]);
    let (theirs, ours) = both(cases).await.remove(0);
    assert_eq!(ours, theirs);
}

#[tokio::test]
async fn we_differ_in_visibility_paging_order_of_refusals_and_unknown_fields() {
    let mock = Mock::start().await;
    mock.state().tools = vec![
        tool("echo", json!(["app"])),
        tool("for_model", json!(["model"])),
        tool("page_2", json!(["app"])),
    ];
    mock.state().page_size = 2;
    let calls = [
        json!({"toolName": "for_model"}),
        json!({"toolName": "page_2"}),
        json!({"toolName": "absent", "args": null}),
        json!({"toolName": "echo", "args": {"result": {"content": [], "own": 1}}}),
    ];
    let cases = json!([case(
        json!([server(&mock.url, None)]),
        json!([]),
        calls.map(call)
    )]);
    let (theirs, ours) = both(cases).await.remove(0);
    assert_eq!(theirs[3]["result"]["own"], 1);
    assert_eq!(ours[3]["result"], json!({"content": []}));
    let errors = |answers: Value| json!([0, 1, 2].map(|index| &answers[index]["error"]));
    assert_eq!(
        errors(theirs),
        json!([null, "Tool not allowed: page_2", "Tool not allowed: absent"])
    );
    assert_eq!(
        errors(ours),
        json!([
            "Tool not allowed: for_model",
            null,
            "Invalid args: expected an object"
        ])
    );
}
