//! What a store costs, on real servers that this starts on loopback.

mod common;
#[path = "../tests/support/mod.rs"]
mod support;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{Router, extract::Request, handler::HandlerWithoutStateExt, response::IntoResponse};
use bytes::Bytes;
use common::*;
use futures_util::{StreamExt, stream};
use http::HeaderValue;
use mcp_sessions::{
    AnalyticsLayer, SessionRoutingLayer,
    store::{self, Key, Kind, SessionStore, Touch},
};
use support::databases::Database;
use tokio::net::TcpListener;

type Store = Arc<dyn SessionStore>;

fn replica(routing: SessionRoutingLayer, store: &Store) -> Router {
    layered(
        routing.store(store.clone()),
        AnalyticsLayer::new(),
        handler.into_service(),
    )
}

/// Opens sessions through a replica that then goes away.
async fn fill(store: &Store, sessions: usize) -> Vec<HeaderValue> {
    let app = replica(SessionRoutingLayer::new().max_sessions(100), store);
    let some = |_| Client::with_sessions(app.clone(), 100);
    let clients = stream::iter(0..sessions / 100)
        .map(some)
        .buffer_unordered(4);
    clients.map(|client| client.sessions).concat().await
}

async fn costs(name: &str, store: &Store, stored: &[HeaderValue]) {
    let call = small_call();
    let known = Client::with_sessions(replica(SessionRoutingLayer::new(), store), SESSIONS).await;
    let alone = Client::with_sessions(both_layers(), SESSIONS).await;
    // Long rounds, so that each includes its share of the rechecks in the background.
    let mut clients = [alone, known];
    let (body, mut samples) = (bytes(&call), [Vec::new(), Vec::new()]);
    for _ in 0..5 {
        for (client, samples) in clients.iter_mut().zip(&mut samples) {
            for _ in 0..SESSIONS {
                client.call(body.clone()).await;
            }
            let (start, mut calls) = (Instant::now(), 0);
            while start.elapsed() < Duration::from_millis(1200) {
                for _ in 0..100 {
                    assert!(client.call(body.clone()).await.0.is_success());
                }
                calls += 100;
                tokio::task::yield_now().await;
            }
            samples.push(start.elapsed().as_secs_f64() * 1e6 / f64::from(calls));
        }
    }
    let [alone, known] = samples.map(median);

    // With room for so few copies, every call is a first sight.
    let mut stranger = Client::new(replica(SessionRoutingLayer::new().max_sessions(100), store));
    stranger.sessions = stored.to_vec();
    let mut opener = Client::new(replica(SessionRoutingLayer::new(), store));
    let absent = Key {
        kind: Kind::Session,
        tag: [0; 32],
    };
    let [trip, first, open] = race([
        Contender::new(async move || {
            assert!(store.load(absent, Touch::Peek).await.unwrap().is_none())
        }),
        stranger.calling(&call).await,
        Contender::new(async move || _ = opener.open().await),
    ])
    .await;
    let [known_time, trip, first, open] = [known, trip, first, open].map(micros);
    let (stored, ratio) = (stored.len(), known / alone);
    println!("| {name} | {stored} | {known_time} ({ratio:.2}) | {trip} | {first} | {open} |");
}

/// A replica on a socket, whose inner service keeps sessions and answers with `size` bytes.
async fn listening(store: &Store, size: usize) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    let text = "x".repeat(size);
    let answer = Bytes::from(format!(r#"{{"id":1,"result":{{"content":"{text}"}}}}"#));
    let inner = async move |_: Request| ([("mcp-session-id", "inner")], answer).into_response();
    let routing = SessionRoutingLayer::new()
        .store(store.clone())
        .advertise(&url)
        .unwrap();
    let app = layered(routing, AnalyticsLayer::new(), inner.into_service());
    tokio::spawn(serve(listener, app));
    url
}

async fn forwarding(store: &Store) {
    for (name, size) in [("100 B", 100), ("500 KB", 500_000)] {
        let (home, other) = (listening(store, size).await, listening(store, size).await);
        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        let opened = http.post(&home).body(INITIALIZE).send().await.unwrap();
        let (id, call) = (&opened.headers()[&SESSION_ID], bytes(&small_call()));
        let calling = |url: String| {
            let (http, call, id) = (http.clone(), call.clone(), id.clone());
            Contender::new(async move || {
                let request = http.post(&url).header(&SESSION_ID, &id).body(call.clone());
                assert!(request.send().await.unwrap().bytes().await.unwrap().len() > size);
            })
        };
        ratio_row(name, race([calling(home), calling(other)]).await);
    }
}

fn main() {
    on_one_thread(async {
        let databases = [
            ("Redis", Database::redis().await),
            ("Postgres", Database::postgres().await),
            ("SQLite", Database::sqlite().await),
        ];
        let columns = [
            "Store",
            "Stored",
            "Known session",
            "Bare round trip",
            "First sight",
            "Open",
        ];
        if table("Stores", &columns) {
            for (name, database) in &databases {
                let (store, mut stored) = (store::from_url(&database.url()).unwrap(), Vec::new());
                for more in [10_000, 90_000] {
                    stored.extend(fill(&store, more).await);
                    costs(name, &store, &stored).await;
                }
            }
        }
        if table(
            "Forwarding",
            &["Answer", "To the home", "Through another replica", "Ratio"],
        ) {
            forwarding(&store::from_url(&databases[0].1.url()).unwrap()).await;
        }
    });
}
