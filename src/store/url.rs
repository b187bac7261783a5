//! Choosing a backend by URL.

use std::sync::Arc;

use super::{SessionStore, StoreError};

/// Opens the store that `url` names, with its default settings. Nothing connects until first use.
///
/// | Scheme | Feature |
/// |---|---|
/// | `redis://`, `rediss://` | `redis` |
/// | `postgres://`, `postgresql://` | `postgres` |
/// | `sqlite://` | `sqlite` |
///
/// # Errors
///
/// If the URL is malformed, its scheme is unknown, or its feature is off.
pub fn from_url(url: &str) -> Result<Arc<dyn SessionStore>, StoreError> {
    match feature_for(url)? {
        #[cfg(feature = "redis")]
        "redis" => Ok(Arc::new(super::RedisStore::new(url)?)),
        #[cfg(feature = "postgres")]
        "postgres" => Ok(Arc::new(super::PostgresStore::new(url)?)),
        #[cfg(feature = "sqlite")]
        "sqlite" => Ok(Arc::new(super::SqliteStore::new(url)?)),
        feature => Err(StoreError::new(format!(
            "this URL needs the `{feature}` feature of mcp-sessions"
        ))),
    }
}

/// The drivers' own parsers accept more: sqlx ignores the scheme altogether.
#[cfg(any(feature = "postgres", feature = "redis", feature = "sqlite"))]
pub(super) fn require_scheme(url: &str, feature: &str) -> Result<(), StoreError> {
    match feature_for(url)? {
        found if found == feature => Ok(()),
        found => Err(StoreError::new(format!(
            "expected a {feature} URL, not a {found} one"
        ))),
    }
}

fn feature_for(url: &str) -> Result<&'static str, StoreError> {
    const EXPECTED: &str = "expected redis://, rediss://, postgres://, postgresql:// or sqlite://";
    // Only what looks like a scheme is quoted: anything else may hold a password.
    let is_scheme = |text: &&str| {
        text.chars()
            .all(|c| c.is_alphanumeric() || "+-.".contains(c))
    };
    match url.split_once("://").map(|parts| parts.0).filter(is_scheme) {
        Some("redis" | "rediss") => Ok("redis"),
        Some("postgres" | "postgresql") => Ok("postgres"),
        Some("sqlite") => Ok("sqlite"),
        Some(other) => Err(StoreError::new(format!(
            "unknown URL scheme `{other}`; {EXPECTED}"
        ))),
        None => Err(StoreError::new(format!("no URL scheme; {EXPECTED}"))),
    }
}
