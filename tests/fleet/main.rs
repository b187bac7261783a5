//! Gateways as separate processes that share a real store, through restarts, crashes and outages.
//!
//! Leases and outages make these tests wait more than work, so each runs its cases side by side.

#![cfg(all(unix, feature = "postgres", feature = "redis", feature = "sqlite"))]

#[path = "../interop/scenario.rs"]
mod scenario;
#[path = "../support/mod.rs"]
mod support;

mod rig;

mod clients;
mod crash;
mod ending;
mod outage;
mod ownership;
mod restart;
mod secrets;
mod takeover;
