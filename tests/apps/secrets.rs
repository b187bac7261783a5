//! A descriptor's headers and environment reach its server, and nothing else.

use std::sync::Arc;

use axum::{Router, response::Redirect};
use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use mcp_sessions::{Principal, apps::*, store::from_url};
use parking_lot::Mutex;
use serde_json::json;

use crate::mock::{Fault, Mock};
use crate::rig::*;
use crate::support::databases::{Database, Port};
use crate::support::harness::{self, Upstream};
use crate::support::server::serve;

const SECRET: &str = "hunter2-of-the-descriptor";

fn remote(url: &str) -> McpServerDescriptor {
    let headers = json!({"Authorization": format!("Bearer {SECRET}"), "x-api-key": SECRET});
    descriptor(json!({"type": "http", "url": url, "headers": headers}))
}

fn local(command: Option<&str>, token: &str) -> McpServerDescriptor {
    let mut transport = harness::stdio_transport();
    transport["env"] = json!({"TOKEN": token});
    if let Some(command) = command {
        transport["command"] = command.into();
    }
    descriptor(transport)
}

#[tokio::test]
async fn they_reach_the_server_and_the_hosts_own_environment_does_not() {
    let upstream = Upstream::start("dual").await;
    // Not `SECRET`: these tools return what they were given, and rmcp traces results.
    let server =
        json!({"type": "http", "url": upstream.url, "headers": {"Authorization": "Bearer given"}});
    let calls = host(descriptor(server)).build().unwrap();
    assert!(
        text(&calls, "t", "headers")
            .await
            .contains(r#""authorization":"Bearer given""#)
    );

    let calls = host(local(None, "given")).build().unwrap();
    let child = process(&calls, "t").await;
    assert_eq!(child["token"], "given");
    let names = child["names"].to_string();
    assert!(
        names.contains("PATH") && !names.contains("CARGO"),
        "{names}"
    );
    calls.shutdown().await;
}

#[tokio::test]
async fn they_are_in_no_log_error_or_debug_form() {
    // The whole process's subscriber, since it must also take what is written with `log`.
    let file = tempfile::NamedTempFile::new().unwrap();
    let logs = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE);
    logs.with_writer(file.reopen().unwrap())
        .with_ansi(false)
        .init();

    let (mock, closed) = (Mock::start().await, Port::reserve());
    let bad_header =
        json!({"type": "http", "url": mock.url, "headers": {"x-key": format!("{SECRET}\n.")}});
    let servers = [
        remote(&mock.url),
        remote(&format!("http://127.0.0.1:{}/mcp", closed.number)),
        remote("not a URL"),
        descriptor(bad_header),
        local(None, SECRET),
        local(Some("false"), SECRET),
        local(Some("./no-such-program"), SECRET),
    ];
    mock.state().fault = Some(Fault::Status(401));
    let (shown, mut results) = (Arc::new(Mutex::new(String::new())), 0);
    for server in servers {
        let (store, errors) = (InMemoryMcpSessionStore::new(), Arc::clone(&shown));
        store.set("t".into(), sole(server.clone())).await.unwrap();
        let builder = host(server.clone())
            .store(store.clone())
            .allow_stored_stdio();
        let builder = builder.on_error(move |error, _| *errors.lock() += &format!("{error:?}"));
        let calls = builder.clone().build().unwrap();
        for _ in 0..2 {
            match call(&calls, "t", "echo")
                .await
                .map_err(|error| error.to_string())
            {
                Ok(_) => results += 1,
                Err(told) => assert!(
                    !told.contains(['/', ':', '.']) && !told.contains(SECRET),
                    "{told}"
                ),
            }
        }
        *shown.lock() += &format!("{server:?} {store:?} {builder:?} {calls:?}");
        calls.shutdown().await;
    }
    assert_eq!(results, 3);

    let (logs, shown) = (std::fs::read(file.path()).unwrap(), shown.lock());
    let logs = String::from_utf8_lossy(&logs);
    for source in ["TRACE", "rmcp::", "reqwest::", "hyper_util::"] {
        assert!(logs.contains(source), "nothing from {source}");
    }
    assert!(
        shown.contains("401"),
        "on_error gets the whole cause: {shown}"
    );
    assert_eq!(
        logs.lines()
            .chain(shown.lines())
            .find(|line| line.contains(SECRET)),
        None
    );
}

#[tokio::test]
async fn a_redirect_is_followed_only_within_its_origin() {
    let mock = Mock::start().await;
    let elsewhere = Redirect::temporary(&mock.url);
    let url = serve(Router::new().fallback(async move || elsewhere)).await;
    let calls = host(remote(&url)).build().unwrap();
    assert_eq!(
        refusal(&calls, "echo").await,
        "The server could not be reached"
    );
    assert_eq!(mock.served("initialize"), 0);

    let slash = axum::routing::any(async || Redirect::temporary("/mcp/"));
    let url = serve(mock.router().route("/mcp", slash)).await;
    let calls = host(remote(&url)).build().unwrap();
    assert_eq!(
        call(&calls, "t", "echo").await.unwrap()["structuredContent"]["path"],
        "/mcp/"
    );
}

#[tokio::test]
async fn they_are_in_no_dump_of_a_store() {
    let owner = Principal::new("ann@example.com");
    let servers = Servers::from([
        ("remote".to_owned(), remote("https://weather.example/mcp")),
        ("local".to_owned(), local(None, SECRET)),
    ]);
    for database in [
        Database::redis().await,
        Database::postgres().await,
        Database::sqlite().await,
    ] {
        let store = DurableMcpSessionStore::new(from_url(&database.url()).unwrap(), &[7; 32]);
        let thread = Thread::of(&owner, "the-threads-id");
        store.set(thread, servers.clone()).await.unwrap();
        assert_eq!(
            store.get(thread, Some("local")).await.unwrap().as_ref(),
            servers.get("local")
        );

        let dump = String::from_utf8_lossy(&database.dump().await).into_owned();
        assert!(dump.contains(":thread"), "{dump}");
        let encoded = [0, 1, 2].map(|skip| BASE64_STANDARD_NO_PAD.encode(&SECRET[skip..skip + 12]));
        let plain = [SECRET, "weather.example", "the-threads-id", owner.as_str()];
        for trace in plain.into_iter().chain(encoded.iter().map(String::as_str)) {
            assert!(!dump.contains(trace), "{trace}");
        }
    }
}
