use std::{error::Error, time::Duration};

use crate::store::StoreError;

pub(super) type Cause = Box<dyn Error + Send + Sync>;

/// Why a widget's call gave no result.
///
/// Its `Display` form is what the widget is told, and holds no URL or secret. Its
/// [`source`](Error::source) and its `Debug` form hold the whole cause, which may name the server's
/// URL or quote the server.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CallError {
    /// Neither the thread nor the registry has this server.
    #[error("Unknown serverId: {0}")]
    UnknownServer(String),
    /// The call names no server, and there is not exactly one.
    #[error("No serverId was given, and there is not exactly one server")]
    AmbiguousServer,
    /// The server's descriptor has no transport.
    #[error("This server has no transport to connect by")]
    NoTransport,
    /// The store names a command, and the host has not allowed that.
    #[error("This server's transport is not allowed")]
    StdioNotAllowed,
    /// `args` is not an object.
    #[error("Invalid args: expected an object")]
    InvalidArgs,
    /// The server does not list the tool, hides it from apps, or `allow_tool` rejects it. A widget
    /// is not told which, so that it cannot probe for tools.
    #[error("Tool not allowed: {0}")]
    ToolNotAllowed(String),
    /// The thread's servers could not be read.
    #[error("The thread's servers could not be looked up")]
    Store(#[source] StoreError),
    /// The server could not be reached, or would not list its tools. The tool has not run.
    #[error("The server could not be reached")]
    Connect(#[source] Cause),
    /// The server answered with a JSON-RPC error that has this code.
    #[error("The server answered with error {0}")]
    Rpc(i32, #[source] Cause),
    /// The call was sent, and no result came. The tool may have run.
    #[error("The call failed, and may have run")]
    Failed(#[source] Cause),
    /// The deadline passed. The tool may have run.
    #[error("The call timed out after {0:?}")]
    TimedOut(Duration),
}

/// Why a call service could not be built.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// Two of the registry's servers have this prefix, or none, so a call could mean either.
    #[error("two of the registry's servers have the prefix {0:?}")]
    DuplicatePrefix(String),
    /// There is no HTTP client to be had, as when TLS cannot be set up.
    #[error("the HTTP client could not be built")]
    Http(#[source] Cause),
}
