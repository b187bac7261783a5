//! Where sessions outlive the process.

mod memory;
mod record;
mod session_store;

pub use memory::MemoryStore;
pub use record::{Expiry, Head, Key, Kind, Record, Removal, Tag, Touch};
pub use session_store::{DEFAULT_MAX_RECORDS, LINGER, SessionStore, StoreError, StoreFuture};

/// How many records of a kind one sweep reclaims.
const SWEEP_BATCH: usize = 1000;
