//! The built-in sinks.
//!
//! | Sink | Feature | Sends |
//! |---|---|---|
//! | [`TracingSink`] | | A `tracing` event for each event |
//! | `MetricsSink` | `metrics` | Counters and histograms, to the `metrics` facade |
//! | `OtelSink` | `otel` | OpenTelemetry spans and histograms |
//! | `PostHogSink` | `posthog` | The events of PostHog's MCP SDKs |
//!
//! ```
//! use http::{Request, Response};
//! use mcp_sessions::{AnalyticsLayer, analytics::sinks::TracingSink};
//! use tower::{ServiceBuilder, ServiceExt};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! tracing_subscriber::fmt().init();
//! let analytics = AnalyticsLayer::new().sink(TracingSink::new());
//! let mcp = ServiceBuilder::new().layer(analytics.clone()).service_fn(|_| async {
//!     Ok::<_, std::convert::Infallible>(Response::new(String::new()))
//! });
//!
//! let message = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;
//! mcp.oneshot(Request::post("/").body(message.to_owned())?).await?;
//! assert!(analytics.flush().await);
//! # Ok(()) }
//! ```

#[cfg(any(feature = "metrics", feature = "otel"))]
mod labels;
#[cfg(feature = "metrics")]
mod metrics;
#[cfg(feature = "otel")]
mod otel;
#[cfg(feature = "posthog")]
mod posthog;
mod tracing;

#[cfg(feature = "metrics")]
pub use self::metrics::MetricsSink;
pub use self::tracing::TracingSink;
#[cfg(feature = "otel")]
pub use otel::OtelSink;
#[cfg(feature = "posthog")]
pub use posthog::PostHogSink;
