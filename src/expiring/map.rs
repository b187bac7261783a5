use std::{
    borrow::Borrow,
    collections::BTreeSet,
    hash::{BuildHasher, Hash},
    iter,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use foldhash::{HashMap, fast::RandomState};
use parking_lot::Mutex;

use crate::clock::Tick;

/// Keeps a shard small enough that growing it never stalls a request.
const ENTRIES_PER_SHARD: usize = 4096;
const MAX_SHARDS: usize = 256;
/// How many entries are looked at under one lock.
const BATCH: usize = 32;

/// More than a batch needs. glibc sorts freed memory only at an allocation of some size, and would
/// otherwise sort a whole shard's at once, which takes milliseconds.
const BATCH_ROOM: usize = 256;

/// A value that knows when it expires. Its deadline may only move later.
pub(crate) trait Expires {
    fn deadline(&self, now: Tick) -> Tick;
}

/// A concurrent map that finds expired entries without a scan.
///
/// Sliding a deadline costs nothing here: an entry stays queued under its old one, and is queued
/// again when that comes up. Values are handed back, never dropped under a lock.
pub(crate) struct ExpiringMap<K, V> {
    shards: Box<[Mutex<Shard<K, V>>]>,
    hasher: RandomState,
    len: AtomicUsize,
}

struct Shard<K, V> {
    entries: HashMap<K, (V, Tick)>,
    queue: BTreeSet<(Tick, K)>,
}

impl<K: Clone + Hash + Ord, V: Expires> Shard<K, V> {
    fn remove<Q: Hash + Eq + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let (key, (value, queued)) = self.take(key)?;
        self.queue.remove(&(queued, key));
        Some(value)
    }

    /// Leaves the queue to the caller.
    fn take<Q: Hash + Eq + ?Sized>(&mut self, key: &Q) -> Option<(K, (V, Tick))>
    where
        K: Borrow<Q>,
    {
        let entry = self.entries.remove_entry(key)?;
        if self.entries.len() <= self.entries.capacity() / 8 {
            self.entries.shrink_to(self.entries.len() * 2);
        }
        Some(entry)
    }

    /// Takes the first entry of the queue if it is `due`, and otherwise queues it afresh.
    fn step(&mut self, now: Tick, due: impl FnOnce(Tick, Tick) -> bool) -> Option<V> {
        let (queued, key) = self.queue.pop_first()?;
        let (value, filed) = self.entries.get_mut(&key)?;
        let deadline = value.deadline(now);
        if due(queued, deadline) {
            return self.take(&key).map(|(_, (value, _))| value);
        }
        *filed = deadline;
        self.queue.insert((deadline, key));
        None
    }

    fn next_due(&self) -> Tick {
        self.queue.first().map_or(Tick::MAX, |(due, _)| *due)
    }
}

impl<K: Clone + Hash + Ord, V: Expires> ExpiringMap<K, V> {
    /// A map laid out for up to `expected` entries. It allocates for them as they come.
    pub(crate) fn new(expected: usize) -> Self {
        let shards = (expected / ENTRIES_PER_SHARD).clamp(1, MAX_SHARDS);
        let empty = || Shard {
            entries: HashMap::default(),
            queue: BTreeSet::new(),
        };
        Self {
            shards: iter::repeat_with(|| Mutex::new(empty()))
                .take(shards.next_power_of_two())
                .collect(),
            hasher: RandomState::default(),
            len: AtomicUsize::new(0),
        }
    }

    fn shard_index(&self, key: &(impl Hash + ?Sized)) -> usize {
        self.hasher.hash_one(key) as usize & (self.shards.len() - 1)
    }

    fn shard(&self, key: &(impl Hash + ?Sized)) -> &Mutex<Shard<K, V>> {
        &self.shards[self.shard_index(key)]
    }

    fn counted(&self, removed: Option<V>) -> Option<V> {
        removed.inspect(|_| _ = self.len.fetch_sub(1, Relaxed))
    }

    pub(crate) fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    /// Visits an entry, expired or not.
    pub(crate) fn with<Q, T>(&self, key: &Q, visit: impl FnOnce(&mut V) -> T) -> Option<T>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        let mut shard = self.shard(key).lock();
        shard.entries.get_mut(key).map(|(value, _)| visit(value))
    }

    /// Returns the value that was replaced.
    pub(crate) fn insert(&self, key: K, value: V, now: Tick) -> Option<V> {
        let deadline = value.deadline(now);
        let mut shard = self.shard(&key).lock();
        if let Some((old, queued)) = shard.entries.get_mut(&key)
            && *queued <= deadline
        {
            return Some(std::mem::replace(old, value));
        }
        let replaced = self.counted(shard.remove(&key));
        shard.queue.insert((deadline, key.clone()));
        shard.entries.insert(key, (value, deadline));
        self.len.fetch_add(1, Relaxed);
        replaced
    }

    pub(crate) fn remove_if<Q>(&self, key: &Q, condition: impl FnOnce(&V) -> bool) -> Option<V>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        let mut shard = self.shard(key).lock();
        let (value, _) = shard.entries.get(key)?;
        self.counted(condition(value).then(|| shard.remove(key))?)
    }

    /// Removes about the soonest entry to expire, looking first in the shard of `spared`.
    pub(crate) fn evict(&self, spared: &K, now: Tick) -> Option<V> {
        let (before, after) = self.shards.split_at(self.shard_index(spared));
        after.iter().chain(before).find_map(|shard| {
            let mut shard = shard.lock();
            if shard.entries.len() == 1 && shard.entries.contains_key(spared) {
                return None;
            }
            self.counted((0..=BATCH).find_map(|step| {
                shard.step(now, |queued, deadline| deadline <= queued || step == BATCH)
            }))
        })
    }

    /// Removes what has expired, in short batches so that the caller can stop or yield.
    pub(crate) fn sweep(&self, now: Tick) -> impl Iterator<Item = Vec<V>> {
        self.shards.iter().flat_map(move |shard| {
            iter::from_fn(move || {
                let mut shard = shard.lock();
                if shard.next_due() > now {
                    return None;
                }
                let (mut expired, mut steps) = (Vec::with_capacity(BATCH_ROOM), 0);
                while steps < BATCH && shard.next_due() <= now {
                    expired.extend(self.counted(shard.step(now, |_, deadline| deadline <= now)));
                    steps += 1;
                }
                Some(expired)
            })
        })
    }

    /// No entry expires before this.
    pub(crate) fn next_due(&self) -> Tick {
        let shards = self.shards.iter().map(|shard| shard.lock().next_due());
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
