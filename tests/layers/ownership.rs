//! To anyone but its owner, a session's id is unknown.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::StatusCode;
use mcp_sessions::{Principal, SessionRoutingLayer};
use serde_json::{Value, json};

use crate::fixture::*;

fn bearer(claims: Value) -> impl Fn(Draft) -> Draft {
    let payload = BASE64_URL_SAFE_NO_PAD.encode(claims.to_string());
    move |draft| draft.header("authorization", format!("bearer e30.{payload}.signature"))
}

#[tokio::test(start_paused = true)]
async fn strangers_disturb_nothing() {
    let routing = SessionRoutingLayer::new().idle_timeout(Duration::from_secs(10));
    let rig = Rig::new(routing, Mock::stateful());
    let id = rig.open_as(|draft| draft.by("ann")).await;
    rig.mock.take_seen();
    pass(6).await;
    for draft in [
        rig.ping(&id),
        rig.ping(&id).by("bob"),
        rig.get(&id).by("bob"),
        rig.delete(&id).by("bob"),
        bearer(json!({"sub": "ann"}))(rig.ping(&id)),
    ] {
        draft.await.assert_unknown();
    }
    assert!(rig.mock.seen().is_empty());
    assert_ne!(rig.initialize("a").on(&id).by("bob").await.id(), id);
    assert_eq!(rig.closed(), []);
    pass(5).await;
    assert_eq!(rig.closed()[0].0, id, "they did not keep it alive either");
}

#[tokio::test]
async fn a_callback_can_name_the_principal() {
    let routing = SessionRoutingLayer::new()
        .principal(|parts| Some(Principal::new(parts.headers.get("x-user")?.to_str().ok()?)));
    let rig = Rig::new(routing, Mock::stateless());
    let id = rig.open_as(|draft| draft.header("x-user", "ann")).await;
    assert_eq!(rig.mock.last().info().user_id(), Some("ann"));
    rig.ping(&id).header("x-user", "bob").await.assert_unknown();
    rig.ping(&id)
        .header("x-user", "bob")
        .by("ann")
        .await
        .assert_served();
    rig.call("tools/list", modern("a"))
        .header("x-user", "bob")
        .await;
    assert_eq!(rig.mock.last().info().user_id(), Some("bob"));
}

#[tokio::test]
async fn a_jwt_owns_by_issuer_and_subject_across_refreshes() {
    let rig = Rig::stateless();
    for (subject, other) in [
        (json!("ann"), json!("bob")),
        (json!(7), json!(8)),
        (json!("x".repeat(999)), json!("x".repeat(1000))),
    ] {
        let id = rig
            .open_as(bearer(json!({"iss": "a", "sub": subject, "exp": 1})))
            .await;
        assert_eq!(
            rig.mock.last().info().user_id(),
            None,
            "claims are unverified"
        );
        let refreshed = bearer(json!({"exp": 2, "sub": subject, "iss": "a"}));
        refreshed(rig.ping(&id)).await.assert_served();
        bearer(json!({"iss": "b", "sub": subject}))(rig.ping(&id))
            .await
            .assert_unknown();
        bearer(json!({"iss": "a", "sub": other}))(rig.ping(&id))
            .await
            .assert_unknown();
        rig.ping(&id).await.assert_unknown();
    }
}

#[tokio::test]
async fn an_opaque_token_owns_only_if_asked_to() {
    let key = |key: &'static str| move |draft: Draft| draft.header("authorization", key);
    let unbound = Rig::stateless();
    let id = unbound.open_as(key("Bearer one")).await;
    key("Bearer two")(unbound.ping(&id)).await.assert_served();

    let bound = Rig::new(
        SessionRoutingLayer::new().bind_to_authorization(),
        Mock::stateless(),
    );
    let id = bound.open_as(key("Bearer one")).await;
    key("Bearer two")(bound.ping(&id)).await.assert_unknown();
    key("Bearer one")(bound.ping(&id)).await.assert_served();
}

#[tokio::test(start_paused = true)]
async fn the_first_owner_to_be_served_claims_a_session_for_good() {
    let rig = Rig::stateless();
    let id = rig.open().await;
    let mut earlier = rig.get(&id).stream().await.into_body();

    rig.mock.script(|_| Some(StatusCode::UNAUTHORIZED));
    assert_eq!(rig.ping(&id).by("mallory").await.status, 401);
    rig.mock.unscript();
    assert_eq!(next_text(&mut earlier).await.unwrap(), ":\n\n");

    let mut own = rig.get(&id).by("ann").stream().await.into_body();
    assert_eq!(next_text(&mut earlier).await, None);
    assert_eq!(next_text(&mut own).await.unwrap(), ":\n\n");
    rig.ping(&id).await.assert_unknown();
    rig.ping(&id).by("mallory").await.assert_unknown();
    assert_eq!(
        rig.sessions
            .end_all_of(&Principal::new("ann"))
            .await
            .unwrap(),
        1
    );
    assert_eq!(next_text(&mut own).await, None);
}
