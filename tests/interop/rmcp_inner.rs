//! rmcp as the inner service, with its own sessions on and off.

use std::sync::Arc;

use axum::Router;
use mcp_sessions::{AnalyticsLayer, SessionRoutingLayer};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::json;
use tower::Layer;

use crate::rmcp_tools::Tools;
use crate::scenario::{negotiated, run_all};
use crate::support::client::{Client, NAME};
use crate::support::harness::{LEGACY, MODERN};
use crate::support::raw;
use crate::support::server::serve;

struct Rmcp {
    service: StreamableHttpService<Tools, LocalSessionManager>,
    manager: Arc<LocalSessionManager>,
}

impl Rmcp {
    fn new(own_sessions: bool) -> Self {
        let manager = Arc::new(LocalSessionManager::default());
        let config = StreamableHttpServerConfig::default().with_legacy_session_mode(own_sessions);
        let service = StreamableHttpService::new(|| Ok(Tools), manager.clone(), config);
        Self { service, manager }
    }

    async fn serve_bare(&self) -> String {
        serve(Router::new().route_service("/mcp", self.service.clone())).await
    }

    async fn serve_behind(&self, routing: SessionRoutingLayer) -> String {
        let mcp = routing.layer(AnalyticsLayer::new().layer(self.service.clone()));
        serve(Router::new().route_service("/mcp", mcp)).await
    }

    async fn own_session_count(&self) -> usize {
        self.manager.sessions.read().await.len()
    }
}

async fn assert_clients_negotiate_as_bare(own_sessions: bool) {
    let bare = run_all(&Rmcp::new(own_sessions).serve_bare().await, false).await;

    let rmcp = Rmcp::new(own_sessions);
    let routing = SessionRoutingLayer::new();
    let sessions = routing.sessions();
    let layered = run_all(&rmcp.serve_behind(routing).await, false).await;
    assert_eq!(negotiated(&layered), negotiated(&bare));
    assert_eq!(sessions.count(), 0, "every client sent DELETE");
    assert_eq!(rmcp.own_session_count().await, 0);
}

#[tokio::test]
async fn every_client_works_with_its_sessions_on() {
    assert_clients_negotiate_as_bare(true).await;
}

#[tokio::test]
async fn every_client_works_with_its_sessions_off() {
    assert_clients_negotiate_as_bare(false).await;
}

#[tokio::test]
async fn requiring_sessions_makes_every_client_fall_back_and_elicit() {
    let routing = SessionRoutingLayer::new().require_sessions();
    let url = Rmcp::new(true).serve_behind(routing).await;
    for report in run_all(&url, true).await {
        assert_eq!(report.negotiated, LEGACY, "{}", report.client);
    }
}

#[tokio::test]
async fn a_tool_reads_the_session_and_its_info() {
    for own_sessions in [true, false] {
        let rmcp = Rmcp::new(own_sessions);
        let url = rmcp.serve_behind(SessionRoutingLayer::new()).await;

        let client = Client::legacy(&url).await;
        assert_eq!(rmcp.own_session_count().await, usize::from(own_sessions));
        let seen = client.call_json("extensions").await;
        assert_eq!(seen["session"], json!({"client": NAME, "version": LEGACY}));
        assert_eq!(seen["info"]["source"], "session");
        assert_eq!(seen["info"]["client_name"], NAME);
        assert_eq!(client.call_json("extensions").await, seen);

        let client = Client::auto(&url).await;
        let seen = client.call_json("extensions").await;
        assert_eq!(seen["session"], json!(null));
        assert_eq!(seen["info"]["protocol_version"], MODERN);
        assert_eq!(seen["info"]["client_name"], NAME);
    }
}

#[tokio::test]
async fn a_session_that_rmcp_has_forgotten_ends() {
    let rmcp = Rmcp::new(true);
    let routing = SessionRoutingLayer::new();
    let sessions = routing.sessions();
    let url = rmcp.serve_behind(routing).await;
    let id = raw::open(raw::initialize(&url)).await;

    rmcp.manager.sessions.write().await.clear();
    let response = raw::ping(&url, &id).send().await.unwrap();
    assert_eq!(response.status(), 404);
    assert_eq!(raw::answer(response).await["error"]["code"], -32001);
    assert_eq!(sessions.count(), 0);
}
