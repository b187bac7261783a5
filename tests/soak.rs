//! Churn over real sockets, under which heap, tasks and file descriptors must stay flat.
//!
//! It runs for 20 s, or for `SOAK_SECONDS`. `--nocapture` shows its figures.

#![cfg(unix)]

mod fixture;
#[path = "limits/heap.rs"]
mod heap;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use axum::Router;
use fixture::*;
use futures_util::future::join_all;
use mcp_sessions::{
    AnalyticsLayer, Principal, SessionRoutingLayer,
    analytics::{Capture, Event},
    store::MemoryStore,
};
use parking_lot::Mutex;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use reqwest::{Client, Method, RequestBuilder};
use serde_json::json;
use tokio::{
    net::TcpListener,
    time::{Instant, MissedTickBehavior, interval, sleep},
};
use tower::Layer;

const CLIENTS: u64 = 4;
/// Each client opens a session at most this often.
const PACE: Duration = Duration::from_millis(40);
/// By then the store is removing expired records as fast as it gains new ones.
const WARM_UP: Duration = Duration::from_secs(8);
const SAMPLE_EVERY: Duration = Duration::from_millis(250);
const ENDPOINTS: [(&str, bool, bool); 4] = [
    ("/portable", false, false),
    ("/pinned", true, false),
    ("/stored-portable", false, true),
    ("/stored-pinned", true, true),
];

