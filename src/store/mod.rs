//! Where sessions outlive the process.
//!
//! A [`SessionStore`] holds expiring records, which replicas change atomically. [`from_url`] picks
//! Redis, Postgres or SQLite, each behind the feature of its name; [`MemoryStore`] is for tests.
//! [`suite`] checks a store of your own.
//!
//! ```
//! use std::time::Duration;
//!
//! use mcp_sessions::store::{Expiry, Head, Key, Kind, MemoryStore, SessionStore, Touch};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), mcp_sessions::store::StoreError> {
//! let store = MemoryStore::new(); // or `from_url("redis://localhost")?`
//! let key = Key { kind: Kind::Session, tag: [7; 32] };
//! let expiry = Expiry::new(Duration::from_secs(60), Duration::from_secs(3600));
//! assert!(store.create(key, Head::default(), expiry).await?);
//!
//! // Of two replicas that read the same epoch, one takes the record over.
//! let epoch = store.load(key, Touch::Slide).await?.unwrap().epoch;
//! let home = |name: &'static str| Head { holder: None, body: name.into() };
//! assert!(store.swap(key, epoch, home("a")).await?);
//! assert!(!store.swap(key, epoch, home("b")).await?);
//! # Ok(())
//! # }
//! ```

#[cfg(any(feature = "postgres", feature = "redis", feature = "sqlite"))]
mod layout;
mod memory;
mod record;
#[cfg(feature = "redis")]
mod redis;
mod session_store;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod sql;
pub mod suite;
mod url;

#[cfg(feature = "redis")]
pub use self::redis::RedisStore;
pub use memory::MemoryStore;
pub use record::{Expiry, Head, Key, Kind, Record, Removal, Tag, Touch};
pub(crate) use session_store::in_time;
pub use session_store::{DEFAULT_MAX_RECORDS, LINGER, SessionStore, StoreError, StoreFuture};
#[cfg(feature = "postgres")]
pub use sql::PostgresStore;
#[cfg(feature = "sqlite")]
pub use sql::SqliteStore;
pub use url::from_url;

/// How many records of a kind one sweep reclaims.
const SWEEP_BATCH: usize = 1000;
