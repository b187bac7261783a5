//! Inputs that fuzzing and the model test turned up.

mod fixture;

use std::time::Duration;

use fixture::*;
use mcp_sessions::{
    AnalyticsLayer, CloseReason, SessionRoutingLayer, analytics::Capture, store::MemoryStore,
};
use serde_json::json;
use tower::Layer;

#[tokio::test]
async fn an_edit_drops_a_byte_order_mark_only_at_the_start_of_a_stream() {
    let data = r#"data: {"id":1,"result":{"tools":[]}}"#;
    // Anywhere else, the mark makes its line one that clients ignore.
    let later = format!(": hello\n\n\u{feff}id: 7\n{data}\n\n");
    let first = (format!("\u{feff}{data}\n\n"), format!("{data}\n\n"));
    for (sent, expected) in [(later.clone(), later), first] {
        for size in [1, 5, 100] {
            let (mock, sent) = (Mock::stateless(), sent.clone());
            mock.script(move |_| Some(events(in_frames(&sent, size))));
            let app = App::new(AnalyticsLayer::new().conversations().layer(mock));
            assert_eq!(app.call("tools/list", json!({})).await.text, expected);
        }
    }
}

#[tokio::test]
async fn a_second_byte_order_mark_does_not_hide_a_repeated_key() {
    let rig = Rig::stateless();
    let body = "\u{feff}\u{feff}{\"method\":\"ping\",\"method\":\"initialize\"}";
    let reply = rig.post(body).on(&rig.open().await).await;
    reply.assert_refused(400, -32600, "duplicate field");
}

#[tokio::test]
async fn capture_keeps_what_stands_beside_a_value_that_no_tree_can_hold() {
    let recorder = Recorder::new(AnalyticsLayer::new().capture(Capture::new().arguments()));
    let app = App::new(recorder.layer.layer(Mock::stateless()));
    for odd in [
        r#""\ud83d""#,
        "1e999",
        &("[".repeat(200) + &"]".repeat(200)),
    ] {
        app.post(format!(
            r#"{{"id":1,"method":"m","params":{{"odd":{odd},"plain":7}}}}"#
        ))
        .await;
        assert_eq!(recorder.only().await.params.unwrap()["plain"], 7);
    }
}

/// The record goes a moment before the copy does, and a replica may look in between.
#[tokio::test(start_paused = true)]
async fn a_stored_session_that_expires_is_announced_as_expired() {
    for milliseconds in (3000..4500).step_by(20) {
        let layer = SessionRoutingLayer::new().store(MemoryStore::new());
        let layer = layer.idle_timeout(Duration::from_millis(milliseconds));
        let rig = Rig::new(layer, Mock::stateful());
        let id = rig.open().await;
        pass(6).await;
        assert_eq!(rig.closed(), [(id, CloseReason::Expired)]);
    }
}