#[derive(Clone, Default)]
struct Tally(Arc<Mutex<BTreeMap<&'static str, usize>>>);

impl Tally {
    fn add(&self, what: &'static str) {
        *self.0.lock().entry(what).or_default() += 1;
    }

    fn of(&self, what: &str) -> usize {
        self.0.lock().get(what).copied().unwrap_or(0)
    }
}

/// Heap bytes, tasks and file descriptors.
fn sample() -> [usize; 3] {
    let tasks = tokio::runtime::Handle::current()
        .metrics()
        .num_alive_tasks();
    [
        heap::in_use(),
        tasks,
        std::fs::read_dir("/dev/fd").unwrap().count(),
    ]
}

fn median(samples: &[[usize; 3]]) -> [usize; 3] {
    std::array::from_fn(|column| {
        let mut values: Vec<_> = samples.iter().map(|sample| sample[column]).collect();
        *values.select_nth_unstable(samples.len() / 2).1
    })
}

/// The cap is so low that callers with no name evict each other, while the named ones expire.
fn endpoint(is_stored: bool, tally: &Tally) -> SessionRoutingLayer {
    let tally = tally.clone();
    let layer = SessionRoutingLayer::new()
        .idle_timeout(Duration::from_secs(1))
        .max_sessions(10)
        .principal(|parts| Some(Principal::new(parts.headers.get("x-user")?.to_str().ok()?)))
        .on_close(move |_, reason| tally.add(reason.as_str()));
    match is_stored {
        true => layer.store(MemoryStore::new()).restore(),
        false => layer,
    }
}

/// One session's life. `None` if it was evicted or expired meanwhile, as on a stalled machine.
async fn visit(http: &Client, origin: &str, random: &mut StdRng, tally: &Tally) -> Option<()> {
    let url = format!(
        "{origin}{}",
        ENDPOINTS[random.random_range(0..ENDPOINTS.len())].0
    );
    let user = random.random_bool(0.15).then(|| random.random::<u64>());
    let request = |method| {
        user.iter().fold(http.request(method, &url), |r, user| {
            r.header("x-user", *user)
        })
    };
    let send = async |request: RequestBuilder| {
        let response = request.send().await.unwrap();
        tally.add("requests");
        assert!(
            response.status().is_success() || response.status() == 404,
            "{response:?}"
        );
        response.status().is_success().then_some(response)
    };

    let client = format!("client-{}", random.random::<u64>());
    let opened = send(request(Method::POST).json(&initialize(&client))).await?;
    let id = opened.headers()[ID].clone();
    opened.bytes().await.unwrap();
    tally.add("opened");
    let on = |method| request(method).header(ID, &id);
    let call = |method, params| on(Method::POST).json(&message(method, params));
    for (method, params) in [
        (
            "tools/list",
            json!({"tools": [{"name": "t", "inputSchema": {}}]}),
        ),
        (
            "tools/call",
            json!({"name": "t", "arguments": {"text": client}}),
        ),
        ("resources/subscribe", json!({"uri": client})),
    ] {
        send(call(method, params)).await?.bytes().await.unwrap();
    }
    let mut stream = send(on(Method::GET)).await?;
    match random.random_range(0..4) {
        0 => {
            send(on(Method::DELETE)).await?;
            while stream.chunk().await.unwrap().is_some() {}
        }
        1 => {
            _ = call("slow", json!({"sleep": 3600}))
                .timeout(PACE / 4)
                .send()
                .await
        }
        _ => {}
    }
    tally.add("completed");
    Some(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn heap_tasks_and_descriptors_stay_flat() {
    let seconds = std::env::var("SOAK_SECONDS").map_or(20, |seconds| seconds.parse().unwrap());
    let (tally, [stateless, stateful]) = (Tally::default(), [Mock::stateless(), Mock::stateful()]);
    let events = tally.clone();
    let analytics = AnalyticsLayer::new()
        .capture(Capture::new().arguments().results())
        .sink(move |_: &Event| events.add("events"));
    let (mut router, mut sessions) = (Router::new(), Vec::new());
    for (path, is_pinned, is_stored) in ENDPOINTS {
        let (routing, mock) = (
            endpoint(is_stored, &tally),
            if is_pinned { &stateful } else { &stateless },
        );
        sessions.push(routing.sessions());
        router = router.route_service(path, routing.layer(analytics.layer(mock.clone())));
    }
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    let [.., idle_descriptors] = sample();

    let http = Client::builder()
        .no_proxy()
        .timeout(Duration::from_secs(60))
        .build()
        .unwrap();
    let end = Instant::now() + Duration::from_secs(seconds);
    let churn = async |seed| {
        let (mut random, mut pace) = (StdRng::seed_from_u64(seed), interval(PACE));
        pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while pace.tick().await < end {
            visit(&http, &origin, &mut random, &tally).await;
            _ = (stateless.take_seen(), stateful.take_seen());
        }
    };
    let mut samples = Vec::with_capacity(seconds as usize * 4);
    let watch = async {
        sleep(WARM_UP).await;
        while Instant::now() < end {
            samples.push(sample());
            sleep(SAMPLE_EVERY).await;
        }
    };
    tokio::join!(join_all((0..CLIENTS).map(churn)), watch);

    let tenths: Vec<_> = samples
        .chunks(samples.len().div_ceil(10))
        .map(median)
        .collect();
    println!(
        "{:?}\nheap, tasks and descriptors by tenths: {tenths:?}",
        tally.0.lock()
    );
    let (early, late) = (
        median(&samples[..samples.len() / 3]),
        median(&samples[samples.len() * 2 / 3..]),
    );
    for ((early, late), slack) in early.into_iter().zip(late).zip([512 << 10, 16, 16]) {
        assert!(late <= early + slack, "{early} grew to {late}");
    }
    for what in ["deleted", "expired", "evicted", "events"] {
        assert!(tally.of(what) > 0, "nothing was {what}");
    }
    assert!(tally.of("completed") > tally.of("opened") * 9 / 10);

    // With the clients gone, only the listener and each layer's one task are left.
    drop(http);
    let patience = Instant::now() + Duration::from_secs(20);
    loop {
        let [heap, tasks, descriptors] = sample();
        let held: usize = sessions.iter().map(|sessions| sessions.count()).sum();
        let left = (held, stateful.open_sessions(), tasks, descriptors);
        if left == (0, 0, 1 + ENDPOINTS.len(), idle_descriptors) {
            break println!("at rest: {:?}", [heap, tasks, descriptors]);
        }
        assert!(
            Instant::now() < patience,
            "{left:?}, and at first {idle_descriptors} descriptors"
        );
        sleep(SAMPLE_EVERY).await;
    }
}
