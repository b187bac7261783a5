use std::{error::Error, pin::Pin, sync::Arc, time::Duration};

use bytes::Bytes;

use super::{Expiry, Head, Key, Record, Removal, Tag, Touch};
use crate::seal::SealError;

/// How long an expired record stays for [`Removal::Expired`] to find, so that exactly one replica
/// learns that it was the one to end the session.
pub const LINGER: Duration = Duration::from_secs(3);

/// How many records of each kind the built-in stores keep by default.
pub const DEFAULT_MAX_RECORDS: usize = 1_000_000;

/// A store could not do what was asked. A record that is absent is never an error.
#[derive(Debug, thiserror::Error)]
#[error("the session store failed: {0}")]
pub struct StoreError(#[source] Box<dyn Error + Send + Sync>);

impl StoreError {
    /// Wraps the cause. It is logged, so it must hold no password.
    pub fn new(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self(cause.into())
    }

    /// Whether the store answered, with a record that we cannot open.
    pub(crate) fn is_unreadable(&self) -> bool {
        self.0.is::<SealError>()
    }
}

impl From<SealError> for StoreError {
    fn from(error: SealError) -> Self {
        Self::new(error)
    }
}

/// Gives one call to a store its deadline.
pub(crate) async fn in_time<T>(call: StoreFuture<'_, T>) -> Result<T, StoreError> {
    const DEADLINE: Duration = Duration::from_millis(1500);
    let late = |_| Err(StoreError::new(format!("no answer within {DEADLINE:?}")));
    tokio::time::timeout(DEADLINE, call)
        .await
        .unwrap_or_else(late)
}

/// What a store's methods return.
pub type StoreFuture<'a, T> = Pin<Box<dyn Future<Output = Result<T, StoreError>> + Send + 'a>>;

/// Expiring records that replicas share.
///
/// Each method is atomic, and a record that has expired is absent unless the method says
/// otherwise. Callers set the deadlines, and may drop a future at any point. Run
/// [`suite::run`](super::suite::run) against your own implementation.
pub trait SessionStore: Send + Sync + 'static {
    /// Creates a record with no fields if there is none, and says whether it did.
    fn create(&self, key: Key, head: Head, expiry: Expiry) -> StoreFuture<'_, bool>;

    /// Reads a whole record.
    fn load(&self, key: Key, touch: Touch) -> StoreFuture<'_, Option<Record>>;

    /// Reads the epoch of each record, in order, and slides none. At most 500 are asked for.
    fn epochs<'a>(&'a self, keys: &'a [Key]) -> StoreFuture<'a, Vec<Option<u64>>>;

    /// Replaces the head of a record that is at `epoch`, raises the epoch by one, and says whether
    /// it did. The fields and the expiry stay.
    fn swap(&self, key: Key, epoch: u64, head: Head) -> StoreFuture<'_, bool>;

    /// Sets or removes one field of a record that is at `epoch`, and says whether it was.
    fn put(&self, key: Key, epoch: u64, field: Tag, value: Option<Bytes>) -> StoreFuture<'_, bool>;

    /// Removes a record and its fields, and says whether this call did.
    fn remove(&self, key: Key, when: Removal) -> StoreFuture<'_, bool>;

    /// Removes every session whose head names `holder`, and counts those that had not expired.
    fn remove_held_by(&self, holder: Tag) -> StoreFuture<'_, u64>;

    /// Reclaims records that expired over [`LINGER`] ago and, where a kind is past the store's cap,
    /// those that expire soonest. Each replica calls it every few seconds.
    ///
    /// One call does a bounded share, well within a second, and says whether more is left.
    fn sweep(&self) -> StoreFuture<'_, bool>;
}

impl<S: SessionStore + ?Sized> SessionStore for Arc<S> {
    fn create(&self, key: Key, head: Head, expiry: Expiry) -> StoreFuture<'_, bool> {
        (**self).create(key, head, expiry)
    }

    fn load(&self, key: Key, touch: Touch) -> StoreFuture<'_, Option<Record>> {
        (**self).load(key, touch)
    }

    fn epochs<'a>(&'a self, keys: &'a [Key]) -> StoreFuture<'a, Vec<Option<u64>>> {
        (**self).epochs(keys)
    }

    fn swap(&self, key: Key, epoch: u64, head: Head) -> StoreFuture<'_, bool> {
        (**self).swap(key, epoch, head)
    }

    fn put(&self, key: Key, epoch: u64, field: Tag, value: Option<Bytes>) -> StoreFuture<'_, bool> {
        (**self).put(key, epoch, field, value)
    }

    fn remove(&self, key: Key, when: Removal) -> StoreFuture<'_, bool> {
        (**self).remove(key, when)
    }

    fn remove_held_by(&self, holder: Tag) -> StoreFuture<'_, u64> {
        (**self).remove_held_by(holder)
    }

    fn sweep(&self) -> StoreFuture<'_, bool> {
        (**self).sweep()
    }
}
