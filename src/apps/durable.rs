use std::{fmt, sync::Arc, time::Duration};

use parking_lot::Mutex;

use super::{
    McpServerDescriptor, McpSessionStore, Servers, Thread,
    store::{DEFAULT_TTL, select},
};
use crate::{
    clock::Tick,
    seal::Seal,
    store::{Expiry, Head, Key, Kind, SessionStore, StoreError, StoreFuture, Tag, Touch, in_time},
};

const MAX_THREAD_BYTES: usize = 256 << 10;
const SWEEP_EVERY: Duration = Duration::from_secs(3);
/// How often a `set` is tried again when the record changes under it.
const ATTEMPTS: usize = 4;

/// A [`McpSessionStore`] on any [`SessionStore`]: Redis, Postgres or SQLite.
///
/// Descriptors hold credentials, so they are encrypted. A thread's id and owner are only hashed.
///
/// ```
/// use mcp_sessions::{apps::DurableMcpSessionStore, store::MemoryStore};
///
/// # let key_from_your_secret_manager = [7; 32];
/// let threads = DurableMcpSessionStore::new(MemoryStore::new(), &key_from_your_secret_manager);
/// ```
#[derive(Clone)]
pub struct DurableMcpSessionStore {
    store: Arc<dyn SessionStore>,
    seal: Arc<Seal>,
    ttl: Duration,
    next_sweep: Arc<Mutex<Tick>>,
}

impl DurableMcpSessionStore {
    /// `key` is 32 random bytes, the same on every replica. With another, reads are errors.
    pub fn new(store: impl SessionStore, key: &[u8; 32]) -> Self {
        Self {
            store: Arc::new(store),
            seal: Arc::new(Seal::new(key)),
            ttl: DEFAULT_TTL,
            next_sweep: Arc::new(Mutex::new(Tick::MIN)),
        }
    }

    /// How long a new thread lives unless it is read or set. The default is 30 minutes.
    #[must_use]
    pub fn ttl(mut self, ttl: Duration) -> Self {
        self.ttl = ttl;
        self
    }

    /// A host may have no routing layer to sweep the store for it.
    fn sweep_soon(&self) {
        let (now, mut next) = (Tick::now(), self.next_sweep.lock());
        if *next <= now {
            *next = now + SWEEP_EVERY;
            let store = Arc::clone(&self.store);
            tokio::spawn(async move {
                while Tick::now() - now < SWEEP_EVERY
                    && matches!(in_time(store.sweep()).await, Ok(true))
                {}
            });
        }
    }
}

fn key(tag: Tag) -> Key {
    let kind = Kind::Thread;
    Key { kind, tag }
}

impl McpSessionStore for DurableMcpSessionStore {
    fn set<'a>(&'a self, thread: Thread<'a>, servers: Servers) -> StoreFuture<'a, ()> {
        Box::pin(async move {
            self.sweep_soon();
            let (key, expiry) = (key(thread.tag()), Expiry::new(self.ttl, Expiry::MAX));
            let body = self.seal.close(&key.tag, &servers)?;
            if body.len() > MAX_THREAD_BYTES {
                let cause = format!(
                    "a thread's servers may take {MAX_THREAD_BYTES} bytes, not {}",
                    body.len()
                );
                return Err(StoreError::new(cause));
            }
            let head = Head { holder: None, body };
            for _ in 0..ATTEMPTS {
                if in_time(self.store.create(key, head.clone(), expiry)).await? {
                    return Ok(());
                }
                let Some(old) = in_time(self.store.load(key, Touch::Slide)).await? else {
                    continue;
                };
                // If a `set` that ran at the same time came between, it counts as the later one.
                if in_time(self.store.swap(key, old.epoch, head.clone())).await?
                    || in_time(self.store.epochs(&[key])).await? != [None]
                {
                    return Ok(());
                }
            }
            Err(StoreError::new("the thread's record keeps vanishing"))
        })
    }

    fn get<'a>(
        &'a self,
        thread: Thread<'a>,
        server_id: Option<&'a str>,
    ) -> StoreFuture<'a, Option<McpServerDescriptor>> {
        Box::pin(async move {
            for tag in thread.tags() {
                if let Some(record) = in_time(self.store.load(key(tag), Touch::Slide)).await? {
                    let servers: Servers = self.seal.open(&tag, &record.head.body)?;
                    return Ok(select(servers, server_id));
                }
            }
            Ok(None)
        })
    }
}

impl fmt::Debug for DurableMcpSessionStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("DurableMcpSessionStore")
            .field("ttl", &self.ttl))
        .finish_non_exhaustive()
    }
}
