//! The routing table, row by row.

use http::Method;
use mcp_sessions::{PostRoute, SessionRoutingLayer, decide_post_route, is_initialize_request};
use serde_json::json;

use crate::fixture::*;

#[tokio::test]
async fn row_1_refuses_foreign_origins() {
    let routing = SessionRoutingLayer::new().allow_origins(["https://App.example.com/"]);
    let rig = Rig::new(routing.unwrap(), Mock::stateless());
    for origin in [
        "http://localhost:5173",
        "http://127.0.0.1",
        "http://[::1]:80",
        "https://app.example.com",
        "HTTPS://app.example.com:443",
    ] {
        rig.initialize("a")
            .header("origin", origin)
            .await
            .assert_served();
    }
    rig.mock.take_seen();
    for origin in [
        "https://evil.example",
        "http://app.example.com",
        "https://app.example.com:8443",
        "http://localhost.evil.example",
        "http://localhost@evil.example",
        "http://127.0.0.1.evil.example",
        "null",
    ] {
        let reply = rig.initialize("a").header("origin", origin).await;
        reply.assert_refused(403, -32600, "Origin");
    }
    let grpc_web = rig.post("").header("content-type", "application/grpc-web");
    let reply = grpc_web.header("origin", "https://evil.example").await;
    reply.assert_refused(403, -32600, "Origin");
    assert!(rig.mock.seen().is_empty());
    let preflight = rig
        .request(Method::OPTIONS, ())
        .header("origin", "https://evil.example");
    assert_eq!(preflight.await.status, 202);
}

#[test]
fn an_entry_that_is_no_origin_fails_at_construction() {
    for entry in [
        "example.com",
        "https://example.com/app",
        "https://*.example.com",
        "",
    ] {
        let error = SessionRoutingLayer::new()
            .allow_origins([entry])
            .unwrap_err();
        assert!(error.to_string().contains(&format!("{entry:?}")));
    }
}

#[tokio::test]
async fn row_2_routes_grpc_by_its_headers() {
    let rig = Rig::new(SessionRoutingLayer::new().max_body(200), Mock::stateless());
    let id = rig.open_as(|draft| draft.by("ann")).await;
    let grpc = || {
        rig.post("x".repeat(999))
            .header("content-type", "application/grpc+proto")
    };

    assert_eq!(grpc().await.status, 202);
    assert!(rig.mock.last().session().is_none());
    assert_eq!(grpc().on(&id).by("ann").await.status, 202);
    assert_eq!(rig.mock.last().session().unwrap().id(), id);
    assert_eq!(rig.mock.last().info().client_name(), Some("editor"));

    rig.mock.take_seen();
    for refused in [grpc().on("stale").await, grpc().on(&id).by("bob").await] {
        assert_eq!(refused.status, 200);
        assert_eq!(refused.headers["grpc-status"], "5");
        assert_eq!(refused.headers["content-type"], "application/grpc+proto");
    }
    assert!(rig.mock.seen().is_empty());
}

#[tokio::test]
async fn row_3_passes_other_methods_without_the_unchecked_id() {
    let rig = Rig::stateless();
    assert_eq!(
        rig.request(Method::PUT, "raw").on("unchecked").await.status,
        202
    );
    assert_eq!(rig.mock.last().body, "raw");
    assert_eq!(rig.mock.last().header(ID), None);
}

