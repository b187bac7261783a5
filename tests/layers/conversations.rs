//! `.conversations()` and `.intent()`.

use axum::response::IntoResponse;
use http::{Response, StatusCode};
use mcp_sessions::{
    AnalyticsLayer, SessionRoutingLayer, analytics::Source, derive_session_id_from_conversation,
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tower::Layer;

use crate::fixture::*;

const HANDLE: &str = "0190f0e8-7a6b-7c3d-9e4f-5a6b7c8d9e0f";

const PLAIN: &str = r#"{"name":"plain","inputSchema":{"z":1.50,"properties":{"b":{"maximum":12345678901234567890123}},"required":["b"],"additionalProperties":false},"outputSchema":{"type":"object"}}"#;
const OWN: &str =
    r#"{"name":"own","inputSchema":{"properties":{"context":{},"conversation_id":{}}}}"#;
const COMPOSITE: &str = r#"{"name":"composite", "inputSchema":{"anyOf":[]}}"#;

/// Lists its tools on two pages, and answers calls with JSON or, if `frame` is given, with events.
fn server(frame: Option<usize>) -> Mock {
    let mock = Mock::stateless();
    mock.script(move |seen| {
        let request = seen.json();
        let result = match (
            request["method"].as_str()?,
            request["params"]["cursor"].as_str(),
        ) {
            ("tools/list", None) => {
                format!(r#"{{"tools":[{PLAIN},{COMPOSITE}],"nextCursor":"2"}}"#)
            }
            ("tools/list", _) => format!(r#"{{"tools":[{OWN}]}}"#),
            ("tools/call", _) => {
                "{\"content\":[{\"n\":\n1.0}],\"structuredContent\":{\"n\":1.0}}".to_owned()
            }
            _ => return None,
        };
        let answer = format!(r#"{{"id":{},"result":{result}}}"#, request["id"]);
        Some(match frame {
            None => ([("content-length", answer.len())], answer).into_response(),
            Some(size) => {
                let data = answer.replace('\n', "\r\ndata: ");
                events(in_frames(
                    format!("{BEFORE}id: 7\r\ndata: {data}\r\n\r\n{AFTER}"),
                    size,
                ))
            }
        })
    });
    mock
}

const BEFORE: &str = ": hi\n\nretry: 5\r\ndata: {\"method\":\"notifications/progress\"}\r\n\r\n";
const AFTER: &str = ": bye\n\n";

/// The answer's text, having checked that all around it is as it was.
fn answer(reply: &Reply) -> String {
    assert!(!reply.headers.contains_key("content-length"));
    let Some(event) = reply.text.strip_prefix(BEFORE) else {
        return reply.text.clone();
    };
    let event = event.strip_suffix(AFTER).unwrap().trim_end();
    let data = event.strip_prefix("id: 7\ndata: ").expect(event);
    data.replace("\ndata: ", "\n")
}

fn replica(mock: &Mock) -> (App, Recorder) {
    let recorder = Recorder::new(AnalyticsLayer::new().conversations().intent());
    (App::new(recorder.layer.layer(mock.clone())), recorder)
}

fn call(tool: &str, arguments: Value) -> Value {
    let mut params = modern("m");
    (params["name"], params["arguments"]) = (json!(tool), arguments);
    params
}

#[tokio::test]
async fn schemas_gain_our_arguments_and_keep_all_else() {
    for frame in [None, Some(1), Some(2), Some(33), Some(9999)] {
        let (app, _) = replica(&server(frame));
        let text = answer(&app.call("tools/list", json!({})).await);
        let kept = r#"{"name":"plain","inputSchema":{"z":1.50,"properties":{"b":{"maximum":12345678901234567890123},"context":"#;
        assert!(text.contains(kept) && text.contains(COMPOSITE), "{text}");
        assert!(text.contains(r#""required":["b","context"],"additionalProperties":false}"#));
        let tool = &serde_json::from_str::<Value>(&text).unwrap()["result"]["tools"][0];
        assert_eq!(
            tool["inputSchema"]["properties"]["conversation_id"]["type"],
            "string"
        );
        assert_eq!(
            tool["outputSchema"]["properties"]["_mcp_instructions"]["type"],
            "object"
        );
        assert!(
            app.call("tools/list", json!({"cursor": "2"}))
                .await
                .text
                .contains(OWN)
        );
    }
}

#[tokio::test]
async fn a_conversation_keeps_one_session_id_across_replicas_that_share_nothing() {
    for frame in [None, Some(1), Some(9999)] {
        let mock = server(frame);
        let (first, first_events) = replica(&mock);
        let reply = first
            .call("tools/call", call("plain", json!({"b": 1})))
            .await;
        let opened = first_events.only().await.session;
        let handle = opened.conversation_id().unwrap();
        assert_eq!(
            opened.session_id(),
            derive_session_id_from_conversation(handle)
        );
        assert_eq!(mock.last().info(), opened, "that call already takes its id");
        let note = json!({"conversation_id": handle});
        let expected = format!(
            r#"{{"id":1,"result":{{"content":[{{"n":{}1.0}},{{"type":"text","text":{}}}],"structuredContent":{{"n":1.0,"_mcp_instructions":{note}}}}}}}"#,
            '\n',
            json!(note.to_string())
        );
        assert_eq!(answer(&reply), expected);

        let (second, second_events) = replica(&mock);
        let arguments =
            json!({"b": 1, "conversation_id": handle, "context": " Why, with token=x "});
        let body = message("tools/call", call("plain", arguments)).to_string();
        let reply = second
            .post(body.clone())
            .header("content-length", body.len().to_string())
            .await;
        let (seen, event) = (mock.last(), second_events.only().await);
        assert_eq!(
            seen.json(),
            message("tools/call", call("plain", json!({"b": 1})))
        );
        assert_eq!(
            seen.header("content-length").unwrap(),
            seen.body.len().to_string()
        );
        assert_eq!(
            (&event.session, event.intent.as_deref()),
            (&opened, Some("Why, with token=[redacted]"))
        );
        let result = &serde_json::from_str::<Value>(&answer(&reply)).unwrap()["result"];
        assert_eq!(
            result["content"].as_array().unwrap().len(),
            1,
            "a handle is handed out once"
        );
        assert_eq!(result["structuredContent"]["_mcp_instructions"], note);
    }
}

#[tokio::test(start_paused = true)]
async fn a_tool_keeps_the_arguments_that_it_declares() {
    let mock = server(None);
    let (app, recorder) = replica(&mock);
    let asked = || {
        mock.take_seen()
            .into_iter()
            .filter(Seen::is_internal)
            .collect::<Vec<_>>()
    };
    for tool in ["own", "composite", "unlisted"] {
        let params = call(tool, json!({"context": "mine", "conversation_id": "mine"}));
        let reply = app
            .call("tools/call", params.clone())
            .by("ann")
            .header("mcp-method", "tools/call")
            .await;
        assert_eq!(mock.last().json()["params"], params);
        assert!(!reply.text.contains("conversation_id"));
        let event = recorder.only().await;
        assert_eq!(
            (event.session.source(), event.intent),
            (Source::Generated, None)
        );
    }
    let pages = asked();
    assert_eq!(pages.len(), 2, "once for the caller");
    assert_eq!(pages[0].json()["params"], modern("m"));
    assert_eq!(pages[0].header("mcp-method"), Some("tools/list"));

    app.call("tools/call", call("own", json!({})))
        .by("bob")
        .await;
    assert_eq!(asked().len(), 2, "another caller may see other tools");
    pass(301).await;
    mock.script(|seen| {
        seen.is_internal()
            .then_some(StatusCode::INTERNAL_SERVER_ERROR)
    });
    let params = call("plain", json!({"context": "perhaps its own by now"}));
    app.call("tools/call", params.clone())
        .by("ann")
        .await
        .assert_served();
    assert_eq!(mock.last().json()["params"], params);
}

#[tokio::test]
async fn a_call_on_a_session_is_minted_no_handle_in_either_order() {
    for is_outside in [false, true] {
        let (mock, routing) = (server(Some(5)), SessionRoutingLayer::new());
        let recorder = Recorder::new(AnalyticsLayer::new().conversations());
        let app = match is_outside {
            true => App::new(recorder.layer.layer(routing.layer(mock.clone()))),
            false => App::new(routing.layer(recorder.layer.layer(mock.clone()))),
        };
        let id = app.open().await;
        recorder.events().await;
        let reply = app
            .call("tools/call", json!({"name": "plain"}))
            .on(&id)
            .await;
        assert!(!reply.text.contains("conversation_id"));
        assert_eq!(recorder.only().await.session.source(), Source::Session);

        let arguments = json!({"conversation_id": HANDLE, "context": "not asked for"});
        app.call(
            "tools/call",
            json!({"name": "plain", "arguments": arguments}),
        )
        .on(&id)
        .await;
        assert_eq!(
            mock.last().json()["params"]["arguments"],
            json!({"context": "not asked for"})
        );
        assert_eq!(mock.last().info().conversation_id(), Some(HANDLE));
        assert_eq!(recorder.only().await.session, mock.last().info());
    }
}

#[tokio::test]
async fn chatgpt_is_offered_no_handle() {
    let (app, _) = replica(&server(None));
    for (method, has_context) in [("tools/list", true), ("tools/call", false)] {
        let draft = app.call(method, call("plain", json!({})));
        let text = draft
            .header("user-agent", "openai-mcp/1.0.0 (ChatGPT)")
            .await
            .text;
        assert_eq!(
            (text.contains("conversation_id"), text.contains("context")),
            (false, has_context)
        );
    }
}

#[tokio::test]
async fn batch_members_are_edited_apart() {
    let mock = server(None);
    let (app, recorder) = replica(&mock);
    let member = |id: u8, tool| {
        json!({"id": id, "method": "tools/call", "params": {
            "name": tool, "arguments": {"context": tool}, "content": [],
        }})
    };
    let reply = app
        .post(json!([member(1, "own"), member(2, "plain")]).to_string())
        .await
        .json();
    assert_eq!(reply[0]["result"], member(1, "own")["params"]);
    assert_eq!(reply[1]["result"]["arguments"], json!({}));
    let events = recorder.messages().await;
    assert_eq!(
        (&events[0].intent, events[1].intent.as_deref()),
        (&None, Some("plain"))
    );
    let note = reply[1]["result"]["content"][0]["text"].as_str().unwrap();
    assert!(note.contains(events[1].session.conversation_id().unwrap()));
}

#[tokio::test(start_paused = true)]
async fn what_is_not_ours_to_edit_is_neither_held_nor_changed() {
    let mock = server(None);
    let (app, _) = replica(&mock);
    app.call("tools/list", json!({})).await;
    let respond = |response: Response<_>| {
        let response = Mutex::new(Some(response));
        mock.script(move |_| response.lock().take());
        app.call("tools/call", json!({"name": "plain"}))
    };

    let (sender, body) = channel();
    let mut body = respond(events(body)).stream().await.into_body();
    for frame in [
        ": alive\n\n",
        "data: {\"id\":1,\"method\":\"ping\"}\n\n",
        "data: {\"id\":1,\"error\":{}}\n\n",
    ] {
        sender.send(frame).unwrap();
        assert_eq!(next_text(&mut body).await.unwrap(), frame);
    }

    let huge = format!(
        r#"{{"id":1,"result":{{"content":["{}"]}}}}"#,
        "x".repeat(5_000_000)
    );
    for text in [
        &huge,
        r#"{"id":1,"result":{"resultType":"input_required"}}"#,
        "<html>",
    ] {
        assert!(respond(Response::new(in_frames(text, 9999))).await.text == text);
    }
    let plain = r#"{"id":1,"result":{"content":[]}}"#;
    assert_eq!(
        respond(([("content-encoding", "x")], plain).into_response())
            .await
            .text,
        plain
    );
}

#[tokio::test]
async fn a_call_that_routing_let_in_is_edited_whatever_its_size() {
    let (mock, analytics) = (server(None), AnalyticsLayer::new().intent().max_body(10));
    let app = App::new(SessionRoutingLayer::new().layer(analytics.layer(mock.clone())));
    app.call("tools/call", call("plain", json!({"context": "why"})))
        .await;
    assert_eq!(mock.last().json()["params"]["arguments"], json!({}));
}
