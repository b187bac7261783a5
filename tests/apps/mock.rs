//! A legacy server with sessions, which notes what it is asked and goes wrong on demand.

use std::{collections::HashSet, convert::Infallible, io, sync::Arc, time::Duration};

use axum::response::{IntoResponse, Response, Sse, sse::Event};
use axum::{Json, Router, body::Body, body::Bytes, extract::State};
use futures_util::{StreamExt, stream};
use http::{HeaderMap, Method, StatusCode};
use mcp_sessions::apps::{McpServerDescriptor, Transport};
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use tokio::{sync::broadcast, time::sleep};

use crate::support::{harness::LEGACY, raw::SESSION_ID, server::serve};

/// How a server answers a session that it does not know.
#[derive(Clone, Copy, Debug, Default)]
pub enum Stale {
    #[default]
    NotFound,
    NullId,
    EchoedId,
    PlainText,
}

/// How a call goes wrong once its tool has run.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Hang,
    BrokenBody,
    EmptyStream,
    /// A stream that ends after an event with an id, so that the client tries to resume it.
    ResumableStream,
    Status(u16),
    Rpc(i32),
}

#[derive(Default)]
pub struct Inner {
    pub tools: Vec<Value>,
    pub page_size: usize,
    pub stale: Stale,
    /// For the next call only.
    pub fault: Option<Fault>,
    /// Whether the fault also takes every session with it.
    pub is_fault_fatal: bool,
    /// Whether a session is forgotten as soon as it has listed tools.
    pub is_forgetful: bool,
    pub sessions: HashSet<String>,
    /// These answer nothing but DELETE.
    hung: HashSet<String>,
    /// Each request that was served: its JSON-RPC method, or else its HTTP one.
    served: Vec<String>,
}

#[derive(Clone)]
pub struct Mock {
    pub url: String,
    inner: Arc<Mutex<Inner>>,
    changes: broadcast::Sender<()>,
}

pub fn tool(name: &str, visibility: Value) -> Value {
    let meta = json!({"ui": {"visibility": visibility}});
    json!({"name": name, "inputSchema": {"type": "object"}, "_meta": meta})
}

impl Mock {
    /// It lists `echo`. Every tool answers with its `result` argument, or else its arguments and
    /// the path.
    pub async fn start() -> Self {
        let inner = Inner {
            tools: vec![json!({"name": "echo", "inputSchema": {"type": "object"}})],
            page_size: 1000,
            ..Inner::default()
        };
        let mut mock = Self {
            url: String::new(),
            inner: Arc::new(Mutex::new(inner)),
            changes: broadcast::Sender::new(8),
        };
        mock.url = serve(mock.router()).await;
        mock
    }

    pub fn router(&self) -> Router {
        Router::new().fallback(handle).with_state(self.clone())
    }

    pub fn descriptor(&self) -> McpServerDescriptor {
        McpServerDescriptor::new(Transport::http(&self.url))
    }

    pub fn state(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock()
    }

    pub fn served(&self, method: &str) -> usize {
        self.state().served.iter().filter(|m| *m == method).count()
    }

    pub fn announce_change(&self) {
        self.changes.send(()).unwrap();
    }

    fn listen(&self) -> Response {
        let change = json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"});
        let changes = stream::unfold(self.changes.subscribe(), async |mut changes| {
            changes.recv().await.ok().map(|()| ((), changes))
        });
        let event = move |()| Ok::<_, Infallible>(Event::default().data(change.to_string()));
        Sse::new(changes.map(event)).into_response()
    }

