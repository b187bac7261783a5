//! A session opened with one bearer token is open to another just when their claims agree.
//!
//! Input: a byte that says whether they are payloads or whole headers, and the two, between NULs.

#![no_main]

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD_INDIFFERENT as BASE64};
use mcp_sessions::SessionRoutingLayer;
use mcp_sessions_fuzz::{json::*, rig::*};
use serde_json::Value;
use tower::Layer;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let [kind, rest @ ..] = input {
        let headers = sections(rest).map(|part| match kind {
            b'h' => String::from_utf8_lossy(part).replace(char::is_control, ""),
            _ => format!("Bearer e30.{}.x", BASE64.encode(part)),
        });
        run(check(headers));
    }
});

async fn check([opener, other]: [String; 2]) {
    let app = SessionRoutingLayer::new().layer(Inner::agreeable());
    let opened = send(
        &app,
        post(whole(INITIALIZE), &[("authorization", Some(&opener))]),
    )
    .await;
    let ping = async |header| {
        let headers = [(ID, Some(id_of(&opened))), ("authorization", header)];
        send(&app, post(whole(PING), &headers)).await.status()
    };
    assert_eq!(ping(Some(&opener)).await, 200);
    let (anonymous, second) = (ping(None).await, ping(Some(&other)).await);
    if let (Ok(owner), Ok(caller)) = (claims(&opener), claims(&other)) {
        let status = |is_open| if is_open { 200 } else { 404 };
        assert_eq!(anonymous, status(owner.is_none()));
        assert_eq!(second, status(owner.is_none() || owner == caller));
    }
}

struct Odd;

/// The issuer and the subject.
fn claims(header: &str) -> Result<Option<(Option<String>, String)>, Odd> {
    let token = header
        .split_once(' ')
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let segments: Vec<_> = token.unwrap_or_default().1.split('.').collect();
    let [_, payload, _, ..] = segments[..] else {
        return Ok(None);
    };
    match Parsed::of(&BASE64.decode(payload).unwrap_or_default()) {
        Parsed::Plain(payload) => {
            let issuer = claim(&payload["iss"])?;
            Ok(claim(&payload["sub"])?.map(|subject| (issuer, subject)))
        }
        Parsed::Odd => Err(Odd),
        Parsed::NotJson => Ok(None),
    }
}

fn claim(value: &Value) -> Result<Option<String>, Odd> {
    match value.as_u64() {
        Some(number) => Ok(Some(number.to_string())),
        // We keep all of a long integer's digits, and `Value` does not.
        None if value.as_f64() > Some(1e19) => Err(Odd),
        None => Ok(text(value).map(String::from)),
    }
}
