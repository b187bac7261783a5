//! The workload, the servers and the stopwatch that the benchmarks share.

#![allow(dead_code, unused_imports, reason = "each benchmark uses a part")]

mod client;
mod rounds;
mod servers;

pub use client::*;
pub use rounds::*;
pub use servers::*;
