//! One service for each session, built when the session opens and dropped when it ends.
//!
//! `cargo run --example per_session [ADDR]`
//!
//! This suits a session that owns a resource: a browser, a database transaction, a subprocess.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Router;
use mcp_sessions::{AnalyticsLayer, PerSession, Session, SessionRoutingLayer};
use rmcp::handler::server::wrapper::Parameters;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{schemars, tool, tool_router};
use tokio::net::TcpListener;
use tokio::sync::Mutex;
use tower::ServiceBuilder;

/// Stands in for the resource.
#[derive(Default)]
struct Notebook {
    lines: Mutex<Vec<String>>,
}

impl Drop for Notebook {
    fn drop(&mut self) {
        eprintln!("closed a notebook of {} lines", self.lines.get_mut().len());
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Line {
    text: String,
}

struct Tools(Arc<Notebook>);

#[tool_router(server_handler)]
impl Tools {
    #[tool(description = "Adds a line to the notebook and returns all of it")]
    async fn write(&self, Parameters(line): Parameters<Line>) -> String {
        let mut lines = self.0.lines.lock().await;
        lines.push(line.text);
        lines.join("\n")
    }
}

#[tokio::main]
async fn main() -> std::io::Result<()> {
    // A request without a session is given `None`, and a service that lasts for that request.
    // The factory may wait, and may fail: an error costs that one client a 500.
    let per_session = PerSession::new(|_session: Option<Session>| async {
        let notebook = Arc::new(Notebook::default());
        Ok::<_, Infallible>(StreamableHttpService::new(
            move || Ok(Tools(notebook.clone())),
            Arc::new(NeverSessionManager::default()),
            StreamableHttpServerConfig::default().with_legacy_session_mode(false),
        ))
    });

    // Few clients end their sessions, so bound what they can hold on to.
    let mcp = ServiceBuilder::new()
        .layer(SessionRoutingLayer::new().max_sessions(100))
        .layer(AnalyticsLayer::new())
        .service(per_session);

    let address = std::env::args().nth(1);
    let listener = TcpListener::bind(address.as_deref().unwrap_or("127.0.0.1:8000")).await?;
    eprintln!("listening on http://{}", listener.local_addr()?);
    axum::serve(listener, Router::new().route_service("/mcp", mcp)).await
}
