//! A hand-written MCP handler beside REST routes, with a counter for each session.
//!
//! `cargo run --example axum_server --features axum [ADDR]`

use std::sync::atomic::{AtomicU64, Ordering};

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use mcp_sessions::{AnalyticsLayer, Session, SessionInfo, SessionRoutingLayer};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tower::ServiceBuilder;

/// A session has one slot for each type, so a newtype keeps this one apart from others.
#[derive(Default)]
struct Calls(AtomicU64);

/// The layer mints, checks and ends sessions. The handler only answers messages.
async fn mcp(session: Session, info: SessionInfo, Json(message): Json<Value>) -> Response {
    let (Some(id), Some(method)) = (message.get("id"), message["method"].as_str()) else {
        return StatusCode::ACCEPTED.into_response(); // Only requests get an answer.
    };
    let outcome = match method {
        "initialize" => Ok(json!({
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "axum-server", "version": "1.0.0"},
        })),
        "ping" => Ok(json!({})),
        "tools/list" => Ok(json!({"tools": [{
            "name": "count",
            "description": "Counts this session's calls",
            "inputSchema": {"type": "object"},
        }]})),
        "tools/call" if message["params"]["name"] == "count" => {
            let calls = session.slot::<Calls>().0.fetch_add(1, Ordering::Relaxed) + 1;
            let text = format!("call {calls} from {}", info.client_name().unwrap_or("?"));
            Ok(json!({"content": [{"type": "text", "text": text}]}))
        }
        "tools/call" => Err(json!({"code": -32602, "message": "Unknown tool"})),
        _ => Err(json!({"code": -32601, "message": "Method not found"})),
    };
    let answer = match outcome {
        Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": error}),
    };
    Json(answer).into_response()
}

#[tokio::main]
async fn main() -> std::io::Result<()> {
    // `path` leaves the REST routes alone. `require_sessions` makes clients that would rather go
    // without a session fall back to `initialize`; without it, extract an `Option<Session>`.
    let routing = SessionRoutingLayer::new().path("/mcp").require_sessions();
    let sessions = routing.sessions();
    let stats = async move || Json(json!({"sessions": sessions.count()}));

    let app = Router::new()
        .route("/mcp", post(mcp))
        .route("/health", get("ok"))
        .route("/stats", get(stats))
        .layer(
            ServiceBuilder::new()
                .layer(routing)
                .layer(AnalyticsLayer::new().path("/mcp")),
        );

    let address = std::env::args().nth(1);
    let listener = TcpListener::bind(address.as_deref().unwrap_or("127.0.0.1:8000")).await?;
    eprintln!("listening on http://{}", listener.local_addr()?);
    axum::serve(listener, app).await
}
