//! A session header is read as PostHog's token just when it is one, and our own tokens read back.
//!
//! Input: a byte that says what the rest is: a token's JSON, a header, or a client's name.

#![no_main]

use base64::{Engine, alphabet::URL_SAFE, prelude::BASE64_URL_SAFE_NO_PAD};
use mcp_sessions::{AnalyticsLayer, SessionInfo, derive_session_id_from_mcp_session};
use mcp_sessions_fuzz::{json::*, rig::*};
use serde_json::{Value, json};
use tower::Layer;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    match input {
        [b'h', header @ ..] => run(read(&String::from_utf8_lossy(header))),
        [b'n', name @ ..] => run(round_trip(&String::from_utf8_lossy(name))),
        [_, json @ ..] => run(read(&BASE64_URL_SAFE_NO_PAD.encode(json))),
        [] => {}
    }
});

/// What a replica that has seen nothing else makes of the header.
async fn describe(header: &str) -> SessionInfo {
    let inner = Inner::agreeable();
    let app = AnalyticsLayer::new().layer(inner.clone());
    send(&app, post(whole(PING), &[(ID, Some(header))])).await;
    inner.take().unwrap().info().clone()
}

async fn read(header: &str) {
    if http::HeaderValue::from_bytes(header.as_bytes()).is_err() {
        return;
    }
    let info = describe(header).await;
    // Those are several ids, or none.
    if header.is_empty() || header.contains([',', ' ', '\t']) {
        return;
    }
    let bytes = decode(header).unwrap_or_default();
    let token = match Parsed::of(String::from_utf8_lossy(&bytes).as_bytes()) {
        Parsed::Plain(token) => token,
        Parsed::Odd => return,
        Parsed::NotJson => Value::Null,
    };
    let sid = text(&token["sid"]).filter(|sid| sid.encode_utf16().count() <= 128);
    let derived = derive_session_id_from_mcp_session(header);
    assert_eq!(info.session_id(), sid.unwrap_or(&derived));
    let said = |key| sid.and(text(&token[key])).map(kept);
    assert_eq!(info.client_name(), said("cn"));
    assert_eq!(info.client_version(), said("cv"));
    assert_eq!(info.protocol_version(), said("pv"));
}

async fn round_trip(name: &str) {
    let inner = Inner::agreeable();
    let app = AnalyticsLayer::new().layer(inner.clone());
    let params = json!({"clientInfo": {"name": name, "version": name}});
    let initialize = json!({"id": 1, "method": "initialize", "params": params});
    let reply = send(&app, post(whole(initialize.to_string()), &[])).await;
    let info = describe(id_of(&reply)).await;
    assert_eq!(info.session_id(), inner.take().unwrap().info().session_id());
    let name = Some(kept(name)).filter(|name| !name.is_empty());
    assert_eq!((info.client_name(), info.client_version()), (name, name));
    assert_eq!(info.protocol_version(), Some(LEGACY));
}

/// Base64url as Node reads it, which drops the bits that make no whole byte.
fn decode(header: &str) -> Option<Vec<u8>> {
    let digits = header.trim_end_matches('=');
    if header.len() > 4096 || header.len() - digits.len() > 2 {
        return None;
    }
    let (mut bytes, mut bits, mut count) = (Vec::new(), 0, 0);
    for digit in digits.chars() {
        (bits, count) = (bits << 6 | URL_SAFE.as_str().find(digit)?, count + 6);
        if count >= 8 {
            count -= 8;
            bytes.push((bits >> count) as u8);
        }
    }
    Some(bytes)
}

/// A token keeps 200 UTF-16 units of a fact.
fn kept(text: &str) -> &str {
    let mut text = fact(text);
    while text.encode_utf16().count() > 200 {
        text = &text[..text.floor_char_boundary(text.len() - 1)];
    }
    text
}
