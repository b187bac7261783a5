//! Resuming, creating and refusing sessions.
//!
//! [`SessionRoutingLayer`] gives every successful `initialize` an id, attaches the [`Session`] to
//! each request that brings the id back, and answers any other id with 404. The inner service
//! needs no change, whether or not it keeps sessions of its own.
//!
//! ```
//! use http::{Request, Response, StatusCode};
//! use mcp_sessions::SessionRoutingLayer;
//! use tower::{ServiceBuilder, ServiceExt};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let mcp = ServiceBuilder::new().layer(SessionRoutingLayer::new()).service_fn(|_| async {
//!     let answer = r#"{"jsonrpc":"2.0","id":1,"result":{}}"#;
//!     Ok::<_, std::convert::Infallible>(Response::new(answer.to_owned()))
//! });
//! let message = |method| format!(r#"{{"jsonrpc":"2.0","id":1,"method":"{method}"}}"#);
//!
//! let opened = mcp.clone().oneshot(Request::post("/").body(message("initialize"))?).await?;
//! let id = opened.headers()["mcp-session-id"].to_str()?;
//!
//! for (id, status) in [(id, StatusCode::OK), ("stale", StatusCode::NOT_FOUND)] {
//!     let ping = Request::post("/").header("mcp-session-id", id).body(message("ping"))?;
//!     assert_eq!(mcp.clone().oneshot(ping).await?.status(), status);
//! }
//! # Ok(()) }
//! ```

mod activity;
mod background;
mod body;
mod config;
mod create;
mod dispatch;
mod ending;
mod entered;
mod exchange;
mod fleet;
mod future;
mod heartbeat;
mod id;
mod journal;
mod layer;
mod observer;
mod owner;
mod per_session;
mod pin;
mod recover;
mod resume;
mod roster;
mod service;
mod session;
mod sessions;
mod state;
mod table;
mod triage;
mod unavailable;
mod uncancelled;
mod upkeep;
mod values;

pub use body::ResponseBody;
pub use future::ResponseFuture;
pub use layer::SessionRoutingLayer;
pub(crate) use observer::{Listener, Observe, Observer};
pub use owner::{Claims, KeyDigest, Owner, Principal};
pub use per_session::PerSession;
pub use service::SessionRouting;
pub use session::{CloseReason, Session, SessionError};
pub use sessions::Sessions;
pub use unavailable::Unavailable;

pub use crate::protocol::{Handshake, InvalidOrigin};
