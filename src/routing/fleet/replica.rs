//! This replica's connection to the others.

use std::{
    fmt,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use super::membership::Membership;
use crate::store::{SessionStore, StoreError, StoreFuture, in_time};

pub(in crate::routing) struct Fleet {
    store: Box<dyn SessionStore>,
    is_down: AtomicBool,
    pub(super) members: Membership,
    #[cfg(feature = "forward")]
    pub(super) forwarder: super::forward::Forwarder,
}

impl Fleet {
    pub(in crate::routing) fn new(store: impl SessionStore) -> Self {
        Self {
            store: Box::new(store),
            is_down: AtomicBool::new(false),
            members: Membership::new(),
            #[cfg(feature = "forward")]
            forwarder: Default::default(),
        }
    }

    /// Whether the store's last call failed. Whoever can do without it then does not wait for it.
    pub(super) fn is_down(&self) -> bool {
        self.is_down.load(Relaxed)
    }

    /// Makes one call to the store, within the deadline.
    pub(super) async fn ask<'a, T>(
        &'a self,
        call: impl FnOnce(&'a dyn SessionStore) -> StoreFuture<'a, T>,
    ) -> Result<T, StoreError> {
        let result = in_time(call(&*self.store)).await;
        if result.is_err() {
            crate::meter::store_failed();
        }
        match (&result, self.is_down.swap(result.is_err(), Relaxed)) {
            (Err(error), false) => tracing::warn!(%error, "serving only the sessions known here"),
            (Ok(_), true) => tracing::info!("the session store is back"),
            _ => {}
        }
        result
    }
}

impl fmt::Debug for Fleet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fleet")
            .field("is_down", &self.is_down)
            .finish_non_exhaustive()
    }
}
