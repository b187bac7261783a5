//! Every real client, through three replicas with no stickiness, against TypeScript servers.

use crate::rig::backend::Backend;
use crate::rig::balancer;
use crate::rig::fleet::Fleet;
use crate::scenario::{negotiated, run_all};
use crate::support::harness::{LEGACY, Upstream};
use crate::support::raw::{SESSION_ID, session_info};

async fn every_client_works(backend: Backend, mode: &str) {
    let stateful = mode == "stateful";
    let upstream = Upstream::start(mode).await;
    let fleet = Fleet::start(backend, &upstream.url, &[]).await;
    let reports = run_all(&balancer::start(fleet.urls()).await, stateful).await;

    for (client, version) in negotiated(&reports) {
        assert_eq!(version, LEGACY, "{client}");
    }
    for report in &reports {
        // Whichever replica served the call knew the handshake that another had seen.
        let info = session_info(&report.headers_seen["x-mcp-session-info"]);
        assert_eq!(info["client_name"], report.client, "{info}");
        if let Some(id) = &report.session_id {
            assert_eq!(*id != report.headers_seen[SESSION_ID], stateful, "{info}");
        }
    }
}

#[tokio::test]
async fn on_a_stateless_server() {
    every_client_works(Backend::Postgres, "stateless").await;
}

#[tokio::test]
async fn on_a_stateful_server_with_elicitation() {
    every_client_works(Backend::Redis, "stateful").await;
}
