//! Event lines and PostHog.

use serde_json::json;

use crate::support::collector::Collector;
use crate::support::example::{Example, spawn};
use crate::support::harness::Upstream;
use crate::support::raw;

#[tokio::test]
async fn lines_come_at_once_and_posthog_is_flushed_at_sigterm() {
    let (upstream, posthog) = (Upstream::start("stateless").await, Collector::start().await);
    let flags = ["--posthog-host", &posthog.base, "--posthog-key", "phc_a"];
    let gateway = Example::gateway(&upstream.url, &flags).await;
    let id = raw::open(raw::initialize(&gateway.url)).await;
    raw::tool_text(raw::call(&gateway.url, &id, "fail", json!({}))).await;
    gateway.process.stdout.after("tool_error").await;
    assert_eq!(raw::status(raw::delete(&gateway.url, &id)).await, 204);

    let lines = gateway.stop("TERM").await;
    let methods: Vec<_> = lines.iter().map(|line| &line["method"]).collect();
    assert_eq!(methods, ["initialize", "tools/call"]);
    let events = posthog.events();
    let names: Vec<_> = events.iter().map(|event| &event["event"]).collect();
    assert_eq!(names, ["$mcp_initialize", "$mcp_tool_call", "$exception"]);
    assert_eq!(events[1]["distinct_id"], lines[1]["session"]["session_id"]);
    assert_eq!(posthog.posts()[0].body["api_key"], "phc_a");
}

#[tokio::test]
async fn a_call_that_shutdown_cuts_off_has_its_line() {
    let upstream = Upstream::start("stateless").await;
    let gateway = Example::gateway(&upstream.url, &["--no-routing"]).await;
    let slow = raw::call(&gateway.url, "any", "slow", json!({"ms": 60_000}));
    let _running = slow.send().await.unwrap();

    let lines = gateway.stop("TERM").await;
    assert_eq!(lines.len(), 1);
    assert_eq!(lines[0]["outcome"], "cancelled");
}

#[tokio::test]
async fn posthog_needs_a_good_host() {
    let required = ["--upstream", "http://127.0.0.1:1/mcp", "--posthog-key", "a"];
    for flags in [&[][..], &["--posthog-host", "localhost"]] {
        let mut gateway = spawn("gateway", &[&required[..], flags].concat());
        assert!(!gateway.wait().await.success());
        assert!(gateway.stderr.text().contains("--posthog-host"));
    }
}
