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
}