#[tokio::test]
async fn row_5_refuses_repeated_keys_and_long_batches_even_on_a_session() {
    let rig = Rig::stateless();
    let id = rig.open().await;
    rig.mock.take_seen();
    for (key, body) in [
        (
            "method",
            r#"{"id":7,"method":"ping","method":"initialize"}"#,
        ),
        (
            "params",
            r#"{"id":7,"method":"x","params":null,"params":{}}"#,
        ),
        (
            "name",
            r#"{"id":7,"method":"x","params":{"name":"a","name":"b"}}"#,
        ),
    ] {
        let reply = rig.post(body).on(&id).await;
        reply.assert_refused(400, -32600, key);
        assert_eq!(reply.json()["id"], 7);
    }
    let reply = rig.post(r#"{"id":1,"id":2}"#).on(&id).await;
    reply.assert_refused(400, -32600, "id");
    assert_eq!(reply.json()["id"], json!(null));

    let batch = |len| json!(vec![message("ping", json!({})); len]).to_string();
    rig.post(batch(1025))
        .on(&id)
        .await
        .assert_refused(400, -32600, "1024");
    assert!(rig.mock.seen().is_empty());
    assert_eq!(rig.post(batch(1024)).on(&id).await.status, 200);
    let unread_twice = r#"{"id":1,"method":"x","params":{"arguments":{"a":1,"a":2}}}"#;
    rig.post(unread_twice).on(&id).await.assert_served();
}

#[tokio::test(start_paused = true)]
async fn rows_6_and_10_have_no_session_in_either_direction() {
    let rig = Rig::stateful();
    let id = rig.open().await;
    let legacy_meta = json!({"_meta": {"io.modelcontextprotocol/protocolVersion": "1999-01-01"}});
    for draft in [
        rig.call("tools/list", modern("a")),
        rig.call("tools/list", modern("a")).on(&id),
        rig.call("tools/list", modern("a")).on("stale"),
        rig.call("tools/list", json!({}))
            .header(VERSION, "2026-07-28"),
        rig.post("{broken").header(VERSION, "2026-07-28"),
        rig.call("server/discover", json!({})),
        rig.call("tools/list", legacy_meta.clone()),
    ] {
        let reply = draft.await;
        assert!(reply.status.is_success() && !reply.headers.contains_key(ID));
        let seen = rig.mock.last();
        assert!(seen.header(ID).is_none() && seen.session().is_none());
        settle().await;
        assert_eq!(
            rig.mock.open_sessions(),
            1,
            "the stray inner id is released"
        );
    }
    rig.call("server/discover", json!({}))
        .on("stale")
        .await
        .assert_unknown();
    rig.call("tools/list", legacy_meta)
        .on("stale")
        .await
        .assert_unknown();
}

#[tokio::test]
async fn require_sessions_refuses_the_sessionless() {
    let rig = Rig::new(
        SessionRoutingLayer::new().require_sessions(),
        Mock::stateless(),
    );
    for method in ["server/discover", "tools/list"] {
        rig.call(method, modern("a"))
            .await
            .assert_refused(400, -32600, "initialize");
    }
    let grpc = rig
        .post("")
        .header("content-type", "application/grpc")
        .await;
    assert_eq!(grpc.headers["grpc-status"], "5");
    assert!(rig.mock.seen().is_empty());
    rig.ping(&rig.open().await).await.assert_served();
}

#[tokio::test]
async fn row_7_resumes_whatever_the_body() {
    let rig = Rig::stateless();
    let id = rig.open().await;
    let again = initialize("again").to_string();
    for body in [
        &b"{ \"method\" : \"ping\" }\r\n"[..],
        b"",
        b"\xff",
        b"[]",
        again.as_bytes(),
    ] {
        assert!(
            rig.post(in_frames(body, 3))
                .on(&id)
                .await
                .status
                .is_success()
        );
        let seen = rig.mock.last();
        assert_eq!(seen.body, body);
        assert_eq!(seen.header(ID), Some(&*id));
        assert_eq!(seen.session().unwrap().id(), id);
    }
    assert_eq!(rig.sessions.count(), 1);
}

#[tokio::test]
async fn row_9_creates_with_no_id_or_an_unknown_one() {
    let rig = Rig::stateless();
    let mut ping = message("ping", json!({}));
    ping["id"] = json!("other");
    for draft in [
        rig.initialize("a"),
        rig.initialize("a").on(""),
        rig.initialize("a").on("chosen-by-the-client-0123456789a"),
        rig.post(json!([ping, initialize("a")]).to_string()),
    ] {
        let id = draft.await.id();
        assert_eq!(rig.mock.last().header(ID), None);
        assert!(id.len() >= 32 && !id.starts_with("chosen"));
        rig.ping(&id).await.assert_served();
        assert_eq!(rig.mock.last().info().server_name(), Some("mock"));
    }
    assert_eq!(rig.sessions.count(), 4);
}

#[tokio::test]
async fn row_11_allows_only_post_without_an_id() {
    let rig = Rig::stateless();
    for draft in [rig.request(Method::GET, ()), rig.delete("")] {
        let reply = draft.await;
        reply.assert_refused(405, -32600, "POST");
        assert_eq!(reply.headers["allow"], "POST");
    }
}

#[tokio::test]
async fn row_12_refuses_the_rest_and_echoes_the_id_as_written() {
    let rig = Rig::stateless();
    for draft in [
        rig.call("ping", json!({})),
        rig.ping("stale"),
        rig.get("stale"),
        rig.delete("stale"),
        rig.get("").header(ID, b"\xff"),
        rig.post("[]"),
        rig.post("42"),
        rig.post(r#"{"method":["initialize"]}"#),
    ] {
        draft.await.assert_unknown();
    }
    for (id, echo) in [
        ("1.50", "1.50"),
        (
            "123456789012345678901234567890",
            "123456789012345678901234567890",
        ),
        (r#""\u0041\"""#, r#""\u0041\"""#),
        ("{}", "null"),
    ] {
        let reply = rig.post(format!(r#"{{"id":{id},"method":"ping"}}"#)).await;
        assert!(
            reply.text.contains(&format!(r#""id":{echo},"#)),
            "{reply:?}"
        );
    }
    assert!(rig.mock.seen().is_empty());
    assert_eq!(rig.sessions.count(), 0);
}

#[tokio::test]
async fn copies_of_the_header_are_one_unless_they_differ() {
    let rig = Rig::stateless();
    let id = rig.open().await;
    for draft in [
        rig.ping(&id).on(&id),
        rig.ping(&format!("{id}, {id}")),
        rig.ping("").on(&id),
        rig.ping(&id).on(""),
    ] {
        draft.await.assert_served();
        let seen = rig.mock.last().parts.headers;
        assert_eq!(Vec::from_iter(seen.get_all(ID)), [&id]);
    }
    for draft in [rig.ping(&id).on("other"), rig.get(&format!("{id},other"))] {
        draft.await.assert_refused(400, -32600, "differing");
    }
}

#[tokio::test]
async fn a_path_narrows_the_layer_by_whole_segments() {
    let rig = Rig::new(SessionRoutingLayer::new().path("/mcp/"), Mock::stateless());
    for inside in ["/mcp", "/mcp/", "/mcp/v1?x=1"] {
        rig.ping("stale").at(inside).await.assert_unknown();
    }
    for outside in ["/", "/mcpx", "/api/mcp"] {
        let draft = rig.ping("stale").header("origin", "https://other.example");
        draft.at(outside).await.assert_served();
        assert_eq!(rig.mock.last().header(ID), Some("stale"));
    }
}

#[test]
fn the_pure_functions_decide_rows_7_9_and_12() {
    let decide = |id, body: &str| decide_post_route(id, |id| id != "old", body.as_bytes());
    let opening = initialize("a").to_string();
    assert_eq!(decide(Some("a"), &opening), PostRoute::Resume("a"));
    assert_eq!(decide(Some("a"), "{"), PostRoute::Resume("a"));
    for id in [None, Some(""), Some("old")] {
        assert_eq!(decide(id, &opening), PostRoute::Create);
        assert_eq!(
            decide(id, r#"{"method":"ping"}"#),
            PostRoute::UnknownSession
        );
    }
    assert!(is_initialize_request(
        format!("\u{feff}[1,{opening}]").as_bytes()
    ));
    assert!(!is_initialize_request(
        br#"{"params":{"method":"initialize"}}"#
    ));
}
