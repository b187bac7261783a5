//! `.restore()`: opening a session again in an inner service that forgot it.

use std::{convert::Infallible, time::Duration};

use futures_util::future::join_all;
use http::StatusCode;
use mcp_sessions::{CloseReason, PerSession, SessionRoutingLayer, store::MemoryStore};
use serde_json::{Value, json};
use tower::Layer;

use crate::fixture::*;

fn restoring(mock: Mock) -> Rig {
    Rig::new(SessionRoutingLayer::new().restore(), mock)
}

/// The messages of our own that the mock has received, less the pings.
fn replayed(mock: &Mock) -> Vec<Value> {
    let own = mock.seen().into_iter().filter(Seen::is_internal);
    own.map(|seen| seen.json())
        .filter(|message| message["method"] != "ping")
        .collect()
}

#[tokio::test(start_paused = true)]
async fn the_handshake_the_level_and_the_subscriptions_are_replayed() {
    for unknown in [StatusCode::NOT_FOUND, StatusCode::BAD_REQUEST] {
        let rig = restoring(Mock::refusing_with(unknown));
        let id = rig.open().await;
        for (method, params) in [
            ("logging/setLevel", json!({"level": "debug"})),
            ("logging/setLevel", json!({"level": "error"})),
            ("logging/setLevel", json!({"level": "nonsense"})),
            ("resources/subscribe", json!({"uri": "a://\0\"🦀"})),
            ("resources/subscribe", json!({"uri": "b://"})),
            ("resources/unsubscribe", json!({"uri": "b://"})),
        ] {
            rig.call(method, params).on(&id).await.assert_served();
        }
        rig.mock.forget_sessions();

        let call = rig.call("tools/call", json!({"n": 1})).on(&id);
        let reply = call.header("authorization", "Bearer now").await;
        assert_eq!(
            (reply.id(), &reply.json()["result"]),
            (id, &json!({"n": 1}))
        );
        let replayed = replayed(&rig.mock);
        assert_eq!(replayed.len(), 4);
        assert_eq!(replayed[0], initialize("editor"));
        assert_eq!(replayed[1]["method"], "notifications/initialized");
        assert_eq!(replayed[2]["params"], json!({"level": "error"}));
        assert_eq!(replayed[3]["params"], json!({"uri": "a://\0\"🦀"}));
        for own in rig.mock.seen().into_iter().filter(Seen::is_internal) {
            assert_eq!(own.header("authorization"), Some("Bearer now"));
        }
        assert_eq!(rig.mock.last().header(ID), Some("inner-secret-2"));
        assert_eq!(rig.closed(), []);
    }
}

#[tokio::test(start_paused = true)]
async fn racing_requests_cause_one_restore_even_if_the_first_is_dropped() {
    let rig = restoring(Mock::stateful());
    let id = rig.call("initialize", json!({"sleep": 2})).await.id();
    rig.mock.forget_sessions();
    assert!(
        tokio::time::timeout(Duration::from_secs(1), rig.ping(&id))
            .await
            .is_err()
    );
    let replies = join_all((0..8).map(|_| rig.ping(&id).into_future())).await;
    replies.iter().for_each(Reply::assert_served);
    assert_eq!(
        (replayed(&rig.mock).len(), rig.mock.open_sessions()),
        (2, 1)
    );
}

#[tokio::test(start_paused = true)]
async fn a_restore_that_may_work_later_keeps_the_session() {
    for (failing, status, seen_by_client) in [
        ("initialize", StatusCode::UNAUTHORIZED, 401),
        ("initialize", StatusCode::BAD_GATEWAY, 200),
        ("notifications/initialized", StatusCode::BAD_GATEWAY, 200),
    ] {
        let rig = restoring(Mock::stateful());
        let id = rig.open().await;
        rig.mock.forget_sessions();
        rig.mock
            .script(move |seen| (seen.json()["method"] == failing).then_some(status));
        let reply = rig.ping(&id).await;
        assert_eq!(reply.status, seen_by_client);
        assert!(!reply.text.contains("result") && !reply.headers.contains_key(ID));
        settle().await;
        assert_eq!(
            rig.mock.open_sessions(),
            0,
            "the half-made session is released"
        );
        rig.mock.unscript();
        rig.ping(&id).await.assert_served();
    }
}

#[tokio::test(start_paused = true)]
async fn a_session_that_cannot_be_restored_whole_ends() {
    for (padding, subscriptions, version, is_restored) in [
        (16_000, 256, "2025-11-25", true),
        (17_000, 0, "2025-11-25", false),
        (0, 257, "2025-11-25", false),
        (0, 0, "2025-03-26", false),
    ] {
        let rig = restoring(Mock::stateful());
        let id = rig.initialize(&"x".repeat(padding)).await.id();
        for number in 0..subscriptions {
            rig.call("resources/subscribe", json!({"uri": format!("a:{number}")}))
                .on(&id)
                .await;
        }
        rig.mock.forget_sessions();
        let answer = axum::Json(json!({"id": 1, "result": {"protocolVersion": version}}));
        rig.mock
            .script(move |seen| (seen.json()["method"] == "initialize").then(|| answer.clone()));
        assert_eq!(
            rig.ping(&id).await.status,
            if is_restored { 200 } else { 404 }
        );
        settle().await;
        assert_eq!(rig.mock.open_sessions(), usize::from(is_restored));
        assert_eq!(
            rig.closed(),
            Vec::from_iter((!is_restored).then_some((id, CloseReason::Forgotten)))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_home_builds_a_per_session_service_only_by_restoring() {
    for restores in [true, false] {
        let (store, mock) = (MemoryStore::new(), Mock::stateless());
        let replica = || {
            let (routing, mock) = (
                SessionRoutingLayer::new().store(store.clone()),
                mock.clone(),
            );
            let routing = if restores { routing.restore() } else { routing };
            let factory = move |_| std::future::ready(Ok::<_, Infallible>(mock.clone()));
            (
                routing.sessions(),
                App::new(routing.layer(PerSession::new(factory))),
            )
        };
        let (sessions, first) = replica();
        let id = first.open().await;
        first
            .call("resources/subscribe", json!({"uri": "a:"}))
            .on(&id)
            .await;
        sessions.shutdown(Duration::ZERO).await;

        assert_eq!(
            replica().1.ping(&id).await.status,
            if restores { 200 } else { 404 }
        );
        assert_eq!(replayed(&mock).len(), if restores { 3 } else { 0 });
    }
}
