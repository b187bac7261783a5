//! Kinds of request and of inner service.

use std::convert::Infallible;

use axum::{
    Json, Router,
    handler::{Handler, HandlerWithoutStateExt},
    response::IntoResponse,
    routing::post,
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use bytes::Bytes;
use http::{HeaderName, HeaderValue, StatusCode, header};
use mcp_sessions::{AnalyticsLayer, PerSession, SessionRoutingLayer};
use serde_json::{Value, json};
use tower::Layer;

use crate::common::*;

/// `inner` bare, and within both layers.
fn pair<T: 'static>(inner: impl Handler<T, ()>) -> [Router; 2] {
    let bare = Router::new().route("/mcp", post(inner.clone()));
    [
        bare,
        layered(
            SessionRoutingLayer::new(),
            AnalyticsLayer::new(),
            inner.into_service(),
        ),
    ]
}

async fn row(name: &str, apps: [Router; 2], message: &Value, headers: &[(HeaderName, &str)]) {
    let ready = async |app| {
        let mut client = Client::with_sessions(app, SESSIONS).await;
        for (name, value) in headers {
            client
                .headers
                .insert(name, HeaderValue::from_static((*value).to_owned().leak()));
        }
        client.calling(message).await
    };
    let [bare, ours] = apps;
    ratio_row(name, race([ready(bare).await, ready(ours).await]).await);
}

pub async fn run() {
    if !table("Requests", &["Path", "Bare", "With the layers", "Ratio"]) {
        return;
    }
    let (small, is_modern) = (small_call(), [(VERSION.clone(), "2026-07-28")]);
    row("Small call", pair(handler), &small, &[]).await;
    row(
        "Modern call",
        pair(handler),
        &modern(small_call()),
        &is_modern,
    )
    .await;
    let claims = json!({"iss": "https://login.example", "sub": "user-1", "aud": "mcp", "exp": 2e9});
    let (claims, signature) = (
        BASE64_URL_SAFE_NO_PAD.encode(claims.to_string()),
        "s".repeat(342),
    );
    let bearer = format!("Bearer eyJhbGciOiJSUzI1NiJ9.{claims}.{signature}");
    row(
        "Owned by a JWT",
        pair(handler),
        &small,
        &[(header::AUTHORIZATION, &bearer)],
    )
    .await;
    row("SSE answer", pair(event_handler), &small, &[]).await;
    for members in [10, 1000] {
        row(
            &format!("Batch of {members}"),
            pair(handler),
            &batch(members),
            &[],
        )
        .await;
    }
    row(
        "1 MiB of text",
        pair(handler),
        &echo(json!({"text": "x".repeat(1 << 20)})),
        &[],
    )
    .await;
    row(
        "1 MiB of records",
        pair(handler),
        &structured_call(1 << 20),
        &[],
    )
    .await;

    let pinning = async |message: Json<Value>| {
        let id = (message["method"] == "initialize").then_some([(&SESSION_ID, "inner")]);
        (id, handler(message).await)
    };
    row("Pinned inner service", pair(pinning), &small, &[]).await;
    let each = PerSession::new(async |_| Ok::<_, Infallible>(handler.into_service()));
    let each = layered(SessionRoutingLayer::new(), AnalyticsLayer::new(), each);
    row("`PerSession`", [bare(), each], &small, &[]).await;
    let grpc = [(header::CONTENT_TYPE, "application/grpc")];
    let unary = async |body: Bytes| match serde_json::from_slice(&body) {
        Ok(message) => handler(Json(message)).await,
        Err(_) => StatusCode::BAD_REQUEST.into_response(),
    };
    row("gRPC on a session", pair(unary), &small, &grpc).await;

    let alone = || {
        [
            bare(),
            mount(AnalyticsLayer::new().layer(handler.into_service())),
        ]
    };
    row("Analytics alone, with its token", alone(), &small, &[]).await;
    row(
        "Analytics alone, modern",
        alone(),
        &modern(small_call()),
        &is_modern,
    )
    .await;
    let routing = || SessionRoutingLayer::new().layer(handler.into_service());
    row("Routing alone", [bare(), mount(routing())], &small, &[]).await;
    let outside = mount(AnalyticsLayer::new().layer(routing()));
    row("Analytics outside routing", [bare(), outside], &small, &[]).await;

    let served = Client::with_sessions(bare(), SESSIONS).await;
    let (mut stale, body) = (Client::new(both_layers()), bytes(&small));
    stale.sessions.clone_from(&served.sessions);
    let refused = async move || assert_eq!(stale.call(body.clone()).await.0, StatusCode::NOT_FOUND);
    let times = race([served.calling(&small).await, Contender::new(refused)]).await;
    ratio_row("404, beside a served call", times);
}
