//! Both layers in front of any MCP server, whatever language it is written in.
//!
//! `cargo run --example gateway -- --upstream http://127.0.0.1:3000/mcp`
//!
//! Clients connect to `/mcp`. The upstream gets each request's `SessionInfo` in the
//! `x-mcp-session-info` header, as unpadded base64url JSON. Each message yields a line of JSON
//! on stdout.

mod headers;
mod lines;
mod logs;
mod options;
mod proxy;
mod serve;
mod upstream;
mod user;

use std::time::Duration;

use axum::handler::Handler;
use axum::{Router, middleware};
use clap::Parser;
use mcp_sessions::AnalyticsLayer;
use tower::{BoxError, Layer};

use crate::options::Options;
use crate::proxy::Proxy;

/// How long running calls get to finish.
const CALL_GRACE: Duration = Duration::from_secs(10);

/// How long connections then get to close. A stream that is in no session might never do so.
const CONNECTION_GRACE: Duration = Duration::from_secs(5);

fn main() -> Result<(), BoxError> {
    let options = Options::parse();
    logs::to_stderr();

    let analytics = options.analytics()?;
    // The end of its runtime cuts off the calls still open, so they too yield their events.
    let served = run(options, &analytics);
    flush(&analytics);
    served
}

#[tokio::main(flavor = "current_thread")]
async fn flush(analytics: &AnalyticsLayer) {
    if !analytics.flush().await {
        tracing::warn!("some events were not delivered");
    }
}

#[tokio::main]
async fn run(options: Options, analytics: &AnalyticsLayer) -> Result<(), BoxError> {
    let proxy = proxy::forward.with_state(Proxy::new(&options));
    let mcp = analytics.layer(proxy);

    // `nest_service` strips `/mcp`, so the proxy sees only the part of the path below it.
    let routing = options.routing()?;
    let mut app = match &routing {
        Some(routing) => Router::new().nest_service("/mcp", routing.layer(mcp)),
        None => Router::new().nest_service("/mcp", mcp),
    };
    if let Some(header) = options.user_header {
        app = app.layer(middleware::map_request_with_state(header, user::identify));
    }

    // Still listening: a running call may need the client's answer to an elicitation, and other
    // replicas forward to this one until they see that it has left.
    let drain = async {
        if let Some(routing) = routing {
            routing.sessions().shutdown(CALL_GRACE).await;
        }
    };
    Ok(serve::until_signal(&options.listen, app, drain, CONNECTION_GRACE).await?)
}
