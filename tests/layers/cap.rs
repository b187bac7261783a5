//! Who makes room at the cap.

use http::StatusCode;
use mcp_sessions::{CloseReason, SessionRoutingLayer};

use crate::fixture::*;

fn capped(sessions: usize) -> Rig {
    Rig::new(
        SessionRoutingLayer::new().max_sessions(sessions),
        Mock::stateful(),
    )
}

async fn open_many(rig: &Rig, owners: &[&str]) -> Vec<String> {
    let mut ids = Vec::new();
    for owner in owners {
        ids.push(rig.open_as(|draft| by(draft, owner)).await);
        settle().await;
    }
    ids
}

fn by(draft: Draft, owner: &str) -> Draft {
    if owner.is_empty() {
        draft
    } else {
        draft.by(owner)
    }
}

fn evicted(rig: &Rig) -> Vec<String> {
    let closed = rig.closed().into_iter();
    let only_evicted = |(id, why)| (why == CloseReason::Evicted).then_some(id).unwrap();
    closed.map(only_evicted).collect()
}

#[tokio::test(start_paused = true)]
async fn the_least_recently_used_goes_first() {
    for owners in [["", "", ""], ["ann", "bob", "cy"]] {
        let rig = capped(3);
        let ids = open_many(&rig, &owners).await;
        for index in [1, 0, 2] {
            by(rig.ping(&ids[index]), owners[index])
                .await
                .assert_served();
            settle().await;
        }
        let newcomers = owners.map(|owner| owner.to_uppercase());
        open_many(&rig, &newcomers.each_ref().map(String::as_str)).await;
        assert_eq!(evicted(&rig), [1, 0, 2].map(|index| ids[index].clone()));
        assert_eq!((rig.sessions.count(), rig.mock.open_sessions()), (3, 3));
    }
}

#[tokio::test(start_paused = true)]
async fn the_principal_who_holds_most_pays() {
    let rig = capped(4);
    let others = open_many(&rig, &["ann", ""]).await;
    let hoard = open_many(&rig, &["mallory"; 20]).await;
    assert_eq!(evicted(&rig), hoard[..18]);
    open_many(&rig, &["bob"]).await;
    assert_eq!(evicted(&rig), hoard[..19]);
    rig.ping(&others[0]).by("ann").await.assert_served();
}

#[tokio::test(start_paused = true)]
async fn idle_goes_before_listening_and_busy_never() {
    let rig = capped(3);
    let ids = open_many(&rig, &[""; 3]).await;
    let _call = rig.keep_busy(&ids[0], 100.0).await;
    let mut stream = rig.get(&ids[1]).stream().await.into_body();
    settle().await;
    rig.ping(&ids[2]).await.assert_served();

    let fourth = rig.open().await;
    assert_eq!(evicted(&rig), ids[2..]);
    let _call = rig.keep_busy(&fourth, 50.0).await;
    let fifth = rig.open().await;
    assert_eq!(evicted(&rig)[1], ids[1]);
    assert_eq!(next_text(&mut stream).await, None);

    let _call = rig.keep_busy(&fifth, 100.0).await;
    let refused = rig.initialize("a").await;
    refused.assert_refused(503, -32603, "every session has a call running");
    assert!(refused.headers.contains_key("retry-after"));
    pass(51).await;
    assert_eq!(
        rig.mock.open_sessions(),
        3,
        "the refused inner session is released"
    );
    rig.open().await;
    assert_eq!(evicted(&rig)[2..], [fourth]);
}

#[tokio::test(start_paused = true)]
async fn a_newcomer_in_mid_handshake_is_spared() {
    let rig = capped(3);
    let ids = open_many(&rig, &[""; 2]).await;
    let newcomer = rig.initialize("slow to go on").await.id();
    settle().await;
    let _streams = (
        rig.get(&ids[0]).stream().await,
        rig.get(&ids[1]).stream().await,
    );
    rig.open().await;
    assert_eq!(evicted(&rig), ids[..1]);
    rig.ping(&newcomer).await.assert_served();
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_bare_handshakes_evicts_itself() {
    let rig = capped(10);
    let id = rig.open().await;
    let _stream = rig.get(&id).stream().await;
    for _ in 0..200 {
        rig.initialize("flood").await.assert_served();
    }
    assert_eq!(rig.sessions.count(), 10);
    rig.ping(&id).await.assert_served();
}

#[tokio::test(start_paused = true)]
async fn a_failed_handshake_evicts_nobody() {
    let rig = capped(1);
    rig.open().await;
    rig.mock
        .script(|seen| (!seen.is_internal()).then_some(StatusCode::UNAUTHORIZED));
    assert_eq!(rig.initialize("a").await.status, 401);
    assert_eq!(rig.closed(), []);
}

#[tokio::test(start_paused = true)]
async fn pinned_sessions_have_a_cap_of_their_own() {
    for (mock, kept) in [(Mock::stateful(), 2), (Mock::stateless(), 5)] {
        let rig = Rig::new(SessionRoutingLayer::new().max_pinned_sessions(2), mock);
        open_many(&rig, &[""; 5]).await;
        assert_eq!(rig.sessions.count(), kept);
    }
}
