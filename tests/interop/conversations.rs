//! `--conversations` and `--intent`, which edit bodies, with real clients and servers.

use serde_json::{Value, json};

use crate::balancer;
use crate::events::calls;
use crate::scenario::run_all;
use crate::support::example::Example;
use crate::support::harness::{MODERN, Upstream};
use crate::support::raw;

const ROUTED: [&str; 2] = ["--conversations", "--intent"];
const ALONE: [&str; 3] = ["--conversations", "--intent", "--no-routing"];

/// Two gateways that share nothing, and the URL of a balancer that takes them in turn.
async fn replicas(upstream: &Upstream, flags: &[&str]) -> (Example, Example, String) {
    let first = Example::gateway(&upstream.url, flags).await;
    let second = Example::gateway(&upstream.url, flags).await;
    let url = balancer::start(vec![first.url.clone(), second.url.clone()]).await;
    (first, second, url)
}

async fn every_client_passes(mode: &str) {
    let upstream = Upstream::start(mode).await;
    let (first, second, url) = replicas(&upstream, &ALONE).await;
    run_all(&url, false).await;
    let lines = [first.stop("TERM").await, second.stop("TERM").await];
    assert!(lines.iter().all(|lines| !calls(lines).is_empty()));

    let routed = Example::gateway(&upstream.url, &ROUTED).await;
    let reports = run_all(&routed.url, false).await;
    for lines in [lines.concat(), routed.stop("TERM").await] {
        assert_eq!(calls(&lines).len(), 4 * reports.len());
        for line in lines.iter().filter(|line| line["method"] == "tools/call") {
            let session = &line["session"];
            let is_modern = session["era"] == "modern";
            let source = if is_modern { "conversation" } else { "session" };
            assert_eq!(session["source"], source, "{line}");
            assert!(reports.iter().any(|r| session["client_name"] == r.client));
        }
    }
}

#[tokio::test]
async fn every_client_passes_on_a_stateless_server() {
    every_client_passes("stateless").await;
}

#[tokio::test]
async fn every_client_passes_on_a_dual_server() {
    every_client_passes("dual").await;
}

/// A modern call to `echo`, and the content of its result.
async fn echo(url: &str, arguments: Value) -> Vec<Value> {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": MODERN,
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let params = json!({"name": "echo", "arguments": arguments, "_meta": meta});
    let call = raw::request(url, "tools/call", params)
        .header("mcp-protocol-version", MODERN)
        .header("mcp-method", "tools/call")
        .header("mcp-name", "echo");
    let answer = raw::answer(call.send().await.unwrap()).await;
    let content = answer["result"]["content"].as_array();
    content.unwrap_or_else(|| panic!("{answer}")).clone()
}

#[tokio::test]
async fn a_conversation_keeps_its_session_id_across_replicas() {
    let upstream = Upstream::start("dual").await;
    for flags in [&ALONE[..], &ROUTED] {
        let (first, second, url) = replicas(&upstream, flags).await;
        let content = echo(&url, json!({"text": "a", "context": "Why."})).await;
        let handed: Value = serde_json::from_str(content[1]["text"].as_str().unwrap()).unwrap();
        let handle = handed["conversation_id"].as_str().unwrap();
        for _ in 0..3 {
            let arguments = json!({"text": "b", "context": "Why.", "conversation_id": handle});
            assert_eq!(echo(&url, arguments).await.len(), 1);
        }

        let id = mcp_sessions::derive_session_id_from_conversation(handle);
        for lines in [first.stop("TERM").await, second.stop("TERM").await] {
            assert_eq!(lines.len(), 2, "{lines:?}");
            for line in lines {
                assert_eq!(line["session"]["session_id"], id);
                assert_eq!(line["intent"], "Why.");
            }
        }
    }
}
