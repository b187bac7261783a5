use std::sync::LazyLock;

use http::Request;
use mcp_sessions::{AnalyticsLayer, analytics::sinks::MetricsSink};
use serde_json::json;

use crate::rig::{PROMETHEUS, app, ask, call, ok, rpc_error, send, tool_error};

fn layer() -> AnalyticsLayer {
    LazyLock::force(&PROMETHEUS);
    AnalyticsLayer::new().sink(MetricsSink::new())
}

#[tokio::test]
async fn junk_names_take_no_room_from_real_ones() {
    let layer = layer();
    let app = app(&layer);
    for n in 0..500 {
        let junk = format!("junk-{n}");
        call(&app, &junk, tool_error("no such tool")).await;
        ask(&app, &junk, json!({}), rpc_error(-32601, "no")).await;
        ask(&app, "resources/read", json!({"uri": junk}), ok()).await;
        let notification = json!({"jsonrpc": "2.0", "method": junk});
        send(&app, Request::builder(), &notification, json!({})).await;
    }
    let listing = json!({"result": {"tools": [{"name": "broken"}]}});
    ask(&app, "tools/list", json!({}), listing).await;
    call(&app, "broken", tool_error("always")).await;
    call(&app, "real", ok()).await;
    call(&app, "real", tool_error("this time")).await;
    ask(&app, "acme/custom", json!({}), ok()).await;
    assert!(layer.flush().await);

    let text = PROMETHEUS.render();
    assert!(!text.contains("junk"));
    for line in [
        r#"mcp_calls_total{method="tools/call",name="real",outcome="ok"} 1"#,
        r#"mcp_calls_total{method="tools/call",name="real",outcome="tool_error"} 1"#,
        r#"mcp_calls_total{method="tools/call",name="broken",outcome="tool_error"} 1"#,
        r#"mcp_calls_total{method="_OTHER",name="",outcome="rpc_error"} 500"#,
        r#"mcp_calls_total{method="acme/custom",name="",outcome="ok"} 1"#,
        r#"mcp_call_duration_seconds_count{method="tools/call",name="real"} 2"#,
    ] {
        assert!(text.lines().any(|seen| seen == line), "no {line}");
    }
}

#[tokio::test]
async fn a_server_that_accepts_any_name_still_has_few_series() {
    let layer = layer();
    let app = app(&layer);
    for n in 0..600 {
        let client = json!({"name": format!("any-{n}"), "version": "1"});
        let meta = json!({"io.modelcontextprotocol/clientInfo": client});
        let params = json!({"name": format!("any-{n}"), "_meta": meta});
        ask(&app, "tools/call", params, ok()).await;
    }
    assert!(layer.flush().await);

    let text = PROMETHEUS.render();
    let series = |start| text.lines().filter(|line| line.starts_with(start)).count();
    assert_eq!(
        series(r#"mcp_calls_total{method="tools/call",name="any-"#),
        400
    );
    assert_eq!(series(r#"mcp_client_calls_total{client="any-"#), 100);
}
