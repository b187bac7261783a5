//! A watched response keeps its bytes, and each message yields one event with the right outcome.
//!
//! Input: a byte of flags, a byte that cuts the frames, and the response's body.

#![no_main]

use std::sync::{LazyLock, Mutex};

use mcp_sessions::{
    AnalyticsLayer, MODERN_PROTOCOL_REVISION, SessionRoutingLayer,
    analytics::{Capture, Event, MessageEvent, Outcome},
};
use mcp_sessions_fuzz::{json::*, rig::*, sse};
use serde_json::{Value, json};
use tower::Layer;

static EVENTS: Mutex<Vec<MessageEvent>> = Mutex::new(Vec::new());

/// Shared, since it starts threads. Capture takes each answer through redaction too.
static ANALYTICS: LazyLock<AnalyticsLayer> = LazyLock::new(|| {
    let layer = AnalyticsLayer::new().capture(Capture::new().results().errors());
    layer.sink(|event: &Event| {
        if let Event::Message(message) = event {
            EVENTS.lock().unwrap().push(message.clone());
        }
    })
});

static ROUTING: LazyLock<SessionRoutingLayer> = LazyLock::new(SessionRoutingLayer::new);

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let [flags, cuts, body @ ..] = input {
        run(check(*flags, *cuts, body));
    }
});

async fn check(flags: u8, cuts: u8, body: &[u8]) {
    let (is_sse, is_batch, is_failure) = (flags & 1 != 0, flags & 2 != 0, flags & 12 == 12);
    let calls = json!([
        {"id": 1, "method": "tools/call"},
        {"id": "a", "method": "tools/list"},
        {"id": 2, "method": "resources/read"},
        {"method": "notifications/progress"},
    ]);
    let request = if is_batch {
        &calls
    } else {
        &calls[usize::from(flags >> 4 & 1)]
    };
    let (status, answer) = (if is_failure { 500 } else { 200 }, body.to_vec());
    let inner = Inner::new(move |_| response(status, is_sse, framed(&answer, cuts)));
    let app = ROUTING.layer(ANALYTICS.layer(inner));
    let modern = [("mcp-protocol-version", Some(MODERN_PROTOCOL_REVISION))];
    let reply = send(&app, post(whole(request.to_string()), &modern)).await;
    assert_eq!(reply.body(), body);

    assert!(ANALYTICS.flush().await);
    let events = std::mem::take(&mut *EVENTS.lock().unwrap());
    assert_eq!(events.len(), members(request).len());
    let answers = answers(body, is_sse);
    for call in members(request) {
        let event = events
            .iter()
            .find(|event| call["method"] == event.method)
            .unwrap();
        let Some(answers) = &answers else { continue };
        let answer =
            (answers.iter()).find(|answer| !is_batch || is_same_id(&answer["id"], &call["id"]));
        let (outcome, code) = match call.get("id") {
            None => (Outcome::Ok, None),
            Some(_) => answer.map_or((Outcome::Unknown, None), verdict),
        };
        assert_eq!(
            event.outcome,
            if is_failure {
                Outcome::HttpError
            } else {
                outcome
            }
        );
        // `Value` reads -0 as a float.
        assert_eq!(event.error_code.unwrap_or(0), code.unwrap_or(0));
    }
}

/// `None` if any text is odd.
fn answers(body: &[u8], is_sse: bool) -> Option<Vec<Value>> {
    let mut answers = Vec::new();
    for text in sse::texts(body, is_sse) {
        match Parsed::of(&text) {
            Parsed::Plain(value) if members(&value).len() <= MAX_BATCH => {
                answers.extend_from_slice(members(&value));
            }
            Parsed::Odd => return None,
            Parsed::Plain(_) | Parsed::NotJson => {}
        }
    }
    answers.retain(|answer| !answer["result"].is_null() || !answer["error"].is_null());
    Some(answers)
}

fn verdict(answer: &Value) -> (Outcome, Option<i64>) {
    let outcome = match &answer["result"] {
        _ if !answer["error"].is_null() => Outcome::RpcError,
        result if result["isError"] == true => Outcome::ToolError,
        result if result["resultType"] == "input_required" => Outcome::InputRequired,
        _ => Outcome::Ok,
    };
    (outcome, answer["error"]["code"].as_i64())
}
