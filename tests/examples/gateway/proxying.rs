//! What reaches the upstream, and what the client gets when nothing does.

use super::mirror::{Mirror, seen};
use crate::support::example::Example;
use crate::support::harness::Upstream;
use crate::support::raw;

#[tokio::test]
async fn paths_below_mcp_map_to_paths_below_the_upstream() {
    let mirror = Mirror::start().await;
    let gateway = Example::gateway(&format!("{}/v1?key=k", mirror.url), &[]).await;
    let initialize = |path| raw::initialize(&format!("{}{path}", gateway.base));
    for (path, expected) in [
        ("/mcp", "/mcp/v1?key=k"),
        ("/mcp/", "/mcp/v1?key=k"),
        ("/mcp/a/b?c=d", "/mcp/v1/a/b?key=k&c=d"),
    ] {
        assert_eq!(seen(initialize(path)).await["uri"], expected);
    }
    for path in ["/", "/mcpx", "/mcp/%2E%2e%2fother", "/mcp/..%2fother"] {
        assert_eq!(raw::status(initialize(path)).await, 404, "{path}");
    }
}

#[tokio::test]
async fn hop_by_hop_headers_stop_at_the_gateway() {
    let mirror = Mirror::start().await;
    let gateway = Example::gateway(&mirror.url, &[]).await;
    let request = raw::initialize(&gateway.url)
        .header("connection", "keep-alive, X-Hop")
        .header("keep-alive", "timeout=5")
        .header("x-hop", "1")
        .header("x-end-to-end", "1");
    let response = request.send().await.unwrap();
    assert!(!response.headers().contains_key("x-hop"));
    assert!(response.headers().contains_key("x-end-to-end"));

    let headers = &raw::answer(response).await["result"]["seen"]["headers"];
    for name in ["connection", "keep-alive", "x-hop"] {
        assert_eq!(headers.get(name), None, "{name}");
    }
    assert_eq!(headers["x-end-to-end"], "1");
    let host = headers["host"].as_str().unwrap();
    assert_eq!(format!("http://{host}/mcp"), mirror.url);
}

#[tokio::test]
async fn the_clients_own_session_info_is_replaced() {
    let mirror = Mirror::start().await;
    let gateway = Example::gateway(&mirror.url, &[]).await;
    let id = raw::open(raw::initialize(&gateway.url)).await;
    let seen = seen(raw::ping(&gateway.url, &id).header("x-mcp-session-info", "e30")).await;
    let info = raw::session_info(seen["headers"]["x-mcp-session-info"].as_str().unwrap());
    assert_eq!(info["client_name"], "raw");
}

#[tokio::test]
async fn an_unreachable_upstream_is_unavailable() {
    let mut upstream = Upstream::start("stateless").await;
    let gateway = Example::gateway(&upstream.url, &[]).await;
    let id = raw::open(raw::initialize(&gateway.url)).await;
    upstream.process.signal("KILL").await;
    upstream.process.wait().await;

    // A call on a session gets 200, since a 5xx kills the Python 1.x client.
    for (request, status) in [
        (raw::initialize(&gateway.url), 503),
        (raw::ping(&gateway.url, &id), 200),
    ] {
        let response = request.send().await.unwrap();
        assert_eq!(response.status(), status);
        assert!(response.headers().contains_key("retry-after"));
        let answer = raw::answer(response).await;
        assert_eq!(answer["id"], 7);
        assert_eq!(answer["error"]["code"], -32603);
    }
}
