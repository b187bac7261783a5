//! Tower layers that give [Model Context Protocol] servers sessions and analytics.
//!
//! - [`SessionRoutingLayer`] resumes, creates or refuses a session, and inserts a [`Session`].
//! - [`AnalyticsLayer`] works out who is calling, and inserts a [`SessionInfo`].
//! - [`store`] lets sessions outlive the process, and replicas share them.
//! - `apps`, behind that feature, is a chat host's side of MCP Apps.
//!
//! Both layers wrap anything that speaks MCP's Streamable HTTP, and each also works alone.
//!
//! ```
//! use axum::{Extension, Router, routing::post};
//! use mcp_sessions::{AnalyticsLayer, SessionInfo, SessionRoutingLayer};
//! use tower::ServiceBuilder;
//!
//! async fn handler(Extension(info): Extension<SessionInfo>, message: String) -> String {
//!     println!("{:?} sent {message}", info.client_name());
//!     r#"{"jsonrpc":"2.0","id":1,"result":{}}"#.to_owned()
//! }
//!
//! let mcp = ServiceBuilder::new()
//!     .layer(SessionRoutingLayer::new())
//!     .layer(AnalyticsLayer::new())
//!     .service(post(handler));
//! let app: Router = Router::new().route_service("/mcp", mcp);
//! ```
//!
//! [Model Context Protocol]: https://modelcontextprotocol.io

#![warn(missing_docs, unreachable_pub)]
#![cfg_attr(
    not(test),
    warn(clippy::unwrap_used, clippy::expect_used, clippy::panic)
)]
#![cfg_attr(docsrs, feature(doc_cfg))]

// Each group imports only from the groups above it.
#[cfg(any(feature = "forward", feature = "posthog"))]
mod client;
mod clock;
mod expiring;
mod hook;
mod meter;
mod seal;
#[cfg(any(
    feature = "apps",
    feature = "forward",
    feature = "posthog",
    feature = "redis"
))]
mod tls;

pub mod protocol;

pub mod body;

mod inner;

pub mod store;

pub mod routing;

pub mod analytics;

#[cfg(feature = "apps")]
pub mod apps;

#[cfg(feature = "axum")]
mod extract;

pub use analytics::{
    AnalyticsLayer, SessionInfo, derive_session_id_from_conversation,
    derive_session_id_from_mcp_session, get_session_id, get_session_info, new_session_id,
};
#[cfg(any(feature = "forward", feature = "posthog"))]
pub use client::InvalidUrl;
#[cfg(feature = "axum")]
pub use extract::MissingExtension;
pub use inner::Internal;
pub use protocol::{
    MODERN_PROTOCOL_REVISION, PostRoute, UNKNOWN_SESSION_MESSAGE, decide_post_route,
    is_initialize_request, is_modern_era_request,
};
pub use routing::{CloseReason, PerSession, Principal, Session, SessionRoutingLayer, Sessions};
