//! What analytics add to a tool call: ours beside `@posthog/mcp`, each over its own bare server.

mod common;
#[path = "../tests/support/mod.rs"]
mod support;

use std::time::Instant;

use axum::{Router, handler::HandlerWithoutStateExt};
use bytes::Bytes;
use common::*;
use mcp_sessions::{AnalyticsLayer, SessionRoutingLayer, analytics::sinks::PostHogSink};

/// Calls between flushes: few enough that no event is dropped, which would be cheaper.
const BURST: usize = 500;

/// Takes batches, and does not read them.
async fn mock_posthog() -> String {
    let url = support::server::serve(Router::new().fallback(async |_: Bytes| "{}")).await;
    url.trim_end_matches("/mcp").to_owned()
}

async fn ours<'a>(is_delivery_timed: bool) -> Contender<'a> {
    let sink = PostHogSink::new(&mock_posthog().await, "phc_example").unwrap();
    let analytics = AnalyticsLayer::new().sink(sink);
    let app = layered(
        SessionRoutingLayer::new(),
        analytics.clone(),
        handler.into_service(),
    );
    let (mut client, body) = (Client::with_sessions(app, 1).await, bytes(&small_call()));
    Contender::timing_itself(async move |times| {
        let mut elapsed = std::time::Duration::ZERO;
        for done in (0..times).step_by(BURST) {
            let start = Instant::now();
            for _ in 0..BURST.min(times - done) {
                assert!(client.call(body.clone()).await.0.is_success());
            }
            let calling = start.elapsed();
            assert!(analytics.flush().await);
            elapsed += if is_delivery_timed {
                start.elapsed()
            } else {
                calling
            };
        }
        assert_eq!(analytics.dropped_events(), 0);
        elapsed
    })
}

fn row(name: &str, (bare, with): (f64, f64)) {
    let [bare, with, added] = [bare, with, with - bare].map(micros);
    println!("| {name} | {bare} | {with} | {added} |");
}

fn main() {
    on_one_thread(async {
        if table(
            "Analytics for PostHog",
            &["Library", "Bare call", "With it", "Added"],
        ) {
            let theirs = support::harness::posthog_overhead().await;
            row("`@posthog/mcp`, delivery left out", theirs);
            let bare = Client::with_sessions(bare(), 1)
                .await
                .calling(&small_call())
                .await;
            let [bare, calling, delivering] =
                race([bare, ours(false).await, ours(true).await]).await;
            row(
                "Both layers and `PostHogSink`, the call alone",
                (bare, calling),
            );
            row(
                "The same, until delivered to a loopback mock",
                (bare, delivering),
            );
        }
    });
}
