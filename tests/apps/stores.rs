//! One suite for every `McpSessionStore`.

use std::time::Duration;

use futures_util::future::join_all;
use mcp_sessions::{Principal, apps::*, store::MemoryStore, store::from_url};
use serde_json::json;
use tokio::time::sleep;

use crate::{rig::*, support::databases::Database};

const TTL: Duration = Duration::from_secs(4);

/// Each server's prefix is `p-` and its id.
fn servers(ids: &[&str]) -> Servers {
    let server = |id: &&str| http("http://127.0.0.1/mcp").prefix(format!("p-{id}"));
    ids.iter()
        .map(|id| ((*id).to_owned(), server(id)))
        .collect()
}

struct Suite<S>(S);

impl<S: McpSessionStore> Suite<S> {
    async fn set(&self, thread: impl Into<Thread<'_>>, ids: &[&str]) {
        self.0.set(thread.into(), servers(ids)).await.unwrap();
    }

    /// The prefix of what is found, or nothing.
    async fn get(&self, thread: impl Into<Thread<'_>>, id: Option<&str>) -> String {
        let found = self.0.get(thread.into(), id).await.unwrap();
        found
            .map(|server| server.prefix.unwrap())
            .unwrap_or_default()
    }

    async fn run(self) {
        self.finds_by_id_or_the_sole_server().await;
        self.a_descriptor_comes_back_whole().await;
        self.a_second_set_replaces().await;
        self.owners_are_apart().await;
        self.any_text_is_an_id().await;
        self.one_of_many_sets_wins_whole().await;
        self.the_ttl_slides().await;
    }

    async fn finds_by_id_or_the_sole_server(&self) {
        self.set("none", &[]).await;
        self.set("one", &["a"]).await;
        self.set("two", &["a", "b"]).await;
        for (thread, id, prefix) in [
            ("one", None, "p-a"),
            ("one", Some("a"), "p-a"),
            ("one", Some("b"), ""),
            ("one", Some("p-a"), ""),
            ("one", Some(""), ""),
            ("two", Some("b"), "p-b"),
            ("two", None, ""),
            ("none", None, ""),
            ("unknown", Some("a"), ""),
        ] {
            assert_eq!(self.get(thread, id).await, prefix, "{thread} {id:?}");
        }
    }

    async fn a_descriptor_comes_back_whole(&self) {
        let servers: Servers = serde_json::from_value(json!({
            "bare": {},
            "http": {
                "transport": {"type": "http", "url": "https://a/", "headers": {"k": "v", "l": ""}},
                "prefix": "🦀",
                "clientOptions": {"name": "host", "version": "2", "legacyOnly": true},
            },
            "stdio": {"transport": {
                "type": "stdio",
                "command": "run",
                "args": ["", "x".repeat(20_000)],
                "env": {"A": "b"},
                "cwd": "/srv",
            }},
        }))
        .unwrap();
        self.0.set("whole".into(), servers.clone()).await.unwrap();
        for (id, server) in servers {
            let found = self.0.get("whole".into(), Some(&id)).await.unwrap();
            assert_eq!(found, Some(server));
        }
    }

    async fn a_second_set_replaces(&self) {
        self.set("again", &["a"]).await;
        self.set("again", &["b"]).await;
        assert_eq!(self.get("again", Some("a")).await, "");
        assert_eq!(self.get("again", None).await, "p-b");
    }

    async fn owners_are_apart(&self) {
        let [ann, bob] = ["ann", "bob"].map(Principal::new);
        let (anns, bobs) = (Thread::of(&ann, "owned"), Thread::of(&bob, "owned"));
        self.set(anns, &["a"]).await;
        assert_eq!(self.get(bobs, None).await, "");
        assert_eq!(self.get("owned", None).await, "");
        assert_eq!(self.get("ownedann", None).await, "");

        self.set("owned", &["open"]).await;
        assert_eq!(self.get(bobs, None).await, "p-open");
        self.set(bobs, &["b"]).await;
        assert_eq!(self.get(bobs, None).await, "p-b");
        assert_eq!(self.get(anns, None).await, "p-a");
        assert_eq!(self.get(anns, Some("open")).await, "");
    }

    async fn any_text_is_an_id(&self) {
        let ids = ["", "a\0b", "A", "a", "'; --", "🦀", &"x".repeat(10_000)];
        for id in ids {
            self.set(id, &[id]).await;
        }
        for id in ids {
            assert_eq!(self.get(id, Some(id)).await, format!("p-{id}"));
        }
    }

