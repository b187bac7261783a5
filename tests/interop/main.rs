//! Published clients and servers through the layers, on real sockets.

#[path = "../support/mod.rs"]
mod support;

#[path = "../fleet/rig/balancer.rs"]
mod balancer;

mod clients;
mod conformance;
mod conversations;
mod events;
mod rmcp_inner;
mod rmcp_tools;
mod scenario;
