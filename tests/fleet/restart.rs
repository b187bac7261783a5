//! SIGTERM, and a new process in the old one's place.

use tokio::time::Instant;

use crate::rig::backend::Backend;
use crate::rig::caller::{Caller, Kind};
use crate::rig::fleet::{Fleet, Replica, USER};
use crate::rig::load::{Load, SESSIONS};
use crate::rig::upstream::Upstream;
use crate::rig::{LEASE, balancer};
use crate::support::databases::Port;

async fn rolling_restart(backend: Backend, kind: Kind) {
    let upstream = Upstream::start().await;
    let mut fleet = Fleet::start(backend, &upstream.url, &[]).await;
    let load = Load::start(&balancer::start(fleet.urls()).await, &[kind]).await;
    for replica in &mut fleet.replicas {
        replica.stop().await;
        replica.start_again().await;
        load.all_served_again().await;
    }
    let tally = load.finish().await;
    println!("rolling restart, {backend:?}, {kind:?}: {tally}");

    assert_eq!(tally.unknown, 0);
    upstream.assert_no_call_ran_twice();
    assert_eq!(upstream.count("initialize"), SESSIONS);
    assert_eq!(upstream.count("DELETE"), 0);
    // The balancer is never told of a restart, so a call can meet a listener as it closes.
    let errors = tally.unavailable + tally.failures.len();
    assert!(errors * 100 <= tally.served(), "{tally}");
}

#[tokio::test]
async fn a_rolling_restart_loses_no_portable_session() {
    rolling_restart(Backend::Postgres, Kind::Portable).await;
}

#[tokio::test]
async fn a_rolling_restart_loses_no_pinned_session() {
    rolling_restart(Backend::Redis, Kind::Pinned).await;
}

#[tokio::test]
async fn a_home_that_left_is_replaced_without_waiting_for_its_lease() {
    let upstream = Upstream::start().await;
    let mut fleet = Fleet::start(Backend::Postgres, &upstream.url, &[]).await;
    let caller = Caller::open(fleet.url(0), Kind::Pinned).await;
    let before = caller.served(fleet.url(1)).await;
    assert_eq!(before.replica, Some(0));

    fleet.replicas[0].stop().await;
    let stopped = Instant::now();
    let after = caller.served(fleet.url(1)).await;
    assert!(stopped.elapsed() < LEASE / 3, "{:?}", stopped.elapsed());
    assert_eq!((after.replica, after.session), (Some(1), before.session));
}

async fn one_process_survives(signal: &str) {
    let upstream = Upstream::start().await;
    let database = Backend::Sqlite.start().await;
    let store = database.url();
    let flags = ["--store", &store, "--user-header", USER];
    let mut replica = Replica::start(Port::reserve(), &upstream.url, &flags).await;
    let url = replica.gateway.url.clone();
    let mut sessions = Vec::new();
    for kind in Kind::BOTH {
        let caller = Caller::open_as(&url, kind, Some("alice")).await;
        sessions.push((caller.served(&url).await.session, caller));
    }
    let deleted = Caller::open(&url, Kind::Portable).await;
    assert_eq!(deleted.delete(&url).send().await.unwrap().status(), 204);

    replica.signal(signal).await;
    replica.gateway.process.wait().await;
    replica.start_again().await;

    for (upstream_id, caller) in sessions {
        caller.as_user(Some("bob")).assert_unknown(&url).await;
        assert_eq!(caller.served(&url).await.session, upstream_id, "{signal}");
    }
    deleted.assert_unknown(&url).await;
}

#[tokio::test]
async fn one_process_with_sqlite_keeps_its_sessions() {
    tokio::join!(one_process_survives("TERM"), one_process_survives("KILL"));
}
