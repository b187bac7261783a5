//! What a request means and where it goes. Nothing here does I/O or reads a clock.
//!
//! The layers decide through these functions, so a server that keeps its own session table can
//! follow the same rules:
//!
//! ```
//! use mcp_sessions::protocol::{PostRoute, decide_post_route};
//!
//! let known = |id: &str| id == "abc";
//! let initialize = br#"{"jsonrpc":"2.0","id":1,"method":"initialize"}"#;
//! let ping = br#"{"jsonrpc":"2.0","id":2,"method":"ping"}"#;
//!
//! assert_eq!(decide_post_route(None, known, initialize), PostRoute::Create);
//! assert_eq!(decide_post_route(Some("abc"), known, ping), PostRoute::Resume("abc"));
//! assert_eq!(decide_post_route(Some("old"), known, ping), PostRoute::UnknownSession);
//! ```

mod answer;
mod batch;
mod era;
mod glance;
mod handshake;
pub(crate) mod headers;
pub(crate) mod json;
mod message;
mod origin;
mod refusal;
mod route;
mod scan;
mod scope;

#[cfg(test)]
mod scan_tests;

pub(crate) use answer::{Answer, Verdict};
pub(crate) use batch::{batch_members, member_texts};
pub(crate) use era::declared_version;
pub use era::{Era, MODERN_PROTOCOL_REVISION, is_modern_era_request};
pub(crate) use glance::Glance;
pub use handshake::Handshake;
pub(crate) use handshake::cut;
pub(crate) use message::{Details, HostKey, Message, Peer, RequestId};
pub(crate) use origin::AllowedOrigins;
pub use origin::InvalidOrigin;
pub(crate) use refusal::Refusal;
pub use refusal::UNKNOWN_SESSION_MESSAGE;
pub(crate) use route::{Facts, Route};
pub use route::{PostRoute, decide_post_route, is_initialize_request};
pub(crate) use scan::{BOM, Scan, ScanError};
pub(crate) use scope::Scope;
