//! Where sessions outlive the process.

mod record;
mod session_store;

pub use record::{Expiry, Head, Key, Kind, Record, Removal, Tag, Touch};
pub use session_store::{DEFAULT_MAX_RECORDS, LINGER, SessionStore, StoreError, StoreFuture};
