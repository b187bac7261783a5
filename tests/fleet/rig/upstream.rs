//! An MCP server that keeps a ledger of all that reaches it.
//!
//! It gives a session an id of its own, which pins it, when `initialize` has the [`PIN`] header.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::State;
use axum::response::sse::Event;
use axum::response::{IntoResponse, Response, Sse};
use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use http::StatusCode;
use http::request::Parts;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::harness::LEGACY;
use crate::support::raw::SESSION_ID;
use crate::support::server::serve;

pub const PIN: &str = "x-pin";

const INNER_ID_PREFIX: &str = "inner-session-";

/// Long enough that calls are running when a replica stops, and that racing requests overlap.
const WORK: Duration = Duration::from_millis(100);

/// One request. The `run` tool answers with its own.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Entry {
    /// The JSON-RPC method, or else the HTTP one.
    pub method: String,
    pub replica: Option<usize>,
    pub session: Option<String>,
    pub authorization: Option<String>,
    /// Tells one tool call from every other.
    pub serial: Option<u64>,
}

#[derive(Default)]
struct Ledger {
    entries: Vec<Entry>,
    sessions: HashSet<String>,
}

pub struct Upstream {
    pub url: String,
    ledger: Arc<Mutex<Ledger>>,
}

impl Upstream {
    pub async fn start() -> Self {
        let ledger = Arc::default();
        let app = Router::new().fallback(handle);
        let url = serve(app.with_state(Arc::clone(&ledger))).await;
        Self { url, ledger }
    }

    /// Loses every session of its own, as a restart would.
    pub fn forget(&self) {
        self.ledger.lock().sessions.clear();
    }

    pub fn entries(&self) -> Vec<Entry> {
        self.ledger.lock().entries.clone()
    }

    pub fn count(&self, method: &str) -> usize {
        let entries = &self.ledger.lock().entries;
        entries.iter().filter(|seen| seen.method == method).count()
    }

    pub fn assert_no_call_ran_twice(&self) {
        let mut serials = HashSet::new();
        for entry in self.entries() {
            let is_new = entry.serial.is_none_or(|serial| serials.insert(serial));
            assert!(is_new, "a call ran twice: {entry:?}");
        }
    }
}

async fn handle(State(ledger): State<Arc<Mutex<Ledger>>>, request: Parts, body: Bytes) -> Response {
    let message: Value = serde_json::from_slice(&body).unwrap_or_default();
    let mut entry = describe(&request, &message);
    let is_forgotten = (entry.session.as_ref())
        .is_some_and(|id| id.starts_with(INNER_ID_PREFIX) && !ledger.lock().sessions.contains(id));
    if is_forgotten {
        entry.method = "refused".into();
        entry.serial = None; // It did not run.
    }
    ledger.lock().entries.push(entry.clone());

    let result = |result| Json(json!({"jsonrpc": "2.0", "id": message["id"], "result": result}));
    match (entry.method.as_str(), message["params"]["name"].as_str()) {
        ("refused", _) => StatusCode::NOT_FOUND.into_response(),
        ("initialize", _) => {
            tokio::time::sleep(WORK).await;
            let inner_id = request.headers.contains_key(PIN).then(|| {
                let id = format!("{INNER_ID_PREFIX}{:032x}", rand::random::<u128>());
                ledger.lock().sessions.insert(id.clone());
                [(SESSION_ID, id)]
            });
            let server = json!({"name": "ledger", "version": "1.0.0"});
            let facts =
                json!({"protocolVersion": LEGACY, "capabilities": {}, "serverInfo": server});
            (inner_id, result(facts)).into_response()
        }
        ("DELETE", _) => {
            ledger.lock().sessions.remove(&entry.session.unwrap());
            StatusCode::NO_CONTENT.into_response()
        }
        ("GET", _) | ("tools/call", Some("hang_mid_stream")) => endless_stream(),
        ("tools/call", Some("hang")) => std::future::pending().await,
        ("tools/call", _) => {
            tokio::time::sleep(WORK).await;
            result(json!({"content": [], "structuredContent": entry})).into_response()
        }
        _ if message["id"].is_null() => StatusCode::ACCEPTED.into_response(),
        _ => result(json!({})).into_response(),
    }
}

fn describe(request: &Parts, message: &Value) -> Entry {
    let header = |name| Some(request.headers.get(name)?.to_str().unwrap().to_owned());
    let method = message["method"].as_str();
    let query = request.uri.query().unwrap_or_default();
    Entry {
        method: method.unwrap_or(request.method.as_str()).to_owned(),
        replica: query.strip_prefix("replica=").map(|n| n.parse().unwrap()),
        session: header(SESSION_ID),
        authorization: header("authorization"),
        serial: message["params"]["arguments"]["serial"].as_u64(),
    }
}

/// One notification, and then silence.
fn endless_stream() -> Response {
    let params = json!({"level": "info", "data": "started"});
    let message = json!({"jsonrpc": "2.0", "method": "notifications/message", "params": params});
    let event = Ok::<_, Infallible>(Event::default().data(message.to_string()));
    Sse::new(stream::iter([event]).chain(stream::pending())).into_response()
}
