//! Upstreams that restart, die and hang.

use std::time::Duration;

use futures_util::future::join_all;
use mcp_sessions::apps::*;

use crate::mock::{Fault, Mock, Stale, tool};
use crate::rig::*;
use crate::support::{databases::Port, harness::Upstream};

const EVERY_STALE: [Stale; 4] = [
    Stale::NotFound,
    Stale::NullId,
    Stale::EchoedId,
    Stale::PlainText,
];
const DEADLINE: Duration = Duration::from_secs(3);

async fn warm(stale: Stale) -> (Mock, McpAppCallService) {
    let mock = Mock::start().await;
    mock.state().stale = stale;
    let calls = host(mock.descriptor()).timeout(DEADLINE).build().unwrap();
    assert_eq!(text(&calls, "t", "echo").await, "ran");
    (mock, calls)
}

#[tokio::test]
async fn after_a_restart_calls_share_one_new_connection_and_each_runs_once() {
    for stale in EVERY_STALE {
        for together in [1, 24] {
            let (mock, calls) = warm(stale).await;
            mock.state().sessions.clear();
            for outcome in join_all((0..together).map(|_| call(&calls, "t", "echo"))).await {
                assert!(outcome.is_ok(), "{stale:?}, {together}: {outcome:?}");
            }
            let served = ["initialize", "tools/call"].map(|method| mock.served(method));
            assert_eq!(served, [2, 1 + together], "{stale:?}");
        }
    }
}

#[tokio::test]
async fn a_restarted_server_is_asked_for_its_tools_again() {
    let (mock, calls) = warm(Stale::NotFound).await;
    mock.state().sessions.clear();
    mock.state().tools = vec![tool("echo", ["model"].into())];
    assert_eq!(refusal(&calls, "echo").await, "Tool not allowed: echo");
    assert_eq!(mock.served("tools/call"), 1);
}

#[tokio::test]
async fn a_call_reconnects_only_once() {
    let mock = Mock::start().await;
    mock.state().is_forgetful = true;
    let calls = host(mock.descriptor()).build().unwrap();
    assert_eq!(
        refusal(&calls, "echo").await,
        "The server could not be reached"
    );
    assert_eq!(mock.served("initialize"), 2);
}

#[tokio::test]
async fn a_call_that_may_have_run_is_never_sent_again() {
    use Fault::*;
    let faults = [
        BrokenBody,
        EmptyStream,
        Status(400),
        Status(502),
        Rpc(-32000),
        Rpc(-32603),
    ];
    for (stale, fault) in EVERY_STALE.into_iter().flat_map(|s| faults.map(|f| (s, f))) {
        for restarts in [false, true] {
            let (mock, calls) = warm(stale).await;
            mock.state().fault = Some(fault);
            mock.state().is_fault_fatal = restarts;
            let outcome = call(&calls, "t", "echo").await;
            let case = format!("{stale:?}, {fault:?}, {restarts}: {outcome:?}");
            assert!(
                matches!(outcome, Err(CallError::Failed(_) | CallError::Rpc(..))),
                "{case}"
            );
            assert!(
                !outcome.unwrap_err().to_string().contains("10.0.0.7"),
                "{case}"
            );
            assert_eq!(mock.served("tools/call"), 2, "{case}");
            assert!(call(&calls, "t", "echo").await.is_ok(), "{case}");
        }
    }
}

/// The 404 that answers the attempt to resume says nothing about the call.
#[tokio::test]
async fn nor_is_one_whose_stream_cannot_be_resumed() {
    join_all(EVERY_STALE.map(async |stale| {
        let (mock, calls) = warm(stale).await;
        mock.state().fault = Some(Fault::ResumableStream);
        mock.state().is_fault_fatal = true;
        assert!(call(&calls, "t", "echo").await.is_err(), "{stale:?}");
        assert_eq!(mock.served("tools/call"), 2, "{stale:?}");
        assert_eq!(text(&calls, "t", "echo").await, "ran");
    }))
    .await;
}

#[tokio::test]
async fn a_typescript_server_dies_in_a_call_and_restarts() {
    let port = Port::reserve();
    let mut first = Upstream::start_at("widgets", port.number).await;
    let calls = host(http(&first.url)).build().unwrap();
    for thread in ["t", "bystander"] {
        assert_eq!(text(&calls, thread, "count").await, "1");
    }
    let (told, second) = tokio::join!(refusal(&calls, "crash"), async {
        first.process.wait().await;
        Upstream::start_at("widgets", port.number).await
    });
    assert_eq!(told, "The call failed, and may have run");
    for thread in ["t", "bystander"] {
        assert_eq!(text(&calls, thread, "count").await, "1");
    }
    assert_eq!(first.process.stderr.text(), "ran crash");
    assert_eq!(second.process.stderr.text(), "");
}

#[tokio::test]
async fn a_child_that_dies_in_a_call_is_replaced_for_the_next() {
    let calls = host(stdio()).build().unwrap();
    let first = process(&calls, "t").await;
    assert_eq!(
        refusal(&calls, "crash").await,
        "The call failed, and may have run"
    );
    assert_ne!(process(&calls, "t").await["pid"], first["pid"]);
    until("the child to be reaped", async || !exists(&first).await).await;
    calls.shutdown().await;
}

#[tokio::test]
async fn a_session_that_hangs_times_out_and_is_closed() {
    let (mock, calls) = warm(Stale::NotFound).await;
    mock.state().fault = Some(Fault::Hang);
    assert_eq!(refusal(&calls, "echo").await, "The call timed out after 3s");
    assert_eq!(text(&calls, "t", "echo").await, "ran");
    assert_eq!(mock.served("tools/call"), 3);
    until("a DELETE", async || mock.served("DELETE") == 1).await;
}

#[tokio::test]
async fn a_child_that_hangs_times_out_and_is_killed() {
    let calls = host(stdio()).timeout(DEADLINE).build().unwrap();
    // On a loaded machine a child can take longer than the deadline to start.
    let started = async || call(&calls, "t", "echo").await.is_ok();
    until("a child", started).await;
    let first = process(&calls, "t").await;
    assert_eq!(
        refusal(&calls, "freeze").await,
        "The call timed out after 3s"
    );
    until("another child", started).await;
    assert_ne!(process(&calls, "t").await["pid"], first["pid"]);
    until("the child to be reaped", async || !exists(&first).await).await;
    calls.shutdown().await;
}

#[tokio::test]
async fn a_handshake_that_hangs_times_out() {
    let url =
        crate::support::server::serve(axum::Router::new().fallback(std::future::pending::<()>))
            .await;
    let calls = host(http(&url)).timeout(DEADLINE / 30).build().unwrap();
    assert_eq!(
        refusal(&calls, "echo").await,
        "The call timed out after 100ms"
    );
}
