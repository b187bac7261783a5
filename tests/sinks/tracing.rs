use std::sync::LazyLock;

use mcp_sessions::{AnalyticsLayer, SessionRoutingLayer, analytics::sinks::TracingSink};

use crate::rig::{LOG, app, call, open_and_delete, rpc_error};

#[tokio::test]
async fn a_message_is_one_line_whatever_its_client_wrote() {
    LazyLock::force(&LOG);
    let layer = AnalyticsLayer::new().sink(TracingSink::new());
    call(&app(&layer), "a\nforged=\"{}\x1b", rpc_error(-32602, "no")).await;
    assert!(layer.flush().await);

    let log = LOG.text();
    let line = log.lines().find(|line| line.contains("forged")).unwrap();
    let fields = r#"method="tools/call" name="a\nforged=\"{}\u{1b}" outcome="rpc_error""#;
    let start = "mcp_sessions::events: MCP message";
    for part in [start, fields, "error_code=-32602", "session_id=\"ses_"] {
        assert!(line.contains(part), "no {part} in {line}");
    }
}

#[tokio::test]
async fn sessions_are_logged() {
    LazyLock::force(&LOG);
    let layer = AnalyticsLayer::new().sink(TracingSink::new());
    open_and_delete(&app(&layer).layer(SessionRoutingLayer::new())).await;
    assert!(layer.flush().await);

    let log = LOG.text();
    assert!(log.contains("MCP session started session_id="), "{log}");
    assert!(log.contains("session ended reason=\"deleted\""), "{log}");
}
