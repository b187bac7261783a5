use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fmt,
    future::ready,
    sync::Arc,
};

use bytes::Bytes;
use parking_lot::Mutex;

use super::{
    DEFAULT_MAX_RECORDS, Expiry, Head, Key, Kind, LINGER, Record, Removal, SWEEP_BATCH,
    SessionStore, StoreFuture, Tag, Touch,
};
use crate::clock::Tick;

/// A store in this process, shared by its clones: for tests of several layers.
///
/// It follows tokio's clock, paused or not.
#[derive(Clone)]
pub struct MemoryStore {
    shelves: Arc<Mutex<BTreeMap<Kind, Shelf>>>,
    max_records: usize,
}

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self {
            shelves: Arc::default(),
            max_records: DEFAULT_MAX_RECORDS,
        }
    }

    /// How many records of each kind a sweep leaves. The default is [`DEFAULT_MAX_RECORDS`].
    #[must_use]
    pub fn max_records(mut self, max: usize) -> Self {
        self.max_records = max;
        self
    }

    fn with<T>(&self, kind: Kind, action: impl FnOnce(&mut Shelf, Tick) -> T) -> T {
        action(self.shelves.lock().entry(kind).or_default(), Tick::now())
    }
}

impl Default for MemoryStore {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryStore")
            .field("max_records", &self.max_records)
            .finish_non_exhaustive()
    }
}

struct Entry {
    epoch: u64,
    head: Head,
    fields: BTreeMap<Tag, Bytes>,
    expiry: Expiry,
    created: Tick,
    slid: Tick,
}

impl Entry {
    fn expires(&self) -> Tick {
        (self.slid + self.expiry.idle).min(self.created + self.expiry.lifetime)
    }
}

/// The records of one kind. Only `insert` and `take` change what the indexes depend on.
#[derive(Default)]
struct Shelf {
    entries: HashMap<Tag, Entry>,
    by_expiry: BTreeSet<(Tick, Tag)>,
    by_holder: BTreeSet<(Tag, Tag)>,
}

impl Shelf {
    fn insert(&mut self, tag: Tag, entry: Entry) {
        self.by_expiry.insert((entry.expires(), tag));
        self.by_holder.extend(entry.head.holder.map(|h| (h, tag)));
        self.entries.insert(tag, entry);
    }

    fn take(&mut self, tag: Tag) -> Option<Entry> {
        let entry = self.entries.remove(&tag)?;
        self.by_expiry.remove(&(entry.expires(), tag));
        if let Some(holder) = entry.head.holder {
            self.by_holder.remove(&(holder, tag));
        }
        Some(entry)
    }

    fn live(&self, tag: Tag, now: Tick) -> Option<&Entry> {
        self.entries.get(&tag).filter(|entry| entry.expires() > now)
    }

    fn edit(&mut self, tag: Tag, now: Tick, at: Option<u64>, f: impl FnOnce(&mut Entry)) -> bool {
        let fits = |entry: &Entry| at.is_none_or(|epoch| epoch == entry.epoch);
        let found = self.live(tag, now).is_some_and(fits);
        if found && let Some(mut entry) = self.take(tag) {
            f(&mut entry);
            self.insert(tag, entry);
        }
        found
    }

    /// Says whether more may be left.
    fn sweep(&mut self, now: Tick, max: usize) -> bool {
        (0..SWEEP_BATCH).all(|_| match self.by_expiry.first() {
            Some(&(expires, tag)) if expires + LINGER < now || self.entries.len() > max => {
                self.take(tag).is_some()
            }
            _ => false,
        })
    }
}

fn done<'a, T: Send + 'a>(value: T) -> StoreFuture<'a, T> {
    Box::pin(ready(Ok(value)))
}

impl SessionStore for MemoryStore {
    fn create(&self, key: Key, head: Head, expiry: Expiry) -> StoreFuture<'_, bool> {
        done(self.with(key.kind, |shelf, now| {
            if shelf.live(key.tag, now).is_some() {
                return false;
            }
            shelf.take(key.tag);
            let entry = Entry {
                epoch: Record::FIRST_EPOCH,
                head,
                fields: BTreeMap::new(),
                expiry,
                created: now,
                slid: now,
            };
            shelf.insert(key.tag, entry);
            true
        }))
    }

    fn load(&self, key: Key, touch: Touch) -> StoreFuture<'_, Option<Record>> {
        done(self.with(key.kind, |shelf, now| {
            if touch == Touch::Slide {
                shelf.edit(key.tag, now, None, |entry| entry.slid = now);
            }
            shelf.live(key.tag, now).map(|entry| Record {
                epoch: entry.epoch,
                head: entry.head.clone(),
                fields: entry.fields.clone(),
                age: now - entry.created,
            })
        }))
    }

    fn epochs<'a>(&'a self, keys: &'a [Key]) -> StoreFuture<'a, Vec<Option<u64>>> {
        let (shelves, now) = (self.shelves.lock(), Tick::now());
        let epoch = |key: &Key| Some(shelves.get(&key.kind)?.live(key.tag, now)?.epoch);
        done(keys.iter().map(epoch).collect())
    }

    fn swap(&self, key: Key, epoch: u64, head: Head) -> StoreFuture<'_, bool> {
        done(self.with(key.kind, |shelf, now| {
            shelf.edit(key.tag, now, Some(epoch), |entry| {
                entry.head = head;
                entry.epoch += 1;
            })
        }))
    }

    fn put(&self, key: Key, epoch: u64, field: Tag, value: Option<Bytes>) -> StoreFuture<'_, bool> {
        done(self.with(key.kind, |shelf, now| {
            shelf.edit(key.tag, now, Some(epoch), |entry| {
                match value {
                    Some(value) => entry.fields.insert(field, value),
                    None => entry.fields.remove(&field),
                };
            })
        }))
    }

    fn remove(&self, key: Key, when: Removal) -> StoreFuture<'_, bool> {
        done(self.with(key.kind, |shelf, now| {
            let fits = |entry: &Entry| match when {
                Removal::Live => entry.expires() > now,
                Removal::AtEpoch(epoch) => entry.epoch == epoch,
                Removal::Expired => entry.expires() <= now,
            };
            shelf.entries.get(&key.tag).is_some_and(fits) && shelf.take(key.tag).is_some()
        }))
    }

    fn remove_held_by(&self, holder: Tag) -> StoreFuture<'_, u64> {
        done(self.with(Kind::Session, |shelf, now| {
            let held = (holder, [0; 32])..=(holder, [u8::MAX; 32]);
            let tags: Vec<Tag> = shelf.by_holder.range(held).map(|pair| pair.1).collect();
            let taken = tags.into_iter().filter_map(|tag| shelf.take(tag));
            taken.map(|entry| u64::from(entry.expires() > now)).sum()
        }))
    }

    fn sweep(&self) -> StoreFuture<'_, bool> {
        let mut more = false;
        for shelf in self.shelves.lock().values_mut() {
            more |= shelf.sweep(Tick::now(), self.max_records);
        }
        done(more)
    }
}
