//! `apps_host`, from outside.

use serde_json::{Value, json};

use crate::mock::Mock;
use crate::support::example::{self, Example};
use crate::support::harness::{self, Upstream};
use crate::support::raw;

async fn start(url: &str, flags: &[&str]) -> Example {
    let (a, b) = (format!("a={url}"), format!("b={url}?k=v"));
    let required = ["--listen", "127.0.0.1:0", "--server", &a, "--server", &b];
    Example::start("apps_host", &[&required, flags].concat()).await
}

async fn put(host: &Example, user: &str, ids: Value) -> (u16, String) {
    let put = raw::http().put(format!("{}/threads/t", host.base));
    let response = put.header("x-user", user).json(&ids).send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

async fn echo(host: &Example, user: &str) -> Value {
    let call = json!({"threadId": "t", "serverId": "a", "toolName": "echo"});
    let post = raw::http().post(format!("{}/call", host.base));
    let response = post
        .header("x-user", user)
        .json(&call)
        .send()
        .await
        .unwrap();
    assert_eq!(response.status(), 200);
    response.json().await.unwrap()
}

#[tokio::test]
async fn the_real_bridge_gets_results_and_refusals() {
    let upstream = Upstream::start("widgets").await;
    let host = start(&upstream.url, &[]).await;
    assert_eq!(put(&host, "", json!(["a"])).await.0, 204);

    let calls = json!([
        {"toolName": "echo", "args": {"text": "héllo"}, "serverId": "a", "messageId": "m1"},
        {"toolName": "for_model"},
        {"toolName": "absent"},
        {"toolName": "for_app", "serverId": "b"},
        {"toolName": "for_app", "args": [1]},
        {"toolName": "fail"},
        {"toolName": "for_app"},
    ]);
    let endpoint = format!("{}/call", host.base);
    let outcomes = harness::apps_script(&["bridge", &endpoint, "t", &calls.to_string()]).await;
    let text = |text| json!([{"type": "text", "text": text}]);
    let rows = json!({"rows": [1, 2.5]});
    let expected = json!([
        {"result": {"content": text("héllo")}},
        {"thrown": "Tool not allowed: for_model"},
        {"thrown": "Tool not allowed: absent"},
        {"thrown": "Unknown serverId: b"},
        {"thrown": "Invalid args: expected an object"},
        {"result": {"content": text("failed on purpose"), "isError": true}},
        {"result": {"content": text("for the app"), "structuredContent": rows, "_meta": {"seen": true}}},
    ]);
    assert_eq!(outcomes, expected);
    upstream.process.stderr.after("ran for_app").await;
    assert_eq!(upstream.process.stderr.text(), "ran for_app");
}

#[tokio::test]
async fn a_thread_is_its_users_and_sigterm_closes_its_session() {
    let mock = Mock::start().await;
    let host = start(&mock.url, &["--user-header", "x-user"]).await;
    assert_eq!(put(&host, "ann", json!(["a", "b"])).await.0, 204);
    assert_eq!(put(&host, "bob", json!(["b"])).await.0, 204);
    for stranger in ["bob", "eve", ""] {
        assert_eq!(echo(&host, stranger).await["error"], "Unknown serverId: a");
    }
    assert_eq!(echo(&host, "ann").await["ok"], true);
    assert_eq!(mock.served("tools/call"), 1);

    host.stop("TERM").await;
    assert_eq!(mock.served("DELETE"), 1);
}

#[tokio::test]
async fn a_bad_put_names_its_cause_and_changes_nothing() {
    let mock = Mock::start().await;
    let host = start(&mock.url, &[]).await;
    put(&host, "", json!(["a"])).await;
    for (ids, cause) in [
        (json!(["b", "c"]), "Unknown server id: c"),
        (
            json!({"a": mock.url}),
            "Expected a JSON array of server ids",
        ),
    ] {
        let (status, body) = put(&host, "", ids).await;
        assert!(status == 400 && body.contains(cause), "{status} {body}");
    }
    assert_eq!(echo(&host, "").await["ok"], true);
}

#[tokio::test]
async fn a_thread_expires_after_its_ttl() {
    let host = start(&Mock::start().await.url, &["--ttl", "0.2"]).await;
    assert_eq!(put(&host, "", json!(["a"])).await.0, 204);
    tokio::time::sleep(std::time::Duration::from_millis(300)).await;
    assert_eq!(echo(&host, "").await["error"], "Unknown serverId: a");
}

#[tokio::test]
async fn bad_flags_name_their_cause() {
    let server = "--server=a=http://127.0.0.1/mcp";
    for (flags, cause) in [
        (&["--server=a"][..], "ID=URL"),
        (&["--server=a=localhost:3000"], "http://"),
        (&[server, server], "twice"),
        (&["--ttl=0"], "must not be 0"),
    ] {
        let mut process = example::spawn("apps_host", flags);
        assert!(!process.wait().await.success());
        assert!(process.stderr.text().contains(cause), "{flags:?}");
    }
}
