//! Each example does what it says, run as its own process.

#[path = "../support/mod.rs"]
mod support;

mod axum_server;
mod gateway;
mod observability;
mod per_session;
mod posthog;
mod quickstart;
mod replicas;
mod rmcp_server;
mod stacked;
mod stdio;
mod tonic_server;
