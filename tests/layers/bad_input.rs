//! Rows 4 and 8, and input that only looks bad.

use std::{io, time::Duration};

use axum::body::Body;
use futures_util::stream;
use mcp_sessions::SessionRoutingLayer;
use serde_json::json;
use tokio::time::Instant;

use crate::fixture::*;

#[tokio::test(start_paused = true)]
async fn a_body_past_a_limit_is_refused_and_harms_no_session() {
    let rig = Rig::new(SessionRoutingLayer::new().max_body(200), Mock::stateless());
    let id = rig.open().await;
    let padded = |len| format!("{:len$}", r#"{"id":1,"method":"ping"}"#);
    rig.mock.take_seen();

    for body in [padded(201).into(), in_frames(padded(201), 7)] {
        rig.post(body)
            .on(&id)
            .await
            .assert_refused(413, -32600, "200 bytes");
    }

    let (sender, body) = channel();
    tokio::spawn(async move {
        while sender.send(" ").is_ok() {
            pass(7).await;
        }
    });
    let start = Instant::now();
    rig.post(body)
        .on(&id)
        .await
        .assert_refused(408, -32600, "60s");
    assert!(start.elapsed().abs_diff(Duration::from_secs(60)) < Duration::from_millis(10));

    let broken = stream::iter([Ok("{"), Err(io::Error::other("cable cut"))]);
    let reply = rig.post(Body::from_stream(broken)).on(&id).await;
    reply.assert_refused(400, -32700, "cable cut");

    assert!(rig.mock.seen().is_empty());
    rig.post(in_frames(padded(200), 7))
        .on(&id)
        .await
        .assert_served();
}

#[tokio::test]
async fn an_unreadable_body_is_refused_with_its_cause() {
    let rig = Rig::stateless();
    for (body, cause) in [
        (&b""[..], "empty"),
        (b" \r\n", "empty"),
        (b"{\"method\":\"initialize\"", "EOF"),
        (b"{\"method\":\"initialize\"} x", "trailing characters"),
        (b"{\"method\":\"initialize\",\"x\":\"\xe9\"}", "UTF-8"),
        (b"\xff\xfe{\0}\0", "UTF-8"),
    ] {
        rig.post(body).await.assert_refused(400, -32700, cause);
        rig.post(body)
            .on("stale")
            .await
            .assert_refused(400, -32700, cause);
    }
    let gzip = rig
        .post(&b"\x1f\x8b\x08"[..])
        .header("content-encoding", "gzip");
    gzip.await.assert_refused(415, -32700, "compressed");
    assert!(rig.mock.seen().is_empty());
}

#[tokio::test]
async fn input_as_people_send_it_works_like_clean_input() {
    let rig = Rig::stateless();
    let clean = format!("{:#}\n", initialize("a")).replace('\n', "\r\n");
    let marked = format!("\u{feff}{clean}");
    let reply = (rig.post(in_frames(&marked, 1)))
        .header("content-length", marked.len().to_string())
        .header("content-type", "Text/Plain; charset=UTF-8")
        .header("content-encoding", "identity")
        .header("accept", "image/png")
        .await;
    let seen = rig.mock.last();
    assert_eq!(seen.body, clean);
    assert_eq!(
        seen.header("content-length"),
        Some(&*clean.len().to_string())
    );

    for params in [
        json!([1]),
        json!("x"),
        json!({"arguments": "x", "_meta": 3, "name": {}}),
    ] {
        rig.call("tools/call", params)
            .on(&reply.id())
            .await
            .assert_served();
    }
}
