//! Schemas, arguments and results are edited as their `Value`s would be, and nothing else changes.
//!
//! Input: a byte of flags, a byte that cuts the frames, and then, between NULs, the response to
//! `tools/list`, the arguments of a call to the tool `t`, and the response to that call.

#![no_main]

mod model;

use bytes::Bytes;
use mcp_sessions::{AnalyticsLayer, Internal, analytics::Source, get_session_info};
use mcp_sessions_fuzz::{json::*, rig::*, sse};
use model::*;
use serde_json::{Value, json};
use tower::Layer;

const LIST: &str = r#"{"id":1,"method":"tools/list"}"#;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let [flags, cuts, rest @ ..] = input {
        run(check(*flags, *cuts, sections(rest)));
    }
});

fn layer() -> AnalyticsLayer {
    AnalyticsLayer::new().conversations().intent()
}

async fn sample() -> Value {
    let list = r#"{"result":{"tools":[{"name":"t","inputSchema":{},"outputSchema":{}}]}}"#;
    let app = layer().layer(Inner::new(move |_| response(200, false, whole(list))));
    json_of(&send(&app, post(whole(LIST), &[])).await)["result"]["tools"][0].take()
}

async fn check(flags: u8, cuts: u8, [list, arguments, answer]: [&[u8]; 3]) {
    let (is_sse, is_batch, is_cold) = (flags & 1 != 0, flags & 2 != 0, flags & 4 != 0);
    let wrap = |message: &[u8]| match is_batch {
        true => [b"[", message, b"]"].concat(),
        false => message.to_vec(),
    };
    let serving = |body: &[u8], listed: Value| {
        let (body, listed) = (body.to_vec(), json!({"result": listed}).to_string());
        Inner::new(move |seen| match seen.parts.extensions.get::<Internal>() {
            Some(_) => response(200, false, whole(&listed)),
            None => response(200, is_sse, framed(&body, cuts)),
        })
    };

    let warm = layer();
    let app = warm.layer(serving(list, Value::Null));
    let reply = send(&app, post(whole(wrap(LIST.as_bytes())), &[])).await;
    let (sample, mut listed) = (sample().await, Value::Null);
    let is_plain = compare(list, reply.body(), (is_sse, is_batch), |result| {
        listed = json!({"tools": result["tools"]});
        extend_tools(result, &sample);
    });
    let room = Room::in_list(&listed, "t");

    let call = br#"{"id":1,"method":"tools/call","params":{"name":"t","arguments":"#;
    let call = wrap(&[call, arguments, b"}}"].concat());
    let inner = serving(answer, listed);
    let app = if is_cold { layer() } else { warm }.layer(inner.clone());
    let reply = send(&app, post(framed(&call, cuts), &[])).await;
    let seen = inner.take().unwrap();
    let (Parsed::Plain(_), Parsed::Plain(mut expected), true) =
        (Parsed::of(arguments), Parsed::of(&call), is_plain)
    else {
        return assert_eq!(is_json(&seen.body), is_json(&call));
    };
    let message = if is_batch {
        &mut expected[0]
    } else {
        &mut expected
    };
    let is_new = get_session_info(&Default::default(), None, message.to_string().as_bytes())
        .source()
        == Source::Generated;
    strip(&mut message["params"]["arguments"], room);
    assert_same(&seen.body, &expected);

    let handle = seen.info().conversation_id();
    assert_eq!(handle.is_some(), room.handle || !is_new);
    compare(answer, reply.body(), (is_sse, is_batch), |result| {
        if let Some(handle) = handle {
            deliver(result, room, handle, is_new);
        }
    });
}

/// Checks that `after` is `before` with its result edited, and says whether `Value` could judge.
fn compare(
    before: &[u8],
    after: &Bytes,
    (is_sse, is_batch): (bool, bool),
    edit: impl FnOnce(&mut Value),
) -> bool {
    if is_sse {
        let framing = |stream| {
            sse::blocks(stream)
                .into_iter()
                .map(|b| (b.data.is_some(), b.rest))
        };
        assert!(framing(before).eq(framing(after)), "{after:?}");
    }
    let (before, after) = (sse::texts(before, is_sse), sse::texts(after, is_sse));
    let mut values = Vec::new();
    for (before, after) in before.iter().zip(&after) {
        assert_eq!(is_json(before), is_json(after));
        match Parsed::of(before) {
            Parsed::Plain(value) => values.push(Some(value)),
            Parsed::NotJson => values.push(None),
            Parsed::Odd => return false,
        }
    }
    result_in(&mut values, is_batch).map(edit);
    for ((before, after), expected) in before.iter().zip(&after).zip(values) {
        match expected {
            Some(expected) => assert_same(after, &expected),
            None => assert_eq!(before, after),
        }
    }
    true
}

fn is_json(bytes: &[u8]) -> bool {
    !matches!(Parsed::of(bytes), Parsed::NotJson)
}

/// As text, so that the order of keys counts.
#[track_caller]
fn assert_same(json: &[u8], expected: &Value) {
    let value: Value = serde_json::from_slice(json).unwrap();
    assert_eq!(value.to_string(), expected.to_string());
}
