//! The same bodies from a widget, through the MCP Apps call service.

use bytes::Bytes;
use mcp_sessions::apps::{McpAppCallService, McpServerDescriptor, Transport};
use tokio::net::TcpListener;

use crate::{bodies::*, fixture::*, meter::*, server::*};

fn widget_call(thread: &str, server: &str, tool: &str, args: &str) -> String {
    format!(r#"{{"threadId":{thread},"serverId":{server},"toolName":{tool},"args":{args}}}"#)
}

/// The answer must hold `expected`, and cost at most `factor` times the body.
fn check(body: impl FnOnce() -> String, factor: usize, expected: &str) {
    capped(Clock::Real, async {
        let body = body();
        let (limit, body) = (2 * MIB + factor * body.len(), Bytes::from(body));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, lean_server()).into_future());
        let server = McpServerDescriptor::new(Transport::http(url)).prefix("s");
        let app = App::new(McpAppCallService::builder().server(server).build().unwrap());
        let ordinary = async || {
            let reply = app
                .post(widget_call(r#""a""#, r#""s""#, r#""t""#, "{}"))
                .await;
            assert_eq!(reply.json()["ok"], true, "{reply:?}");
        };
        ordinary().await;

        let meter = Meter::start();
        let reply = app.post(body.clone()).await;
        assert!(
            reply.text.len() < 1024,
            "{} bytes of answer",
            reply.text.len()
        );
        assert!(reply.text.contains(expected), "{reply:?}");
        ordinary().await;
        meter.assert_allocated_at_most(limit, "apps");
        // A connection keeps the buffers that it grew.
        assert!(meter.held() < 4 * MIB, "{} bytes kept", meter.held());
    });
}

fn with_args(server: &str, args: &str) -> String {
    widget_call(r#""a""#, &format!(r#""{server}""#), r#""t""#, args)
}

#[test]
fn a_million_brackets() {
    check(|| with_args("s", &brackets()), 2, "opening brackets");
    let fewer = ["[".repeat(99_000), "]".repeat(99_000)].concat();
    check(|| with_args("s", &fewer), 2, "recursion limit");
}

#[test]
fn three_hundred_thousand_keys() {
    check(|| with_args("s", &many_keys()), 80, r#""ok":true"#);
}

/// The arguments become a tree before the server is looked up.
#[test]
fn half_a_million_objects_for_an_unknown_server() {
    check(|| with_args("none", &many_objects()), 8, "opening brackets");
}

#[test]
fn megabyte_names() {
    let [thread, server, tool] = [r#""a""#, r#""s""#, r#""t""#];
    check(
        || widget_call(&long_text(), server, tool, "{}"),
        8,
        r#""ok":true"#,
    );
    check(
        || widget_call(thread, &long_text(), tool, "{}"),
        8,
        "Unknown serverId",
    );
    check(
        || widget_call(thread, server, &long_text(), "{}"),
        8,
        r#""ok":false"#,
    );
}
