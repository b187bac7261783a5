//! Every client, through the gateway, against each kind of TypeScript server.

use std::collections::HashSet;

use crate::scenario::{negotiated, run_all};
use crate::support::client::NAME;
use crate::support::example::Example;
use crate::support::harness::{MODERN, Report, Upstream};
use crate::support::raw::{SESSION_ID, session_info};

/// Runs the clients bare, behind both layers and behind analytics alone.
/// Returns the reports from behind both layers.
async fn compare_with_bare(mode: &str) -> Vec<Report> {
    let upstream = Upstream::start(mode).await;
    let stateful = mode == "stateful";
    let bare = run_all(&upstream.url, stateful).await;

    let through = async |flags| {
        let gateway = Example::gateway(&upstream.url, flags).await;
        let reports = run_all(&gateway.url, stateful).await;
        assert_eq!(negotiated(&reports), negotiated(&bare), "{flags:?}");
        assert_attributed(&reports, mode);
        reports
    };
    through(&["--no-routing"]).await;
    through(&[]).await
}

/// The upstream was told who each client is, and never took two for one.
fn assert_attributed(reports: &[Report], mode: &str) {
    let mut ids = HashSet::new();
    for report in reports {
        let info = session_info(&report.headers_seen["x-mcp-session-info"]);
        assert_eq!(info["client_name"], report.client, "{info}");
        assert_eq!(info["client_version"], "1.0.0", "{info}");
        assert_eq!(info["protocol_version"], report.negotiated, "{info}");
        if report.negotiated == MODERN {
            assert_eq!(info["era"], "modern", "{info}");
            assert_eq!(info["source"], "generated", "{info}");
            assert_eq!(report.session_id, None);
            assert_eq!(report.headers_seen.get(SESSION_ID), None);
        } else {
            assert_eq!(info["era"], "legacy", "{info}");
            assert_eq!(info["source"], "session", "{info}");
            assert!(report.client == NAME || report.session_id.is_some());
            if mode == "stateful" {
                assert_eq!(info["server_name"], "interop-stateful", "{info}");
            }
        }
        assert!(ids.insert(info["session_id"].to_string()), "{info}");
    }
}

/// For each client that reveals its id: that id, and the one the upstream saw.
fn both_ids(reports: &[Report]) -> Vec<(&String, &String)> {
    let revealed = reports.iter().filter_map(|report| {
        Some((
            report.session_id.as_ref()?,
            &report.headers_seen[SESSION_ID],
        ))
    });
    revealed.collect()
}

#[tokio::test]
async fn stateful_server_keeps_its_own_ids_to_itself() {
    let reports = compare_with_bare("stateful").await;
    let ids = both_ids(&reports);
    assert_eq!(ids.len(), 6);
    assert!(ids.iter().all(|(ours, seen)| ours != seen), "{ids:?}");
}

#[tokio::test]
async fn stateless_server_is_given_our_ids() {
    let reports = compare_with_bare("stateless").await;
    let ids = both_ids(&reports);
    assert_eq!(ids.len(), 6);
    assert!(ids.iter().all(|(ours, seen)| ours == seen), "{ids:?}");
}

#[tokio::test]
async fn dual_server_serves_both_eras() {
    let reports = compare_with_bare("dual").await;
    let modern = reports.iter().filter(|report| report.negotiated == MODERN);
    let modern: Vec<_> = modern.map(|report| &report.client).collect();
    assert_eq!(modern, ["ts-v2-auto", "py-v2", NAME]);
}
