//! Two replicas that share their sessions: `cargo run --features sqlite --example replicas`.
//!
//! Both run in this process, on a temporary SQLite file. A fleet would use Redis or Postgres.

use std::time::Duration;

use axum::routing::post;
use axum::{Extension, Json, Router};
use mcp_sessions::routing::SessionError;
use mcp_sessions::store::SqliteStore;
use mcp_sessions::{Session, SessionRoutingLayer};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::time::sleep;
use tower::{BoxError, Layer};

const SESSION_ID: &str = "mcp-session-id";

/// A server with no state of its own, so any replica can serve any of its sessions.
async fn mcp(Extension(session): Extension<Session>, Json(request): Json<Value>) -> Json<Value> {
    let outcome = match request["method"].as_str() {
        Some("initialize") => Ok(json!({
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "replicas", "version": "1.0.0"},
        })),
        _ => count(&session).await,
    };
    let (key, value) = match outcome {
        Ok(result) => ("result", result),
        Err(error) => (
            "error",
            json!({"code": -32603, "message": error.to_string()}),
        ),
    };
    Json(json!({"jsonrpc": "2.0", "id": request["id"], key: value}))
}

/// The only tool. Values go into the store, unlike `Session::slot`, which stays in its process.
async fn count(session: &Session) -> Result<Value, SessionError> {
    let count = session.get::<u64>("count").await?.unwrap_or(0) + 1;
    session.set("count", &count).await?;
    Ok(json!({"content": [{"type": "text", "text": format!("count = {count}")}]}))
}

/// Starts a replica and returns its URL. It shares nothing with the others but the store.
async fn replica(store_url: &str) -> Result<String, BoxError> {
    let routing = SessionRoutingLayer::new().store(SqliteStore::new(store_url)?);
    let app = Router::new().route_service("/mcp", routing.layer(post(mcp)));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/mcp", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, app).into_future());
    Ok(url)
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let folder = tempfile::tempdir()?;
    let store_url = format!("sqlite://{}", folder.path().join("sessions.db").display());
    let (a, b) = (replica(&store_url).await?, replica(&store_url).await?);

    let http = reqwest::Client::builder().no_proxy().build()?;
    let request = |url: &str, method: &str, params: Value| {
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        http.post(url).json(&message)
    };
    let client = json!({"name": "replicas-client", "version": "1.0.0"});
    let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
    let opened = request(&a, "initialize", params).send().await?;
    let id = opened.headers().get(SESSION_ID).ok_or("no session")?;
    println!("opened on A");

    let call = async |name: &str, url: &str| -> Result<(), BoxError> {
        let call = request(url, "tools/call", json!({"name": "count"}));
        let response = call.header(SESSION_ID, id).send().await?;
        let status = response.status();
        let answer: Value = response.json().await?;
        match answer["result"]["content"][0]["text"].as_str() {
            Some(text) => println!("{name}: {text}"),
            None => println!("{name}: {status} {}", answer["error"]["message"]),
        }
        Ok(())
    };

    // B has never seen the session. It finds it in the store, with its values.
    call("A", &a).await?;
    call("B", &b).await?;
    call("A", &a).await?;

    // A session that ends on one replica is refused by the others within 2 s.
    let deleted = http.delete(&b).header(SESSION_ID, id).send().await?;
    println!("DELETE on B: {}", deleted.status());
    call("B", &b).await?;
    sleep(Duration::from_secs(2)).await;
    call("A", &a).await
}
