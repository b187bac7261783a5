//! Several layers on one store.

use std::time::Duration;

use futures_util::future::join_all;
use mcp_sessions::{
    CloseReason, Principal, SessionRoutingLayer,
    routing::SessionError,
    store::{Key, Kind, MemoryStore, SessionStore, Touch},
};
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::time::Instant;

use crate::fixture::*;

struct Replica {
    rig: Rig,
    link: Flaky,
}

impl std::ops::Deref for Replica {
    type Target = Rig;

    fn deref(&self) -> &Rig {
        &self.rig
    }
}

fn fleet<const N: usize>(mock: &Mock, layer: impl Fn() -> SessionRoutingLayer) -> [Replica; N] {
    let store = MemoryStore::new();
    [(); N].map(|()| {
        let link = Flaky::to(&store);
        let rig = Rig::new(layer().store(link.clone()), mock.clone());
        Replica { rig, link }
    })
}

fn idle_for(seconds: u64) -> impl Fn() -> SessionRoutingLayer {
    move || SessionRoutingLayer::new().idle_timeout(Duration::from_secs(seconds))
}

fn key(id: &str) -> Key {
    let (kind, tag) = (Kind::Session, Sha256::digest(id).0);
    Key { kind, tag }
}

#[tokio::test(start_paused = true)]
async fn a_create_and_a_first_sight_cost_one_round_trip_and_calls_none() {
    let [a, b] = fleet(&Mock::stateless(), SessionRoutingLayer::new);
    let id = a.open().await;
    assert_eq!(a.link.take_calls(), ["create"]);
    b.ping(&id).await.assert_served();
    assert_eq!(b.link.take_calls(), ["load"]);
    assert_eq!(b.mock.last().info().server_name(), Some("mock"));

    for _ in 0..1000 {
        tokio::time::sleep(Duration::from_millis(10)).await;
        b.ping(&id).await.assert_served();
    }
    let calls = b.link.take_calls();
    assert!(
        calls.len() <= 10 && calls.iter().all(|call| *call == "epochs"),
        "{calls:?}"
    );
    pass(5).await;
    b.link.take_calls();
    pass(50).await;
    assert_eq!(b.link.take_calls(), [""; 0], "an idle copy costs nothing");
}

#[tokio::test(start_paused = true)]
async fn values_follow_the_session_and_writers_of_different_keys_both_win() {
    let mock = Mock::stateless();
    let [a, b] = fleet(&mock, SessionRoutingLayer::new);
    mock.script(|seen| {
        let opening = seen
            .session()
            .filter(|_| seen.json()["method"] == "initialize")?;
        futures_util::FutureExt::now_or_never(opening.set("early", &0))
            .unwrap()
            .unwrap();
        None::<()>
    });
    let id = a.open().await;
    let on_a = mock.last().session().unwrap();
    b.ping(&id)
        .by("claims it, which raises the epoch")
        .await
        .assert_served();
    let on_b = mock.last().session().unwrap();

    let (first, second) = tokio::join!(on_a.set("a\0'🦀", "\0\"🦀"), on_b.set("b", &2));
    first.and(second).unwrap();
    assert_eq!(on_b.get("a\0'🦀").await.unwrap(), Some("\0\"🦀".to_owned()));
    assert_eq!(on_a.get("b").await.unwrap(), Some(2));
    assert_eq!(on_b.get("early").await.unwrap(), Some(0));
    on_b.remove("b").await.unwrap();
    assert_eq!(on_a.get::<u8>("b").await.unwrap(), None);
    on_b.end().await.unwrap();
    assert!(matches!(on_a.set("b", &3).await, Err(SessionError::Ended)));
}

