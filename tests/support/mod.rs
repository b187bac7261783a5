//! Real processes and sockets for tests. Include with `#[path = "../support/mod.rs"]`.

// Each test binary uses its own part of this.
#![allow(dead_code)]

pub mod client;
pub mod collector;
pub mod databases;
pub mod example;
pub mod harness;
pub mod process;
pub mod raw;
pub mod server;

use std::time::Duration;

/// Long enough that only a hang reaches it, however loaded the machine.
const PATIENCE: Duration = Duration::from_secs(60);

/// Awaits `future`, and fails the test if it hangs.
pub async fn within<T>(what: &str, future: impl Future<Output = T>) -> T {
    let outcome = tokio::time::timeout(PATIENCE, future).await;
    outcome.unwrap_or_else(|_| panic!("timed out waiting for {what}"))
}
