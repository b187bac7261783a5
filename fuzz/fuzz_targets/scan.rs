//! A POST body is routed and described as its `Value` says, and arrives byte for byte.
//!
//! Input: a byte of flags, a byte that cuts the frames, and the body.

#![no_main]

use mcp_sessions::{
    AnalyticsLayer, MODERN_PROTOCOL_REVISION, Session, SessionInfo, SessionRoutingLayer,
    analytics::Era, is_initialize_request, is_modern_era_request,
};
use mcp_sessions_fuzz::{json::*, rig::*};
use serde_json::Value;
use tower::Layer;

const META_VERSION: &str = "io.modelcontextprotocol/protocolVersion";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // We read past a second byte order mark, as an inner service that drops its own would.
    if let [flags, cuts, body @ ..] = input
        && !body.starts_with("\u{feff}\u{feff}".as_bytes())
    {
        run(check(*flags, *cuts, body));
    }
});

#[derive(Debug, PartialEq)]
enum Route {
    Resume,
    Create,
    Sessionless,
    Refused(u16, i64),
}

async fn check(flags: u8, cuts: u8, body: &[u8]) {
    let (has_id, is_known) = (flags & 3 != 0, flags & 3 == 1);
    let header = (flags & 12 == 12).then_some(MODERN_PROTOCOL_REVISION);
    let inner = Inner::agreeable();
    let alone = AnalyticsLayer::new().layer(inner.clone());
    let both = SessionRoutingLayer::new().layer(alone.clone());
    let id = match is_known {
        true => id_of(&send(&both, post(whole(INITIALIZE), &[])).await).to_owned(),
        false => "x".repeat(32),
    };
    let headers = [
        (ID, has_id.then_some(&*id)),
        ("mcp-protocol-version", header),
    ];

    send(&alone, post(framed(body, cuts), &headers)).await;
    let unrouted = inner.take().expect("analytics refuses nothing");
    assert_eq!(unrouted.body, without_bom(body));

    let reply = send(&both, post(framed(body, cuts), &headers)).await;
    let route = match inner.take() {
        Some(seen) => {
            assert_eq!(seen.body, without_bom(body));
            match seen.parts.extensions.get::<Session>() {
                Some(session) if session.id() == id => Route::Resume,
                Some(_) => Route::Create,
                None => Route::Sessionless,
            }
        }
        None => {
            // Not as a `Value`, since the id is echoed even if it is odd.
            assert!(!matches!(Parsed::of(reply.body()), Parsed::NotJson));
            let text = str::from_utf8(reply.body()).unwrap();
            let code = &text[text.rfind(r#""error":{"code":"#).unwrap() + 16..][..6];
            Route::Refused(reply.status().as_u16(), code.parse().unwrap())
        }
    };

    let value = match Parsed::of(without_bom(body)) {
        Parsed::Plain(value) => value,
        Parsed::Odd => return,
        Parsed::NotJson => {
            let expected = match header {
                Some(_) => Route::Sessionless,
                None if is_known => Route::Resume,
                None => Route::Refused(400, -32700),
            };
            // A repeated key can come before the bad syntax.
            assert!(
                route == expected || route == Route::Refused(400, -32600),
                "{route:?}"
            );
            return assert!(!is_initialize_request(body));
        }
    };
    let messages = members(&value);
    if messages.len() > MAX_BATCH {
        return assert_eq!(route, Route::Refused(400, -32600));
    }
    let initialize = messages.iter().find(|m| m["method"] == "initialize");
    let params = &initialize.or(messages.first()).unwrap_or(&Value::Null)["params"];
    let version = (text(&params["protocolVersion"]))
        .or(text(&params["_meta"][META_VERSION]))
        .or(header);
    let is_modern = version.is_some_and(is_modern);
    let needs_none = |m: &Value| {
        m["method"] == "server/discover" || text(&m["params"]["_meta"][META_VERSION]).is_some()
    };
    let expected = match initialize {
        None if is_modern => Route::Sessionless,
        _ if is_known => Route::Resume,
        Some(_) => Route::Create,
        None if !has_id && messages.iter().any(needs_none) => Route::Sessionless,
        None => Route::Refused(404, -32001),
    };
    assert_eq!(route, expected);
    assert_eq!(is_initialize_request(body), initialize.is_some());
    assert_eq!(is_modern_era_request(body, header), is_modern);
    assert_eq!(unrouted.info().era() == Era::Modern, is_modern);
    assert_eq!(unrouted.info().protocol_version(), version.map(fact));
    check_client(unrouted.info(), params);
    if let Route::Refused(..) = route {
        let id = Some(&value["id"]).filter(|id| id.is_string() || id.is_number());
        assert_eq!(&json_of(&reply)["id"], id.unwrap_or(&Value::Null));
    }
}

fn is_modern(version: &str) -> bool {
    let shape = version.replace(|c: char| c.is_ascii_digit(), "0");
    version == "draft" || (shape == "0000-00-00" && version >= MODERN_PROTOCOL_REVISION)
}

fn check_client(info: &SessionInfo, params: &Value) {
    let meta = &params["_meta"]["io.modelcontextprotocol/clientInfo"];
    let said = |key| {
        text(&meta[key])
            .or(text(&params["clientInfo"][key]))
            .map(fact)
    };
    assert_eq!(info.client_name(), said("name"));
    assert_eq!(info.client_version(), said("version"));
}
