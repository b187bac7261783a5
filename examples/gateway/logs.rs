//! Logging, at the level that `RUST_LOG` names.

use std::io::{IsTerminal, stderr};

use tracing_subscriber::EnvFilter;

pub fn to_stderr() {
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::try_from_default_env().unwrap_or_else(|_| "info".into()))
        .with_ansi(stderr().is_terminal())
        .with_writer(stderr)
        .init();
}
