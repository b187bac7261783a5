//! Each flag reaches the layer that it configures.

use futures_util::stream;
use serde_json::json;

use super::mirror::{Mirror, seen};
use crate::support::example::{self, Example};
use crate::support::raw::{self, SESSION_ID};

#[tokio::test]
async fn idle_timeout_closes_the_upstreams_session_as_its_owner() {
    let mut mirror = Mirror::start().await;
    let flags = ["--idle-timeout", "1", "--user-header", "x-user"];
    let gateway = Example::gateway(&mirror.url, &flags).await;
    let id = raw::open(raw::initialize(&gateway.url).header("x-user", "alice")).await;

    let delete = mirror.next_delete().await;
    assert_eq!(delete["uri"], "/mcp");
    assert_eq!(delete["headers"][SESSION_ID], "inner");
    assert_eq!(delete["headers"]["x-user"], "alice");
    let ping = raw::ping(&gateway.url, &id).header("x-user", "alice");
    assert_eq!(raw::status(ping).await, 404);
}

#[tokio::test]
async fn max_sessions_evicts() {
    let mirror = Mirror::start().await;
    let gateway = Example::gateway(&mirror.url, &["--max-sessions", "1"]).await;
    let first = raw::open(raw::initialize(&gateway.url)).await;
    seen(raw::ping(&gateway.url, &first)).await;
    let second = raw::open(raw::initialize(&gateway.url)).await;
    assert_eq!(raw::status(raw::ping(&gateway.url, &first)).await, 404);
    assert_eq!(raw::status(raw::ping(&gateway.url, &second)).await, 200);
}

#[tokio::test]
async fn body_limits_refuse_the_request_and_spare_the_session() {
    let mirror = Mirror::start().await;
    let flags = ["--max-body", "1000", "--body-timeout", "2"];
    let gateway = Example::gateway(&mirror.url, &flags).await;
    let id = raw::open(raw::initialize(&gateway.url)).await;

    let large = raw::call(&gateway.url, &id, "echo", json!({"text": "x".repeat(1000)}));
    assert_eq!(raw::status(large).await, 413);
    let stalled = reqwest::Body::wrap_stream(stream::pending::<std::io::Result<String>>());
    assert_eq!(
        raw::status(raw::ping(&gateway.url, &id).body(stalled)).await,
        408
    );
    assert_eq!(raw::status(raw::ping(&gateway.url, &id)).await, 200);
}

#[tokio::test]
async fn allowed_origins_are_checked_and_dropped() {
    let mirror = Mirror::start().await;
    let flags = [
        "--allow-origin",
        "https://a.example",
        "--allow-origin",
        "https://b.example",
    ];
    let gateway = Example::gateway(&mirror.url, &flags).await;
    let from = |origin| raw::initialize(&gateway.url).header("origin", origin);
    for origin in ["https://a.example", "https://b.example"] {
        assert_eq!(seen(from(origin)).await["headers"].get("origin"), None);
    }
    assert_eq!(raw::status(from("https://c.example")).await, 403);
}

#[tokio::test]
async fn no_routing_leaves_ids_and_origins_to_the_upstream() {
    let mirror = Mirror::start().await;
    let gateway = Example::gateway(&mirror.url, &["--no-routing"]).await;
    let seen = seen(raw::ping(&gateway.url, "any").header("origin", "https://c.example")).await;
    assert_eq!(seen["headers"][SESSION_ID], "any");
    assert_eq!(seen["headers"]["origin"], "https://c.example");
}

#[tokio::test]
async fn user_header_names_the_owner() {
    let mirror = Mirror::start().await;
    let gateway = Example::gateway(&mirror.url, &["--user-header", "X-User"]).await;
    let id = raw::open(raw::initialize(&gateway.url).header("x-user", "alice")).await;
    let ping_as = |user| raw::ping(&gateway.url, &id).header("x-user", user);

    assert_eq!(raw::status(ping_as("bob")).await, 404);
    assert_eq!(raw::status(ping_as("")).await, 404);
    assert_eq!(
        raw::status(ping_as("alice").header("x-user", "bob")).await,
        400
    );
    let seen = seen(ping_as("alice")).await;
    let info = raw::session_info(seen["headers"]["x-mcp-session-info"].as_str().unwrap());
    assert_eq!(info["user_id"], "alice");
}

#[tokio::test]
async fn a_bad_value_is_reported_with_its_flag() {
    let mirror = Mirror::start().await;
    let valid = ["--listen", "127.0.0.1:0", "--upstream", &mirror.url];
    let folder = tempfile::tempdir().unwrap();
    let store = format!("sqlite://{}", folder.path().join("sessions.db").display());
    let stored = [&valid[..], &["--store", &store]].concat();
    for (before, flag, value) in [
        (&valid[..2], "--upstream", "/mcp"),
        (&valid[..], "--idle-timeout", "0"),
        (&valid[..], "--max-sessions", "0"),
        (&valid[..], "--allow-origin", "not an origin"),
        (&valid[..], "--user-header", "not a header"),
        (&valid[..], "--store", "not a url"),
        (&valid[..], "--advertise", "http://127.0.0.1:8000/mcp"), // It needs a store.
        (&stored[..], "--advertise", "/mcp"),
        (&stored[..], "--no-routing", "--restore"),
    ] {
        let mut process = example::spawn("gateway", &[before, &[flag, value]].concat());
        assert!(!process.wait().await.success(), "{flag}");
        assert!(process.stderr.text().contains(flag), "{flag}");
    }
}
