//! The session stores, against real servers.

#[path = "../support/mod.rs"]
mod support;

mod backend;
mod broken;
mod urls;

#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "redis")]
mod redis;
#[cfg(feature = "sqlite")]
mod sqlite;
