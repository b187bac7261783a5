//! Records as format 1 wrote them. Every release must open these: never edit the fixture.

mod fixture;

use std::{collections::BTreeMap, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use fixture::*;
use mcp_sessions::{
    Principal, SessionRoutingLayer,
    store::{Expiry, Head, Key, Kind, MemoryStore, Record, SessionStore, Tag},
};
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize)]
struct Stored {
    id: String,
    key: String,
    holder: Option<String>,
    body: String,
    fields: BTreeMap<String, String>,
}

fn bytes(text: &str) -> bytes::Bytes {
    BASE64_STANDARD.decode(text).unwrap().into()
}

fn tag(text: &str) -> Tag {
    bytes(text)[..].try_into().unwrap()
}

/// A replica whose store holds the named record, and that record's session id.
async fn replica(name: &str, mock: Mock) -> (Rig, String) {
    let all = include_str!("formats/sessions-1.json");
    let stored = serde_json::from_str::<BTreeMap<&str, Stored>>(all)
        .unwrap()
        .remove(name)
        .unwrap();
    let (store, kind) = (MemoryStore::new(), Kind::Session);
    let key = Key {
        kind,
        tag: tag(&stored.key),
    };
    let head = Head {
        holder: stored.holder.as_deref().map(tag),
        body: bytes(&stored.body),
    };
    let hour = Duration::from_secs(3600);
    assert!(
        store
            .create(key, head, Expiry::new(hour, hour))
            .await
            .unwrap()
    );
    for (field, value) in &stored.fields {
        assert!(
            store
                .put(key, Record::FIRST_EPOCH, tag(field), Some(bytes(value)))
                .await
                .unwrap()
        );
    }
    let routing = SessionRoutingLayer::new().bind_to_authorization().restore();
    (Rig::new(routing.store(store), mock), stored.id)
}

#[tokio::test]
async fn a_portable_session_opens_with_its_owner_and_values() {
    let (rig, id) = replica("portable", Mock::stateless()).await;
    rig.ping(&id).by("bob").await.assert_unknown();
    rig.ping(&id).by("ann").await.assert_served();
    let session = rig.mock.last().session().unwrap();
    let facts = json!({"protocol_version": "2025-11-25", "client_name": "editor",
        "client_version": "1.2", "server_name": "mock", "server_version": "9"});
    assert_eq!(json!(session.handshake()), facts);
    assert_eq!(session.get("a\0\"🦀").await.unwrap(), Some([1, 2]));
    session.remove("a\0\"🦀").await.unwrap();
    assert_eq!(session.get::<[u8; 2]>("a\0\"🦀").await.unwrap(), None);

    let (rig, _) = replica("portable", Mock::stateless()).await;
    assert_eq!(
        rig.sessions
            .end_all_of(&Principal::new("ann"))
            .await
            .unwrap(),
        1
    );
}

#[tokio::test]
async fn owners_by_jwt_and_by_key_open() {
    for (name, credential) in [
        ("jwt", "Bearer e30.eyJpc3MiOiJhIiwic3ViIjoiYiJ9.x"),
        ("key", "Bearer k"),
    ] {
        let (rig, id) = replica(name, Mock::stateless()).await;
        rig.ping(&id).await.assert_unknown();
        rig.ping(&id)
            .header("authorization", credential)
            .await
            .assert_served();
    }
}

#[tokio::test(start_paused = true)]
async fn a_pinned_session_is_taken_over_and_restored() {
    let (rig, id) = replica("pinned", Mock::stateful()).await;
    rig.ping(&id).await.assert_served();
    let seen = rig.mock.seen();
    assert_eq!(seen[0].header(ID), Some("inner-secret-1"));
    assert_eq!(seen[1].json(), initialize("editor"));
    assert_eq!(seen[3].json()["params"], json!({"level": "error"}));
    assert_eq!(seen[4].json()["params"], json!({"uri": "file:///a"}));
}
