use std::{fmt, hash::Hash, time::Duration};

use parking_lot::Mutex;

use super::{Expires, ExpiringMap};
use crate::clock::Tick;

/// Sweeping visits every shard, so it is not worth doing more often than this.
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
/// What one insert may sweep. Far more than it adds, so a backlog clears quickly.
const SWEEP_ENTRIES: usize = 1024;
/// A century. Deadlines at the end of the clock would all be equal, and lose their order.
const LONGEST_TTL: Duration = Duration::from_hours(100 * 365 * 24);

/// A bounded map whose entries expire unless they are read. It needs no background task.
pub(crate) struct Cache<K, V> {
    map: ExpiringMap<K, Sliding<V>>,
    ttl: Duration,
    capacity: usize,
    next_sweep: Mutex<Tick>,
}

struct Sliding<V> {
    value: V,
    deadline: Tick,
}

impl<V> Expires for Sliding<V> {
    fn deadline(&self, _: Tick) -> Tick {
        self.deadline
    }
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
        let live = self.map.slide(key, now, |entry| {
            (entry.deadline > now).then(|| {
                entry.deadline = now + self.ttl;
                read(&entry.value)
            })
        })?;
        live.or_else(|| {
            self.map.remove_if(key, |entry| entry.deadline <= now);
            None
        })
    }

    /// Inserts an entry, sweeps expired ones, and at the capacity evicts the least recently read.
    pub(crate) fn insert(&self, key: K, value: V) {
        let now = self.sweep();
        let deadline = now + self.ttl;
        (self.map).insert(key, Sliding { value, deadline }, now, self.capacity);
    }

    pub(crate) fn remove(&self, key: &K) -> Option<V> {
        self.map.remove_if(key, |_| true).map(|entry| entry.value)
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
            && self.map.sweep(now).all(is_within_budget)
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
