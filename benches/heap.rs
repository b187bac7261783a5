//! Heap held by an idle session. Counting slows the allocator, so nothing is timed here.

mod common;

use std::alloc::System;

use axum::handler::HandlerWithoutStateExt;
use common::*;
use mcp_sessions::{AnalyticsLayer, SessionRoutingLayer};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

fn heap() -> usize {
    let stats = HEAP.stats();
    stats.bytes_allocated - stats.bytes_deallocated
}

async fn per_session(app: axum::Router, sessions: usize) -> usize {
    let (mut client, call) = (Client::new(app), bytes(&small_call()));
    let before = heap();
    for _ in 0..sessions {
        let id = client.open().await;
        client.send(http::Method::POST, id, call.clone()).await;
    }
    tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    heap().saturating_sub(before) / sessions
}

/// Each thread has one server, with a credential of its own.
#[cfg(feature = "apps")]
async fn per_thread(threads: usize) -> usize {
    use mcp_sessions::apps::{InMemoryMcpSessionStore, McpSessionStore};

    let (store, before) = (InMemoryMcpSessionStore::new(), heap());
    for id in (0..threads).map(|number| format!("{number:036}")) {
        let transport = serde_json::json!({
            "type": "http",
            "url": "https://weather.example/mcp",
            "headers": {"authorization": format!("Bearer {id}")},
        });
        let servers = serde_json::json!({"weather": {"transport": transport}});
        let servers = serde_json::from_value(servers).unwrap();
        store.set(id.as_str().into(), servers).await.unwrap();
    }
    (heap() - before) / threads
}

fn main() {
    if table("Heap", &["Stack", "Bytes per idle session"]) {
        on_one_thread(async {
            for (name, app) in STACKS {
                println!("| {name} | {} |", per_session(app(), SESSIONS).await);
            }
            let roomy = SessionRoutingLayer::new().max_sessions(1_000_000);
            let app = layered(roomy, AnalyticsLayer::new(), handler.into_service());
            println!(
                "| both layers, with a million sessions | {} |",
                per_session(app, 1_000_000).await
            );
        });
    }
    #[cfg(feature = "apps")]
    if table("Heap of the thread store", &["Threads", "Bytes per thread"]) {
        println!("| 1,000,000 | {} |", on_one_thread(per_thread(1_000_000)));
    }
}
