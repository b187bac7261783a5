//! Requests that cannot be read.

use axum::Router;
use reqwest::RequestBuilder;
use serde_json::Value;

use crate::support::{raw, server::serve};
use crate::{mock::Mock, rig::host};

const GOOD: &str = r#"{"threadId":"t","toolName":"echo"}"#;

async fn endpoint(mock: &Mock) -> String {
    let calls = host(mock.descriptor()).max_body(10_000).build().unwrap();
    serve(Router::new().route_service("/mcp", calls)).await
}

async fn send(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    assert_eq!(response.headers()["content-type"], "application/json");
    (response.status().as_u16(), response.json().await.unwrap())
}

#[tokio::test]
async fn a_bad_request_gets_a_4xx_that_names_the_cause() {
    let mock = Mock::start().await;
    let (url, client) = (endpoint(&mock).await, raw::http());
    let post = |body: &[u8]| client.post(&url).body(body.to_vec());
    let with = |member: &str| post(format!("{},{member}}}", GOOD.trim_end_matches('}')).as_bytes());
    for (request, expected, cause) in [
        (post(b""), 400, "EOF"),
        (post(&GOOD.as_bytes()[..20]), 400, "EOF"),
        (post(b"null"), 400, "an object"),
        (post(br#"["t",null,"echo"]"#), 400, "an object"),
        (post(br#"{"toolName":"echo"}"#), 400, "threadId"),
        (post(br#"{"threadId":"t"}"#), 400, "toolName"),
        (
            post(br#"{"threadId":7,"toolName":"echo"}"#),
            400,
            "threadId",
        ),
        (
            post(b"{\"threadId\":\"\xff\",\"toolName\":\"echo\"}"),
            400,
            "UTF-8",
        ),
        (with(r#""serverId":{"url":"x"}"#), 400, "serverId"),
        (with(r#""toolName":"other""#), 400, "duplicate"),
        (
            with(&format!(r#""args":{}"#, "[".repeat(5000))),
            400,
            "recursion",
        ),
        (post(&vec![b' '; 1_000_000]), 413, "10000"),
        (
            post(b"\x1f\x8b\x08").header("content-encoding", "gzip"),
            415,
            "ompress",
        ),
        (
            post(GOOD.as_bytes()).header("origin", "http://elsewhere.example"),
            415,
            "Content-Type",
        ),
        (client.get(&url), 405, "POST"),
    ] {
        let (status, answer) = send(request).await;
        assert_eq!(
            (status, &answer["ok"]),
            (expected, &false.into()),
            "{cause}: {answer}"
        );
        assert!(
            answer["error"].as_str().unwrap().contains(cause),
            "{cause}: {answer}"
        );
    }
    assert_eq!(mock.served("initialize"), 0);
}

#[tokio::test]
async fn harmless_variations_are_read() {
    let url = endpoint(&Mock::start().await).await;
    let nulls = r#"{"toolName":"echo","serverId":null,"messageId":null,"threadId":"t","more":1}"#;
    for body in [
        format!("\u{feff}{GOOD}"),
        format!("\r\n {GOOD}\r\n"),
        nulls.to_owned(),
    ] {
        let post = raw::http().post(&url).header("origin", "http://localhost");
        let post = post.header("content-type", "application/json; charset=utf-8");
        let (status, answer) = send(post.body(body)).await;
        assert_eq!((status, &answer["ok"]), (200, &true.into()), "{answer}");
    }
}
