//! gRPC and MCP on one port, sharing sessions.
//!
//! `cargo run --example tonic_server [ADDR]`
//!
//! A gRPC call joins an MCP session by sending its id as `mcp-session-id` metadata. The service
//! is wired by hand so that this file builds without `protoc`; for a generated one, start the
//! router from `tonic::service::Routes::new(server).into_axum_router()`.
//!
//! ```proto
//! package demo;
//! service Demo {
//!   rpc Count(google.protobuf.Empty) returns (google.protobuf.UInt64Value);
//!   rpc Echo(stream google.protobuf.StringValue) returns (stream google.protobuf.StringValue);
//! }
//! ```

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use axum::Router;
use axum::routing::post;
use futures_util::{Stream, StreamExt};
use http::request::Parts;
use mcp_sessions::{AnalyticsLayer, Session, SessionInfo, SessionRoutingLayer};
use rmcp::handler::server::common::Extension;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{tool, tool_router};
use tokio::net::TcpListener;
use tonic::server::Grpc;
use tonic::{Request, Response, Status, Streaming};
use tonic_prost::ProstCodec;
use tower::{ServiceBuilder, service_fn};

/// The counter that both protocols share.
fn count_call(session: &Session) -> u64 {
    session.slot::<AtomicU64>().fetch_add(1, Ordering::Relaxed) + 1
}

struct Tools;

#[tool_router(server_handler)]
impl Tools {
    #[tool(description = "Counts this session's calls, over MCP and gRPC")]
    fn count(&self, Extension(http): Extension<Parts>) -> Result<String, String> {
        let session = http.extensions.get().ok_or("this tool needs a session")?;
        Ok(count_call(session).to_string())
    }
}

/// The layer has already refused an unknown id. A call with no id arrives without a `Session`.
async fn count(request: Request<()>) -> Result<Response<u64>, Status> {
    let Some(session) = request.extensions().get::<Session>() else {
        return Err(Status::failed_precondition("send mcp-session-id"));
    };
    Ok(Response::new(count_call(session)))
}

/// Answers each line as it arrives: the layers never buffer gRPC.
async fn echo(
    request: Request<Streaming<String>>,
) -> Result<Response<impl Stream<Item = Result<String, Status>>>, Status> {
    let info = request.extensions().get::<SessionInfo>();
    let client = info.and_then(SessionInfo::client_name);
    let client = client.unwrap_or("stranger").to_owned();
    let replies = request.into_inner().map(move |line| match line?.as_str() {
        "" => Err(Status::invalid_argument("empty line")),
        line => Ok(format!("{client}: {line}")),
    });
    Ok(Response::new(replies))
}

/// What `tonic-prost-build` would generate.
fn grpc_routes() -> Router {
    let count = async |request: axum::extract::Request| {
        let mut grpc = Grpc::new(ProstCodec::default());
        grpc.unary(service_fn(count), request).await
    };
    let echo = async |request: axum::extract::Request| {
        let mut grpc = Grpc::new(ProstCodec::default());
        grpc.streaming(service_fn(echo), request).await
    };
    Router::new()
        .route("/demo.Demo/Count", post(count))
        .route("/demo.Demo/Echo", post(echo))
}

#[tokio::main]
async fn main() -> std::io::Result<()> {
    let mcp = StreamableHttpService::new(
        || Ok(Tools),
        Arc::new(NeverSessionManager::default()),
        StreamableHttpServerConfig::default().with_legacy_session_mode(false),
    );
    // One layer value is one set of sessions, however many routes it wraps.
    let app = grpc_routes().route_service("/mcp", mcp).layer(
        ServiceBuilder::new()
            .layer(SessionRoutingLayer::new())
            .layer(AnalyticsLayer::new()),
    );

    let address = std::env::args().nth(1);
    let listener = TcpListener::bind(address.as_deref().unwrap_or("127.0.0.1:8000")).await?;
    eprintln!("listening on http://{}", listener.local_addr()?);
    axum::serve(listener, app).await
}
