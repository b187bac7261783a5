use std::{
    hash::{BuildHasher, Hash},
    iter, mem,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use foldhash::{HashMap, fast::RandomState};
use parking_lot::Mutex;

use super::deadlines::Deadlines;
use crate::clock::Tick;

/// Keeps a shard small enough that growing it never stalls a request.
const ENTRIES_PER_SHARD: usize = 4096;
const MAX_SHARDS: usize = 256;
/// How many entries are looked at under one lock.
const BATCH: usize = 32;

/// More than a batch needs. glibc sorts freed memory only at an allocation of some size, and would
/// otherwise sort a whole shard's at once, which takes milliseconds.
const BATCH_ROOM: usize = 256;

/// A concurrent map that finds expired entries without a scan.
///
/// A deadline may also slide without the map's knowledge: the entry stays filed under its old one,
/// and a sweep files it again when that comes up. Values are handed back, never dropped under a
/// lock.
pub(crate) struct ExpiringMap<K, V> {
    shards: Box<[Mutex<Shard<K, V>>]>,
    hasher: RandomState,
    len: AtomicUsize,
}

struct Shard<K, V> {
    /// Each value with its place in `keys` and in `filed`.
    entries: HashMap<K, (V, usize)>,
    keys: Vec<K>,
    filed: Deadlines,
}

impl<K: Copy + Hash + Eq, V> Shard<K, V> {
    fn remove(&mut self, place: usize) -> Option<V> {
        let (value, _) = self.entries.remove(&self.keys.swap_remove(place))?;
        self.filed.swap_remove(place);
        if let Some((_, moved)) = (self.keys.get(place)).and_then(|key| self.entries.get_mut(key)) {
            *moved = place;
        }
        if self.keys.len() <= self.keys.capacity() / 8 {
            self.entries.shrink_to(self.keys.len() * 2);
            self.keys.shrink_to(self.keys.len() * 2);
            self.filed.fit();
        }
        Some(value)
    }

    /// Takes the entry that is filed first if it has expired, and otherwise files it afresh.
    fn step(&mut self, now: Tick, deadline: impl Fn(&V) -> Tick) -> Option<V> {
        let place = self.filed.first()?;
        let deadline = deadline(&self.entries.get(&self.keys[place])?.0);
        if deadline <= now {
            return self.remove(place);
        }
        self.filed.set(place, deadline);
        None
    }
}

impl<K: Copy + Hash + Eq, V> ExpiringMap<K, V> {
    /// A map laid out for up to `expected` entries. It allocates for them as they come.
    pub(crate) fn new(expected: usize) -> Self {
        let shards = (expected / ENTRIES_PER_SHARD).clamp(1, MAX_SHARDS);
        let empty = || Shard {
            entries: HashMap::default(),
            keys: Vec::new(),
            filed: Deadlines::default(),
        };
        Self {
            shards: iter::repeat_with(|| Mutex::new(empty()))
                .take(shards.next_power_of_two())
                .collect(),
            hasher: RandomState::default(),
            len: AtomicUsize::new(0),
        }
    }

    fn shard(&self, key: &K) -> &Mutex<Shard<K, V>> {
        &self.shards[self.hasher.hash_one(key) as usize & (self.shards.len() - 1)]
    }

    fn counted(&self, removed: Option<V>) -> Option<V> {
        removed.inspect(|_| _ = self.len.fetch_sub(1, Relaxed))
    }

    pub(crate) fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    /// Visits an entry, expired or not.
    pub(crate) fn with<T>(&self, key: &K, visit: impl FnOnce(&V) -> T) -> Option<T> {
        let shard = self.shard(key).lock();
        shard.entries.get(key).map(|(value, _)| visit(value))
    }

    /// Reads an entry and files it under `deadline`. If it is due by `now`, removes it instead.
    pub(crate) fn slide<T>(
        &self,
        key: &K,
        (now, deadline): (Tick, Tick),
        read: impl FnOnce(&V) -> T,
    ) -> Option<Result<T, V>> {
        let shard = &mut *self.shard(key).lock();
        let &(ref value, place) = shard.entries.get(key)?;
        if shard.filed.get(place) <= now {
            return self.counted(shard.remove(place)).map(Err);
        }
        shard.filed.set(place, deadline);
        Some(Ok(read(value)))
    }

    /// Returns the value that was replaced or, at `capacity`, the one filed first in its shard.
    pub(crate) fn insert(&self, key: K, value: V, deadline: Tick, capacity: usize) -> Option<V> {
        let shard = &mut *self.shard(&key).lock();
        if let Some((old, place)) = shard.entries.get_mut(&key) {
            shard.filed.set(*place, deadline);
            return Some(mem::replace(old, value));
        }
        let is_full = self.len.fetch_add(1, Relaxed) >= capacity;
        let victim = is_full.then(|| shard.filed.first()).flatten();
        shard.entries.insert(key, (value, shard.keys.len()));
        shard.keys.push(key);
        shard.filed.push(deadline);
        self.counted(shard.remove(victim?))
    }

    pub(crate) fn remove_if(&self, key: &K, condition: impl FnOnce(&V) -> bool) -> Option<V> {
        let mut shard = self.shard(key).lock();
        let &(ref value, place) = shard.entries.get(key)?;
        self.counted(condition(value).then(|| shard.remove(place))?)
    }

    /// Removes what has expired, in short batches so that the caller can stop or yield. An entry
    /// that comes up stays if its own `deadline` is later.
    pub(crate) fn sweep(
        &self,
        now: Tick,
        deadline: impl Fn(&V) -> Tick + Copy,
    ) -> impl Iterator<Item = Vec<V>> {
        self.shards.iter().flat_map(move |shard| {
            iter::from_fn(move || {
                let mut shard = shard.lock();
                if shard.filed.soonest() > now {
                    return None;
                }
                let (mut expired, mut steps) = (Vec::with_capacity(BATCH_ROOM), 0);
                while steps < BATCH && shard.filed.soonest() <= now {
                    expired.extend(self.counted(shard.step(now, deadline)));
                    steps += 1;
                }
                Some(expired)
            })
        })
    }

    /// No entry expires before this.
    pub(crate) fn next_due(&self) -> Tick {
        let shards = self.shards.iter().map(|shard| shard.lock().filed.soonest());
        shards.min().unwrap_or(Tick::MAX)
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = V>
    where
        V: Clone,
    {
        self.shards.iter().flat_map(|shard| {
            let shard = shard.lock();
            let values = shard.entries.values().map(|(value, _)| value.clone());
            values.collect::<Vec<_>>()
        })
    }
}
