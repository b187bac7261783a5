//! The map with sliding expiry.

mod cache;
mod deadlines;
mod map;

pub(crate) use cache::Cache;
pub(crate) use map::ExpiringMap;
