//! What the durable store writes, and what it will open.

use std::error::Error;

use base64::{Engine, prelude::BASE64_STANDARD};
use mcp_sessions::store::{Expiry, Head, Key, Kind, MemoryStore, SessionStore};
use mcp_sessions::{Principal, apps::*};
use serde_json::Value;

use crate::rig::*;

/// Every release must open these: never edit the fixture.
#[tokio::test]
async fn opens_threads_that_format_1_wrote() {
    let records: Vec<Value> =
        serde_json::from_str(include_str!("../formats/threads-1.json")).unwrap();
    assert_eq!(records.len(), 2);
    for record in records {
        let bytes = |name| {
            BASE64_STANDARD
                .decode(record[name].as_str().unwrap())
                .unwrap()
        };
        let (backend, kind, tag) = (
            MemoryStore::new(),
            Kind::Thread,
            bytes("key").try_into().unwrap(),
        );
        let (holder, body) = (None, bytes("body").into());
        let created = backend.create(
            Key { kind, tag },
            Head { holder, body },
            Expiry::new(HOUR, HOUR),
        );
        assert!(created.await.unwrap());

        let store = DurableMcpSessionStore::new(backend, &[7; 32]);
        let owner = record["owner"].as_str().map(Principal::new);
        let (id, principal) = (record["thread"].as_str().unwrap(), owner.as_ref());
        for (server_id, server) in record["servers"].as_object().unwrap() {
            let found = store.get(Thread { id, principal }, Some(server_id)).await;
            assert_eq!(&serde_json::to_value(found.unwrap()).unwrap(), server);
        }
    }
}

#[tokio::test]
async fn the_wrong_key_is_an_error_and_not_a_miss() {
    let (backend, mock) = (
        std::sync::Arc::new(MemoryStore::new()),
        crate::mock::Mock::start().await,
    );
    let [right, wrong] = [1, 2].map(|key| DurableMcpSessionStore::new(backend.clone(), &[key; 32]));
    right
        .set("t".into(), sole(mock.descriptor()))
        .await
        .unwrap();

    let calls = host(mock.descriptor()).store(wrong).build().unwrap();
    let error = call(&calls, "t", "echo").await.unwrap_err();
    assert_eq!(
        error.to_string(),
        "The thread's servers could not be looked up"
    );
    assert!(
        error
            .source()
            .unwrap()
            .to_string()
            .contains("sealed under another key")
    );
    assert_eq!(
        mock.served("initialize"),
        0,
        "the registry is no fallback for an error"
    );
}

#[tokio::test]
async fn a_thread_too_large_to_store_is_refused() {
    let store = DurableMcpSessionStore::new(MemoryStore::new(), &[7; 32]);
    let set = store
        .set("t".into(), sole(http(&"x".repeat(300_000))))
        .await;
    assert!(
        set.unwrap_err()
            .to_string()
            .contains("may take 262144 bytes")
    );
}
