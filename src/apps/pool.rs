//! One connection for each thread and server, so that no upstream session is shared between threads.

use std::{
    fmt,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::{
    BuildError, CallError, ClientOptions, McpServerDescriptor, Thread, Transport,
    connection::Connection, transport::Dialer,
};
use crate::{expiring::Cache, seal::digest, store::Tag};

const SWEEP_EVERY: Duration = Duration::from_secs(1);
const CLOSE_DEADLINE: Duration = Duration::from_secs(10);

type Slots = Cache<Tag, Arc<Slot>>;

/// A connection closes when it has left the pool and its last call is over.
pub(super) struct Pool {
    slots: Arc<Slots>,
    dialer: Dialer,
    sweeper: Mutex<Option<AbortOnDropHandle<()>>>,
}

/// Locked while connecting, so that calls which arrive together share one connection.
#[derive(Default)]
pub(super) struct Slot(tokio::sync::Mutex<Option<Arc<Connection>>>);

impl Pool {
    pub(super) fn new(idle_timeout: Duration, capacity: usize) -> Result<Self, BuildError> {
        Ok(Self {
            slots: Arc::new(Cache::new(idle_timeout, capacity)),
            dialer: Dialer::new()?,
            sweeper: Mutex::default(),
        })
    }

    pub(super) fn slot(&self, thread: Thread<'_>, server: &McpServerDescriptor) -> Arc<Slot> {
        let mut sweeper = self.sweeper.lock();
        if sweeper.as_ref().is_none_or(AbortOnDropHandle::is_finished) {
            let task = tokio::spawn(sweep(Arc::downgrade(&self.slots)));
            *sweeper = Some(AbortOnDropHandle::new(task));
        }
        // Only a working directory that is not text has no JSON form, and then no slot is shared.
        let Ok(server) = serde_json::to_vec(server) else {
            return Arc::default();
        };
        // The sweeper's lock is still held, so two calls cannot each make a slot.
        let key = digest(&[&thread.tag(), &server]);
        self.slots.get(&key, Arc::clone).unwrap_or_else(|| {
            let slot = Arc::default();
            self.slots.insert(key, Arc::clone(&slot));
            slot
        })
    }

    pub(super) async fn close(&self) {
        _ = timeout(CLOSE_DEADLINE, self.dialer.close()).await;
    }
}

async fn sweep(slots: Weak<Slots>) {
    while slots.upgrade().map(|slots| slots.sweep()).is_some() {
        sleep(SWEEP_EVERY).await;
    }
}

impl Slot {
    pub(super) async fn connection(
        &self,
        pool: &Pool,
        transport: &Transport,
        options: &ClientOptions,
    ) -> Result<Arc<Connection>, CallError> {
        let mut held = self.0.lock().await;
        held.take_if(|connection| connection.is_spent());
        if let Some(connection) = &*held {
            return Ok(Arc::clone(connection));
        }
        let connection = Box::pin(pool.dialer.dial(transport, options)).await;
        Ok(Arc::clone(
            held.insert(Arc::new(connection.map_err(CallError::Connect)?)),
        ))
    }

    /// Drops a connection that failed, unless another call has already replaced it.
    pub(super) fn discard(&self, failed: &Connection) {
        failed.retire();
        // Whoever holds the lock may be connecting, which is not worth waiting for.
        if let Ok(mut held) = self.0.try_lock() {
            held.take_if(|connection| connection.is_spent());
        }
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Pool").field("slots", &self.slots.len())).finish_non_exhaustive()
    }
}