    /// `None` never answers.
    fn answer(&self, verb: &Method, path: &str, session: &str, body: &Value) -> Option<Response> {
        let (mut state, id, params) = (self.state(), &body["id"], &body["params"]);
        let method = body["method"].as_str().unwrap_or(verb.as_str());
        if method != "initialize" && !state.sessions.contains(session) {
            return Some(state.stale.answer(id));
        }
        if method != "DELETE" && state.hung.contains(session) {
            return None;
        }
        state.served.push(method.to_owned());
        let result = |result| Json(json!({"jsonrpc": "2.0", "id": id, "result": result}));
        Some(match method {
            "initialize" => {
                let session = format!("session-{}", state.served.len());
                state.sessions.insert(session.clone());
                let facts = result(json!({
                    "protocolVersion": LEGACY,
                    "capabilities": {"tools": {"listChanged": true}},
                    "serverInfo": {"name": "mock", "version": "1.0.0"},
                }));
                ([(SESSION_ID, session)], facts).into_response()
            }
            "tools/list" => {
                if state.is_forgetful {
                    state.sessions.clear();
                }
                result(state.page(params["cursor"].as_str())).into_response()
            }
            "tools/call" => match state.fault.take() {
                Some(fault) => state.go_wrong(fault, session, id)?,
                None if params["arguments"]["result"].is_object() => {
                    result(params["arguments"]["result"].clone()).into_response()
                }
                None => {
                    let seen = json!({"args": params["arguments"], "path": path});
                    let content = json!([{"type": "text", "text": "ran"}]);
                    result(json!({"content": content, "structuredContent": seen})).into_response()
                }
            },
            "ping" => result(json!({})).into_response(),
            "GET" => self.listen(),
            "DELETE" => {
                state.sessions.remove(session);
                StatusCode::OK.into_response()
            }
            _ => StatusCode::ACCEPTED.into_response(),
        })
    }
}

async fn handle(State(mock): State<Mock>, request: http::request::Parts, body: Bytes) -> Response {
    let body = serde_json::from_slice(&body).unwrap_or_default();
    match mock.answer(
        &request.method,
        request.uri.path(),
        session(&request.headers),
        &body,
    ) {
        Some(response) => response,
        None => std::future::pending().await,
    }
}

fn session(headers: &HeaderMap) -> &str {
    headers
        .get(SESSION_ID)
        .map_or("", |id| id.to_str().unwrap())
}

fn error(id: &Value, code: i32, message: &str) -> Json<Value> {
    Json(json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}))
}

impl Stale {
    fn answer(self, id: &Value) -> Response {
        let (bad, words) = (StatusCode::BAD_REQUEST, "No valid session ID provided");
        match self {
            Self::NotFound => {
                (StatusCode::NOT_FOUND, error(&Value::Null, -32001, words)).into_response()
            }
            Self::NullId => (bad, error(&Value::Null, -32000, words)).into_response(),
            Self::EchoedId => (bad, error(id, -32000, words)).into_response(),
            Self::PlainText => (bad, words).into_response(),
        }
    }
}

impl Inner {
    fn page(&self, cursor: Option<&str>) -> Value {
        let start = cursor.map_or(0, |cursor| cursor.parse().unwrap());
        let end = self.tools.len().min(start + self.page_size);
        let mut page = json!({"tools": self.tools[start..end]});
        if end < self.tools.len() {
            page["nextCursor"] = end.to_string().into();
        }
        page
    }

    fn go_wrong(&mut self, fault: Fault, session: &str, id: &Value) -> Option<Response> {
        if self.is_fault_fatal {
            self.sessions.clear();
        }
        Some(match fault {
            Fault::Hang => {
                self.hung.insert(session.to_owned());
                return None;
            }
            Fault::BrokenBody => {
                let death = stream::once(async {
                    sleep(Duration::from_millis(20)).await;
                    Err::<Bytes, _>(io::Error::other("died"))
                });
                (
                    [("content-type", "application/json")],
                    Body::from_stream(death),
                )
                    .into_response()
            }
            Fault::EmptyStream => ([("content-type", "text/event-stream")], "").into_response(),
            Fault::ResumableStream => (
                [("content-type", "text/event-stream")],
                "id: 1\nretry: 10\ndata:\n\n",
            )
                .into_response(),
            Fault::Status(status) => {
                (StatusCode::from_u16(status).unwrap(), "db at 10.0.0.7").into_response()
            }
            Fault::Rpc(code) => error(id, code, "db at 10.0.0.7").into_response(),
        })
    }
}
