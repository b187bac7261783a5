use axum::{Router, body::Body};
use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, StatusCode, Uri, header};
use http_body_util::BodyExt;
use serde_json::{Value, json};
use tower::Service;

use super::Contender;

pub const SESSIONS: usize = 2000;
pub static SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
pub static VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");

const NO_ID: &str = "0123456789abcdef0123456789abcdef";
pub const INITIALIZE: &str = r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1.0.0"}}}"#;
const INITIALIZED: &str = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;

pub fn echo(arguments: Value) -> Value {
    let params = json!({"name": "echo", "arguments": arguments});
    json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
}

/// About 140 bytes.
pub fn small_call() -> Value {
    echo(json!({"text": "The quick brown fox jumps over the lazy dog"}))
}

/// An array of small records, about `bytes` long.
pub fn structured_call(bytes: usize) -> Value {
    let row = |n| json!({"id": n, "name": format!("item {n}"), "tags": ["a", "b"], "price": 9.5});
    echo(json!({"text": "rows", "rows": Value::from_iter((0..bytes / 58).map(row))}))
}

pub fn modern(mut call: Value) -> Value {
    call["params"]["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": {"name": "bench", "version": "1.0.0"},
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    call
}

pub fn batch(members: usize) -> Value {
    let member = |id: usize| {
        let mut call = small_call();
        call["id"] = id.into();
        call
    };
    (0..members).map(member).collect()
}

pub fn bytes(message: &Value) -> Bytes {
    // Static, so that a clone costs what it does for a slice of hyper's buffer.
    Bytes::from_static(message.to_string().leak().as_bytes())
}

/// Sends requests to a server in this process, on each of its sessions in turn.
pub struct Client {
    app: Router,
    /// Sent with every request.
    pub headers: HeaderMap,
    pub sessions: Vec<HeaderValue>,
    next: usize,
}

impl Client {
    pub fn new(app: Router) -> Self {
        let headers = [
            (header::HOST, "localhost"),
            (header::CONTENT_TYPE, "application/json"),
            (header::ACCEPT, "application/json, text/event-stream"),
            (VERSION.clone(), "2025-11-25"),
        ];
        let mut map = HeaderMap::with_capacity(8);
        map.extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
        Self {
            app,
            headers: map,
            sessions: Vec::new(),
            next: 0,
        }
    }

    pub async fn with_sessions(app: Router, sessions: usize) -> Self {
        let (mut client, mut ids) = (Self::new(app), Vec::new());
        for _ in 0..sessions {
            // A server that gives no id is still sent one, so that all get the same bytes.
            let id = client
                .open()
                .await
                .unwrap_or(HeaderValue::from_static(NO_ID));
            ids.push(id.to_str().unwrap().to_owned());
        }
        // Side by side, as warm as a socket's buffer would be.
        let ids = ids.join(" ").leak().split_whitespace();
        client.sessions = ids.map(HeaderValue::from_static).collect();
        client
    }

    pub async fn send(
        &mut self,
        method: Method,
        id: Option<HeaderValue>,
        body: Bytes,
    ) -> (http::response::Parts, Bytes) {
        let mut request = Request::new(Body::from(body));
        *request.method_mut() = method;
        *request.uri_mut() = Uri::from_static("/mcp");
        *request.headers_mut() = self.headers.clone();
        if let Some(id) = id {
            request.headers_mut().insert(&SESSION_ID, id);
        }
        let (parts, body) = self.app.call(request).await.unwrap().into_parts();
        (parts, body.collect().await.unwrap().to_bytes())
    }

    /// `initialize`, then `notifications/initialized`.
    pub async fn open(&mut self) -> Option<HeaderValue> {
        let (opened, _) = self.send(Method::POST, None, INITIALIZE.into()).await;
        assert_eq!(opened.status, StatusCode::OK);
        let id = opened.headers.get(&SESSION_ID).cloned();
        let (accepted, _) = self
            .send(Method::POST, id.clone(), INITIALIZED.into())
            .await;
        assert_eq!(accepted.status, StatusCode::ACCEPTED);
        id
    }

    pub async fn call(&mut self, body: Bytes) -> (StatusCode, Bytes) {
        self.next = (self.next + 1) % self.sessions.len().max(1);
        let id = self.sessions.get(self.next).cloned();
        let (parts, body) = self.send(Method::POST, id, body).await;
        (parts.status, body)
    }

    /// Times `message`, having checked that it is answered with a result.
    pub async fn calling<'a>(mut self, message: &Value) -> Contender<'a> {
        let body = bytes(message);
        let (_, answer) = self.call(body.clone()).await;
        let answer = String::from_utf8_lossy(&answer);
        assert!(
            answer.contains(r#""content""#) && !answer.contains(r#""isError":true"#),
            "{answer}"
        );
        Contender::new(async move || assert_eq!(self.call(body.clone()).await.0, StatusCode::OK))
    }
}

/// Times opening 2,000 sessions on a new server, and keeping them.
pub fn opening<'a>(server: impl Fn() -> Router + 'a) -> Contender<'a> {
    Contender::timing_itself(async move |times| {
        let mut client = Client::new(server());
        let start = std::time::Instant::now();
        for _ in 0..SESSIONS {
            client.open().await;
            // What a server spawned for the session is part of its cost.
            tokio::task::yield_now().await;
        }
        let elapsed = start.elapsed();
        drop(client);
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        elapsed.mul_f64(times as f64 / SESSIONS as f64)
    })
}

/// Times opening a session that is then deleted, so that the next one reuses its memory.
pub fn reopening<'a>(server: Router) -> Contender<'a> {
    let mut client = Client::new(server);
    Contender::timing_itself(async move |times| {
        let mut elapsed = std::time::Duration::ZERO;
        for _ in 0..times {
            let start = std::time::Instant::now();
            let id = client.open().await;
            tokio::task::yield_now().await;
            elapsed += start.elapsed();
            client.send(Method::DELETE, id, Bytes::new()).await;
            tokio::task::yield_now().await;
        }
        elapsed
    })
}