#[tokio::test(start_paused = true)]
async fn an_end_is_honoured_everywhere_within_two_seconds_and_announced_once() {
    for how in ["delete", "by id", "by principal"] {
        let [a, b, c] = fleet(&Mock::stateless(), SessionRoutingLayer::new);
        let id = a.open_as(|draft| draft.by("ann")).await;
        let other = a.open_as(|draft| draft.by("bob")).await;
        let mut stream = b.get(&id).by("ann").stream().await.into_body();
        let start = Instant::now();
        match how {
            "delete" => assert_eq!(c.delete(&id).by("ann").await.status, 204),
            "by id" => assert!(c.sessions.end(&id).await.unwrap()),
            _ => assert_eq!(
                c.sessions.end_all_of(&Principal::new("ann")).await.unwrap(),
                1
            ),
        }
        assert_eq!(next_text(&mut stream).await, None);
        tokio::time::sleep_until(start + Duration::from_secs(2)).await;
        a.ping(&id).by("ann").await.assert_unknown();
        assert_eq!(start.elapsed().as_secs(), 2);
        c.ping(&other).by("bob").await.assert_served();
        let announced = [a.closed(), b.closed(), c.closed()].concat();
        assert_eq!(announced.len(), usize::from(how != "by principal"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_home_closes_the_inner_session_that_another_replica_ended() {
    let [home, other] = fleet(&Mock::stateful(), SessionRoutingLayer::new);
    let id = home.open_as(|draft| draft.by("ann")).await;
    pass(100).await;
    other
        .sessions
        .end_all_of(&Principal::new("ann"))
        .await
        .unwrap();
    pass(2).await;
    assert_eq!(
        (home.closed(), other.closed()),
        (vec![(id, CloseReason::Ended)], vec![])
    );
    assert_eq!(home.mock.open_sessions(), 0);
}

#[tokio::test(start_paused = true)]
async fn one_of_two_claims_holds_on_every_replica() {
    let [a, b, c] = fleet(&Mock::stateless(), SessionRoutingLayer::new);
    let id = a.open().await;
    let claim = |replica: &Replica, name, seconds: u8| {
        replica
            .call("slow", json!({"sleep": seconds}))
            .on(&id)
            .by(name)
            .into_future()
    };
    join_all([claim(&a, "ann", 1), claim(&b, "bob", 2)]).await;
    for replica in [&a, &b, &c] {
        replica.ping(&id).by("bob").await.assert_unknown();
        replica.ping(&id).await.assert_unknown();
        replica.ping(&id).by("ann").await.assert_served();
    }
}

#[tokio::test(start_paused = true)]
async fn use_on_any_replica_keeps_a_session_and_its_expiry_is_announced_once() {
    let [a, b] = fleet(&Mock::stateless(), idle_for(10));
    let id = a.open().await;
    for _ in 0..5 {
        pass(9).await;
        b.ping(&id).await.assert_served();
    }
    let stream = b.get(&id).stream().await;
    pass(100).await;
    drop(stream);
    pass(9).await;
    a.ping(&id).await.assert_served();
    pass(12).await;
    assert_eq!(
        [a.closed(), b.closed()].concat(),
        [(id.clone(), CloseReason::Expired)]
    );
    b.ping(&id).await.assert_unknown();
}

#[tokio::test(start_paused = true)]
async fn the_greatest_age_is_the_same_on_every_replica() {
    let layer = || SessionRoutingLayer::new().max_lifetime(Duration::from_secs(10));
    let [a, b] = fleet(&Mock::stateless(), layer);
    let id = a.open().await;
    pass(9).await;
    b.ping(&id).await.assert_served();
    assert_eq!(b.mock.last().session().unwrap().age().as_secs(), 9);
    pass(2).await;
    b.ping(&id).await.assert_unknown();
    assert_eq!([a.closed(), b.closed()].concat().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn eviction_drops_a_portable_copy_but_ends_a_pinned_session() {
    for (mock, status) in [(Mock::stateless(), 200), (Mock::stateful(), 404)] {
        let [a] = fleet(&mock, || SessionRoutingLayer::new().max_sessions(1));
        let first = a.open().await;
        a.open().await;
        settle().await;
        assert_eq!(a.closed().len(), usize::from(status == 404));
        assert_eq!(a.ping(&first).await.status, status);
        assert_eq!(a.sessions.count(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn an_outage_never_makes_a_live_session_unknown() {
    // The outage outlasts the idle timeout, so the record expires while the session is in use.
    let [a, b] = fleet(&Mock::stateless(), idle_for(10));
    let id = a.open().await;
    let session = a.mock.last().session().unwrap();
    session.set("k", &1).await.unwrap();
    for replica in [&a, &b] {
        replica.link.hang(true);
    }
    let mut waits = 0;
    for _ in 0..10 {
        pass(3).await;
        let start = Instant::now();
        a.ping(&id).await.assert_served();
        waits += usize::from(!start.elapsed().is_zero());
    }
    assert!(waits <= 1);
    assert_eq!(session.get("k").await.unwrap(), Some(1));
    assert!(matches!(
        session.set("k", &2).await,
        Err(SessionError::Store(_))
    ));

    let call = b.ping(&id).await;
    call.assert_refused(200, -32603, "store");
    assert!(call.headers.contains_key("retry-after") && call.json()["id"] == 1);
    for draft in [b.get(&id), b.initialize("b"), a.delete(&id)] {
        draft.await.assert_refused(503, -32603, "store");
    }

    for replica in [&a, &b] {
        replica.link.hang(false);
    }
    pass(2).await;
    a.ping(&id).await.assert_served();
    b.ping(&id).await.assert_served();
    assert_eq!(
        b.mock.last().session().unwrap().get("k").await.unwrap(),
        Some(1)
    );
}

#[tokio::test(start_paused = true)]
async fn a_home_keeps_its_sessions_while_its_lease_stands_and_through_an_outage() {
    let [home, other] = fleet(&Mock::stateful(), SessionRoutingLayer::new);
    let id = home.open().await;
    let start = Instant::now();
    other
        .ping(&id)
        .await
        .assert_refused(200, -32603, "cannot be reached");
    assert!((10..15).contains(&start.elapsed().as_secs()));

    home.link.hang(true);
    other.link.hang(true);
    pass(30).await;
    other.link.hang(false);
    let waiting = tokio::spawn(other.ping(&id).into_future());
    pass(5).await;
    home.link.hang(false);
    waiting
        .await
        .unwrap()
        .assert_refused(200, -32603, "cannot be reached");
    home.ping(&id).await.assert_served();
}

#[tokio::test(start_paused = true)]
async fn a_stale_home_drops_its_copy_quietly_and_overwrites_nothing() {
    let mock = Mock::stateful();
    let [old, new] = fleet(&mock, SessionRoutingLayer::new);
    let id = old.open().await;
    let stale = mock.last().session().unwrap();
    old.link.hang(true);
    mock.take_seen();
    new.ping(&id).await.assert_served();
    let seen = mock.seen();
    assert!(seen[0].is_internal() && seen[0].json()["method"] == "ping");
    assert_eq!(
        (seen.len(), seen[1].header(ID)),
        (2, Some("inner-secret-1"))
    );

    old.link.hang(false);
    pass(3).await;
    assert!(matches!(stale.set("k", &1).await, Err(SessionError::Ended)));
    assert_eq!(
        (old.sessions.count(), old.closed(), mock.open_sessions()),
        (0, vec![], 1)
    );
    new.ping(&id).await.assert_served();
}

#[tokio::test(start_paused = true)]
async fn shutdown_ends_nothing_and_hands_over_at_once() {
    let [old, new] = fleet(&Mock::stateful(), SessionRoutingLayer::new);
    let id = old.open().await;
    assert!(old.sessions.shutdown(Duration::from_secs(5)).await);
    let start = Instant::now();
    new.ping(&id).await.assert_served();
    assert!(start.elapsed() < Duration::from_secs(1));
    assert_eq!((old.closed(), old.mock.open_sessions()), (vec![], 1));
}

#[tokio::test(start_paused = true)]
async fn a_record_of_an_unknown_format_is_unavailable_and_left_intact() {
    let [a, b] = fleet(&Mock::stateless(), SessionRoutingLayer::new);
    let (id, store) = (a.open().await, &a.link.store);
    let mut record = store.load(key(&id), Touch::Peek).await.unwrap().unwrap();
    record.head.body = [&[2], &record.head.body[1..]].concat().into();
    assert!(
        store
            .swap(key(&id), record.epoch, record.head.clone())
            .await
            .unwrap()
    );
    pass(2).await;
    for replica in [&a, &b] {
        replica
            .ping(&id)
            .await
            .assert_refused(200, -32603, "cannot open");
        replica
            .delete(&id)
            .await
            .assert_refused(503, -32603, "cannot open");
    }
    let after = store.load(key(&id), Touch::Peek).await.unwrap().unwrap();
    assert_eq!((after.head, after.epoch), (record.head, record.epoch + 1));
}

#[tokio::test(start_paused = true)]
async fn reading_a_value_is_no_use_of_the_session() {
    let [a] = fleet(&Mock::stateless(), idle_for(10));
    let id = a.open().await;
    let session = a.mock.last().session().unwrap();
    for _ in 0..12 {
        pass(1).await;
        _ = session.get::<u8>("k").await;
    }
    a.ping(&id).await.assert_unknown();
}

#[tokio::test(start_paused = true)]
async fn a_copy_made_late_in_life_still_ends_on_time() {
    let layer = || SessionRoutingLayer::new().max_lifetime(Duration::from_secs(100));
    let [a, b] = fleet(&Mock::stateless(), layer);
    let id = a.open().await;
    let start = Instant::now();
    pass(50).await;
    let late = Rig::new(layer().store(b.link.clone()), Mock::stateless());
    pass(1).await;
    let mut stream = late.get(&id).stream().await.into_body();
    while next_text(&mut stream).await.is_some() {}
    assert_eq!(start.elapsed().as_secs(), 100);
}

#[tokio::test(start_paused = true)]
async fn a_subscription_costs_one_write() {
    let [a] = fleet(&Mock::stateful(), || SessionRoutingLayer::new().restore());
    let id = a.open().await;
    a.link.take_calls();
    for _ in 0..2 {
        a.call("resources/subscribe", json!({"uri": "a:"}))
            .on(&id)
            .await;
    }
    assert_eq!(a.link.take_calls(), ["put"]);
}

#[tokio::test(start_paused = true)]
async fn a_use_counts_even_if_its_replica_dies_the_next_moment() {
    for mock in [Mock::stateless(), Mock::stateful()] {
        let [first, second] = fleet(&mock, idle_for(100));
        let id = first.open().await;
        pass(90).await;
        first.ping(&id).await.assert_served();
        drop(first);
        pass(90).await;
        second.ping(&id).await.assert_served();
    }
}
