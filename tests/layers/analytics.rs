//! `SessionInfo`: alone, and on either side of routing.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::StatusCode;
use mcp_sessions::{
    AnalyticsLayer, SessionInfo, SessionRoutingLayer,
    analytics::{Era, Identity, Source},
    derive_session_id_from_mcp_session,
};
use serde_json::{Value, json};
use tower::Layer;

use crate::fixture::*;

const HANDLE: &str = "0190f0e8-7a6b-7c3d-9e4f-5a6b7c8d9e0f";

fn alone(layer: AnalyticsLayer, mock: &Mock) -> App {
    App::new(layer.layer(mock.clone()))
}

#[tokio::test]
async fn either_order_gives_the_same_info() {
    for (mock, is_outside) in [
        (Mock::stateless(), false),
        (Mock::stateless(), true),
        (Mock::stateful(), false),
        (Mock::stateful(), true),
    ] {
        let routing = SessionRoutingLayer::new();
        let app = match is_outside {
            true => App::new(AnalyticsLayer::new().layer(routing.layer(mock.clone()))),
            false => App::both(&routing, &mock),
        };
        let id = app.open_as(|draft| draft.by("ann")).await;
        let mut expected = json!({
            "session_id": derive_session_id_from_mcp_session(&id),
            "source": "session", "era": "legacy", "protocol_version": "2025-11-25",
            "client_name": "editor", "client_version": "1.2",
            "server_name": "mock", "server_version": "9",
            "user_id": "ann", "conversation_id": null,
        });
        assert_eq!(json!(mock.last().info()), expected);
        (expected["server_name"], expected["server_version"]) = (Value::Null, Value::Null);
        assert_eq!(json!(mock.seen()[0].info()), expected, "during initialize");
    }
}

#[tokio::test]
async fn the_four_sources_in_order_of_precedence() {
    let rig = Rig::stateless();
    let id = rig.open().await;
    let info = async |params: &Value| -> SessionInfo {
        let draft = rig.call("tools/call", params.clone()).on(&id);
        draft
            .header("user-agent", "claude-code/2.0")
            .await
            .assert_served();
        rig.mock.last().info()
    };
    let mut params = json!({
        "arguments": {"conversation_id": HANDLE.to_uppercase()},
        "_meta": {"com.anthropic/session": "abc"},
    });
    let first = info(&params).await;
    assert_eq!(first.session_id(), "ses_6df45f0102a182bcd5e8dd5dad6c65a0");
    assert_eq!(
        (first.source(), first.conversation_id()),
        (Source::Conversation, Some(HANDLE))
    );
    assert_eq!(first.client_name(), Some("editor"));

    params["arguments"] = json!({"conversation_id": "made up"});
    let second = info(&params).await;
    assert_eq!(second.session_id(), "ses_54222375d4a88c9aa8e45441e7b912ca");
    assert_eq!(
        (second.source(), second.conversation_id()),
        (Source::Host, None)
    );

    params["_meta"] = json!({"io.modelcontextprotocol/clientInfo": {"name": "plug-in"}});
    let third = info(&params).await;
    assert_eq!(
        (third.source(), third.client_name()),
        (Source::Session, Some("plug-in"))
    );

    let (fourth, fifth) = (info(&modern("m")).await, info(&modern("m")).await);
    assert_eq!(
        (fourth.source(), fourth.era()),
        (Source::Generated, Era::Modern)
    );
    assert_eq!(
        (fourth.client_name(), fourth.server_name()),
        (Some("m"), None)
    );
    assert_ne!(fourth.session_id(), fifth.session_id());
}

#[tokio::test]
async fn a_token_carries_the_handshake_across_replicas_that_share_nothing() {
    let mock = Mock::stateless();
    let replica = || alone(AnalyticsLayer::new(), &mock);
    let asks_modern = json!({"protocolVersion": "2026-07-28", "clientInfo": {"name": "é"}});
    let token = replica().call("initialize", asks_modern).await.id();
    let opened = mock.last().info();
    let fields: Value =
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(&token).unwrap()).unwrap();
    assert_eq!(
        fields,
        json!({"sid": opened.session_id(), "cn": "é", "pv": "2025-11-25"})
    );

    replica().ping(&token).await.assert_served();
    let resumed = mock.last().info();
    assert_eq!(
        (resumed.session_id(), resumed.client_name()),
        (opened.session_id(), Some("é"))
    );

    replica().call("tools/list", modern("m")).on(&token).await;
    assert_eq!(mock.last().info().source(), Source::Generated);

    for answer in [
        json!({"error": {}}),
        json!({"result": {"protocolVersion": "2026-07-28"}}),
    ] {
        mock.script(move |_| Some(axum::Json(answer.clone())));
        assert!(!replica().initialize("a").await.headers.contains_key(ID));
    }
}

#[tokio::test(start_paused = true)]
async fn the_inner_services_id_is_kept_and_its_handshake_remembered() {
    let mock = Mock::stateful();
    let app = alone(AnalyticsLayer::new(), &mock);
    let id = app.open().await;
    assert_eq!(id, "inner-secret-1");
    let info = mock.last().info();
    assert_eq!(info.session_id(), derive_session_id_from_mcp_session(&id));
    assert_eq!(
        (info.client_name(), info.server_name()),
        (Some("editor"), Some("mock"))
    );
    for (hours, name) in [(23, Some("editor")), (23, Some("editor")), (25, None)] {
        pass(hours * 3600).await;
        app.ping(&id).await;
        assert_eq!(mock.last().info().client_name(), name);
    }
}

#[tokio::test(start_paused = true)]
async fn a_single_client_keeps_its_id_until_it_idles() {
    let mock = Mock::stateless();
    let app = alone(AnalyticsLayer::new().single_client(), &mock);
    for minutes in [0, 29, 29, 31] {
        pass(minutes * 60).await;
        app.call("tools/list", modern("m")).await;
    }
    let mut ids = Vec::from_iter(mock.seen().iter().map(|s| s.info().session_id().to_owned()));
    assert_eq!(ids[0], ids[2]);
    ids.dedup();
    assert_eq!(ids.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn it_never_refuses_or_changes_a_request() {
    let mock = Mock::stateless();
    let layer = AnalyticsLayer::new()
        .max_body(100)
        .identify(|_| panic!("a bug"));
    let app = alone(layer, &mock);
    let large = initialize(&"x".repeat(200)).to_string();
    for body in [large.as_bytes(), b"", b"\xff", br#"{"id":1,"id":2}"#] {
        assert!(app.post(in_frames(body, 7)).await.status.is_success());
        assert_eq!(mock.last().body, body);
        assert_eq!(mock.last().info().source(), Source::Generated);
    }

    let (sender, body) = channel();
    tokio::spawn(async move {
        sender.send("[1,").unwrap();
        pass(90).await;
        sender.send("2]").unwrap();
    });
    assert_eq!(app.post(body).await.status, StatusCode::OK);
    assert_eq!(mock.last().body, "[1,2]");
}

#[tokio::test]
async fn identify_names_the_user_within_the_path() {
    let mock = Mock::stateless();
    let user = Identity::new("u-1")
        .with_property("plan", "pro")
        .with_group("org", "acme");
    let named = user.clone();
    let app = alone(
        AnalyticsLayer::new()
            .path("mcp")
            .identify(move |_| Some(named.clone())),
        &mock,
    );
    app.ping("").by("ann").await;
    assert_eq!(mock.last().info().user(), Some(&user));
    app.ping("").at("/rest").await;
    assert!(mock.last().parts.extensions.get::<SessionInfo>().is_none());
}
