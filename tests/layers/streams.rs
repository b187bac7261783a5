//! Event streams: unbuffered, kept alive, and closed with their session.

use std::time::Duration;

use axum::body::Body;
use http::Response;
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::{Instant, timeout};

use crate::fixture::*;

async fn stream_of(rig: &Rig, draft: Draft, response: Response<Body>) -> Response<Body> {
    let response = Mutex::new(Some(response));
    rig.mock.script(move |_| response.lock().take());
    draft.stream().await
}

async fn stays_silent(body: &mut Body) -> bool {
    timeout(Duration::from_secs(60), next_text(body))
        .await
        .is_err()
}

#[tokio::test(start_paused = true)]
async fn heartbeats_come_after_silence_and_only_between_events() {
    let rig = Rig::stateless();
    let (sender, body) = channel();
    let response = stream_of(&rig, rig.ping(&rig.open().await), events(body)).await;
    assert_eq!(response.headers()["x-accel-buffering"], "no");
    let mut body = response.into_body();

    for (frame, ends_event) in [
        ("data: 1\n\n", true),
        ("data: 2", false),
        ("\r\n", false),
        ("\r\n", true),
        ("data: 3\n", false),
        ("\n", true),
    ] {
        sender.send(frame).unwrap();
        let start = Instant::now();
        assert_eq!(next_text(&mut body).await.unwrap(), frame);
        if ends_event {
            assert_eq!(next_text(&mut body).await.unwrap(), ":\n\n");
            assert_eq!(start.elapsed().as_secs(), 15);
        } else {
            assert!(stays_silent(&mut body).await, "{frame:?}");
        }
    }
    drop(body);
    assert!(sender.is_closed(), "a disconnect drops the inner body");
}

#[tokio::test(start_paused = true)]
async fn an_encoded_stream_is_never_edited() {
    let rig = Rig::stateless();
    let (_sender, body) = channel();
    let mut response = events(body);
    response
        .headers_mut()
        .insert("content-encoding", "br".parse().unwrap());
    let mut body = stream_of(&rig, rig.get(&rig.open().await), response)
        .await
        .into_body();
    assert!(stays_silent(&mut body).await);
}

#[tokio::test(start_paused = true)]
async fn ending_closes_listening_streams_and_lets_calls_finish() {
    let rig = Rig::stateless();
    for (method, closes) in [("subscriptions/listen", true), ("tools/call", false)] {
        let (id, (sender, body)) = (rig.open().await, channel());
        let draft = rig.call(method, json!({})).on(&id);
        let mut body = stream_of(&rig, draft, events(body)).await.into_body();
        assert_eq!(rig.delete(&id).await.status, 204);
        sender.send("data: 1\n\n").unwrap();
        assert_eq!(next_text(&mut body).await.is_none(), closes);
        assert_eq!(sender.is_closed(), closes);
    }
}

#[tokio::test(start_paused = true)]
async fn shutdown_closes_a_sessionless_listener() {
    let rig = Rig::stateless();
    let (_sender, body) = channel();
    let listen = rig.call("subscriptions/listen", modern("a"));
    let mut body = stream_of(&rig, listen, events(body)).await.into_body();
    assert!(rig.sessions.shutdown(Duration::ZERO).await);
    assert_eq!(next_text(&mut body).await, None);
}
