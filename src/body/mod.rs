//! Reading a body once and playing it again.
//!
//! The layers hand the inner service a [`ReplayBody`], which yields what the client sent.
//!
//! ```
//! use http::{Request, Response};
//! use http_body_util::BodyExt;
//! use mcp_sessions::{AnalyticsLayer, body::ReplayBody};
//! use tower::{ServiceBuilder, ServiceExt};
//!
//! # #[tokio::main] async fn main() -> Result<(), std::convert::Infallible> {
//! let echo = ServiceBuilder::new().layer(AnalyticsLayer::new()).service_fn(
//!     |request: Request<ReplayBody<String>>| async {
//!         Ok::<_, std::convert::Infallible>(Response::new(request.into_body()))
//!     },
//! );
//!
//! let ping = r#"{ "method": "ping" }"#;
//! let response = echo.oneshot(Request::post("/").body(ping.to_owned()).unwrap()).await?;
//! assert_eq!(response.collect().await?.to_bytes(), ping);
//! # Ok(()) }
//! ```

mod gather;
mod hold;
mod lines;
mod messages;
mod read;
mod replay;

pub(crate) use hold::{Reply, hold_for_answer, read_answer};
pub(crate) use lines::Lines;
pub(crate) use messages::{MAX_MESSAGE_BYTES, Messages, ends_between_events, event_decoder};
pub(crate) use read::{Limits, Read, Reader, Stop, read_request};
pub use replay::ReplayBody;
