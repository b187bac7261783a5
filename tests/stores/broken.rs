//! The suite passes the memory store, and catches each flaw that is put into it.

use std::collections::HashMap;

use bytes::Bytes;
use mcp_sessions::store::{
    Expiry, Head, Key, MemoryStore, Record, Removal, SessionStore, StoreFuture, Tag, Touch, suite,
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    CreateChecksThenActs,
    PeekSlides,
    NoLifetime,
    PutIgnoresTheEpoch,
    EmptyMeansUnset,
    RemovalIsUnconditional,
    NoSweep,
}

struct Flawed(MemoryStore, Option<Flaw>);

impl Flawed {
    fn has(&self, flaw: Flaw) -> bool {
        self.1 == Some(flaw)
    }
}

impl SessionStore for Flawed {
    fn create(&self, key: Key, head: Head, mut expiry: Expiry) -> StoreFuture<'_, bool> {
        Box::pin(async move {
            if self.has(Flaw::NoLifetime) {
                expiry.lifetime = Expiry::MAX;
            }
            if self.has(Flaw::CreateChecksThenActs) && self.load(key, Touch::Peek).await?.is_none()
            {
                tokio::task::yield_now().await;
                self.0.remove(key, Removal::Live).await?;
            }
            self.0.create(key, head, expiry).await
        })
    }

    fn load(&self, key: Key, touch: Touch) -> StoreFuture<'_, Option<Record>> {
        let slides = self.has(Flaw::PeekSlides);
        self.0.load(key, if slides { Touch::Slide } else { touch })
    }

    fn epochs<'a>(&'a self, keys: &'a [Key]) -> StoreFuture<'a, Vec<Option<u64>>> {
        self.0.epochs(keys)
    }

    fn swap(&self, key: Key, epoch: u64, head: Head) -> StoreFuture<'_, bool> {
        self.0.swap(key, epoch, head)
    }

    fn put(&self, key: Key, epoch: u64, field: Tag, value: Option<Bytes>) -> StoreFuture<'_, bool> {
        Box::pin(async move {
            let current = self.epochs(&[key]).await?[0];
            let epoch = current
                .filter(|_| self.has(Flaw::PutIgnoresTheEpoch))
                .unwrap_or(epoch);
            let value =
                value.filter(|value| !(value.is_empty() && self.has(Flaw::EmptyMeansUnset)));
            self.0.put(key, epoch, field, value).await
        })
    }

    fn remove(&self, key: Key, when: Removal) -> StoreFuture<'_, bool> {
        let always = self.has(Flaw::RemovalIsUnconditional);
        self.0
            .remove(key, if always { Removal::Live } else { when })
    }

    fn remove_held_by(&self, holder: Tag) -> StoreFuture<'_, u64> {
        self.0.remove_held_by(holder)
    }

    fn sweep(&self) -> StoreFuture<'_, bool> {
        Box::pin(async { Ok(!self.has(Flaw::NoSweep) && self.0.sweep().await?) })
    }
}

async fn run_suite(flaw: Option<Flaw>) {
    let mut stores = HashMap::<String, MemoryStore>::new();
    suite::run(|namespace, max| {
        let store = stores.entry(namespace.to_owned()).or_default();
        Flawed(store.clone().max_records(max), flaw)
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn the_memory_store_passes() {
    run_suite(None).await;
}

#[tokio::test(start_paused = true)]
async fn each_flaw_fails_its_case() {
    for (flaw, case) in [
        (Flaw::CreateChecksThenActs, "one_create_wins"),
        (Flaw::PeekSlides, "only_sliding_extends"),
        (Flaw::NoLifetime, "the_lifetime_is_final"),
        (Flaw::PutIgnoresTheEpoch, "no_put_lands_after_a_swap"),
        (Flaw::EmptyMeansUnset, "any_bytes_survive"),
        (Flaw::RemovalIsUnconditional, "removal_has_conditions"),
        (Flaw::NoSweep, "expired_records_linger_and_then_go"),
    ] {
        let failure = tokio::spawn(run_suite(Some(flaw))).await.unwrap_err();
        assert!(failure.to_string().contains(case), "{flaw:?}: {failure}");
    }
}
