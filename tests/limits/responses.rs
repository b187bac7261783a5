//! Answers that are large, or never end, and are watched and edited on their way.

use std::convert::Infallible;

use axum::{Router, body::Body, extract::Request, response::IntoResponse};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use mcp_sessions::Internal;
use serde_json::json;

use crate::{bodies::*, fixture::*, meter::*, server::*};

/// Answers with `text`, `times` over, in frames of `size` bytes that cost no allocation.
fn server(text: String, times: usize, size: usize) -> Router {
    let (is_sse, text) = (text.starts_with("data:"), Bytes::from(text));
    Router::new().fallback(async move |request: Request| {
        if request.extensions().get::<Internal>().is_some() {
            return lean(request).await;
        }
        let starts = (0..text.len()).step_by(size);
        let frames = starts.map(move |at| text.slice(at..text.len().min(at + size)));
        let frames = std::iter::repeat_n(frames, times).flatten();
        let body = Body::from_stream(stream::iter(frames).map(Ok::<_, Infallible>));
        if is_sse {
            events(body)
        } else {
            body.into_response()
        }
    })
}

fn tool_call(app: &App) -> Draft {
    let call = app.call("tools/call", json!({"name": "t"}));
    call.header(VERSION, "2026-07-28")
}

/// Reads a response without keeping it, and gives its length.
async fn drain(request: Draft) -> usize {
    let frames = request.stream().await.into_body().into_data_stream();
    frames
        .fold(0, async |length, frame| length + frame.unwrap().len())
        .await
}

fn check(content: fn() -> String, frame_size: usize) {
    capped(Clock::Real, async {
        let content = content();
        let json = format!(r#"{{"id":1,"result":{{"content":[],"structuredContent":{content}}}}}"#);
        for text in [format!("data: {json}\n\n"), json] {
            for Stack {
                name,
                app,
                analytics,
                ..
            } in stacks(&server(text.clone(), 1, frame_size))
            {
                for request in [tool_call(&app), app.initialize("editor")] {
                    let meter = Meter::start();
                    assert!(drain(request).await >= text.len());
                    assert!(analytics.flush().await);
                    meter.assert_allocated_at_most(2 * MIB + 48 * text.len(), name);
                    meter.assert_returned(name).await;
                }
            }
        }
    });
}

#[test]
fn a_large_answer_in_tiny_frames() {
    check(long_text, 16);
}

#[test]
fn a_million_brackets_in_the_answer() {
    check(brackets, 1 << 16);
}

#[test]
fn three_hundred_thousand_keys_in_the_answer() {
    check(many_keys, 1 << 16);
}

#[test]
fn an_answer_of_any_length_passes_in_bounded_memory() {
    capped(Clock::Real, async {
        let filler = "x".repeat(1 << 16);
        // A JSON body, a line, an event, and a stream of events.
        for text in
            ["{", "data:{", "data:{\n", "data:{\n\n"].map(|shape| shape.replace('{', &filler))
        {
            for Stack { name, app, .. } in stacks(&server(text.clone(), 2000, text.len())) {
                for request in [tool_call(&app), app.initialize("editor")] {
                    let meter = Meter::start();
                    assert_eq!(drain(request).await, 2000 * text.len());
                    assert!(meter.peak() < 48 * MIB, "{name}: {} bytes", meter.peak());
                    meter.assert_returned(name).await;
                }
            }
        }
    });
}
