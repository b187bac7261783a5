//! The store under test, with errors turned into panics.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::future::join_all;

use crate::store::{Expiry, Head, Key, Kind, Record, Removal, SessionStore, Tag, Touch};

pub(super) const CAP: usize = 20;
/// More than the built-in stores sweep in one call.
pub(super) const MANY: usize = 1200;
pub(super) const HANDLES: usize = 4;
/// Two for each handle.
pub(super) const RACERS: usize = 2 * HANDLES;

pub(super) const HOUR: Duration = Duration::from_secs(3600);
pub(super) const FIRST: u64 = Record::FIRST_EPOCH;

pub(super) fn tag(number: usize) -> Tag {
    let mut tag = [0xff; 32];
    tag[24..].copy_from_slice(&(number as u64).to_le_bytes());
    tag
}

pub(super) fn key(number: usize) -> Key {
    Key {
        kind: Kind::Session,
        tag: tag(number),
    }
}

/// A head that `holder` holds, and that differs from every other holder's.
pub(super) fn head(holder: usize) -> Head {
    Head {
        holder: Some(tag(holder)),
        body: format!("body {holder}").into(),
    }
}

/// Handles on one namespace. Calls go through the first.
#[derive(Clone)]
pub(super) struct Subject([Arc<dyn SessionStore>; HANDLES]);

impl Subject {
    pub(super) fn new(handles: [Arc<dyn SessionStore>; HANDLES]) -> Self {
        Self(handles)
    }

    /// Runs `racer` in tasks of its own, across the handles, and returns the results in order.
    pub(super) async fn race<F>(&self, racer: impl Fn(Self, usize) -> F) -> Vec<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let tasks = (0..RACERS).map(|number| {
            let mut subject = self.clone();
            subject.0.rotate_left(number % HANDLES);
            tokio::spawn(racer(subject, number))
        });
        join_all(tasks)
            .await
            .into_iter()
            .map(Result::unwrap)
            .collect()
    }

    pub(super) async fn create(&self, key: Key, head: Head) -> bool {
        self.create_for(key, head, HOUR, HOUR).await
    }

    pub(super) async fn create_for(
        &self,
        key: Key,
        head: Head,
        idle: Duration,
        life: Duration,
    ) -> bool {
        self.0[0]
            .create(key, head, Expiry::new(idle, life))
            .await
            .unwrap()
    }

    /// Creates those of the first `count` records that are absent.
    pub(super) async fn fill(&self, count: usize) {
        self.race(|s, n| async move {
            for number in (n..count).step_by(RACERS) {
                s.create(key(number), head(n)).await;
            }
        })
        .await;
    }

    /// Leaves records that have just expired.
    pub(super) async fn create_expired(&self, keys: impl IntoIterator<Item = Key>, head: Head) {
        for key in keys {
            assert!(
                self.create_for(key, head.clone(), Duration::ZERO, HOUR)
                    .await
            );
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }

    pub(super) async fn peek(&self, key: Key) -> Option<Record> {
        self.0[0].load(key, Touch::Peek).await.unwrap()
    }

    pub(super) async fn slide(&self, key: Key) -> Option<Record> {
        self.0[0].load(key, Touch::Slide).await.unwrap()
    }

    pub(super) async fn epochs(&self, keys: &[Key]) -> Vec<Option<u64>> {
        self.0[0].epochs(keys).await.unwrap()
    }

    pub(super) async fn swap(&self, key: Key, epoch: u64, head: Head) -> bool {
        self.0[0].swap(key, epoch, head).await.unwrap()
    }

    pub(super) async fn put(&self, key: Key, epoch: u64, field: usize, value: &[u8]) -> bool {
        let value = Some(Bytes::copy_from_slice(value));
        self.0[0].put(key, epoch, tag(field), value).await.unwrap()
    }

    pub(super) async fn unset(&self, key: Key, epoch: u64, field: usize) -> bool {
        self.0[0].put(key, epoch, tag(field), None).await.unwrap()
    }

    pub(super) async fn remove(&self, key: Key, when: Removal) -> bool {
        self.0[0].remove(key, when).await.unwrap()
    }

    pub(super) async fn remove_held_by(&self, holder: usize) -> u64 {
        self.0[0].remove_held_by(tag(holder)).await.unwrap()
    }

    /// Sweeps until the store says that nothing is left.
    pub(super) async fn sweep(&self) {
        for _ in 0..2000 {
            if !self.0[0].sweep().await.unwrap() {
                return;
            }
        }
        panic!("sweeping never finishes");
    }

    /// The numbers below `count` whose records of this kind are live.
    pub(super) async fn live(&self, kind: Kind, count: usize) -> Vec<usize> {
        let keys: Vec<_> = (0..count).map(|n| Key { kind, tag: tag(n) }).collect();
        let mut epochs = Vec::new();
        for chunk in keys.chunks(500) {
            epochs.extend(self.epochs(chunk).await);
        }
        (0..count).filter(|&n| epochs[n].is_some()).collect()
    }
}
