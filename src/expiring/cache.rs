use std::{fmt, hash::Hash, time::Duration};

use parking_lot::Mutex;

use super::ExpiringMap;
use crate::clock::Tick;

/// Sweeping visits every shard, so it is not worth doing more often than this.
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
/// What one insert may sweep. Far more than it adds, so a backlog clears quickly.
const SWEEP_ENTRIES: usize = 1024;
/// A century. Deadlines at the end of the clock would all be equal, and lose their order.
const LONGEST_TTL: Duration = Duration::from_hours(100 * 365 * 24);

/// A bounded map whose entries expire unless they are read. It needs no background task.
pub(crate) struct Cache<K, V> {
    map: ExpiringMap<K, V>,
    ttl: Duration,
    capacity: usize,
    next_sweep: Mutex<Tick>,
}

impl<K: Copy + Hash + Eq, V> Cache<K, V> {
    pub(crate) fn new(ttl: Duration, capacity: usize) -> Self {
        Self {
            map: ExpiringMap::new(capacity),
            ttl: ttl.min(LONGEST_TTL),
            capacity,
            next_sweep: Mutex::new(Tick::MIN),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.map.len()
    }

    /// Reads an entry, which slides its expiry. An expired one is removed instead.
    pub(crate) fn get<T>(&self, key: &K, read: impl FnOnce(&V) -> T) -> Option<T> {
        let now = Tick::now();
        self.map.slide(key, (now, now + self.ttl), read)?.ok()
    }

    /// Inserts an entry, sweeps expired ones, and at the capacity evicts the least recently read.
    pub(crate) fn insert(&self, key: K, value: V) {
        let deadline = self.sweep() + self.ttl;
        self.map.insert(key, value, deadline, self.capacity);
    }

    pub(crate) fn remove(&self, key: &K) -> Option<V> {
        self.map.remove_if(key, |_| true)
    }

    /// Removes some of what has expired, if that is due, and says what time it is.
    pub(crate) fn sweep(&self) -> Tick {
        let (now, mut swept) = (Tick::now(), 0);
        let is_within_budget = |batch: Vec<_>| {
            swept += batch.len();
            swept < SWEEP_ENTRIES
        };
        if let Some(mut next) = self.next_sweep.try_lock()
            && *next <= now
            && self.map.sweep(now, |_| Tick::MIN).all(is_within_budget)
        {
            *next = now + SWEEP_INTERVAL.min(self.ttl);
        }
        now
    }
}

impl<K: Copy + Hash + Eq, V> fmt::Debug for Cache<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cache")
            .field("len", &self.len())
            .field("ttl", &self.ttl)
            .field("capacity", &self.capacity)
            .finish_non_exhaustive()
    }
}