    async fn one_of_many_sets_wins_whole(&self) {
        let ids = ["a", "b", "c", "d"];
        join_all(ids.map(async |id| self.set("raced", &[id]).await)).await;
        let winner = self.get("raced", None).await;
        assert!(ids.iter().any(|id| winner == format!("p-{id}")), "{winner}");
    }

    async fn the_ttl_slides(&self) {
        for thread in ["read", "set", "left"] {
            self.set(thread, &["a"]).await;
        }
        for _ in 0..5 {
            sleep(TTL / 4).await;
            assert_eq!(self.get("read", None).await, "p-a");
            self.set("set", &["b"]).await;
        }
        assert_eq!(self.get("left", None).await, "");
        assert_eq!(self.get("set", None).await, "p-b");
        sleep(TTL + TTL / 10).await;
        assert_eq!(self.get("read", None).await, "");
        self.set("read", &["c"]).await;
        assert_eq!(self.get("read", None).await, "p-c");
    }
}

#[tokio::test(start_paused = true)]
async fn in_memory() {
    Suite(InMemoryMcpSessionStore::with_ttl(TTL)).run().await;
}

#[tokio::test(start_paused = true)]
async fn durable_in_memory() {
    Suite(DurableMcpSessionStore::new(MemoryStore::new(), &[7; 32]).ttl(TTL))
        .run()
        .await;
}

/// A database has its own clock, so these wait, and share the wait.
#[tokio::test]
async fn durable_on_redis_postgres_and_sqlite() {
    let databases = [
        Database::redis().await,
        Database::postgres().await,
        Database::sqlite().await,
    ];
    join_all(databases.iter().map(|database| {
        let backend = from_url(&database.url()).unwrap();
        Suite(DurableMcpSessionStore::new(backend, &[7; 32]).ttl(TTL)).run()
    }))
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_read_prunes_and_a_set_sweeps_what_was_never_read() {
    let suite = Suite(InMemoryMcpSessionStore::new());
    for thread in 0..100 {
        suite.set(&*thread.to_string(), &["a"]).await;
    }
    sleep(HOUR / 2 - Duration::from_secs(1)).await;
    assert_eq!(suite.get("0", None).await, "p-a");
    sleep(Duration::from_secs(2)).await;
    assert_eq!(suite.0.count(), 100);
    assert_eq!(suite.get("1", None).await, "");
    assert_eq!(suite.0.count(), 99);
    suite.set("new", &["a"]).await;
    assert_eq!(suite.0.count(), 2);
}

#[tokio::test(start_paused = true)]
async fn at_its_cap_the_store_drops_the_least_recently_used() {
    let suite = Suite(InMemoryMcpSessionStore::with_limits(HOUR, 2));
    for thread in ["kept", "dropped", "new"] {
        suite.set(thread, &["a"]).await;
        sleep(TTL).await;
        assert_eq!(suite.get("kept", None).await, "p-a");
    }
    assert_eq!(suite.get("dropped", None).await, "");
    assert_eq!(suite.0.count(), 2);
}

#[tokio::test(start_paused = true)]
async fn no_thread_in_use_is_dropped_while_there_is_an_older_one() {
    for ttl in [HOUR, Duration::MAX] {
        let suite = Suite(InMemoryMcpSessionStore::with_limits(ttl, 1000));
        let in_turn = async |prefix: &str, count: usize, is_set: bool| {
            for thread in (0..count).map(|number| format!("{prefix}{number}")) {
                sleep(Duration::from_millis(1)).await;
                match is_set {
                    true => suite.set(&*thread, &["a"]).await,
                    false => assert_eq!(suite.get(&*thread, None).await, "p-a", "{thread}"),
                }
            }
        };
        in_turn("used", 500, true).await;
        in_turn("left", 500, true).await;
        in_turn("used", 500, false).await;
        in_turn("new", 500, true).await;
        in_turn("used", 500, false).await;
        in_turn("new", 500, false).await;
        assert_eq!(suite.0.count(), 1000);
    }
}

#[cfg(unix)]
#[tokio::test]
async fn in_memory_a_working_directory_need_not_be_text() {
    use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

    let mut transport = Transport::stdio("run", ["a"]);
    if let Transport::Stdio { cwd, .. } = &mut transport {
        *cwd = Some(OsStr::from_bytes(b"/caf\xe9").into());
    }
    let server = McpServerDescriptor::new(transport);
    let store = InMemoryMcpSessionStore::new();
    let servers = [("a".to_owned(), server.clone())].into();
    store.set("thread".into(), servers).await.unwrap();
    let found = store.get("thread".into(), None).await.unwrap();
    assert_eq!(found, Some(server));
}
