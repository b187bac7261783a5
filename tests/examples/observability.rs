use std::time::Duration;

use serde_json::Value;

use crate::support::client::Client;
use crate::support::collector::Collector;
use crate::support::example::Example;
use crate::support::{raw, within};

/// The span or metric of that name, among the lists at `pointer` in what was exported.
fn exported(collector: &Collector, pointer: &str, name: &str) -> Value {
    let posts = collector.posts();
    let lists = posts.iter().filter_map(|post| post.body.pointer(pointer));
    let scopes = lists.flat_map(|scopes| scopes.as_array().unwrap());
    let items =
        scopes.filter_map(|scope| scope["spans"].as_array().or(scope["metrics"].as_array()));
    let found = items.flatten().find(|item| item["name"] == name);
    found
        .unwrap_or_else(|| panic!("no {name}: {posts:?}"))
        .clone()
}

#[tokio::test]
async fn prometheus_and_the_collector_both_see_a_call() {
    let collector = Collector::start().await;
    let variables = [("OTEL_EXPORTER_OTLP_ENDPOINT", &*collector.base)];
    let server = Example::server_with_env("observability", &variables).await;
    let client = Client::legacy(&server.url).await;
    assert_eq!(client.call("forecast").await, "sunny");
    assert_eq!(raw::status(raw::ping(&server.url, "unknown")).await, 404);
    client.close().await;
    server.process.stderr.after(r#"name="forecast""#).await;

    let scrape = within("the session's end to be counted", async {
        loop {
            let scrape = raw::http().get(format!("{}/metrics", server.base)).send();
            let scrape = scrape.await.unwrap().text().await.unwrap();
            if scrape.contains(r#"mcp_session_duration_seconds_count{reason="deleted"} 1"#) {
                break scrape;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    });
    let scrape = scrape.await;
    for line in [
        r#"mcp_calls_total{method="tools/call",name="forecast",outcome="ok"} 1"#,
        r#"mcp_call_duration_seconds_bucket{method="tools/call",name="forecast",le="+Inf"} 1"#,
        r#"mcp_sessions_ended_total{reason="deleted"} 1"#,
        "mcp_sessions_opened_total 1",
        "# HELP mcp_sessions_live ",
        "mcp_refusals_total{cause=",
    ] {
        assert!(scrape.contains(line), "no {line} in {scrape}");
    }

    server.stop("INT").await;
    let span = |name| exported(&collector, "/resourceSpans/0/scopeSpans", name);
    let call = span("tools/call forecast");
    assert_eq!(span("look outside")["parentSpanId"], call["spanId"]);
    for name in [
        "mcp.server.operation.duration",
        "mcp.server.session.duration",
    ] {
        let metric = exported(&collector, "/resourceMetrics/0/scopeMetrics", name);
        assert_eq!(
            metric["histogram"]["dataPoints"][0]["explicitBounds"][0],
            0.01
        );
    }
}
