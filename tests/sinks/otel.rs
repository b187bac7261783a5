use std::time::Duration;

use axum::{Extension, Json, Router, routing::post};
use mcp_sessions::analytics::{Capture, Event};
use mcp_sessions::{AnalyticsLayer, SessionRoutingLayer};
use opentelemetry::context::FutureExt;
use opentelemetry::trace::{SpanKind, Status, TraceContextExt, Tracer, TracerProvider};
use opentelemetry::{Context, KeyValue, SpanId};
use serde_json::{Value, json};

use crate::rig::{Otel, app, ask, call, ok, open_and_delete, rpc_error, tool_error};

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const PARENT: &str = "00f067aa0ba902b7";
const OPERATIONS: &str = "mcp.server.operation.duration";

fn object<'a>(attributes: impl IntoIterator<Item = &'a KeyValue>) -> Value {
    let pair = |pair: &KeyValue| (pair.key.to_string(), pair.value.to_string());
    attributes.into_iter().map(pair).collect()
}

#[tokio::test]
async fn a_call_has_the_conventional_span_and_measurement() {
    let otel = Otel::new();
    let (sender, events) = std::sync::mpsc::channel();
    let keep = move |event: &Event| sender.send(event.clone()).unwrap();
    let layer = AnalyticsLayer::new().otel(otel.sink()).sink(keep);
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28"});
    let params = json!({"name": "add", "_meta": meta});
    ask(&app(&layer), "tools/call", params, ok()).await;
    assert!(layer.flush().await);

    let mut expected = json!({
        "mcp.method.name": "tools/call",
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "add",
        "mcp.protocol.version": "2026-07-28",
        "network.transport": "tcp",
        "network.protocol.name": "http",
        "network.protocol.version": "1.1",
    });
    let point = &otel.histogram(OPERATIONS)[0];
    assert_eq!(object(point.attributes()), expected);
    assert_eq!((point.count(), point.bounds().count()), (1, 14));

    let Ok(Event::Message(event)) = events.try_recv() else {
        panic!("no event");
    };
    expected["jsonrpc.request.id"] = "7".into();
    expected["mcp.session.id"] = event.session.session_id().into();
    let span = &otel.spans()[0];
    assert_eq!(object(&span.attributes), expected);
    assert_eq!(span.name, "tools/call add");
    assert_eq!(span.span_kind, SpanKind::Server);
    assert_eq!(span.end_time, span.start_time + event.duration);
}

#[tokio::test]
async fn only_the_servers_failures_are_errors() {
    let otel = Otel::new();
    let capture = Capture::new().errors();
    let layer = AnalyticsLayer::new().otel(otel.sink()).capture(capture);
    for reply in [
        tool_error("a"),
        rpc_error(-32603, "b"),
        rpc_error(-32602, "c"),
    ] {
        call(&app(&layer), "add", reply).await;
    }
    assert!(layer.flush().await);

    let seen = otel.spans().into_iter().map(|span| {
        let all = object(&span.attributes);
        let codes = json!([all["error.type"], all["rpc.response.status_code"]]);
        (codes, span.status)
    });
    let expected = [
        (json!(["tool_error", null]), Status::error("a")),
        (json!(["-32603", "-32603"]), Status::error("b")),
        (json!([null, "-32602"]), Status::Unset),
    ];
    assert_eq!(seen.collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn meta_is_the_parent_and_else_the_ambient_span() {
    let otel = Otel::new();
    let layer = AnalyticsLayer::new().otel(otel.sink());
    let ambient = Context::new().with_span(otel.traces.tracer("http").start("POST"));
    let ambient_id = ambient.span().span_context().span_id();
    let parents = [
        format!("00-{TRACE}-{PARENT}-01"),
        format!("00-{TRACE}-{PARENT}-01-more"),
        format!("ff-{TRACE}-{PARENT}-01"),
        format!("00-{TRACE}-0000000000000000-01"),
        "é".into(),
    ];
    for parent in &parents {
        let params = json!({"_meta": {"traceparent": parent, "tracestate": "a=b"}});
        let app = app(&layer);
        (ask(&app, "ping", params, ok()).with_context(ambient.clone())).await;
    }
    assert!(layer.flush().await);

    let spans = otel.spans();
    assert_eq!(spans.len(), parents.len());
    assert_eq!(spans[0].span_context.trace_id().to_string(), TRACE);
    assert_eq!(spans[0].span_context.trace_state().header(), "a=b");
    assert_eq!(spans[0].parent_span_id.to_string(), PARENT);
    assert_eq!(spans[0].links[0].span_context.span_id(), ambient_id);
    for span in &spans[1..] {
        assert_eq!((span.parent_span_id, span.links.len()), (ambient_id, 0));
    }
}

#[tokio::test]
async fn the_span_is_current_in_the_inner_service() {
    let otel = Otel::new();
    let layer = AnalyticsLayer::new().otel(otel.sink());
    let (sender, seen) = std::sync::mpsc::channel::<[SpanId; 3]>();
    let handler = async move |Extension(shared): Extension<Context>| {
        let before = Context::current();
        tokio::time::sleep(Duration::from_millis(1)).await;
        let contexts = [shared, before, Context::current()];
        let ids = contexts.map(|context| context.span().span_context().span_id());
        sender.send(ids).unwrap();
        Json(json!({"jsonrpc": "2.0", "id": 7, "result": {}}))
    };
    let app = Router::new().route("/", post(handler)).layer(layer.clone());
    call(&app, &"é".repeat(5000), ok()).await;
    assert!(!Context::current().has_active_span());
    assert!(layer.flush().await);

    let span = &otel.spans()[0];
    assert_eq!(seen.try_recv().unwrap(), [span.span_context.span_id(); 3]);
    assert_eq!(span.name, format!("tools/call {}", "é".repeat(64)));
}

#[tokio::test]
async fn a_real_tool_is_measured_after_the_combinations_have_run_out() {
    let otel = Otel::new();
    let layer = AnalyticsLayer::new().otel(otel.sink());
    let app = app(&layer);
    for code in 0..1500 {
        call(&app, &format!("junk-{code}"), rpc_error(code, "no")).await;
    }
    call(&app, "real", ok()).await;
    assert!(layer.flush().await);

    let points = otel.histogram(OPERATIONS);
    assert_eq!(points.len(), 1002);
    let is_real = |labels: Value| labels["gen_ai.tool.name"] == "real";
    assert!(points.iter().any(|p| is_real(object(p.attributes()))));
}

#[tokio::test]
async fn a_session_is_measured_when_it_ends() {
    let otel = Otel::new();
    let layer = AnalyticsLayer::new().otel(otel.sink());
    open_and_delete(&app(&layer).layer(SessionRoutingLayer::new())).await;
    assert!(layer.flush().await);

    let point = &otel.histogram("mcp.server.session.duration")[0];
    let expected = json!({
        "mcp.protocol.version": "2025-11-25",
        "network.transport": "tcp",
        "network.protocol.name": "http",
    });
    assert_eq!((object(point.attributes()), point.count()), (expected, 1));
}
