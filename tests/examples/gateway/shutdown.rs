//! SIGTERM.

use reqwest::Response;
use serde_json::json;

use crate::support::example::Example;
use crate::support::harness::Upstream;
use crate::support::raw;

async fn listen(url: &str, id: &str) -> Response {
    let stream = raw::listen(url, id).send().await.unwrap();
    assert_eq!(stream.status(), 200);
    stream
}

#[tokio::test]
async fn closes_streams_refuses_newcomers_and_lets_calls_finish() {
    let upstream = Upstream::start("stateful").await;
    let mut gateway = Example::gateway(&upstream.url, &[]).await;
    let id = raw::open(raw::initialize(&gateway.url)).await;
    let stream = listen(&gateway.url, &id).await;
    let slow = raw::call(&gateway.url, &id, "slow", json!({"ms": 4000}));
    let running = slow.send().await.unwrap();

    gateway.process.signal("TERM").await;
    stream.bytes().await.expect("the stream should end cleanly");
    assert_eq!(raw::status(raw::initialize(&gateway.url)).await, 503);
    assert_eq!(
        raw::answer(running).await["result"]["content"][0]["text"],
        "done"
    );
    assert!(gateway.process.wait().await.success());
    assert!(
        !gateway.process.stderr.text().contains(&id),
        "the log reveals the id"
    );
}

#[tokio::test]
async fn does_not_wait_for_ever_on_a_stream_outside_any_session() {
    let upstream = Upstream::start("stateful").await;
    let mut gateway = Example::gateway(&upstream.url, &["--no-routing"]).await;
    let id = raw::open(raw::initialize(&gateway.url)).await;
    let _stream = listen(&gateway.url, &id).await;

    gateway.process.signal("TERM").await;
    assert!(gateway.process.wait().await.success());
}
