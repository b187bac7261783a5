//! Huge and slow input gets a clear answer at a bounded cost, and other sessions go on.
//!
//! Cost is counted in bytes allocated, which does not depend on the machine's load.

#[cfg(feature = "apps")]
mod apps;
mod bodies;
mod connections;
#[path = "../fixture/mod.rs"]
mod fixture;
mod heap;
mod meter;
mod responses;
mod server;
mod sinks;
