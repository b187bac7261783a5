//! The part of a chat host that takes widgets' tool calls to the servers of their thread.
//!
//! ```sh
//! cargo run --features apps --example apps_host -- --server demo=http://127.0.0.1:3000/mcp
//! curl -X PUT localhost:8080/threads/t1 -d '["demo"]'
//! curl localhost:8080/call -d '{"threadId":"t1","toolName":"echo","args":{"text":"hi"}}'
//! ```

#[path = "gateway/logs.rs"]
mod logs;
#[path = "gateway/serve.rs"]
mod serve;
#[path = "gateway/user.rs"]
mod user;

use std::{fmt::Display, sync::Arc, time::Duration};

use axum::extract::{Path, State};
use axum::{Extension, Json, Router, body::Bytes, middleware, routing::put};
use clap::Parser;
use http::{HeaderName, StatusCode, Uri};
use mcp_sessions::{Principal, apps::*};
use serde_json::{Value, json};
use tower::BoxError;

/// How long running calls get to finish at shutdown.
const GRACE: Duration = Duration::from_secs(10);

#[derive(Parser)]
struct Options {
    /// The address to listen on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: String,

    /// A server that threads may be given; repeat for more
    #[arg(long, value_name = "ID=URL", value_parser = server)]
    server: Vec<(String, McpServerDescriptor)>,

    /// Forget a thread that is not used for this long
    #[arg(long, value_name = "SECS", default_value = "1800", value_parser = seconds)]
    ttl: Duration,

    /// A header that names the user. Only a proxy that you trust may be able to set it
    #[arg(long, value_name = "NAME")]
    user_header: Option<HeaderName>,
}

fn server(text: &str) -> Result<(String, McpServerDescriptor), BoxError> {
    let (id, url) = text.split_once('=').ok_or("expected ID=URL")?;
    if id.is_empty() || !matches!(url.parse::<Uri>()?.scheme_str(), Some("http" | "https")) {
        return Err("expected an id, then =, then an http:// or https:// URL".into());
    }
    let server = McpServerDescriptor::new(Transport::http(url)).prefix(id);
    Ok((id.to_owned(), server))
}

fn seconds(text: &str) -> Result<Duration, BoxError> {
    let time = Duration::try_from_secs_f64(text.parse()?)?;
    Ok((!time.is_zero()).then_some(time).ok_or("must not be 0")?)
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let options = Options::parse();
    logs::to_stderr();
    let mut servers = Servers::new();
    for (id, server) in options.server {
        if servers.insert(id.clone(), server).is_some() {
            return Err(format!("--server {id} is given twice").into());
        }
    }

    let store = InMemoryMcpSessionStore::with_ttl(options.ttl);
    let calls = McpAppCallService::builder()
        .store(store.clone())
        .on_error(|error, request| tracing::warn!(tool = request.tool_name, ?error, "no result"))
        .build()?;

    let mut app = Router::new()
        .route("/threads/{id}", put(set_thread))
        .route_service("/call", calls.clone())
        .with_state((store, Arc::new(servers)));
    if let Some(header) = options.user_header {
        app = app.layer(middleware::map_request_with_state(header, user::identify));
    }

    let served = serve::until_signal(&options.listen, app, async {}, GRACE).await;
    calls.shutdown().await;
    Ok(served?)
}

/// Stands in for the chat route, which knows the servers that it offers the model.
async fn set_thread(
    State((store, known)): State<(InMemoryMcpSessionStore, Arc<Servers>)>,
    Path(id): Path<String>,
    user: Option<Extension<Principal>>,
    body: Bytes,
) -> Result<StatusCode, (StatusCode, Json<Value>)> {
    let bad = |cause| refusal(StatusCode::BAD_REQUEST, cause);
    let ids: Vec<String> = serde_json::from_slice(&body)
        .map_err(|error| bad(format!("Expected a JSON array of server ids: {error}")))?;
    let servers = ids.into_iter().map(|id| match known.get(&id) {
        Some(server) => Ok((id, server.clone())),
        None => Err(bad(format!("Unknown server id: {id}"))),
    });
    let (id, principal) = (&id, user.as_deref());
    let set = store.set(Thread { id, principal }, servers.collect::<Result<_, _>>()?);
    (set.await).map_err(|error| refusal(StatusCode::SERVICE_UNAVAILABLE, error))?;
    Ok(StatusCode::NO_CONTENT)
}

fn refusal(status: StatusCode, cause: impl Display) -> (StatusCode, Json<Value>) {
    (
        status,
        Json(json!({"ok": false, "error": cause.to_string()})),
    )
}
