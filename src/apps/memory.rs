use std::{future::ready, sync::Arc, time::Duration};

use parking_lot::Mutex;

use super::{
    McpServerDescriptor, McpSessionStore, Servers, Thread,
    store::{DEFAULT_TTL, select},
};
use crate::{
    expiring::Cache,
    store::{DEFAULT_MAX_RECORDS, StoreFuture, Tag},
};

/// A [`McpSessionStore`] in this process, shared by its clones.
///
/// A thread expires unless it is read. An expired one is removed when it is read, and each `set`
/// sweeps up to about a thousand others, so it needs no background task.
#[derive(Clone, Debug)]
pub struct InMemoryMcpSessionStore {
    threads: Arc<Cache<Tag, Entry>>,
    /// Most hosts give thread after thread the same servers, and those threads share one copy.
    latest: Arc<Mutex<Entry>>,
}

/// Not a map, whose smallest node would take ten times the room of the usual one server.
type Entry = Arc<[(String, McpServerDescriptor)]>;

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

    fn share(&self, servers: Servers) -> Entry {
        let mut latest = self.latest.lock();
        if !latest.iter().map(|(id, server)| (id, server)).eq(&servers) {
            *latest = servers.into_iter().collect();
        }
        Arc::clone(&latest)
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
            self.threads.insert(thread.tag(), self.share(servers));
            Ok(())
        })
    }

    fn get<'a>(
        &'a self,
        thread: Thread<'a>,
        server_id: Option<&'a str>,
    ) -> StoreFuture<'a, Option<McpServerDescriptor>> {
        let read = |servers: &Entry| select(servers, server_id).cloned();
        Box::pin(ready(Ok(thread
            .tags()
            .find_map(|tag| self.threads.get(&tag, read))
            .flatten())))
    }
}
