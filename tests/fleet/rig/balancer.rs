//! A balancer with no stickiness: each request goes to the next replica.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use http::request::Parts;
use http::{Request, StatusCode};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;

use crate::support::server::serve;

struct Balancer {
    client: Client<HttpConnector, Body>,
    replicas: Vec<String>,
    turn: AtomicUsize,
}

/// Returns the balancer's URL.
pub async fn start(replicas: Vec<String>) -> String {
    // With no pool, a replica that is down refuses the connection, and the request is still unsent.
    let client = Client::builder(TokioExecutor::new())
        .pool_max_idle_per_host(0)
        .build_http();
    let balancer = Arc::new(Balancer {
        client,
        replicas,
        turn: AtomicUsize::new(0),
    });
    serve(Router::new().fallback(relay).with_state(balancer)).await
}

/// Passes over replicas that are down. A request that was sent is never sent again.
async fn relay(State(balancer): State<Arc<Balancer>>, parts: Parts, body: Bytes) -> Response {
    let count = balancer.replicas.len();
    let first = balancer.turn.fetch_add(1, Ordering::Relaxed) % count;
    for url in balancer.replicas.iter().cycle().skip(first).take(count) {
        let mut request = Request::from_parts(parts.clone(), Body::from(body.clone()));
        *request.uri_mut() = url.parse().unwrap();
        match balancer.client.request(request).await {
            Ok(response) => return response.map(Body::new),
            Err(error) if error.is_connect() => {}
            Err(_) => break,
        }
    }
    StatusCode::BAD_GATEWAY.into_response()
}
