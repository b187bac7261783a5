use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    BoxError, Json, Router,
    body::Body,
    handler::HandlerWithoutStateExt,
    response::{IntoResponse, Response},
    routing::post,
};
use bytes::Bytes;
use http::{Request, StatusCode};
use mcp_sessions::{AnalyticsLayer, SessionRoutingLayer, body::ReplayBody};
use rmcp::{
    handler::server::wrapper::Parameters,
    schemars, tool, tool_router,
    transport::{
        StreamableHttpServerConfig, StreamableHttpService,
        streamable_http_server::session::local::LocalSessionManager,
    },
};
use serde_json::{Value, json};
use tower::{Layer, Service};

pub fn answer(message: &Value) -> Option<Value> {
    let result = match message["method"].as_str() {
        Some("initialize") => json!({
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "bench", "version": "1.0.0"},
        }),
        Some("tools/list") => {
            json!({"tools": [{"name": "echo", "inputSchema": {"type": "object"}}]})
        }
        _ => json!({"content": [{"type": "text", "text": message["params"]["arguments"]["text"]}]}),
    };
    Some(json!({"jsonrpc": "2.0", "id": message.get("id")?, "result": result}))
}

/// Parses and answers with `serde_json::Value`, and knows nothing of sessions.
pub async fn handler(Json(message): Json<Value>) -> Response {
    let answer = match &message {
        Value::Array(batch) => Some(batch.iter().filter_map(answer).collect()),
        message => answer(message),
    };
    match answer {
        Some(answer) => Json(answer).into_response(),
        None => StatusCode::ACCEPTED.into_response(),
    }
}

/// The same, but a result comes as an event stream of unknown length.
pub async fn event_handler(Json(message): Json<Value>) -> Response {
    let Some(answer) = answer(&message) else {
        return StatusCode::ACCEPTED.into_response();
    };
    let events = futures_util::stream::iter([Ok::<_, Infallible>(format!("data: {answer}\n\n"))]);
    (
        [("content-type", "text/event-stream")],
        Body::from_stream(events),
    )
        .into_response()
}

pub fn bare() -> Router {
    Router::new().route("/mcp", post(handler))
}

pub fn mount<S>(service: S) -> Router
where
    S: Service<Request<Body>, Response: IntoResponse, Error = Infallible, Future: Send>,
    S: Clone + Send + Sync + 'static,
{
    Router::new().route_service("/mcp", service)
}

/// Both layers, mounted as the README does it.
pub fn layered<S, B>(routing: SessionRoutingLayer, analytics: AnalyticsLayer, inner: S) -> Router
where
    S: Service<
            Request<ReplayBody<ReplayBody<Body>>>,
            Response = http::Response<B>,
            Error = Infallible,
        >,
    S: Clone + Send + Sync + 'static,
    S::Future: Send,
    B: http_body::Body<Data = Bytes, Error: Into<BoxError> + Send> + Send + 'static,
{
    mount(routing.layer(analytics.layer(inner)))
}

pub fn both_layers() -> Router {
    layered(
        SessionRoutingLayer::new(),
        AnalyticsLayer::new(),
        handler.into_service(),
    )
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Text {
    text: String,
}

#[derive(Clone)]
pub struct Echo(Arc<rmcp::handler::server::tool::ToolRouter<Echo>>);

#[tool_router]
impl Echo {
    #[tool(description = "Returns its text")]
    fn echo(&self, Parameters(Text { text }): Parameters<Text>) -> String {
        text
    }
}

#[rmcp::tool_handler(router = self.0)]
impl rmcp::ServerHandler for Echo {}

/// rmcp at its best: JSON responses, no cache of finished calls, and one tool table for all.
pub fn rmcp(own_sessions: bool) -> StreamableHttpService<Echo, LocalSessionManager> {
    let mut sessions = LocalSessionManager::default();
    sessions.session_config.completed_cache_ttl = Duration::ZERO;
    let config = StreamableHttpServerConfig::default().with_json_response(true);
    let echo = Echo(Arc::new(Echo::tool_router()));
    let config = config.with_legacy_session_mode(own_sessions);
    StreamableHttpService::new(move || Ok(echo.clone()), Arc::new(sessions), config)
}

pub fn tower_mcp() -> Router {
    use tower_mcp::{CallToolResult, HttpTransport, McpRouter, ToolBuilder};
    let echo = ToolBuilder::new("echo")
        .handler(async |Text { text }| Ok(CallToolResult::text(text)))
        .build();
    let router = McpRouter::new().server_info("bench", "1.0.0").tool(echo);
    HttpTransport::new(router)
        .max_sessions(1_000_000)
        .into_router_at("/mcp")
}

pub type Stack = (&'static str, fn() -> Router);

/// Ours and the peers, in the order of the tables.
pub const STACKS: [Stack; 6] = [
    ("bare axum handler, no sessions", bare),
    ("**both layers on that handler**", both_layers),
    ("tower-mcp 0.25", tower_mcp),
    ("rmcp 3.17 stateless", || mount(rmcp(false))),
    ("**both layers on stateless rmcp**", || {
        layered(
            SessionRoutingLayer::new(),
            AnalyticsLayer::new(),
            rmcp(false),
        )
    }),
    ("rmcp 3.17 with its sessions", || mount(rmcp(true))),
];

/// Serves `app` on a thread of its own, at a free port.
pub fn serve_apart(app: Router) -> std::net::SocketAddr {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    let serving = async { serve(tokio::net::TcpListener::from_std(listener).unwrap(), app).await };
    std::thread::spawn(|| super::on_one_thread(serving));
    address
}

pub async fn serve(listener: tokio::net::TcpListener, app: Router) {
    let listener = axum::serve::ListenerExt::tap_io(listener, |io| io.set_nodelay(true).unwrap());
    axum::serve(listener, app).await.unwrap();
}
