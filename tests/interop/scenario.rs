//! Every client through the same steps: the six in `interop/`, and rmcp's in both its modes.

use serde_json::json;

use crate::support::client::{Client, NAME};
use crate::support::harness::{Report, run_clients};

/// Fails unless all eight pass. `stateful` adds a per-session count and an elicitation.
pub async fn run_all(url: &str, stateful: bool) -> Vec<Report> {
    let mut reports = run_clients(url, stateful).await;
    reports.push(run_rmcp(Client::legacy(url).await, stateful).await);
    reports.push(run_rmcp(Client::auto(url).await, stateful).await);
    reports
}

pub fn negotiated(reports: &[Report]) -> Vec<(&str, &str)> {
    let reports = reports.iter();
    reports
        .map(|report| (&*report.client, &*report.negotiated))
        .collect()
}

/// Mirrors `interop/src/client.mjs`.
async fn run_rmcp(client: Client, stateful: bool) -> Report {
    let text = "héllo 世界 🦀";
    let echoed = client.try_call("echo", json!({"text": text})).await;
    assert_eq!(echoed.unwrap(), text);

    let slow = client.try_call("slow", json!({"ms": 30})).await;
    assert_eq!(slow.unwrap(), "done");
    client.progress().await;

    let failed = client.try_call("fail", json!({})).await;
    assert_eq!(failed.unwrap_err(), "failed on purpose");

    if stateful {
        assert_eq!(client.call("count").await, "1");
        assert_eq!(client.call("count").await, "2");
        assert_eq!(client.call("ask").await, NAME);
    }

    let report = Report {
        client: NAME.into(),
        negotiated: client.negotiated(),
        session_id: None, // rmcp does not reveal it.
        headers_seen: serde_json::from_value(client.call_json("headers").await).unwrap(),
    };
    client.close().await;
    report
}
