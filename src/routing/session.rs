use std::{
    fmt,
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::{Mutex, MutexGuard};
use serde::{Serialize, de::DeserializeOwned};

use super::{
    Handshake, Owner, Principal, fleet,
    id::SessionId,
    state::{Phase, State},
    table::Table,
    values::{self, Shelf},
};
use crate::{clock::Tick, store::StoreError};

/// One client's session: a request extension and, with the `axum` feature, an extractor.
///
/// Clones refer to the same session. Modern requests have none.
#[derive(Clone)]
pub struct Session(Arc<Shared>);

struct Shared {
    id: SessionId,
    /// Zero until someone has asked for it.
    digest: AtomicU64,
    table: Weak<Table>,
    state: Mutex<State>,
}

/// Why a session ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CloseReason {
    /// The client sent DELETE.
    Deleted,
    /// It was idle too long, or reached its greatest age.
    Expired,
    /// It made room for another.
    Evicted,
    /// The server ended it, through a [`Session`] or [`Sessions`](super::Sessions).
    Ended,
    /// The inner service no longer knows it.
    Forgotten,
    /// The layer was shut down.
    Shutdown,
}

impl CloseReason {
    /// Its name in JSON, such as `expired`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Deleted => "deleted",
            Self::Expired => "expired",
            Self::Evicted => "evicted",
            Self::Ended => "ended",
            Self::Forgotten => "forgotten",
            Self::Shutdown => "shutdown",
        }
    }
}

/// Why a session could not be read, changed or ended.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SessionError {
    /// The session has ended.
    #[error("the session has ended")]
    Ended,
    /// The session's keys and values would pass 64 KiB. Nothing was changed.
    #[error(
        "a session holds at most {} bytes of values, not {bytes}",
        values::MAX_BYTES
    )]
    TooLarge {
        /// What they would have come to.
        bytes: usize,
    },
    /// The store did not answer, or holds a record that cannot be opened.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The value does not convert to or from JSON.
    #[error("a session value does not convert to or from JSON")]
    Json(#[from] serde_json::Error),
}

impl Session {
    pub(super) fn new(id: SessionId, table: &Arc<Table>, state: State) -> Self {
        let (table, state) = (Arc::downgrade(table), Mutex::new(state));
        Self(Arc::new(Shared {
            id,
            digest: AtomicU64::new(0),
            table,
            state,
        }))
    }

    pub(super) fn secret(&self) -> &SessionId {
        &self.0.id
    }

    #[inline]
    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock()
    }

    pub(crate) fn id_bytes(&self) -> &[u8] {
        self.0.id.as_bytes()
    }

    /// Keeps the analytics layer's hash of the id, which every request needs.
    #[inline]
    pub(crate) fn digest(&self, hash: impl FnOnce(&[u8]) -> u64) -> u64 {
        let mut digest = self.0.digest.load(Relaxed);
        if digest == 0 {
            digest = hash(self.id_bytes());
            self.0.digest.store(digest, Relaxed);
        }
        digest
    }

    pub(super) fn table(&self) -> Option<Arc<Table>> {
        self.0.table.upgrade()
    }

    pub(super) fn is_stored(&self) -> bool {
        self.state().link.is_some()
    }

    /// The `Mcp-Session-Id` that the client holds. It is a credential: keep it out of logs.
    ///
    /// [`SessionInfo::session_id`](crate::SessionInfo::session_id) is the one to log.
    pub fn id(&self) -> &str {
        self.0.id.as_str()
    }

    /// What the client and the server said of themselves.
    pub fn handshake(&self) -> Handshake {
        self.state().handshake.clone()
    }

    /// Who the session belongs to, if anyone.
    pub fn owner(&self) -> Option<Owner> {
        self.state().owner.clone()
    }

    /// The owner, if that is a verified caller.
    pub fn principal(&self) -> Option<Principal> {
        self.state().owner.as_ref()?.principal().cloned()
    }

    /// How long ago the session opened.
    pub fn age(&self) -> Duration {
        Tick::now() - self.state().opened
    }

    /// This session's value of type `T`, made on first use and dropped when the session ends.
    ///
    /// It lives in this process only. Put a lock or an atomic in `T` to change it.
    pub fn slot<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let find = |state: &State| {
            let slots = &state.extra.as_ref()?.slots;
            let slot = slots.iter().find(|slot| slot.is::<T>())?;
            Arc::clone(slot).downcast().ok()
        };
        if let Some(slot) = find(&self.state()) {
            return slot;
        }
        // `T::default` is the user's code, so it runs outside the lock.
        let fresh = Arc::new(T::default());
        let mut state = self.state();
        find(&state).unwrap_or_else(|| {
            if state.phase != Phase::Ended {
                state.extra().slots.push(fresh.clone());
            }
            Arc::clone(&fresh)
        })
    }

    /// Reads the value under `key`.
    ///
    /// With a store this costs a round trip, and sees what any replica last wrote. While the store
    /// is down it gives the value as this replica last saw it.
    ///
    /// # Errors
    ///
    /// If the session has ended, or the value is not a `T`.
    pub async fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, SessionError> {
        if self.is_stored() {
            fleet::read_values(&self.table().ok_or(SessionError::Ended)?, self).await?;
        } else if self.state().phase == Phase::Ended {
            return Err(SessionError::Ended);
        }
        let json = self.state().value(Shelf::User, key);
        Ok(json.map(|json| serde_json::from_str(&json)).transpose()?)
    }

    /// Keeps `value`, as JSON, under `key`. It follows the session into the store.
    ///
    /// Each key is written by itself, and the last write to it wins.
    ///
    /// # Errors
    ///
    /// If the session has ended, its keys and values would pass 64 KiB, or the store is down.
    pub async fn set<T: Serialize + ?Sized>(
        &self,
        key: &str,
        value: &T,
    ) -> Result<(), SessionError> {
        let json = serde_json::to_string(value)?;
        self.put(key, Some(&json)).await
    }

    /// Removes the value under `key`.
    ///
    /// # Errors
    ///
    /// If the session has ended, or the store is down.
    pub async fn remove(&self, key: &str) -> Result<(), SessionError> {
        self.put(key, None).await
    }

    async fn put(&self, key: &str, json: Option<&str>) -> Result<(), SessionError> {
        {
            let mut state = self.state();
            if state.link.is_none() {
                if state.phase == Phase::Ended {
                    return Err(SessionError::Ended);
                }
                let values = &mut state.extra().values;
                values.check(Shelf::User, key, json)?;
                values.put(Shelf::User, key, json);
                return Ok(());
            }
        }
        fleet::write_value(&self.table().ok_or(SessionError::Ended)?, self, key, json).await
    }

    /// Ends the session. Later calls get 404. Running ones finish: the inner service is told of
    /// the end when they have, or after 30 s.
    ///
    /// # Errors
    ///
    /// If the store is down. The session then goes on.
    pub async fn end(&self) -> Result<(), SessionError> {
        if let Some(table) = self.table() {
            table.end(self, CloseReason::Ended).await?;
        }
        Ok(())
    }
}

/// Whether both are handles to one session in this process.
impl PartialEq for Session {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Session {}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session")
            .field("handshake", &self.handshake())
            .field("owner", &self.owner())
            .finish_non_exhaustive()
    }
}
