//! Who shares a connection, and when one closes.

use std::time::Duration;

use futures_util::future::join_all;
use mcp_sessions::{Principal, apps::*};

use crate::{mock::Mock, rig::*, support::harness::Upstream};

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_first_calls_share_one_connection_and_one_list() {
    let mock = Mock::start().await;
    let calls = host(mock.descriptor()).build().unwrap();
    let tasks = (0..32).map(|_| {
        let calls = calls.clone();
        tokio::spawn(async move { text(&calls, "t", "echo").await })
    });
    for text in join_all(tasks).await {
        assert_eq!(text.unwrap(), "ran");
    }
    let served = ["initialize", "tools/list", "tools/call"].map(|method| mock.served(method));
    assert_eq!(served, [1, 1, 32]);
}

#[tokio::test]
async fn no_two_threads_or_users_share_a_session() {
    let upstream = Upstream::start("stateful").await;
    let calls = host(http(&upstream.url)).build().unwrap();
    let [ann, bob] = ["ann", "bob"].map(Principal::new);
    for count in ["1", "2"] {
        for (thread, user) in [
            ("t", None),
            ("u", None),
            ("t", Some(&ann)),
            ("t", Some(&bob)),
        ] {
            let result = calls
                .call_tool(McpAppCallRequest::new(thread, "count"), user)
                .await;
            assert_eq!(result.unwrap()["content"][0]["text"], count);
        }
    }
}

#[tokio::test]
async fn a_slow_call_holds_up_no_other_on_its_connection() {
    let upstream = Upstream::start("stateful").await;
    let calls = host(http(&upstream.url)).build().unwrap();
    let slow = McpAppCallRequest::new("t", "slow").args(serde_json::json!({"ms": 600_000}));
    tokio::select! {
        biased;
        outcome = calls.call_tool(slow, None) => panic!("{outcome:?}"),
        text = text(&calls, "t", "echo") => assert_eq!(text, "hello"),
    }
}

#[tokio::test]
async fn a_thread_whose_descriptor_changes_connects_again() {
    let (mock, store) = (Mock::start().await, InMemoryMcpSessionStore::new());
    let calls = McpAppCallService::builder()
        .store(store.clone())
        .build()
        .unwrap();
    for path in ["/old", "/old", "/new"] {
        let server = http(&mock.url.replace("/mcp", path));
        store.set("t".into(), sole(server)).await.unwrap();
        assert_eq!(
            call(&calls, "t", "echo").await.unwrap()["structuredContent"]["path"],
            path
        );
    }
    assert_eq!(mock.served("initialize"), 2);
}

#[tokio::test]
async fn expiry_closes_the_session_and_reaps_the_child() {
    let mock = Mock::start().await;
    let idle = Duration::from_millis(200);
    let [remote, local] =
        [mock.descriptor(), stdio()].map(|s| host(s).idle_timeout(idle).build().unwrap());
    text(&remote, "t", "echo").await;
    let child = process(&local, "t").await;
    until("a DELETE", async || mock.served("DELETE") == 1).await;
    until("the child to be reaped", async || !exists(&child).await).await;
    assert_eq!(text(&remote, "t", "echo").await, "ran");
}

#[tokio::test]
async fn the_cap_closes_the_least_recently_used_session() {
    let mock = Mock::start().await;
    let calls = host(mock.descriptor()).max_connections(2).build().unwrap();
    for thread in ["kept", "closed", "kept", "new", "kept"] {
        text(&calls, thread, "echo").await;
    }
    until("a DELETE", async || mock.served("DELETE") == 1).await;
    assert_eq!(mock.served("initialize"), 3);
}

#[tokio::test]
async fn the_cap_reaps_a_child_once_its_call_is_over() {
    let calls = host(stdio()).max_connections(1).build().unwrap();
    let first = process(&calls, "t").await;
    let slow = McpAppCallRequest::new("t", "slow").args(serde_json::json!({"ms": 300}));
    let (slow, second) = tokio::join!(calls.call_tool(slow, None), process(&calls, "u"));
    assert_eq!(slow.unwrap()["content"][0]["text"], "done");
    until("the child to be reaped", async || !exists(&first).await).await;

    assert!(exists(&second).await);
    calls.shutdown().await;
    assert!(!exists(&second).await);
}

#[tokio::test]
async fn shutdown_and_the_last_drop_close_every_session() {
    let mock = Mock::start().await;
    let [shut, dropped] = [(); 2].map(|()| host(mock.descriptor()).build().unwrap());
    text(&shut, "t", "echo").await;
    text(&dropped, "t", "echo").await;
    shut.shutdown().await;
    assert_eq!(mock.served("DELETE"), 1);
    assert_eq!(
        refusal(&shut, "echo").await,
        "The server could not be reached"
    );
    drop(dropped);
    until("a DELETE", async || mock.served("DELETE") == 2).await;
    assert_eq!(mock.served("initialize"), 2);
}
