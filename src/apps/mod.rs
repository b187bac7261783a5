//! The host's side of MCP Apps.
//!
//! A chat host shows a widget from an MCP server, and the widget posts tool calls back to the host.
//! A [`McpSessionStore`] records which servers each chat thread may use, and the
//! [`McpAppCallService`] sends a widget's call to the right one, if that thread and widget may.
//!
//! ```
//! use mcp_sessions::apps::*;
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let store = InMemoryMcpSessionStore::new();
//! let calls = McpAppCallService::builder().store(store.clone()).build()?;
//! let app: axum::Router = axum::Router::new().route_service("/call", calls.clone());
//!
//! // In the chat route:
//! let weather = McpServerDescriptor::new(Transport::http("https://weather.example/mcp"));
//! store.set("thread-1".into(), [("weather".to_owned(), weather)].into()).await?;
//!
//! // No other thread can reach that server.
//! let request = McpAppCallRequest::new("thread-2", "forecast").server_id("weather");
//! let refusal = calls.call_tool(request, None).await.unwrap_err();
//! assert_eq!(refusal.to_string(), "Unknown serverId: weather");
//! # Ok(()) }
//! ```

mod builder;
mod call;
mod connection;
mod descriptor;
mod durable;
mod error;
mod memory;
mod packed;
mod pool;
mod registry;
mod request;
mod result;
mod service;
mod store;
mod transport;

pub use builder::McpAppCallServiceBuilder;
pub use call::McpAppCallService;
pub use descriptor::{ClientOptions, McpServerDescriptor, Transport};
pub use durable::DurableMcpSessionStore;
pub use error::{BuildError, CallError};
pub use memory::InMemoryMcpSessionStore;
pub use request::McpAppCallRequest;
pub use store::{McpSessionStore, Servers, Thread};
