//! Exactly one event for each message, with the right outcome.

use std::{collections::HashMap, time::Duration};

use axum::{body::Body, response::IntoResponse};
use futures_util::future::try_join_all;
use http::{Request, Response, StatusCode};
use mcp_sessions::{
    AnalyticsLayer, CloseReason, SessionRoutingLayer,
    analytics::{Event, Outcome},
    derive_session_id_from_mcp_session,
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::timeout;
use tower::{Layer, ServiceExt};

use crate::fixture::*;

fn recorded(routing: SessionRoutingLayer, mock: &Mock, is_outside: bool) -> (App, Recorder) {
    let recorder = Recorder::new(AnalyticsLayer::new());
    let app = match is_outside {
        true => App::new(recorder.layer.layer(routing.layer(mock.clone()))),
        false => App::new(routing.layer(recorder.layer.layer(mock.clone()))),
    };
    (app, recorder)
}

async fn on_a_session(mock: &Mock) -> (App, Recorder, String) {
    let (app, recorder) = recorded(SessionRoutingLayer::new(), mock, false);
    let id = app.open().await;
    recorder.events().await;
    (app, recorder, id)
}

fn respond_once(mock: &Mock, response: impl IntoResponse) {
    let response = Mutex::new(Some(response.into_response()));
    mock.script(move |_| response.lock().take());
}

#[tokio::test(start_paused = true)]
async fn a_sessions_life_gives_the_same_events_in_either_order() {
    for is_outside in [false, true] {
        let mock = Mock::stateful();
        let (app, recorder) = recorded(SessionRoutingLayer::new(), &mock, is_outside);
        let id = app.open_as(|draft| draft.by("ann")).await;
        let call = message("tools/call", json!({"name": "echo", "sleep": 2})).to_string();
        let reply = app.post(call.clone()).on(&id).by("ann").await;
        app.post(r#"{"id":9,"result":{}}"#).on(&id).by("ann").await;
        let session = json!(mock.last().info());
        app.delete(&id).by("ann").await;

        let events = Value::from_iter(recorder.events().await.iter().map(|event| json!(event)));
        let kinds = events.as_array().unwrap().iter().map(|event| {
            assert_eq!(event["session"], session);
            event
                .get("method")
                .unwrap_or(&event["type"])
                .as_str()
                .unwrap()
        });
        let expected = [
            "session_start",
            "initialize",
            "notifications/initialized",
            "tools/call",
            "session_end",
        ];
        let mut kinds = Vec::from_iter(kinds);
        // From within, the answer to `initialize` passes before it has made a session.
        kinds.swap(0, usize::from(!is_outside));
        assert_eq!(kinds, expected);
        assert_eq!(
            events[3],
            json!({
                "type": "message", "method": "tools/call", "name": "echo", "outcome": "ok",
                "duration_ms": 2000.0, "error_code": null, "request_bytes": call.len(),
                "response_bytes": reply.text.len(), "session": session,
            })
        );
        assert_eq!(
            (&events[4]["reason"], &events[4]["duration_ms"]),
            (&json!("deleted"), &json!(2000.0))
        );

        app.ping(&id).await.assert_unknown();
        let refused = recorder.messages().await;
        let refused = Vec::from_iter(
            refused
                .iter()
                .map(|event| (event.outcome, event.error_code)),
        );
        assert_eq!(
            refused,
            Vec::from_iter(is_outside.then_some((Outcome::HttpError, Some(-32001))))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn expiry_and_shutdown_reach_the_sinks_but_our_own_requests_do_not() {
    let routing = SessionRoutingLayer::new().idle_timeout(Duration::from_secs(10));
    let (sessions, mock) = (
        routing.sessions(),
        Mock::refusing_with(StatusCode::BAD_REQUEST),
    );
    let (app, recorder) = recorded(routing.restore(), &mock, false);
    let id = app.open().await;
    recorder.events().await;
    mock.forget_sessions();
    app.ping(&id).await.assert_served();
    assert_eq!(
        recorder.only().await.outcome,
        Outcome::Ok,
        "one, though it was sent twice"
    );

    pass(11).await;
    app.open().await;
    sessions.shutdown(Duration::ZERO).await;
    let reason = |event| match event {
        Event::SessionEnd(end) => Some((end.reason, end.duration.as_secs())),
        _ => None,
    };
    let ends = Vec::from_iter(recorder.events().await.into_iter().filter_map(reason));
    assert_eq!(
        ends,
        [(CloseReason::Expired, 10), (CloseReason::Shutdown, 0)]
    );
}

#[tokio::test]
async fn alone_it_sees_the_inner_services_sessions_start_and_end() {
    let recorder = Recorder::new(AnalyticsLayer::new());
    let app = App::new(recorder.layer.layer(Mock::stateful()));
    let id = app.open().await;
    app.delete(&id).await;
    let events = json!(recorder.events().await);
    assert_eq!(
        (&events[0]["type"], &events[3]["type"]),
        (&json!("session_start"), &json!("session_end"))
    );
    for event in events.as_array().unwrap() {
        assert_eq!(
            event["session"]["session_id"],
            derive_session_id_from_mcp_session(&id)
        );
        assert_eq!(event["session"]["server_name"], "mock");
    }
}

const OUTCOMES: [(&str, u16, &str); 7] = [
    (
        "ok",
        200,
        r#""result":{"content":[{"isError":true}],"isError":false}"#,
    ),
    (
        "tool_error",
        200,
        r#""result":{"content":["世界"],"isError":true}"#,
    ),
    (
        "input_required",
        200,
        r#""result":{"resultType":"input_required"}"#,
    ),
    ("rpc_error", 200, r#""error":{"code":-32602,"message":"x"}"#),
    ("http_error", 500, r#""error":{"code":-32602}"#),
    ("http_error", 502, "<html>"),
    ("unknown", 200, "<html>"),
];

#[tokio::test(flavor = "multi_thread")]
async fn ten_thousand_mixed_calls_give_ten_thousand_right_events() {
    fn answer(number: usize) -> String {
        let json = format!(r#"{{{},"id":{number}}}"#, OUTCOMES[number % 7].2);
        match number % 2 {
            0 => json,
            _ => format!(
                ": hi\r\n\r\ndata: {{\"id\":{number},\"method\":\"ping\"}}\n\nid: 1\ndata: {json}\r\n\r\n"
            ),
        }
    }
    let mock = Mock::stateless();
    let (app, recorder) = recorded(SessionRoutingLayer::new(), &mock, false);
    let mut ids = Vec::new();
    for client in 0..99 {
        ids.push(app.initialize(&format!("client-{client}")).await.id());
    }
    recorder.events().await;
    mock.script(|seen| {
        let number = seen.json()["id"].as_u64()? as usize;
        let body = in_frames(answer(number), 1 + number % 97);
        let mut response = if number.is_multiple_of(2) {
            Response::new(body)
        } else {
            events(body)
        };
        *response.status_mut() = StatusCode::from_u16(OUTCOMES[number % 7].1).ok()?;
        Some(response)
    });

    let calls = (0..10_000).map(|number: usize| {
        let mut params = match number % 100 {
            99 => modern("client-99"),
            _ => json!({}),
        };
        (params["sleep"], params["name"]) = (json!(0.2), json!(number.to_string()));
        let call = json!({"id": number, "method": "tools/call", "params": params});
        let draft = app
            .post(call.to_string())
            .on(ids.get(number % 100).map_or("", |id| id));
        tokio::spawn(async move { assert_eq!(draft.await.text, answer(number)) })
    });
    try_join_all(Vec::from_iter(calls)).await.unwrap();

    let events = recorder.messages().await;
    assert_eq!(events.len(), 10_000);
    let events: HashMap<usize, _> = events
        .iter()
        .map(|e| (e.name.as_ref().unwrap().parse().unwrap(), e))
        .collect();
    assert_eq!(events.len(), 10_000);
    for (number, event) in events {
        let (outcome, _, json) = OUTCOMES[number % 7];
        assert_eq!(event.outcome.as_str(), outcome, "{number}");
        assert_eq!(event.error_code, json.contains("code").then_some(-32602));
        assert_eq!(
            event.session.client_name().unwrap(),
            format!("client-{}", number % 100)
        );
        if let Some(id) = ids.get(number % 100) {
            assert_eq!(
                event.session.session_id(),
                derive_session_id_from_mcp_session(id)
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn batch_members_are_reported_apart_as_their_answers_pass() {
    let mock = Mock::stateless();
    let (app, recorder, id) = on_a_session(&mock).await;
    let (sender, body) = channel();
    respond_once(&mock, events(body));
    let batch =
        r#"[{"id":1.0,"method":"a"},{"method":"b"},{"id":"1","method":"c"},{"id":2,"method":"d"}]"#;
    let mut body = app.post(batch).on(&id).stream().await.into_body();
    let next = async || recorder.only().await;
    assert_eq!(next().await.method, "b");

    for (frame, method, outcome) in [
        (
            "data: {\"id\":\"1\",\"error\":{}}\n\n",
            "c",
            Outcome::RpcError,
        ),
        (
            "data: [{\"id\":1,\"result\":{}},{\"id\":1,\"result\":{}}]\n\n",
            "a",
            Outcome::Ok,
        ),
    ] {
        sender.send(frame).unwrap();
        assert_eq!(next_text(&mut body).await.unwrap(), frame);
        let event = next().await;
        assert_eq!((&*event.method, event.outcome), (method, outcome));
    }
    drop(sender);
    assert_eq!(next_text(&mut body).await, None);
    let last = next().await;
    assert_eq!(
        (last.outcome, last.request_bytes),
        (Outcome::Unknown, r#"{"id":2,"method":"d"}"#.len())
    );
}

#[tokio::test(start_paused = true)]
async fn a_call_is_cancelled_by_name_or_by_leaving() {
    let mock = Mock::stateless();
    let (app, recorder, id) = on_a_session(&mock).await;
    let other = app.open().await;
    let running = app.keep_busy(&id, 100.0).await;
    let cancel = r#"{"method":"notifications/cancelled","params":{"requestId":1}}"#;
    app.post(cancel).on(&other).await;
    assert!(
        recorder
            .messages()
            .await
            .iter()
            .all(|event| event.outcome == Outcome::Ok)
    );

    app.post(cancel).on(&id).await;
    let events = recorder.messages().await;
    let events = Vec::from_iter(events.iter().map(|event| (&*event.method, event.outcome)));
    assert_eq!(
        events,
        [
            ("slow", Outcome::Cancelled),
            ("notifications/cancelled", Outcome::Ok)
        ]
    );
    running.await.unwrap().assert_served();
    assert!(
        recorder.messages().await.is_empty(),
        "its late answer is no second event"
    );

    let slow = app.call("slow", json!({"sleep": 9})).on(&id);
    assert!(timeout(Duration::from_secs(1), slow).await.is_err());
    assert_eq!(recorder.only().await.outcome, Outcome::Cancelled);
    let (_open, body) = channel();
    respond_once(&mock, crate::fixture::events(body));
    drop(app.ping(&id).stream().await);
    assert_eq!(recorder.only().await.outcome, Outcome::Cancelled);
}

#[tokio::test]
async fn an_answer_that_cannot_be_read_is_unknown_and_passes_whole() {
    let mock = Mock::stateless();
    let (app, recorder, id) = on_a_session(&mock).await;
    for (size, outcome) in [(4_000_000, Outcome::Ok), (5_000_000, Outcome::Unknown)] {
        let json = format!(r#"{{"id":1,"result":"{}"}}"#, "x".repeat(size));
        let event = format!("data: {json}\n\n");
        for (response, text) in [
            (Response::new(in_frames(&json, 9999)), &json),
            (events(in_frames(&event, 9999)), &event),
        ] {
            respond_once(&mock, response);
            assert!(app.ping(&id).await.text == *text);
            assert_eq!(recorder.only().await.outcome, outcome);
        }
    }
    respond_once(&mock, ([("content-encoding", "gzip")], r#"{"result":{}}"#));
    app.ping(&id).await;
    assert_eq!(recorder.only().await.outcome, Outcome::Unknown);
    respond_once(&mock, StatusCode::ACCEPTED);
    drop(app.ping(&id).stream().await);
    assert_eq!(recorder.only().await.outcome, Outcome::Unknown);
}

#[tokio::test]
async fn a_failure_of_the_inner_service_is_an_http_error() {
    let recorder = Recorder::new(AnalyticsLayer::new());
    let failing = tower::service_fn(async |_| Err::<Response<Body>, _>("down"));
    let request = Request::post("/").body(message("server/discover", modern("m")).to_string());
    assert!(
        recorder
            .layer
            .layer(failing)
            .oneshot(request.unwrap())
            .await
            .is_err()
    );
    assert_eq!(recorder.only().await.outcome, Outcome::HttpError);
}

#[tokio::test]
async fn a_modern_answer_names_the_server_and_long_names_are_cut() {
    let mock = Mock::stateless();
    let (app, recorder, _) = on_a_session(&mock).await;
    let mut params = modern("m");
    params["name"] = json!("世".repeat(99_999));
    params["_meta"]["io.modelcontextprotocol/serverInfo"] = json!({"name": "echoed"});
    app.call("prompts/get", params).await;
    let event = recorder.only().await;
    assert_eq!(
        (event.session.server_name(), event.name),
        (Some("echoed"), Some("世".repeat(85)))
    );
    assert_eq!(event.session.session_id(), mock.last().info().session_id());
}
