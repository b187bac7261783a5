//! Both layers in front of any MCP server, whatever language it is written in.
//!
//! `cargo run --example gateway -- --upstream http://127.0.0.1:3000/mcp`
//!
//! Clients connect to `/mcp`. The upstream gets each request's `SessionInfo` in the
//! `x-mcp-session-info` header, as unpadded base64url JSON.

mod headers;
mod options;
mod proxy;
mod serve;
mod upstream;
mod user;

use std::io::{IsTerminal, stderr};

use axum::handler::Handler;
use axum::{Router, middleware};
use clap::Parser;
use tower::{BoxError, Layer};
use tracing_subscriber::EnvFilter;

use crate::options::Options;
use crate::proxy::Proxy;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let options = Options::parse();
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::try_from_default_env().unwrap_or_else(|_| "info".into()))
        .with_ansi(stderr().is_terminal())
        .with_writer(stderr)
        .init();

    let proxy = proxy::forward.with_state(Proxy::new(&options));
    let mcp = options.analytics().layer(proxy);

    // `nest_service` strips `/mcp`, so the proxy sees only the part of the path below it.
    let routing = options.routing()?;
    let mut app = match &routing {
        Some(routing) => Router::new().nest_service("/mcp", routing.layer(mcp)),
        None => Router::new().nest_service("/mcp", mcp),
    };
    if let Some(header) = options.user_header {
        app = app.layer(middleware::map_request_with_state(header, user::identify));
    }

    let sessions = routing.map(|routing| routing.sessions());
    Ok(serve::until_signal(&options.listen, app, sessions).await?)
}
