//! What makes a session, and whose id each side sees.

use axum::{Json, body::Body, response::IntoResponse};
use http::StatusCode;
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::Instant;

use crate::fixture::*;

#[tokio::test]
async fn ids_are_swapped_in_both_directions_for_a_pinned_session() {
    let rig = Rig::stateful();
    let id = rig
        .initialize("a")
        .header("accept-encoding", "gzip")
        .await
        .id();
    assert_eq!(rig.mock.last().header("accept-encoding"), None);
    assert!(!id.contains("inner"));
    assert_eq!(rig.ping(&id).await.id(), id);
    assert_eq!(rig.mock.last().header(ID), Some("inner-secret-1"));
    rig.ping("inner-secret-1").await.assert_unknown();
}

#[tokio::test(start_paused = true)]
async fn only_a_legacy_result_makes_a_session() {
    let failures = [
        || StatusCode::UNAUTHORIZED.into_response(),
        || StatusCode::ACCEPTED.into_response(),
        || Json(json!({"id": 1, "error": {"code": -32602}})).into_response(),
        || events("data: {\"id\":1,\"error\":{}}\n\n"),
        || events("data: {\"method\":\"notifications/message\"}\n\n"),
        || Json(json!({"id": 1, "result": {"protocolVersion": "2026-07-28"}})).into_response(),
    ];
    for failure in failures {
        let rig = Rig::stateful();
        rig.mock
            .script(move |seen| (!seen.is_internal()).then(failure));
        let reply = rig.initialize("a").await;
        assert_eq!(reply.status, failure().status());
        assert!(!reply.headers.contains_key(ID), "{reply:?}");
        settle().await;
        assert_eq!((rig.sessions.count(), rig.mock.open_sessions()), (0, 0));
        assert_eq!(rig.closed(), []);
    }
}

#[tokio::test]
async fn the_negotiated_version_decides() {
    let rig = Rig::stateless();
    let asks_modern = rig.call("initialize", json!({"protocolVersion": "2026-07-28"}));
    rig.ping(&asks_modern.await.id()).await.assert_served();
    let handshake = rig.mock.last().session().unwrap().handshake();
    assert_eq!(handshake.protocol_version(), Some("2025-11-25"));
}

#[tokio::test]
async fn the_answer_is_found_in_an_event_stream_however_it_is_split() {
    let answer = result(&initialize("a")).unwrap();
    let text = format!(
        "id: 0\r\ndata:\r\n\r\n: hi\n\ndata: {{\"id\":1,\"method\":\"ping\"}}\n\ndata: {answer}\n\n: bye\n\n"
    );
    for size in 1..=text.len() {
        let (rig, sent) = (Rig::stateless(), text.clone());
        rig.mock
            .script(move |_| Some(events(in_frames(&sent, size))));
        let reply = rig.initialize("a").await;
        assert_eq!(reply.text, text);
        let session = rig.sessions.list().remove(0);
        assert_eq!(session.id(), reply.id());
        assert_eq!(session.handshake().server_version(), Some("9"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_2xx_that_stays_unread_makes_a_session_without_the_servers_facts() {
    let (_open, silent) = channel();
    let huge = format!(": {}\n\n", "x".repeat(1 << 20));
    for (body, seconds) in [(silent, 30), (in_frames(huge, 4096), 0)] {
        let (rig, body) = (Rig::stateless(), Mutex::<Option<Body>>::new(Some(body)));
        rig.mock.script(move |_| body.lock().take().map(events));
        let start = Instant::now();
        let response = rig.initialize("a").stream().await;
        assert_eq!(start.elapsed().as_secs(), seconds);
        assert!(response.headers().contains_key(ID));
        let handshake = rig.sessions.list()[0].handshake();
        assert_eq!(
            (handshake.client_name(), handshake.server_name()),
            (Some("a"), None)
        );
    }
}

#[tokio::test]
async fn long_names_are_cut_between_characters() {
    let rig = Rig::stateless();
    rig.initialize(&"世".repeat(100_000)).await.assert_served();
    let handshake = rig.sessions.list()[0].handshake();
    assert_eq!(handshake.client_name(), Some(&*"世".repeat(85)));
}

#[tokio::test(start_paused = true)]
async fn a_session_that_its_own_handshake_ends_is_not_handed_out() {
    let rig = Rig::stateful();
    rig.mock.script(|seen| {
        let ending = seen.session().filter(|_| !seen.is_internal())?;
        futures_util::FutureExt::now_or_never(ending.end())
            .unwrap()
            .unwrap();
        None::<()>
    });
    assert!(!rig.initialize("a").await.headers.contains_key(ID));
    settle().await;
    assert_eq!((rig.sessions.count(), rig.mock.open_sessions()), (0, 0));
}
