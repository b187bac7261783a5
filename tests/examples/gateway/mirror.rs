//! An upstream that answers every request with a description of it.

use axum::response::IntoResponse;
use axum::{Json, Router};
use http::request::Parts;
use reqwest::RequestBuilder;
use serde_json::{Map, Value, json};
use tokio::sync::mpsc;

use crate::support::harness::LEGACY;
use crate::support::raw::{self, SESSION_ID};
use crate::support::server::serve;
use crate::support::within;

pub struct Mirror {
    pub url: String,
    requests: mpsc::UnboundedReceiver<Value>,
}

impl Mirror {
    pub async fn start() -> Self {
        let (log, requests) = mpsc::unbounded_channel();
        let handler = async move |request: Parts, _body: String| {
            let seen = describe(&request);
            log.send(seen.clone()).ok();
            answer(seen)
        };
        let url = serve(Router::new().fallback(handler)).await;
        Self { url, requests }
    }

    /// Waits for a DELETE, and describes it.
    pub async fn next_delete(&mut self) -> Value {
        loop {
            let seen = within("a DELETE", self.requests.recv()).await.unwrap();
            if seen["method"] == "DELETE" {
                return seen;
            }
        }
    }
}

/// Sends `request`, and returns the `method`, `uri` and `headers` that reached the mirror.
pub async fn seen(request: RequestBuilder) -> Value {
    let response = request.send().await.unwrap();
    assert_eq!(response.status(), 200);
    raw::answer(response).await["result"]["seen"].take()
}

fn describe(request: &Parts) -> Value {
    let mut headers = Map::new();
    for name in request.headers.keys() {
        let values = request.headers.get_all(name).iter();
        let values: Vec<_> = values.map(|value| value.to_str().unwrap()).collect();
        headers.insert(name.to_string(), values.join(",").into());
    }
    json!({"method": request.method.as_str(), "uri": request.uri.to_string(), "headers": headers})
}

/// Passes for the answer to `initialize`, from a server with sessions of its own.
fn answer(seen: Value) -> impl IntoResponse {
    let headers = [
        (SESSION_ID, "inner"),
        ("connection", "x-hop"),
        ("x-hop", "1"),
        ("x-end-to-end", "1"),
    ];
    let result = json!({"protocolVersion": LEGACY, "seen": seen});
    (
        headers,
        Json(json!({"jsonrpc": "2.0", "id": 7, "result": result})),
    )
}
