//! Reading a server's tools, and noticing that they changed.

use std::time::Duration;

use serde_json::json;

use crate::mock::{Mock, tool};
use crate::rig::*;

async fn with_pages(pages: usize) -> Mock {
    let mock = Mock::start().await;
    mock.state().tools = (1..=pages)
        .map(|n| tool(&format!("tool_{n}"), json!(["app"])))
        .collect();
    mock.state().page_size = 1;
    mock
}

#[tokio::test]
async fn pages_are_read_to_the_end() {
    let mock = with_pages(100).await;
    let calls = host(mock.descriptor()).build().unwrap();
    for tool in ["tool_1", "tool_100"] {
        assert_eq!(text(&calls, "t", tool).await, "ran");
    }
    assert_eq!(mock.served("tools/list"), 100);
}

#[tokio::test]
async fn a_list_past_the_bound_allows_nothing() {
    let mock = with_pages(1000).await;
    let calls = host(mock.descriptor()).build().unwrap();
    assert_eq!(
        refusal(&calls, "tool_1").await,
        "The server could not be reached"
    );
    assert!(mock.served("tools/list") <= 200);
    assert_eq!(mock.served("tools/call"), 0);
}

fn hide_echo_and_add_another(mock: &Mock) {
    mock.state().tools = vec![
        tool("echo", json!(["model"])),
        tool("added", json!(["app"])),
    ];
}

#[tokio::test]
async fn a_change_is_picked_up_when_the_server_announces_it() {
    let mock = Mock::start().await;
    let calls = host(mock.descriptor()).build().unwrap();
    assert_eq!(text(&calls, "t", "echo").await, "ran");
    until("a GET stream", async || mock.served("GET") == 1).await;

    hide_echo_and_add_another(&mock);
    assert_eq!(refusal(&calls, "added").await, "Tool not allowed: added");
    mock.announce_change();
    until("the new list", async || {
        call(&calls, "t", "added").await.is_ok()
    })
    .await;
    assert_eq!(refusal(&calls, "echo").await, "Tool not allowed: echo");
    assert_eq!(mock.served("tools/list"), 2);
}

#[tokio::test]
async fn a_silent_change_is_picked_up_after_the_ttl() {
    for ttl in [Duration::ZERO, Duration::from_millis(200)] {
        let mock = Mock::start().await;
        let calls = host(mock.descriptor()).tool_list_ttl(ttl).build().unwrap();
        assert_eq!(text(&calls, "t", "echo").await, "ran");
        hide_echo_and_add_another(&mock);
        tokio::time::sleep(ttl).await;
        assert_eq!(refusal(&calls, "echo").await, "Tool not allowed: echo");
        assert_eq!(text(&calls, "t", "added").await, "ran");
        assert_eq!(mock.served("initialize"), 1);
    }
}
