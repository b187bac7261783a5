//! The MCP Apps stores and call service, against real servers and beside the reference.

#[path = "../support/mod.rs"]
mod support;

mod mock;
mod rig;

mod durable;
mod example;
mod failures;
mod pool;
mod reference;
mod refusals;
mod requests;
mod secrets;
mod stores;
mod tool_lists;
mod transports;
