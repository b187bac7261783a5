//! Published clients and servers through the layers, on real sockets.

#[path = "../support/mod.rs"]
mod support;

mod clients;
mod conformance;
mod rmcp_inner;
mod rmcp_tools;
mod scenario;
