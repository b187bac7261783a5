//! A session from start to end: `cargo run --example quickstart`.
//!
//! Starts a server on a free port, drives it with rmcp's client and prints what happened.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use axum::Router;
use http::request::Parts;
use mcp_sessions::{AnalyticsLayer, Session, SessionInfo, SessionRoutingLayer};
use rmcp::handler::server::common::Extension;
use rmcp::model::{CallToolRequestParams, ClientCapabilities, ClientConfig, Implementation};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{
    StreamableHttpClientTransport, StreamableHttpServerConfig, StreamableHttpService,
};
use rmcp::{ServiceExt, tool, tool_router};
use tokio::net::TcpListener;
use tower::{BoxError, ServiceBuilder};

struct Tools;

#[tool_router(server_handler)]
impl Tools {
    #[tool(description = "Counts this session's calls")]
    fn count(&self, Extension(http): Extension<Parts>) -> Result<String, String> {
        let session = http.extensions.get::<Session>().ok_or("no session")?;
        let calls = session.slot::<AtomicU64>().fetch_add(1, Ordering::Relaxed) + 1;
        Ok(calls.to_string())
    }

    #[tool(description = "Says who is calling")]
    fn whoami(&self, Extension(http): Extension<Parts>) -> Result<String, String> {
        let info = http.extensions.get::<SessionInfo>();
        serde_json::to_string_pretty(&info).map_err(|error| error.to_string())
    }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    // The server. rmcp's own sessions are off: the routing layer supplies them.
    let routing = SessionRoutingLayer::new();
    let sessions = routing.sessions();
    let mcp = ServiceBuilder::new()
        .layer(routing)
        .layer(AnalyticsLayer::new())
        .service(StreamableHttpService::new(
            || Ok(Tools),
            Arc::new(NeverSessionManager::default()),
            StreamableHttpServerConfig::default().with_legacy_session_mode(false),
        ));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/mcp", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, Router::new().route_service("/mcp", mcp)).into_future());

    // Create: the client's `initialize` opens a session.
    let http = reqwest::Client::builder().no_proxy().build()?;
    let transport = StreamableHttpClientTransport::with_client(
        http.clone(),
        StreamableHttpClientTransportConfig::with_uri(url.as_str()),
    );
    let identity = Implementation::new("quickstart-client", "1.0.0");
    let client = ClientConfig::new(ClientCapabilities::default(), identity)
        .serve(transport)
        .await?;
    let session = sessions.list().pop().ok_or("no session was opened")?;
    println!("create: {} session open", sessions.count());

    // Resume: each call finds that session and its state.
    let call = async |tool: &'static str| -> Result<String, BoxError> {
        let result = client.call_tool(CallToolRequestParams::new(tool)).await?;
        let text = result.content.first().and_then(|block| block.as_text());
        Ok(text.ok_or("the tool gave no text")?.text.clone())
    };
    println!("resume: count = {}", call("count").await?);
    println!("resume: count = {}", call("count").await?);
    println!("session info: {}", call("whoami").await?);

    // End: the client sends DELETE as it closes, and its id is refused from then on.
    client.cancel().await?;
    println!("end: {} sessions open", sessions.count());
    let refusal = http
        .post(&url)
        .header("mcp-session-id", session.id())
        .json(&serde_json::json!({"jsonrpc": "2.0", "id": 1, "method": "ping"}))
        .send()
        .await?;
    println!("dead id: {} {}", refusal.status(), refusal.text().await?);
    Ok(())
}
