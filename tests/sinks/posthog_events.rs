//! The requests that `@posthog/mcp` was recorded with give the events that it gave.

use http::Request;
use mcp_sessions::analytics::{Capture, Identity, sinks::PostHogSink};
use mcp_sessions::{AnalyticsLayer, derive_session_id_from_conversation};
use serde_json::{Value, json};

use crate::rig::{app, ask, call, ok, rpc_error, send};
use crate::support::collector::Collector;

const CASES: [&str; 8] = [
    "initialize",
    "tools_list",
    "tool_call_ok",
    "tool_call_error",
    "tool_call_new_handle",
    "resources_list",
    "resource_read",
    "identified",
];

async fn start() -> (Collector, AnalyticsLayer) {
    let posthog = Collector::start().await;
    let sink = PostHogSink::new(&posthog.base, "phc_example").unwrap();
    (posthog, AnalyticsLayer::new().sink(sink))
}

/// What the recorded server answered, before the SDK edited it.
fn result(case: &Value) -> Value {
    let recorded = &case["events"][0]["properties"];
    let tool = |name: &Value| match name.as_str() {
        Some("add") => json!({"name": name, "description": "Adds.",
            "inputSchema": {"type": "object", "properties": {"a": {}, "b": {}}}}),
        _ => json!({"name": name, "inputSchema": {"type": "object"}}),
    };
    if let Some(names) = recorded["$mcp_listed_tool_names"].as_array() {
        return json!({"tools": names.iter().map(tool).collect::<Vec<_>>()});
    }
    let mut result = case["response"]["result"].clone();
    match result.get_mut("content").and_then(Value::as_array_mut) {
        Some(content) => content.truncate(1),
        None => result = recorded["$mcp_response"].clone(),
    }
    if result.is_null() { json!({}) } else { result }
}

/// Applies the differences that `docs/sinks.md` lists, and takes over what varies by run.
fn adjust(name: &str, theirs: &mut Value, ours: &Value, session: &str) {
    let (own, is_call) = (&ours["properties"], theirs["event"] != "$exception");
    let mut session = session.to_owned();
    for key in ["uuid", "timestamp"] {
        let length = |event: &Value| event[key].as_str().unwrap().len();
        assert_eq!(length(ours), length(theirs));
        theirs[key] = ours[key].clone();
    }
    let expected = theirs["properties"].as_object_mut().unwrap();
    let mut set = |key: &str, value: Value| expected.insert(key.to_owned(), value);
    set("$lib", "mcp-sessions".into());
    set("$lib_version", env!("CARGO_PKG_VERSION").into());
    if is_call {
        set("$mcp_duration_ms", own["$mcp_duration_ms"].as_f64().into());
        let failed = name == "tool_call_error";
        set(
            "mcp_outcome",
            if failed { "tool_error" } else { "ok" }.into(),
        );
    }
    match name {
        "initialize" => {
            set("$mcp_is_error", false.into());
            expected.remove("$mcp_resource_name");
        }
        "tools_list" | "resources_list" => drop(expected.remove("$mcp_parameters")),
        "tool_call_ok" => expected.retain(|key, _| !key.starts_with("$mcp_llm_model")),
        "tool_call_new_handle" => {
            session =
                derive_session_id_from_conversation(own["$mcp_conversation_id"].as_str().unwrap());
            set("$mcp_conversation_id", own["$mcp_conversation_id"].clone());
            let response = &mut expected["$mcp_response"];
            response["content"].as_array_mut().unwrap().truncate(1);
            response["resultType"] = "complete".into();
        }
        _ => {}
    }
    if name != "identified" {
        theirs["properties"]["$session_id"] = session.clone().into();
        theirs["distinct_id"] = session.into();
    }
}

