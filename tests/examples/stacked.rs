use http::Method;
use serde_json::{Value, json};

use crate::support::example::Example;
use crate::support::raw::{self, SESSION_ID};

const ORIGIN: &str = "https://app.example.com";

#[tokio::test]
async fn a_page_can_open_a_session_and_read_its_id() {
    let server = Example::server("stacked").await;
    let preflight = raw::http()
        .request(Method::OPTIONS, &server.url)
        .header("origin", ORIGIN)
        .header("access-control-request-method", "POST")
        .header("access-control-request-headers", SESSION_ID);
    let response = preflight.send().await.unwrap();
    assert_eq!(response.headers()["access-control-allow-origin"], ORIGIN);
    assert_eq!(
        response.headers()["access-control-allow-headers"],
        SESSION_ID
    );

    let initialize = |origin| {
        let request = raw::initialize(&server.url).bearer_auth("alice-key");
        request
            .header("origin", origin)
            .header("accept-encoding", "gzip")
    };
    let response = initialize(ORIGIN).send().await.unwrap();
    let headers = response.headers();
    let exposed = headers["access-control-expose-headers"].to_str().unwrap();
    assert!(exposed.contains(SESSION_ID), "{exposed}");
    assert!(headers.contains_key(SESSION_ID));
    assert_eq!(headers["content-encoding"], "gzip");

    assert_eq!(
        raw::status(initialize("https://other.example.com")).await,
        403
    );
}

#[tokio::test]
async fn a_session_belongs_to_the_user_who_opened_it() {
    let server = Example::server("stacked").await;
    let id = raw::open(raw::initialize(&server.url).bearer_auth("alice-key")).await;
    let whoami = || raw::call(&server.url, &id, "whoami", json!({}));

    assert_eq!(raw::status(whoami()).await, 401);
    assert_eq!(raw::status(whoami().bearer_auth("bob-key")).await, 404);
    let info = raw::tool_text(whoami().bearer_auth("alice-key")).await;
    let info: Value = serde_json::from_str(&info).unwrap();
    assert_eq!(info["user_id"], "alice");

    let log = &server.process.stderr;
    log.after("finished processing request").await;
    assert!(!log.text().contains(&id), "the trace reveals the id");
}
