//! A pinned session has one home at a time, however its replicas race or stall.

use std::collections::HashSet;

use futures_util::future::join_all;
use tokio::time::sleep;

use crate::rig::backend::Backend;
use crate::rig::caller::{Caller, Kind, token};
use crate::rig::fleet::Fleet;
use crate::rig::upstream::Upstream;
use crate::rig::{PAUSE, PROMPTLY};

/// A fleet, and a session whose home has died and whose upstream has forgotten it.
async fn orphan(backend: Backend, flags: &[&str]) -> (Upstream, Fleet, Caller) {
    let upstream = Upstream::start().await;
    let mut fleet = Fleet::start(backend, &upstream.url, flags).await;
    let caller = Caller::open_as(fleet.url(0), Kind::Pinned, Some("alice")).await;
    fleet.replicas[0].kill().await;
    upstream.forget();
    (upstream, fleet, caller)
}

async fn racing_requests_restore_once(backend: Backend) {
    let (upstream, fleet, caller) = orphan(backend, &["--restore"]).await;
    let served = join_all((0..8).map(|n| caller.served(fleet.url(1 + n % 2)))).await;

    let homes: HashSet<_> = served.iter().map(|e| (e.replica, &e.session)).collect();
    assert_eq!(homes.len(), 1, "{backend:?}: {homes:?}");
    let mut handshakes = upstream.entries();
    handshakes.retain(|entry| entry.method == "initialize");
    assert_eq!(handshakes.len(), 2, "{backend:?}: {handshakes:?}");
    let credential = format!("Bearer {}", token("alice"));
    assert_eq!(handshakes[1].authorization, Some(credential));
    assert_eq!(upstream.count("notifications/initialized"), 1);
    upstream.assert_no_call_ran_twice();
}

async fn without_restore_it_ends(backend: Backend) {
    let (upstream, fleet, caller) = orphan(backend, &[]).await;
    caller.assert_unknown(fleet.url(1)).await;
    caller.assert_unknown(fleet.url(2)).await;
    assert_eq!(upstream.count("initialize"), 1);
}

#[tokio::test]
async fn a_forgotten_orphan_is_restored_once_or_ends() {
    tokio::join!(
        join_all(Backend::ALL.map(racing_requests_restore_once)),
        without_restore_it_ends(Backend::Redis),
    );
}

async fn a_woken_home_stands_aside(backend: Backend, upstream_forgets: bool) {
    let upstream = Upstream::start().await;
    let mut fleet = Fleet::start(backend, &upstream.url, &["--restore"]).await;
    let caller = Caller::open(fleet.url(0), Kind::Pinned).await;
    let before = caller.served(fleet.url(0)).await;

    fleet.replicas[0].signal("STOP").await;
    let frozen_at = upstream.entries().len();
    if upstream_forgets {
        upstream.forget();
    }
    let taken = caller.served_in_the_end(fleet.url(1)).await;
    assert_eq!(taken.replica, Some(1));
    assert_eq!(taken.session != before.session, upstream_forgets);

    // This call is in the old home's socket as it wakes, ahead of any news from the store.
    let (queued, ()) = tokio::join!(caller.served_in_the_end(fleet.url(0)), async {
        sleep(PAUSE).await;
        fleet.replicas[0].signal("CONT").await;
    });
    let mut served = vec![queued];
    sleep(PROMPTLY).await;
    for url in fleet.urls() {
        served.push(caller.served(&url).await);
    }
    // Nor may it end the session as it leaves. A new process has only the store to go by.
    fleet.replicas[0].stop().await;
    fleet.replicas[0].start_again().await;
    served.push(caller.served(fleet.url(0)).await);

    for entry in served {
        assert_eq!((entry.replica, &entry.session), (Some(1), &taken.session));
    }
    let mut stale = upstream.entries().split_off(frozen_at);
    stale.retain(|entry| entry.replica == Some(0));
    assert!(stale.is_empty(), "the old home sent {stale:?}");
    let restores = upstream.count("initialize") - 1;
    assert_eq!(restores, usize::from(upstream_forgets));
    upstream.assert_no_call_ran_twice();
}

#[tokio::test]
async fn a_frozen_home_that_wakes_neither_serves_nor_overwrites() {
    tokio::join!(
        a_woken_home_stands_aside(Backend::Redis, true),
        a_woken_home_stands_aside(Backend::Postgres, false),
    );
}
