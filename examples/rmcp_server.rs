//! An rmcp server that keeps its own sessions, with tools that read `Session` and `SessionInfo`.
//!
//! `cargo run --example rmcp_server [ADDR]`
//!
//! rmcp needs its own sessions to send requests to the client, as elicitation does. A server that
//! never sends any can turn them off, as `quickstart` does. The layers are the same either way.

use std::sync::Arc;

use axum::Router;
use http::request::Parts;
use mcp_sessions::{AnalyticsLayer, Session, SessionInfo, SessionRoutingLayer};
use rmcp::handler::server::{common::Extension, wrapper::Parameters};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{schemars, tool, tool_router};
use tokio::net::TcpListener;
use tower::ServiceBuilder;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Note {
    text: String,
}

struct Tools;

// rmcp hands a tool the HTTP request's `Parts`, and the layers' values are in its extensions.
#[tool_router(server_handler)]
impl Tools {
    #[tool(description = "Keeps a note for this session")]
    async fn remember(
        &self,
        Extension(http): Extension<Parts>,
        Parameters(note): Parameters<Note>,
    ) -> Result<String, String> {
        let stored = session(&http)?.set("note", &note.text).await;
        stored.map_err(|error| error.to_string())?;
        Ok("remembered".into())
    }

    #[tool(description = "Returns this session's note")]
    async fn recall(&self, Extension(http): Extension<Parts>) -> Result<String, String> {
        let note = session(&http)?.get::<String>("note").await;
        let note = note.map_err(|error| error.to_string())?;
        Ok(note.unwrap_or_else(|| "nothing yet".into()))
    }

    #[tool(description = "Says who is calling")]
    fn whoami(&self, Extension(http): Extension<Parts>) -> Result<String, String> {
        let info = http.extensions.get::<SessionInfo>();
        serde_json::to_string(&info).map_err(|error| error.to_string())
    }
}

/// Every request has a `SessionInfo`, but those of 2026-07-28 and later have no `Session`.
fn session(http: &Parts) -> Result<&Session, &'static str> {
    http.extensions.get().ok_or("this tool needs a session")
}

#[tokio::main]
async fn main() -> std::io::Result<()> {
    // rmcp would forget a session after 5 idle minutes. The layer decides when one ends, and
    // then closes rmcp's.
    let mut manager = LocalSessionManager::default();
    manager.session_config.keep_alive = None;

    let mcp = ServiceBuilder::new()
        .layer(SessionRoutingLayer::new())
        .layer(AnalyticsLayer::new())
        .service(StreamableHttpService::new(
            || Ok(Tools),
            Arc::new(manager),
            StreamableHttpServerConfig::default(),
        ));

    let address = std::env::args().nth(1);
    let listener = TcpListener::bind(address.as_deref().unwrap_or("127.0.0.1:8000")).await?;
    eprintln!("listening on http://{}", listener.local_addr()?);
    axum::serve(listener, Router::new().route_service("/mcp", mcp)).await
}
