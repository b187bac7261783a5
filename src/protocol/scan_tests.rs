//! The scan against `serde_json::Value`.

use std::{convert::Infallible, time::Duration};

use bytes::Bytes;
use futures_util::{FutureExt, stream};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use proptest::{
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};
use serde_json::{Value, json};

use super::*;
use crate::body::{Limits, Stop, read_request};

const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
const CLIENT: &str = "io.modelcontextprotocol/clientInfo";

fn any_json() -> BoxedStrategy<Value> {
    let words = ["initialize", "tools/call", "2026-07-28", "", "a\"\\\n🦀"];
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        Just(json!(1.5)),
        select(words.to_vec()).prop_map(Value::from),
        select(words.to_vec()).prop_map(Value::from),
        ".{0,8}".prop_map(Value::from),
    ];
    let nest = |inner: BoxedStrategy<Value>| {
        let key = select(vec!["method", "id", "name", "params", "x"]).prop_map(String::from);
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((key, inner), 0..3).prop_map(Value::from_iter),
        ]
    };
    leaf.prop_recursive(2, 6, 3, nest).boxed()
}

/// Mostly an object with some of these fields, in any order; sometimes anything else.
fn object(fields: Vec<(&'static str, BoxedStrategy<Value>)>) -> BoxedStrategy<Value> {
    let field = |(key, value)| prop::option::weighted(0.8, (Just(key), value));
    let fields: Vec<_> = fields.into_iter().map(field).collect();
    let shuffled = fields.prop_shuffle();
    prop_oneof![
        6 => shuffled.prop_map(|fields| Value::from_iter(fields.into_iter().flatten())),
        1 => any_json(),
    ]
    .boxed()
}

fn any_body() -> impl Strategy<Value = Value> {
    let peer = || object(vec![("name", any_json()), ("version", any_json())]);
    let params = object(vec![
        ("name", any_json()),
        ("protocolVersion", any_json()),
        ("clientInfo", peer()),
        ("arguments", object(vec![("conversation_id", any_json())])),
        (
            "_meta",
            object(vec![(VERSION, any_json()), (CLIENT, peer())]),
        ),
    ]);
    let message = object(vec![
        ("id", any_json()),
        ("method", any_json()),
        ("params", params),
    ]);
    prop_oneof![3 => message.clone(), 1 => prop::collection::vec(message, 0..4).prop_map(Value::from)]
}

fn assert_agrees(scan: &Scan, body: &Value) {
    let expected = body
        .as_array()
        .map_or(std::slice::from_ref(body), |all| all);
    assert_eq!(scan.messages().len(), expected.len(), "{scan:?}");
    fn text(value: &Value) -> Option<&str> {
        value.as_str().filter(|text| !text.is_empty())
    }
    for (message, value) in scan.messages().iter().zip(expected) {
        let (details, params) = (message.details(), &value["params"]);
        let id = (message.id.as_ref()).map(|id| serde_json::from_str::<Value>(id.json()).unwrap());
        let is_id = |id: &&Value| id.is_string() || id.is_number();
        assert_eq!(id.as_ref(), Some(&value["id"]).filter(is_id));
        assert_eq!(message.method.as_deref(), text(&value["method"]));
        assert_eq!(message.name.as_deref(), text(&params["name"]));
        let version = text(&params["protocolVersion"]).or(text(&params["_meta"][VERSION]));
        assert_eq!(message.version(), version);
        let client = text(&params["_meta"][CLIENT]["name"]).or(text(&params["clientInfo"]["name"]));
        assert_eq!(details.client.name.as_deref(), client);
        let handle = text(&params["arguments"]["conversation_id"]);
        let handle = handle.filter(|_| value["method"] == "tools/call");
        assert_eq!(details.conversation_id.as_deref(), handle);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 512,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn agrees_with_value_wherever_frames_split(
        body in any_body(),
        pretty: bool,
        cuts in prop::collection::vec(any::<Index>(), 0..6),
    ) {
        let text = Bytes::from(if pretty { format!("{body:#}\r\n") } else { body.to_string() });
        let mut edges: Vec<_> = cuts.iter().map(|cut| cut.index(text.len() + 1)).collect();
        edges.extend([0, text.len()]);
        edges.sort_unstable();
        let frame = |edge: &[usize]| Ok::<_, Infallible>(Frame::data(text.slice(edge[0]..edge[1])));
        let frames = StreamBody::new(stream::iter(edges.windows(2).map(frame)));

        let limits = Limits { bytes: text.len(), time: Duration::ZERO };
        let read = read_request(frames, limits, || ()).now_or_never().unwrap();
        prop_assert_eq!(read.stop, Stop::End);
        assert_agrees(&Scan::of(&read.data), &body);
        let replayed = read.into_body().collect().now_or_never().unwrap().unwrap();
        prop_assert_eq!(replayed.to_bytes(), text);
    }

    #[test]
    fn damaged_text_is_unreadable_exactly_when_value_finds_it_so(
        body in any_body(),
        at: Index,
        byte in prop::option::of(select(b"{}[]\",: a0\xff\n".to_vec())),
    ) {
        let mut text = body.to_string().into_bytes();
        let at = at.index(text.len());
        match byte {
            Some(byte) => text[at] = byte,
            None => text.truncate(at),
        }
        let scan = Scan::of(&text);
        match (serde_json::from_slice::<Value>(&text), scan.error()) {
            (_, Some(ScanError::Invalid(cause, _))) => prop_assert!(cause.contains("duplicate")),
            (Ok(value), _) => assert_agrees(&scan, &value),
            (Err(_), error) => prop_assert!(error.is_some()),
        }
    }
}

#[test]
fn escaped_keys_and_methods_are_read_as_a_server_reads_them() {
    assert!(is_initialize_request(
        br#"{"\u006dethod":"\u0069nitialize"}"#
    ));
    let repeated = Scan::of(br#"{"method":"ping","\u006dethod":"initialize"}"#);
    assert!(matches!(repeated.error(), Some(ScanError::Invalid(..))));
}

#[test]
fn half_a_surrogate_pair_does_not_lose_the_message() {
    let scan = Scan::of(br#"{"method":"initialize","params":{"clientInfo":{"name":"a\ud83d"}}}"#);
    let name = scan.initialize().unwrap().details().client.name.clone();
    assert!(name.unwrap().starts_with("a\u{fffd}"));
}

#[test]
fn ids_match_however_they_are_spelled() {
    let key = |id: &str| {
        Scan::of(format!(r#"{{"id":{id}}}"#).as_bytes())
            .id()
            .unwrap()
            .key()
    };
    assert_eq!(key("1.0"), key("1"));
    assert_eq!(key(r#""\u0061""#), key(r#""a""#));
    assert_ne!(key(r#""1""#), key("1"));
    assert_ne!(key("9007199254740993"), key("9007199254740992"));
}
