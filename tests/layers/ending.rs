//! DELETE, expiry, and an inner service that forgets.

use std::time::Duration;

use http::{Method, StatusCode};
use mcp_sessions::{CloseReason, Principal, SessionRoutingLayer};

use crate::fixture::*;

fn idle_for(seconds: u64) -> SessionRoutingLayer {
    SessionRoutingLayer::new().idle_timeout(Duration::from_secs(seconds))
}

#[tokio::test(start_paused = true)]
async fn delete_ends_the_session_unless_the_inner_service_denies_it() {
    for (status, ends) in [
        (200, true),
        (405, true),
        (500, true),
        (401, false),
        (403, false),
    ] {
        let rig = Rig::stateful();
        let id = rig.open().await;
        let answer = StatusCode::from_u16(status).unwrap();
        rig.mock
            .script(move |seen| (seen.parts.method == Method::DELETE).then_some(answer));
        let reply = rig.delete(&id).await;
        settle().await;
        assert_eq!(reply.status, if ends { 204 } else { status });
        let is_repeated = rig.mock.last().is_internal();
        assert_eq!(
            is_repeated,
            matches!(status, 405 | 500),
            "it may not have closed its session"
        );
        assert_eq!(rig.ping(&id).await.status, if ends { 404 } else { 200 });
        assert_eq!(
            rig.closed(),
            Vec::from_iter(ends.then_some((id, CloseReason::Deleted)))
        );
    }
}

#[tokio::test]
async fn ignore_delete_keeps_the_session() {
    let rig = Rig::new(SessionRoutingLayer::new().ignore_delete(), Mock::stateful());
    let id = rig.open().await;
    assert_eq!(rig.delete(&id).await.status, 405);
    rig.ping(&id).await.assert_served();
}

#[tokio::test(start_paused = true)]
async fn a_session_that_the_inner_service_forgot_ends() {
    for status in [StatusCode::NOT_FOUND, StatusCode::BAD_REQUEST] {
        for by_get in [false, true] {
            let rig = Rig::new(SessionRoutingLayer::new(), Mock::refusing_with(status));
            let id = rig.open().await;
            rig.mock.forget_sessions();
            let reply = if by_get { rig.get(&id) } else { rig.ping(&id) }.await;
            reply.assert_unknown();
            assert_eq!(reply.json()["id"].is_null(), by_get);
            assert_eq!(rig.closed(), [(id, CloseReason::Forgotten)]);
        }
    }
}

#[tokio::test]
async fn a_refusal_of_one_request_does_not_end_the_session() {
    let rig = Rig::stateful();
    let id = rig.open().await;
    rig.mock
        .script(|seen| match (seen.parts.uri.path(), &seen.parts.method) {
            ("/mcp/typo", _) | (_, &Method::GET) => Some(StatusCode::NOT_FOUND),
            _ => (seen.header(VERSION) == Some("junk")).then_some(StatusCode::BAD_REQUEST),
        });
    assert_eq!(rig.ping(&id).at("/mcp/typo").await.status, 404);
    assert_eq!(rig.get(&id).await.status, 404);
    let bad = rig
        .ping(&id)
        .header(VERSION, "junk")
        .header("authorization", "Bearer t");
    assert_eq!(bad.await.status, 400);
    let probe = rig.mock.last();
    assert!(probe.is_internal() && probe.json()["method"] == "ping");
    assert_eq!(probe.header("authorization"), Some("Bearer t"));
    assert_eq!(rig.closed(), []);
}

#[tokio::test(start_paused = true)]
async fn expiry_slides_and_then_closes_the_inner_session() {
    let rig = Rig::stateful();
    let as_ann = |draft: Draft| {
        draft
            .by("ann")
            .header("authorization", "Bearer t")
            .at("/mcp?v=1")
    };
    let id = rig.open_as(as_ann).await;
    for _ in 0..3 {
        pass(24 * 3600 - 1).await;
        as_ann(rig.ping(&id)).await.assert_served();
    }
    pass(24 * 3600 + 1).await;
    assert_eq!(rig.closed(), [(id.clone(), CloseReason::Expired)]);
    assert_eq!((rig.sessions.count(), rig.mock.open_sessions()), (0, 0));

    let delete = rig.mock.last();
    assert!(delete.is_internal() && delete.parts.method == Method::DELETE);
    assert_eq!(delete.parts.uri, "/mcp?v=1");
    assert_eq!(delete.header("host"), Some("localhost"));
    assert_eq!(delete.header(VERSION), Some("2025-11-25"));
    assert_eq!(delete.header("authorization"), None);
    assert_eq!(delete.parts.extensions.get(), Some(&Principal::new("ann")));
    as_ann(rig.ping(&id)).await.assert_unknown();
}

#[tokio::test(start_paused = true)]
async fn a_session_with_a_call_or_a_stream_is_not_idle() {
    let rig = Rig::new(idle_for(10), Mock::stateless());
    let (calling, listening) = (rig.open().await, rig.open().await);
    let call = rig.keep_busy(&calling, 100.0).await;
    let stream = rig.get(&listening).stream().await;
    call.await.unwrap().assert_served();
    drop(stream);
    pass(9).await;
    assert_eq!(rig.sessions.count(), 2);
    pass(2).await;
    assert_eq!(rig.sessions.count(), 0);
}

#[tokio::test(start_paused = true)]
async fn the_greatest_age_ends_even_a_listening_session() {
    let routing = SessionRoutingLayer::new().max_lifetime(Duration::from_secs(10));
    let rig = Rig::new(routing, Mock::stateless());
    let id = rig.open().await;
    let mut stream = rig.get(&id).stream().await.into_body();
    assert_eq!(next_text(&mut stream).await, None);
    assert_eq!(rig.closed(), [(id, CloseReason::Expired)]);
}

#[tokio::test(start_paused = true)]
async fn extreme_settings_and_a_panicking_hook_do_no_harm() {
    let forever = idle_for(u64::MAX)
        .max_lifetime(Duration::MAX)
        .body_timeout(Duration::MAX);
    let rig = Rig::new(forever, Mock::stateless());
    let id = rig.open().await;
    pass(365 * 24 * 3600).await;
    rig.ping(&id).await.assert_served();

    let (routing, mock) = (
        idle_for(1).on_close(|_, _| panic!("a bug")),
        Mock::stateful(),
    );
    let app = App::both(&routing, &mock);
    for _ in 0..2 {
        app.open().await;
        pass(2).await;
        assert_eq!(mock.open_sessions(), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn the_inner_service_is_told_of_an_end_only_when_its_calls_are_over() {
    for (call_seconds, told_after) in [(5.0, 5), (500.0, 30)] {
        let rig = Rig::stateful();
        let id = rig.open().await;
        let _call = rig.keep_busy(&id, call_seconds).await;
        rig.sessions.end(&id).await.unwrap();
        rig.ping(&id).await.assert_unknown();
        pass(told_after - 1).await;
        assert_eq!(rig.mock.open_sessions(), 1);
        pass(2).await;
        assert_eq!(rig.mock.open_sessions(), 0);
    }
}

#[tokio::test]
async fn a_404_for_an_unknown_method_does_not_end_the_session() {
    let rig = Rig::stateful();
    let id = rig.open().await;
    rig.mock
        .script(|seen| (!seen.is_internal()).then_some(StatusCode::NOT_FOUND));
    let meta =
        serde_json::json!({"_meta": {"io.modelcontextprotocol/protocolVersion": "2025-11-25"}});
    assert_eq!(rig.call("nope", meta).on(&id).await.status, 404);
    assert_eq!(rig.closed(), []);
}