#[tokio::test]
async fn events_match_the_sdks_property_by_property() {
    let vectors: Value = serde_json::from_str(include_str!("../vectors/events.json")).unwrap();
    let (posthog, layer) = start().await;
    let layer = (layer.conversations().intent())
        .capture(Capture::new().arguments().results().errors())
        .identify(|parts| parts.extensions.get().cloned());
    let app = app(&layer);

    let (mut token, mut session) = (None, String::new());
    for name in CASES {
        let mut cases = vectors["js"].as_array().unwrap().iter();
        let mut case = cases.find(|case| case["name"] == name).unwrap().clone();
        let mut head = Request::builder();
        match (case["headers"].as_object(), &token) {
            (None, Some(token)) => head = head.header("mcp-session-id", token),
            (headers, _) => {
                for (key, value) in headers.unwrap() {
                    head = head.header(key, value.as_str().unwrap());
                }
            }
        }
        if name == "identified" {
            let user = Identity::new("user-1").with_property("plan", "pro");
            head = head.extension(user.with_group("org", "acme"));
        }
        // We never ask for this argument, so no model sends it.
        if let Some(Value::Object(arguments)) = case.pointer_mut("/request/params/arguments") {
            arguments.remove("llm_model");
        }

        let before = posthog.events().len();
        let reply = json!({"result": result(&case)});
        let headers = send(&app, head, &case["request"], reply).await;
        assert!(layer.flush().await);
        let ours = posthog.events().split_off(before);
        if name == "initialize" {
            token = headers.get("mcp-session-id").cloned();
            let token = token.as_ref().unwrap().to_str().unwrap();
            session = crate::support::raw::session_info(token)["sid"]
                .as_str()
                .unwrap()
                .into();
        }

        let theirs = case["events"].as_array_mut().unwrap();
        assert_eq!(ours.len(), theirs.len(), "{name}");
        for (ours, theirs) in ours.iter().zip(theirs) {
            adjust(name, theirs, ours, &session);
            assert_eq!(ours, theirs, "{name}");
        }
    }
}

#[tokio::test]
async fn other_methods_give_nothing_and_a_failure_gives_an_exception() {
    let (posthog, layer) = start().await;
    let app = app(&layer);
    for method in ["prompts/list", "server/discover", "ping"] {
        ask(&app, method, json!({}), ok()).await;
    }
    call(&app, "boom", rpc_error(-32603, "bad state")).await;
    assert!(layer.flush().await);

    let [call, exception] = &posthog.events()[..] else {
        panic!("{:?}", posthog.events());
    };
    assert_eq!(call["properties"]["mcp_error_code"], -32603);
    let first = &exception["properties"]["$exception_list"][0];
    assert_eq!([&first["type"], &first["value"]], ["McpError", "rpc_error"]);
}

#[tokio::test]
async fn the_server_can_be_named_before_it_has_named_itself() {
    let posthog = Collector::start().await;
    let sink = PostHogSink::new(&posthog.base, "phc_example").unwrap();
    let layer = AnalyticsLayer::new().sink(sink.server("demo", "2").server_build("abc"));
    call(&app(&layer), "add", ok()).await;
    assert!(layer.flush().await);

    let properties = &posthog.events()[0]["properties"];
    let server = ["name", "version", "build"].map(|key| &properties[format!("$mcp_server_{key}")]);
    assert_eq!(server, ["demo", "2", "abc"]);
}

#[tokio::test]
async fn undeclared_keys_are_hidden_and_a_large_event_is_cut() {
    let (posthog, layer) = start().await;
    let layer = layer.capture(Capture::new().arguments());
    let app = app(&layer);
    let filler = (0..900).map(|n| json!({"name": format!("{n:0200}")}));
    let add = json!({"name": "add", "_meta": {"category": "maths"},
        "inputSchema": {"properties": {"a": {}}}});
    let tools: Vec<_> = filler.chain([add]).collect();
    ask(
        &app,
        "tools/list",
        json!({}),
        json!({"result": {"tools": tools}}),
    )
    .await;
    let params = json!({"name": "add", "arguments": {"x": 1, "a": 2, "y": 3}});
    ask(&app, "tools/call", params, ok()).await;
    assert!(layer.flush().await);

    let events = posthog.events();
    assert!(events[0].to_string().len() <= 102_400);
    let call = &events[1]["properties"];
    assert_eq!(call["$mcp_input_keys"], json!(["a", "[redacted]"]));
    assert_eq!(call["$mcp_tool_category"], "maths");
}
