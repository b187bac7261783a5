//! The gateway's event lines for real clients.

use serde_json::Value;

use crate::scenario::run_all;
use crate::support::example::Example;
use crate::support::harness::{Upstream, cancel_a_call};
use crate::support::raw::session_info;

/// Each tool call among `lines`, as `name outcome`.
pub fn calls<'a>(lines: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    let calls = lines.into_iter().filter(|l| l["method"] == "tools/call");
    let text = |line: &Value| format!("{} {}", line["name"], line["outcome"]);
    calls.map(|line| text(line).replace('"', "")).collect()
}

#[tokio::test]
async fn each_clients_calls_have_one_line_each_in_its_session() {
    let upstream = Upstream::start("stateful").await;
    let gateway = Example::gateway(&upstream.url, &[]).await;
    let reports = run_all(&gateway.url, true).await;
    let lines = gateway.stop("TERM").await;

    assert_eq!(calls(&lines).len(), 7 * reports.len());
    for report in reports {
        let info = session_info(&report.headers_seen["x-mcp-session-info"]);
        let mut calls = calls(lines.iter().filter(|line| line["session"] == info));
        calls.sort();
        let expected = "ask ok,count ok,count ok,echo ok,fail tool_error,headers ok,slow ok";
        assert_eq!(calls.join(","), expected, "{}", report.client);
    }
}

#[tokio::test]
async fn a_cancelled_call_has_its_line_before_its_stream_ends() {
    let upstream = Upstream::start("stateful").await;
    for flags in [&[][..], &["--no-routing"]] {
        let gateway = Example::gateway(&upstream.url, flags).await;
        cancel_a_call(&gateway.url).await;
        let lines = gateway.stop("TERM").await;
        assert_eq!(calls(&lines), ["slow cancelled", "echo ok"], "{flags:?}");
    }
}
