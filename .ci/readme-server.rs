//! The README's snippet in a program of its own, called by a real client. `check-package` builds it.

use std::sync::Arc;

use http::request::Parts;
use rmcp::handler::server::common::Extension;
use rmcp::model::CallToolRequestParams;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpClientTransport, StreamableHttpService};
use rmcp::{ServiceExt, tool, tool_router};

struct Tools;

#[tool_router(server_handler)]
impl Tools {
    #[tool(description = "Says whether both layers were here")]
    fn layers(&self, Extension(http): Extension<Parts>) -> String {
        let session = http.extensions.get::<mcp_sessions::Session>();
        let info = http.extensions.get::<mcp_sessions::SessionInfo>();
        (session.is_some() && info.is_some()).to_string()
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let sessions = Arc::new(LocalSessionManager::default());
    let my_mcp_service = StreamableHttpService::new(|| Ok(Tools), sessions, Default::default());
    // SNIPPET
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/mcp", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, app).into_future());

    let client = ().serve(StreamableHttpClientTransport::from_uri(url)).await?;
    let result = client
        .call_tool(CallToolRequestParams::new("layers"))
        .await?;
    let text = result.content[0].as_text().ok_or("no text")?;
    assert_eq!(text.text, "true");
    println!("the README's snippet served a client");
    Ok(())
}
