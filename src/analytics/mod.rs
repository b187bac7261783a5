//! Who is calling, in which session, and how it went.
//!
//! [`AnalyticsLayer`] inserts a [`SessionInfo`] into each request. It never refuses a request and
//! never fails one. Its session ids are those of PostHog's MCP SDKs, byte for byte. Given a
//! [`Sink`], it also yields an [`Event`] for each message.
//!
//! ```
//! use http::{Request, Response};
//! use mcp_sessions::{AnalyticsLayer, SessionInfo};
//! use tower::{ServiceBuilder, ServiceExt};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let mcp = ServiceBuilder::new().layer(AnalyticsLayer::new()).service_fn(
//!     |request: Request<_>| async move {
//!         let info = request.extensions().get::<SessionInfo>().unwrap();
//!         assert_eq!(info.client_name(), Some("editor"));
//!         Ok::<_, std::convert::Infallible>(Response::new(String::new()))
//!     },
//! );
//!
//! let list = r#"{"jsonrpc":"2.0","id":1,"method":"tools/list","params":{"_meta":{
//!     "io.modelcontextprotocol/protocolVersion":"2026-07-28",
//!     "io.modelcontextprotocol/clientInfo":{"name":"editor","version":"1.0"}}}}"#;
//! mcp.oneshot(Request::post("/").body(list.to_owned())?).await?;
//! # Ok(()) }
//! ```

mod begin;
mod body;
mod buffered;
mod caller;
mod config;
mod connection;
mod conversations;
mod events;
mod future;
mod handshake;
mod hosts;
mod identity;
mod ids;
mod info;
mod layer;
mod outside;
mod service;
pub mod sinks;
mod stdio;
mod tap;
mod token;
mod unrouted;

#[cfg(test)]
mod vector_tests;

pub use body::ResponseBody;
pub use connection::{Connection, get_session_id, get_session_info};
#[cfg(feature = "apps")]
pub(crate) use events::public_part;
pub use events::{
    Capture, Event, ListedTool, MessageEvent, Outcome, SessionEnd, SessionStart, Sink,
};
pub use future::ResponseFuture;
pub use identity::Identity;
pub use ids::{
    derive_session_id_from_conversation, derive_session_id_from_mcp_session, new_session_id,
};
pub use info::{SessionInfo, Source};
pub use layer::AnalyticsLayer;
pub use service::Analytics;
pub use stdio::Watched;

pub use crate::protocol::Era;
