//! Real TypeScript servers, in both eras and on stdio.

use mcp_sessions::apps::*;
use serde_json::{Value, json};

use crate::rig::*;
use crate::support::harness::{LEGACY, MODERN, Upstream};

/// A widget sees the same whatever the era and the transport.
async fn assert_results(calls: &McpAppCallService) {
    let content = |text| json!([{"type": "text", "text": text}]);
    let echoed = call(calls, "t", "echo").await.unwrap();
    assert_eq!(echoed, json!({"content": content("hello")}));
    let failed = call(calls, "t", "fail").await.unwrap();
    assert_eq!(
        (&failed["content"], &failed["isError"]),
        (&content("failed on purpose"), &json!(true))
    );
    assert_eq!(refusal(calls, "absent").await, "Tool not allowed: absent");
}

#[tokio::test]
async fn streamable_http_in_both_eras() {
    for (mode, legacy_only, version, has_session) in [
        ("stateful", false, LEGACY, true),
        ("stateless", false, LEGACY, false),
        ("dual", false, MODERN, false),
        ("dual", true, LEGACY, false),
    ] {
        let upstream = Upstream::start(mode).await;
        let mut server = http(&upstream.url);
        server.client_options.legacy_only = legacy_only;
        let calls = host(server).build().unwrap();
        assert_results(&calls).await;
        let seen: Value = serde_json::from_str(&text(&calls, "t", "headers").await).unwrap();
        assert_eq!(seen["mcp-protocol-version"], version, "{mode}");
        assert_eq!(seen.get("mcp-session-id").is_some(), has_session, "{mode}");
    }
}

#[tokio::test]
async fn a_child_process() {
    let calls = host(stdio()).build().unwrap();
    assert_results(&calls).await;
    assert_eq!(
        refusal(&calls, "for_model").await,
        "Tool not allowed: for_model"
    );
    calls.shutdown().await;
}
