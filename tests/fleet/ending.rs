//! A session that ends on one replica ends on all.

use futures_util::future::join_all;
use mcp_sessions::{Principal, SessionRoutingLayer, store};
use reqwest::Response;
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::rig::backend::Backend;
use crate::rig::caller::{Caller, Kind};
use crate::rig::fleet::Fleet;
use crate::rig::upstream::Upstream;
use crate::rig::{PROMPTLY, until};
use crate::support::raw;

/// A session that every replica knows, with a GET stream open through each.
struct Spread {
    caller: Caller,
    streams: Vec<Response>,
}

impl Spread {
    async fn open(fleet: &Fleet, kind: Kind, user: &'static str) -> Self {
        let caller = Caller::open_as(fleet.url(0), kind, Some(user)).await;
        let mut streams = Vec::new();
        for url in fleet.urls() {
            caller.served(&url).await;
            streams.push(caller.listen(&url).send().await.unwrap());
        }
        assert!(streams.iter().all(|stream| stream.status() == 200));
        Self { caller, streams }
    }

    /// No request is sent until the deadline, so the replicas have to notice by themselves.
    async fn assert_ends_promptly(self, fleet: &Fleet) {
        let deadline = Instant::now() + PROMPTLY;
        let closing = join_all(self.streams.into_iter().map(Response::bytes));
        let closed = timeout_at(deadline, closing).await;
        for stream in closed.expect("a GET stream is still open") {
            stream.expect("a GET stream should end cleanly");
        }
        sleep_until(deadline).await;
        for url in fleet.urls() {
            self.caller.assert_unknown(&url).await;
        }
    }
}

async fn delete(backend: Backend) {
    let upstream = Upstream::start().await;
    let fleet = Fleet::start(backend, &upstream.url, &["--restore"]).await;
    join_all(Kind::BOTH.map(async |kind| {
        let session = Spread::open(&fleet, kind, "alice").await;
        assert_eq!(raw::status(session.caller.delete(fleet.url(1))).await, 204);
        session.assert_ends_promptly(&fleet).await;
    }))
    .await;
    assert_eq!(upstream.count("DELETE"), 2, "{backend:?}");
}

#[tokio::test]
async fn a_delete_is_honoured_everywhere() {
    join_all(Backend::ALL.map(delete)).await;
}

async fn sign_out(backend: Backend) {
    let upstream = Upstream::start().await;
    let fleet = Fleet::start(backend, &upstream.url, &["--restore"]).await;
    let alices = join_all(Kind::BOTH.map(|kind| Spread::open(&fleet, kind, "alice"))).await;
    let bobs = join_all(Kind::BOTH.map(|kind| Spread::open(&fleet, kind, "bob"))).await;

    // A fourth replica, which has seen none of these sessions.
    let store = store::from_url(&fleet.database.url()).unwrap();
    let routing = SessionRoutingLayer::new().store(store);
    let alice = Principal::new("alice");
    assert_eq!(routing.sessions().end_all_of(&alice).await.unwrap(), 2);

    join_all(alices.into_iter().map(|s| s.assert_ends_promptly(&fleet))).await;
    for url in fleet.urls() {
        join_all(bobs.iter().map(|session| session.caller.served(&url))).await;
    }
    let is_released = || upstream.count("DELETE") == 1;
    until("the home to release the pinned session", is_released).await;
}

#[tokio::test]
async fn ending_a_principals_sessions_is_honoured_everywhere() {
    join_all(Backend::ALL.map(sign_out)).await;
}
