//! The MCP Apps store as it grows, and widget calls beside `@tanstack/ai-mcp`'s handler.
//! `cargo bench --all-features --bench apps -- WORD` picks tables.

mod common;
#[path = "../tests/support/mod.rs"]
mod support;

use std::{
    process::Stdio,
    time::{Duration, Instant},
};

use common::*;
use mcp_sessions::apps::*;
use serde_json::{Value, json};
use support::harness::{self, Upstream};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

const SIZES: [usize; 2] = [1_000, 1_000_000];

/// With `is_personal`, each thread has a URL of its own, as if it held a user's credentials.
fn servers(thread: &str, is_personal: bool) -> Servers {
    let url = [
        "https://weather.example/mcp/",
        if is_personal { thread } else { "" },
    ]
    .concat();
    let server = McpServerDescriptor::new(Transport::http(url));
    [("weather".to_owned(), server.prefix("weather"))].into()
}

/// As long as a UUID.
fn thread_id(number: usize) -> String {
    format!("{number:036}")
}

/// At its cap, so that it stays at this size.
async fn filled(threads: usize, is_personal: bool) -> InMemoryMcpSessionStore {
    let store = InMemoryMcpSessionStore::with_limits(Duration::from_secs(3600), threads);
    for id in (0..threads).map(thread_id) {
        store
            .set(id.as_str().into(), servers(&id, is_personal))
            .await
            .unwrap();
    }
    store
}

/// Times `act` on threads drawn at random from `0..range`. Making their ids is not timed.
fn at_random<'a>(range: usize, act: impl AsyncFn(Thread<'_>) + 'a) -> Contender<'a> {
    Contender::timing_itself(async move |times| {
        let ids = Vec::from_iter((0..times).map(|_| thread_id(rand::random_range(0..range))));
        let start = Instant::now();
        for id in &ids {
            act(id.as_str().into()).await;
        }
        start.elapsed()
    })
}

async fn store_rows(kind: &str, is_personal: bool) {
    let stores = [
        filled(SIZES[0], is_personal).await,
        filled(SIZES[1], is_personal).await,
    ];
    let gets = stores.each_ref().map(|store| {
        at_random(store.count(), async |thread| {
            assert!(store.get(thread, Some("weather")).await.unwrap().is_some());
        })
    });
    ratio_row(&format!("{kind}: `get`"), race(gets).await);
    for (name, is_new) in [
        ("`set`, a known thread", false),
        ("`set`, a new thread, evicting one", true),
    ] {
        let sets = stores.each_ref().map(|store| {
            let range = if is_new { usize::MAX } else { store.count() };
            at_random(range, async move |thread| {
                store
                    .set(thread, servers(thread.id, is_personal))
                    .await
                    .unwrap()
            })
        });
        ratio_row(&format!("{kind}: {name}"), race(sets).await);
    }
}

/// Has the reference's handler make some calls, which Node itself times.
fn reference(transport: &Value, args: &Value) -> impl AsyncFnMut(usize) -> Duration + use<> {
    let arguments = [
        "reference-timing",
        &transport.to_string(),
        &args.to_string(),
    ];
    let mut command = harness::command("script", &arguments);
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut node = command.kill_on_drop(true).spawn().unwrap();
    let mut answers = BufReader::new(node.stdout.take().unwrap()).lines();
    async move |times| {
        // All of it, or the closure would take only the pipe and the rest would be killed.
        let node = &mut node;
        let stdin = node.stdin.as_mut().unwrap();
        stdin
            .write_all(format!("{times}\n").as_bytes())
            .await
            .unwrap();
        let seconds = answers.next_line().await.unwrap().expect("Node has failed");
        Duration::from_secs_f64(seconds.parse().unwrap())
    }
}

/// Both sides find the server in their in-memory store, and are called as functions.
async fn call_row(name: &str, transport: &Value, args: Value, warm_up: usize) {
    let store = InMemoryMcpSessionStore::new();
    let servers = serde_json::from_value(json!({"server": {"transport": transport}})).unwrap();
    store.set("thread".into(), servers).await.unwrap();
    let builder = McpAppCallService::builder().store(store);
    let calls = builder.allow_stored_stdio().build().unwrap();

    let request = McpAppCallRequest::new("thread", "echo").args(args.clone());
    let ours = async |times| {
        let start = Instant::now();
        for _ in 0..times {
            let result = calls.call_tool(request.clone(), None).await.unwrap();
            assert_eq!(result["content"][0]["text"], args["text"]);
        }
        start.elapsed()
    };
    let mut theirs = reference(transport, &args);
    // Node compiles as it goes, in the reference and in the server.
    theirs(warm_up).await;
    ours(1000).await;
    let [theirs, ours] = race([
        Contender::timing_itself(theirs),
        Contender::timing_itself(ours),
    ])
    .await;
    println!(
        "| {name} | {} | {} | {:.1} |",
        micros(theirs),
        micros(ours),
        theirs / ours
    );
    calls.shutdown().await;
}

async fn call_rows() {
    let small = || json!({"text": "The quick brown fox jumps over the lazy dog"});
    for (mode, name) in [
        ("stateful", "HTTP, with sessions"),
        ("stateless", "HTTP, stateless"),
        ("dual", "HTTP, both eras"),
    ] {
        let upstream = Upstream::start(mode).await;
        let transport = json!({"type": "http", "url": upstream.url});
        call_row(name, &transport, small(), 300).await;
        let large = json!({"text": "a line of text.\n".repeat(1000)});
        call_row(&format!("{name}, 16 KB"), &transport, large, 300).await;
    }
    // The reference starts a process for each call, which no more calls would warm.
    call_row("stdio", &harness::stdio_transport(), small(), 2).await;
}

fn main() {
    on_one_thread(async {
        if table(
            "Thread store",
            &["Operation", "1,000 threads", "1,000,000 threads", "Ratio"],
        ) {
            store_rows("The same servers", false).await;
            store_rows("Servers of its own", true).await;
        }
        if table(
            "Warm widget call",
            &[
                "TypeScript server",
                "`@tanstack/ai-mcp`",
                "Ours",
                "Times as fast",
            ],
        ) {
            call_rows().await;
        }
    });
}
