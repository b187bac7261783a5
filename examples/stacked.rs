//! The layers among the usual middleware, in an order that works.
//!
//! `cargo run --example stacked [ADDR]`, then send `Authorization: Bearer alice-key`.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use http::request::Parts;
use http::{HeaderName, HeaderValue, Method, StatusCode};
use mcp_sessions::{AnalyticsLayer, Principal, SessionInfo, SessionRoutingLayer};
use rmcp::handler::server::common::Extension;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{tool, tool_router};
use tokio::net::TcpListener;
use tower::{BoxError, ServiceBuilder};
use tower_http::compression::CompressionLayer;
use tower_http::cors::{AllowHeaders, CorsLayer};
use tower_http::timeout::TimeoutLayer;
use tower_http::trace::TraceLayer;

/// The web page that may call this server.
const ORIGIN: &str = "https://app.example.com";

struct Tools;

#[tool_router(server_handler)]
impl Tools {
    #[tool(description = "Says who is calling")]
    fn whoami(&self, Extension(http): Extension<Parts>) -> Result<String, String> {
        let info = http.extensions.get::<SessionInfo>();
        serde_json::to_string(&info).map_err(|error| error.to_string())
    }
}

/// Stands in for real authentication. The `Principal` owns the sessions it opens, and is the
/// analytics user.
async fn authenticate(mut request: Request, next: Next) -> Response {
    let credentials = request.headers().get(AUTHORIZATION);
    let user = match credentials.map(HeaderValue::as_bytes) {
        Some(b"Bearer alice-key") => "alice",
        Some(b"Bearer bob-key") => "bob",
        _ => return (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")]).into_response(),
    };
    request.extensions_mut().insert(Principal::new(user));
    next.run(request).await
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    tracing_subscriber::fmt()
        .with_env_filter("info,tower_http=debug")
        .with_writer(std::io::stderr)
        .init();

    // A page can read its session id only if the header is exposed.
    let cors = CorsLayer::new()
        .allow_origin(HeaderValue::from_static(ORIGIN))
        .allow_methods([Method::GET, Method::POST, Method::DELETE])
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([HeaderName::from_static("mcp-session-id"), WWW_AUTHENTICATE]);

    let mcp = ServiceBuilder::new()
        .layer(TraceLayer::new_for_http())
        // Outside the session layers, which read responses. It leaves SSE alone.
        .layer(CompressionLayer::new())
        // These two cover a request until its response starts, so open streams do not count.
        .layer(TimeoutLayer::with_status_code(
            StatusCode::GATEWAY_TIMEOUT,
            Duration::from_secs(60),
        ))
        .concurrency_limit(1024)
        // Before routing, which checks the owner.
        .layer(middleware::from_fn(authenticate))
        .layer(SessionRoutingLayer::new().allow_origins([ORIGIN])?)
        .layer(AnalyticsLayer::new())
        .service(StreamableHttpService::new(
            || Ok(Tools),
            Arc::new(NeverSessionManager::default()),
            StreamableHttpServerConfig::default()
                .with_legacy_session_mode(false)
                .with_json_response(true),
        ));
    // CORS is outermost: a preflight has no credentials, and a page must be able to read refusals.
    let app = Router::new().route_service("/mcp", mcp).layer(cors);

    let address = std::env::args().nth(1);
    let listener = TcpListener::bind(address.as_deref().unwrap_or("127.0.0.1:8000")).await?;
    eprintln!("listening on http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, app).await?)
}
