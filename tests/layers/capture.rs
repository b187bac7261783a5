//! What an event may hold of a message's contents.

use mcp_sessions::{
    AnalyticsLayer, SessionRoutingLayer,
    analytics::{Capture, MessageEvent},
};
use serde_json::{Value, json};
use tower::Layer;

use crate::fixture::*;

fn everything() -> Capture {
    Capture::new().arguments().results().errors()
}

/// The mock's result is the request's params, unless those hold an `error`.
async fn event_of(capture: Capture, method: &str, params: Value) -> MessageEvent {
    let (recorder, mock) = (
        Recorder::new(AnalyticsLayer::new().capture(capture)),
        Mock::stateless(),
    );
    mock.script(|seen| {
        Some(axum::Json(
            json!({"error": seen.json()["params"].get("error")?}),
        ))
    });
    let app = App::new(SessionRoutingLayer::new().layer(recorder.layer.layer(mock)));
    let call = app.call(method, params).header(VERSION, "2026-07-28");
    call.header("authorization", "Bearer PLANTED")
        .at("/mcp?key=PLANTED")
        .await;
    recorder.only().await
}

#[tokio::test]
async fn by_default_an_event_holds_no_contents() {
    for (method, params) in [
        (
            "tools/call",
            json!({"name": "t", "arguments": {"PLANTED": "PLANTED"}, "_meta": {"x": "PLANTED"}}),
        ),
        (
            "tools/call",
            json!({"isError": true, "content": [{"text": "PLANTED"}]}),
        ),
        (
            "tools/call",
            json!({"error": {"code": 1, "message": "PLANTED", "data": "PLANTED"}}),
        ),
        ("custom", json!({"name": "PLANTED", "uri": "PLANTED"})),
    ] {
        let event = format!("{:?}", event_of(Capture::new(), method, params).await);
        assert!(!event.contains("PLANTED"), "{event}");
    }
}

#[tokio::test]
async fn a_resources_name_has_no_credentials() {
    for (uri, name) in [
        ("file:///notes/a@b.txt", "file:///notes/a@b.txt"),
        (
            "https://host:8443/a@b?token=PLANTED#PLANTED",
            "https://host:8443/a@b",
        ),
        ("postgres://user:PLANTED@db/table", "postgres://db/table"),
        ("postgres://user:PLAN/TED@db/table", "postgres://db/table"),
        ("postgres://user:PLANTED?x@db/table", "postgres://"),
        ("https://PLANTED@[::1]/é", "https://[::1]/é"),
        ("DATA:text/plain,PLANTED", "data:"),
        (
            "hook://send/ghp_0123456789abcdefghijklmn",
            "hook://send/[redacted]",
        ),
    ] {
        let event = event_of(everything(), "resources/read", json!({"uri": uri})).await;
        assert_eq!(event.name.as_deref(), Some(name));
        assert_eq!(
            event.result, None,
            "a resource's contents are never captured"
        );
    }
}

#[tokio::test]
async fn secrets_are_redacted_by_key() {
    let arguments = json!({
        "Password": "x", "api-key": ["x"], "nested": [{"accessToken": {"a": "x"}}], "DOB": "x",
        "max_tokens": 5, "author": "ann", "_meta": "x", "image": {"mimeType": "image/png", "data": "x"},
    });
    let params = json!({"arguments": arguments, "_meta": {"a": "x"}});
    let event = event_of(everything().redact_key("d.o.b"), "tools/call", params).await;
    let hidden = "[redacted]";
    let expected = json!({"arguments": {
        "Password": hidden, "api-key": hidden, "nested": [{"accessToken": hidden}], "DOB": hidden,
        "max_tokens": 5, "author": "ann", "image": {"mimeType": "image/png", "data": hidden},
    }});
    assert_eq!(
        (event.params, event.result),
        (Some(expected.clone()), Some(expected))
    );
}

#[tokio::test]
async fn secrets_are_redacted_by_shape() {
    for (text, clean) in [
        (
            "plain words, 世界: a task-list for a risk-assessment-committee",
            None,
        ),
        (
            "use Bearer abc.DEF-12345 now",
            Some("use Bearer [redacted] now"),
        ),
        ("got eyJhbGc.eyJzdWI.c2ln.", Some("got [redacted].")),
        (
            "at redis://u:p@ss@host/0 failed",
            Some("at redis://[redacted]@host/0 failed"),
        ),
        (
            "GET https://h/p?x=1&y=2 failed",
            Some("GET https://h/p?[redacted] failed"),
        ),
        ("DB_PASSWORD=hunter2 ok", Some("DB_PASSWORD=[redacted] ok")),
        (r#"{"api_key": "a b"}"#, Some(r#"{"api_key": [redacted]}"#)),
        (
            "sk-ant-0123456789abcdefgh, AKIA0123456789ABCDEF",
            Some("[redacted], [redacted]"),
        ),
        (
            "a\n-----BEGIN RSA PRIVATE KEY-----\nMII\n",
            Some("a\n[redacted]"),
        ),
    ] {
        let clean = clean.unwrap_or(text);
        let event = event_of(everything(), "x", json!({"error": {"message": text}})).await;
        assert_eq!(event.error_message.as_deref(), Some(clean));
        assert_eq!(event.params.unwrap()["error"]["message"], clean);
    }
    let failed = json!({"isError": true, "content": [{"text": "no"}, {"text": "token=x"}]});
    let event = event_of(Capture::new().errors(), "tools/call", failed).await;
    assert_eq!(event.error_message.unwrap(), "no\ntoken=[redacted]");
    assert_eq!((event.params, event.result), (None, None));
}

#[tokio::test]
async fn what_is_captured_is_capped() {
    let deep = (0..20).fold(json!(1), |inner, _| json!([inner]));
    let params = json!({"a": deep, "b": vec![0; 999], "c": "é".repeat(99_999)});
    let captured = event_of(everything(), "x", params).await.params.unwrap();
    assert_eq!(
        captured["a"].to_string(),
        r#"[[[[[[[[["[truncated]"]]]]]]]]]"#
    );
    assert_eq!(captured["b"].as_array().unwrap().len(), 101);
    assert_eq!(captured["c"].as_str().unwrap().len(), 32_768);

    let wide = json!({"a": vec![vec!["\u{1}".repeat(50); 100]; 100]});
    let event = event_of(everything(), "x", wide).await;
    assert!((80_000..102_400).contains(&json!(event).to_string().len()));
}
