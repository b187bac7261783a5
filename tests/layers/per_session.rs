//! One inner service for each session.

use std::{
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use axum::{Json, response::IntoResponse};
use mcp_sessions::{PerSession, Session, SessionRoutingLayer};
use serde_json::json;
use tower::{Layer, service_fn};

use crate::fixture::*;

/// Each service counts its own requests, and holds one reference to `alive`.
fn counters(routing: &SessionRoutingLayer, alive: &Arc<AtomicBool>) -> App {
    let alive = Arc::downgrade(alive);
    App::new(
        routing.layer(PerSession::new(move |session: Option<Session>| {
            let works = alive.upgrade().unwrap();
            let mut count = 0;
            async move {
                works.load(SeqCst).then_some(()).ok_or("disk full")?;
                Ok::<_, &str>(service_fn(move |_| {
                    let _held = (&works, &session);
                    count += 1;
                    let answer = Json(json!({"id": 1, "result": count}));
                    async { Ok::<_, Infallible>(answer.into_response()) }
                }))
            }
        })),
    )
}

#[tokio::test(start_paused = true)]
async fn each_session_has_its_own_service_until_it_ends() {
    let routing = SessionRoutingLayer::new().max_pinned_sessions(2);
    let alive = Arc::new(AtomicBool::new(true));
    let app = counters(&routing, &alive);
    let services = || Arc::strong_count(&alive) - 1;

    let (a, b) = (
        app.initialize("a").await.id(),
        app.initialize("b").await.id(),
    );
    for (id, count) in [(&a, 2), (&a, 3), (&b, 2)] {
        assert_eq!(app.ping(id).await.json()["result"], count);
    }
    let sessionless = app.call("tools/list", modern("c")).stream().await;
    assert_eq!(services(), 3, "it lives as long as its response");
    drop(sessionless);
    assert_eq!(services(), 2);

    let c = app.initialize("c").await.id();
    settle().await;
    assert_eq!(services(), 2, "the pinned cap evicted one");
    app.delete(&c).await;
    assert_eq!(services(), 1);
    drop((app, routing));
    assert_eq!(services(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_failed_factory_costs_only_that_client() {
    let (routing, works) = (SessionRoutingLayer::new(), Arc::new(AtomicBool::new(true)));
    let app = counters(&routing, &works);
    let id = app.initialize("a").await.id();
    works.store(false, SeqCst);
    let failed = app.initialize("b").await;
    failed.assert_refused(500, -32603, "could not start");
    assert!(!failed.text.contains("disk full"));
    app.ping(&id).await.assert_served();
    assert_eq!(routing.sessions().count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_service_with_sessions_of_its_own_is_told_of_the_end() {
    let (routing, mock) = (SessionRoutingLayer::new(), Mock::stateful());
    let built = mock.clone();
    let factory = move |_| std::future::ready(Ok::<_, Infallible>(built.clone()));
    let app = App::new(routing.layer(PerSession::new(factory)));
    let id = app.open().await;
    assert_eq!(mock.open_sessions(), 1);
    routing.sessions().end(&id).await.unwrap();
    settle().await;
    assert_eq!(mock.open_sessions(), 0);
}
