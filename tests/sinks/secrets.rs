use std::sync::LazyLock;

use http::Request;
use mcp_sessions::analytics::sinks::{MetricsSink, PostHogSink, TracingSink};
use mcp_sessions::{AnalyticsLayer, SessionRoutingLayer};
use serde_json::json;

use crate::rig::{LOG, Otel, PROMETHEUS, app, ask, ok, request, rpc_error, send, tool_error};
use crate::support::collector::Collector;

/// It has no telling shape, so no redaction would catch it.
const SECRET: &str = "marmalade";

#[tokio::test]
async fn no_planted_secret_reaches_any_sink_by_default() {
    let _ = (LazyLock::force(&LOG), LazyLock::force(&PROMETHEUS));
    let (otel, posthog) = (Otel::new(), Collector::start().await);
    let layer = AnalyticsLayer::new()
        .otel(otel.sink())
        .sink(MetricsSink::new())
        .sink(TracingSink::new())
        .sink(PostHogSink::new(&posthog.base, "phc_example").unwrap());
    let app = app(&layer).layer(SessionRoutingLayer::new());
    let version = json!({"protocolVersion": "2025-11-25"});
    let headers = ask(
        &app,
        "initialize",
        version.clone(),
        json!({"result": version}),
    )
    .await;
    let id = headers["mcp-session-id"].to_str().unwrap();

    let named =
        json!({"name": "vault", "arguments": {"a": SECRET, SECRET: 1}, "_meta": {"a": SECRET}});
    let uri = format!("db://{SECRET}:{SECRET}@localhost/vault?a={SECRET}#{SECRET}");
    let result = json!({"result": {"content": [{"type": "text", "text": SECRET}]}});
    for message in [
        request("tools/call", named.clone()),
        request("prompts/get", named),
        request("resources/read", json!({"uri": uri})),
    ] {
        for reply in [
            ok(),
            result.clone(),
            tool_error(SECRET),
            rpc_error(1, SECRET),
        ] {
            let head = Request::post(format!("/?key={SECRET}"))
                .header("mcp-session-id", id)
                .header("authorization", format!("Bearer {SECRET}"))
                .header("cookie", SECRET)
                .header("x-api-key", SECRET);
            send(&app, head, &message, reply).await;
        }
    }
    assert!(layer.flush().await);

    for (sink, emitted) in [
        ("tracing", LOG.text()),
        ("metrics", PROMETHEUS.render()),
        ("posthog", format!("{:?}", posthog.posts())),
        ("spans", format!("{:?}", otel.spans())),
        (
            "histograms",
            format!("{:?}", otel.histogram("mcp.server.operation.duration")),
        ),
    ] {
        assert!(emitted.contains("vault"), "{sink} saw nothing");
        assert!(!emitted.contains(SECRET), "{sink}: {emitted}");
        assert!(!emitted.contains(id), "{sink} has the session's id");
    }
}
