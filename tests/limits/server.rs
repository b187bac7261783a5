//! An inner service that costs next to nothing itself, and the layers to put around it.

use axum::{
    Router,
    body::{Body, to_bytes},
    extract::Request,
    response::{IntoResponse, Response},
};
use futures_util::stream;
use http::{Method, StatusCode};
use mcp_sessions::{
    AnalyticsLayer, SessionRoutingLayer,
    analytics::{Capture, Event},
    store::MemoryStore,
};
use serde::Deserialize;
use serde_json::value::RawValue;
use tower::Layer;

use crate::fixture::*;

#[derive(Deserialize)]
struct Call<'a> {
    #[serde(borrow)]
    id: &'a RawValue,
    method: &'a str,
}

impl Call<'_> {
    fn answer(&self) -> String {
        let result = match self.method {
            "server/discover" => {
                return format!(
                    r#"{{"jsonrpc":"2.0","id":{},"error":{{"code":-32601,"message":""}}}}"#,
                    self.id
                );
            }
            "initialize" => {
                r#"{"protocolVersion":"2025-11-25","capabilities":{},"serverInfo":{"name":"lean","version":"1"}}"#
            }
            "tools/list" => r#"{"tools":[{"name":"t","inputSchema":{"type":"object"}}]}"#,
            _ => r#"{"content":[]}"#,
        };
        format!(r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#, self.id)
    }
}

/// Answers a batch backwards, a GET with a silent stream, and what is no call with 202.
pub async fn lean(request: Request) -> Response {
    if request.method() == Method::GET {
        return events(Body::from_stream(
            stream::pending::<std::io::Result<String>>(),
        ));
    }
    let body = to_bytes(request.into_body(), usize::MAX).await.unwrap();
    let answer = match serde_json::from_slice::<Vec<Call<'_>>>(&body) {
        Ok(calls) => {
            let answers: Vec<_> = calls.iter().rev().map(Call::answer).collect();
            format!("[{}]", answers.join(","))
        }
        Err(_) => match serde_json::from_slice::<Call<'_>>(&body) {
            Ok(call) => call.answer(),
            Err(_) => return StatusCode::ACCEPTED.into_response(),
        },
    };
    ([("content-type", "application/json")], answer).into_response()
}

pub fn lean_server() -> Router {
    Router::new().fallback(lean)
}

pub struct Stack {
    pub name: &'static str,
    pub app: App,
    pub analytics: AnalyticsLayer,
    pub is_routed: bool,
}

/// Both layers at their defaults, both with all that reads or keeps a body, and that analytics alone.
pub fn stacks(inner: &Router) -> [Stack; 3] {
    let everything = || {
        let capture = Capture::new().arguments().results().errors();
        let layer = AnalyticsLayer::new().conversations().intent();
        layer.capture(capture).sink(|_: &Event| {})
    };
    let stored = SessionRoutingLayer::new()
        .store(MemoryStore::new())
        .restore();
    [
        (
            "defaults",
            Some(SessionRoutingLayer::new()),
            AnalyticsLayer::new(),
        ),
        ("everything", Some(stored), everything()),
        ("analytics alone", None, everything()),
    ]
    .map(|(name, routing, analytics)| {
        let service = analytics.layer(inner.clone());
        Stack {
            name,
            is_routed: routing.is_some(),
            app: match routing {
                Some(routing) => App::new(routing.layer(service)),
                None => App::new(service),
            },
            analytics,
        }
    })
}
