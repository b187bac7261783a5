use std::{fmt, future::ready, sync::Arc, time::Duration};

use parking_lot::Mutex;

use super::{
    McpServerDescriptor, McpSessionStore, Servers, Thread, packed::Packed, store::DEFAULT_TTL,
};
use crate::{
    expiring::Cache,
    store::{DEFAULT_MAX_RECORDS, StoreError, StoreFuture, Tag},
};

/// A [`McpSessionStore`] in this process, shared by its clones.
///
/// A thread expires unless it is read. An expired one is removed when it is read, and each `set`
/// sweeps up to about a thousand others, so it needs no background task.
#[derive(Clone)]
pub struct InMemoryMcpSessionStore {
    threads: Arc<Cache<Tag, Packed>>,
    /// Most hosts give thread after thread the same servers, and those threads share one copy.
    latest: Arc<Mutex<Packed>>,
}

impl InMemoryMcpSessionStore {
    /// A store whose threads live for 30 minutes.
    pub fn new() -> Self {
        Self::with_ttl(DEFAULT_TTL)
    }

    /// A store whose threads live for `ttl`.
    pub fn with_ttl(ttl: Duration) -> Self {
        Self::with_limits(ttl, DEFAULT_MAX_RECORDS)
    }

    /// Past `max_threads`, a million by default, about the least recently used thread goes.
    pub fn with_limits(ttl: Duration, max_threads: usize) -> Self {
        Self {
            threads: Arc::new(Cache::new(ttl, max_threads)),
            latest: Arc::default(),
        }
    }

    /// How many threads it holds, those that have expired and await a sweep included.
    pub fn count(&self) -> usize {
        self.threads.len()
    }

    fn share(&self, servers: Packed) -> Packed {
        let mut latest = self.latest.lock();
        if *latest != servers {
            *latest = servers;
        }
        latest.clone()
    }
}

impl Default for InMemoryMcpSessionStore {
    fn default() -> Self {
        Self::new()
    }
}

impl McpSessionStore for InMemoryMcpSessionStore {
    fn set<'a>(&'a self, thread: Thread<'a>, servers: Servers) -> StoreFuture<'a, ()> {
        Box::pin(async move {
            let servers = Packed::new(servers).map_err(StoreError::new)?;
            self.threads.insert(thread.tag(), self.share(servers));
            Ok(())
        })
    }

    fn get<'a>(
        &'a self,
        thread: Thread<'a>,
        server_id: Option<&'a str>,
    ) -> StoreFuture<'a, Option<McpServerDescriptor>> {
        let read = |servers: &Packed| servers.get(server_id).map_err(StoreError::new);
        let found = thread.tags().find_map(|tag| self.threads.get(&tag, read));
        Box::pin(ready(found.unwrap_or(Ok(None))))
    }
}

impl fmt::Debug for InMemoryMcpSessionStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InMemoryMcpSessionStore")
            .field("threads", &self.threads)
            .finish_non_exhaustive()
    }
}
