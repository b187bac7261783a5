//! Many sessions: a million of them, a full cap, and their expiry.

use std::time::{Duration, Instant};

use axum::{Router, handler::HandlerWithoutStateExt};
use mcp_sessions::{AnalyticsLayer, Principal, SessionRoutingLayer};

use crate::common::*;

const MILLION: usize = 1_000_000;

fn app(routing: SessionRoutingLayer) -> Router {
    layered(routing, AnalyticsLayer::new(), handler.into_service())
}

/// Opens sessions and leaves them open.
fn filling<'a>(mut client: Client) -> Contender<'a> {
    Contender::new(async move || _ = client.open().await)
}

/// The same, each for a principal of its own.
fn for_strangers() -> SessionRoutingLayer {
    let opened = std::sync::atomic::AtomicUsize::new(0);
    // A session's two requests are its principal's only ones.
    let next = move || opened.fetch_add(1, std::sync::atomic::Ordering::Relaxed) / 2;
    SessionRoutingLayer::new().principal(move |_| Some(Principal::new(next().to_string())))
}

pub async fn run() {
    let call = small_call();
    let few = Client::with_sessions(both_layers(), SESSIONS).await;
    let roomy = SessionRoutingLayer::new().max_sessions(MILLION);
    let many = Client::with_sessions(app(roomy), MILLION).await;
    let times = race([few.calling(&call).await, many.calling(&call).await]).await;
    ratio_row("A call: 2,000 sessions, and a million", times);

    for (name, layer) in [
        ("one holder", SessionRoutingLayer::new as fn() -> _),
        ("a principal each", for_strangers),
    ] {
        let full = Client::with_sessions(app(layer()), 100_000).await;
        let times = race([opening(|| app(layer())), filling(full)]).await;
        ratio_row(
            &format!("Opening, {name}: empty, and at the cap of 100,000"),
            times,
        );
    }

    let (quiet, sweeping) = (longest_wait(false).await, longest_wait(true).await);
    ratio_row(
        "The longest wait for the thread: idle, and while a million expire",
        [quiet, sweeping],
    );
}

/// In microseconds, as the median of three runs, since the machine has stalls of its own.
async fn longest_wait(expiring: bool) -> f64 {
    let mut runs = Vec::new();
    for _ in 0..3 {
        let idle = Duration::from_secs(3600);
        let routing = SessionRoutingLayer::new()
            .max_sessions(MILLION)
            .idle_timeout(idle);
        let sessions = routing.sessions();
        let mut client = Client::new(app(routing));
        for _ in 0..if expiring { MILLION } else { 1 } {
            client.open().await;
        }
        if expiring {
            tokio::time::pause();
            tokio::time::advance(2 * idle).await;
            tokio::time::resume();
        }
        let (start, mut longest) = (Instant::now(), Duration::ZERO);
        while start.elapsed() < Duration::from_secs(1) || (expiring && sessions.count() > 1) {
            let asked = Instant::now();
            tokio::task::yield_now().await;
            longest = longest.max(asked.elapsed());
        }
        client.open().await;
        runs.push(longest.as_secs_f64() * 1e6);
    }
    median(runs)
}
