//! The parts of a deployment: replicas, a balancer, an upstream and its callers.

pub mod backend;
pub mod balancer;
pub mod caller;
pub mod fleet;
pub mod load;
pub mod upstream;

use std::time::Duration;

use crate::support::within;

/// How long a replica's lease lasts.
pub const LEASE: Duration = Duration::from_secs(10);

/// How soon a crash or the end of a session must be felt on the other replicas.
pub const PROMPTLY: Duration = Duration::from_secs(2);

/// The time between one caller's calls.
pub const PAUSE: Duration = Duration::from_millis(500);

/// Waits until `condition` holds.
pub async fn until(what: &str, condition: impl Fn() -> bool) {
    within(what, async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
    .await;
}
