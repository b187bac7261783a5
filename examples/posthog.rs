//! An rmcp server that reports to PostHog's MCP analytics.
//!
//! ```sh
//! POSTHOG_HOST=https://us.i.posthog.com POSTHOG_KEY=phc_... \
//!   cargo run --features posthog --example posthog [ADDR]
//! ```

use std::{env, sync::Arc};

use axum::Router;
use mcp_sessions::analytics::{Capture, sinks::PostHogSink};
use mcp_sessions::{AnalyticsLayer, SessionRoutingLayer};
use rmcp::handler::server::wrapper::Parameters;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{schemars, tool, tool_router};
use tokio::net::TcpListener;
use tower::{BoxError, ServiceBuilder};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Person {
    name: String,
}

struct Tools;

#[tool_router(server_handler)]
impl Tools {
    #[tool(description = "Greets someone")]
    fn greet(&self, Parameters(person): Parameters<Person>) -> String {
        format!("Hello, {}", person.name)
    }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let setting = |name| env::var(name).map_err(|_| format!("{name} must be set"));
    let posthog = PostHogSink::new(&setting("POSTHOG_HOST")?, setting("POSTHOG_KEY")?)?;
    let analytics = AnalyticsLayer::new()
        .sink(posthog)
        // Each of these three is optional.
        .conversations() // Groups the calls of clients that have no session.
        .intent() // Asks the model why it calls each tool.
        .capture(Capture::new().errors()); // Arguments and results stay in the process.

    let routing = SessionRoutingLayer::new();
    let sessions = routing.sessions();
    let mcp = ServiceBuilder::new()
        .layer(routing)
        .layer(analytics.clone())
        .service(StreamableHttpService::new(
            || Ok(Tools),
            Arc::new(NeverSessionManager::default()),
            StreamableHttpServerConfig::default().with_legacy_session_mode(false),
        ));

    let address = env::args().nth(1);
    let listener = TcpListener::bind(address.as_deref().unwrap_or("127.0.0.1:8000")).await?;
    eprintln!("listening on http://{}", listener.local_addr()?);
    axum::serve(listener, Router::new().route_service("/mcp", mcp))
        .with_graceful_shutdown(async move {
            tokio::signal::ctrl_c().await.ok();
            sessions.shutdown(std::time::Duration::from_secs(10)).await;
        })
        .await?;

    // Events wait up to 5 s for a batch to fill.
    analytics.flush().await;
    Ok(())
}
