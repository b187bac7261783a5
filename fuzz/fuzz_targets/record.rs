//! Whatever a store holds, nothing panics, and a record that cannot be read is never "unknown".
//!
//! Input: a byte of flags, and then a record's head and one of its fields, between NULs.

#![no_main]

use std::time::Duration;

use bytes::Bytes;
use chacha20poly1305::{
    KeyInit, XChaCha20Poly1305,
    aead::{Aead, Payload},
};
use http::Method;
use mcp_sessions::{
    AnalyticsLayer, Session, SessionRoutingLayer,
    store::{Expiry, Head, Key, Kind, MemoryStore, Record, SessionStore, Tag, Touch},
};
use mcp_sessions_fuzz::{json::*, rig::*};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tower::Layer;

const SESSION: &str = "0123456789abcdefghijklmnopqrstuv";
const FIELD: Tag = [7; 32];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let [flags, rest @ ..] = input {
        // A paused clock, since a takeover waits out a lease.
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_time().start_paused(true).build().unwrap();
        runtime.block_on(check(*flags, sections(rest)));
    }
});

/// Format 1.
fn seal(place: &[u8], plain: &[u8]) -> Bytes {
    let mut key = Sha256::new();
    for part in ["mcp-sessions seal", SESSION] {
        key.update((part.len() as u64).to_be_bytes());
        key.update(part);
    }
    let (cipher, nonce) = (XChaCha20Poly1305::new(&key.finalize().0.into()), [0; 24]);
    let sealed = cipher.encrypt(
        &nonce.into(),
        Payload {
            msg: plain,
            aad: place,
        },
    );
    [&[1], &nonce[..], &sealed.unwrap()].concat().into()
}

async fn check(flags: u8, [head, field]: [&[u8]; 2]) {
    let (is_head_raw, is_field_raw) = (flags & 1 != 0, flags & 2 != 0 && !field.is_empty());
    let stored = |is_raw, place, bytes| match is_raw {
        true => Bytes::copy_from_slice(bytes),
        false => seal(place, bytes),
    };
    let (store, hour) = (MemoryStore::new(), Duration::from_secs(3600));
    let key = Key {
        kind: Kind::Session,
        tag: Sha256::digest(SESSION).0,
    };
    let (holder, body) = (None, stored(is_head_raw, &[], head));
    assert!(
        store
            .create(key, Head { holder, body }, Expiry::new(hour, hour))
            .await
            .unwrap()
    );
    let value = (!field.is_empty()).then(|| stored(is_field_raw, &FIELD, field));
    assert!(
        store
            .put(key, Record::FIRST_EPOCH, FIELD, value)
            .await
            .unwrap()
    );
    let contents = async || {
        let record = store.load(key, Touch::Peek).await.unwrap();
        record.map(|record| (record.epoch, record.head, record.fields))
    };
    let before = contents().await;

    let inner = Inner::agreeable();
    let routing = SessionRoutingLayer::new().restore().store(store.clone());
    let app = routing.layer(AnalyticsLayer::new().layer(inner.clone()));
    let ping = || post(whole(PING), &[(ID, Some(SESSION))]);
    let reply = send(&app, ping()).await;
    let is_served = json_of(&reply).get("result").is_some();
    let is_unavailable = json_of(&reply)["error"]["code"] == -32603;
    if is_served {
        let seen = inner.take().unwrap();
        let session = seen.parts.extensions.get::<Session>().unwrap();
        _ = session.get::<Value>("k").await;
        session.remove("k").await.unwrap();
    }
    let mut delete = ping();
    *delete.method_mut() = Method::DELETE;
    assert_eq!(send(&app, delete).await.status() == 204, is_served);
    assert_eq!(contents().await, before.filter(|_| !is_served));

    let is_broken = |bytes| matches!(Parsed::of(bytes), Parsed::NotJson);
    let is_text = str::from_utf8(head).is_ok();
    if is_head_raw
        || is_field_raw
        || (is_text && is_broken(head))
        || (!field.is_empty() && is_broken(field))
    {
        assert!(is_unavailable, "{reply:?}");
    } else if let Parsed::Plain(head) = Parsed::of(head) {
        // serde also reads a struct from an array.
        let is_owned = !head["owner"].is_null() || !head[1].is_null();
        assert!(is_unavailable || is_served != is_owned, "{reply:?}");
    }
}
