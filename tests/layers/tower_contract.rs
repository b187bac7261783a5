//! Readiness, bodies and types, as other middleware expects them.

use std::{
    cell::Cell,
    convert::Infallible,
    marker::PhantomPinned,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use axum::{Router, body::Body};
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, future::join_all, stream};
use http::{HeaderMap, Request, Response, StatusCode};
use http_body::{Body as _, Frame, SizeHint};
use http_body_util::{BodyExt, StreamBody};
use mcp_sessions::{AnalyticsLayer, SessionRoutingLayer, body::ReplayBody};
use serde_json::json;
use tokio::time::Instant;
use tower::{Service, ServiceBuilder, ServiceExt, layer::util::Stack};

use crate::fixture::*;

type Both = Stack<AnalyticsLayer, Stack<SessionRoutingLayer, tower::layer::util::Identity>>;

fn both() -> ServiceBuilder<Both> {
    let routing = SessionRoutingLayer::new().idle_timeout(Duration::from_secs(100));
    ServiceBuilder::new()
        .layer(routing)
        .layer(AnalyticsLayer::new())
}

#[tokio::test(start_paused = true)]
async fn poll_ready_is_the_inner_services() {
    let mut first = both().concurrency_limit(1).service(Mock::stateless());
    let mut second = first.clone();
    let request = Request::post("/")
        .body(Body::from(initialize("a").to_string()))
        .unwrap();
    let call = ServiceExt::<Request<Body>>::ready(&mut first)
        .await
        .unwrap()
        .call(request);
    assert!(
        ServiceExt::<Request<Body>>::ready(&mut second)
            .now_or_never()
            .is_none()
    );
    assert_eq!(call.await.unwrap().status(), 200);
    assert!(
        ServiceExt::<Request<Body>>::ready(&mut second)
            .now_or_never()
            .is_some()
    );
}

#[tokio::test(start_paused = true)]
async fn every_path_works_with_one_permit() {
    for is_buffered in [false, true] {
        let mock = Mock::refusing_with(StatusCode::BAD_REQUEST);
        let app = match is_buffered {
            true => App::new(both().buffer(1).concurrency_limit(1).service(mock.clone())),
            false => App::new(both().concurrency_limit(1).service(mock.clone())),
        };
        let (id, _expiring) = (app.open().await, app.open().await);

        let (_stalled, body) = channel();
        let upload = tokio::spawn(app.post(body).on(&id).into_future());
        settle().await;
        let start = Instant::now();
        let call = || app.call("slow", json!({"sleep": 1})).on(&id).into_future();
        join_all([call(), call(), call()])
            .await
            .iter()
            .for_each(Reply::assert_served);
        assert_eq!(
            start.elapsed().as_secs(),
            3,
            "one at a time, and none behind the upload"
        );
        assert_eq!(upload.await.unwrap().status, 408);

        pass(41).await;
        assert_eq!(mock.open_sessions(), 1, "our own DELETE readied a clone");
        mock.forget_sessions();
        app.ping(&id).await.assert_unknown();
    }
}

#[tokio::test(start_paused = true)]
async fn a_future_that_is_never_polled_leaves_its_session_idle() {
    let routing = SessionRoutingLayer::new().idle_timeout(Duration::from_secs(100));
    let mock = Mock::stateless();
    let id = App::both(&routing, &mock).open().await;
    let mut service = ServiceBuilder::new().layer(routing.clone()).service(mock);
    let request = Request::post("/").header("mcp-session-id", id);
    let request = request.body(Body::from(message("ping", json!({})).to_string()));
    let ready = ServiceExt::<Request<Body>>::ready(&mut service).await;
    drop(ready.unwrap().call(request.unwrap()));
    pass(101).await;
    assert_eq!(routing.sessions().count(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_small_body_of_known_size_is_served_whenever_it_arrives() {
    struct Declared(Body, u64);
    impl http_body::Body for Declared {
        type Data = Bytes;
        type Error = axum::Error;

        fn poll_frame(
            mut self: Pin<&mut Self>,
            cx: &mut Context<'_>,
        ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
            let polled = Pin::new(&mut self.0).poll_frame(cx);
            polled.map_ok(|frame| {
                self.1 -= frame.data_ref().unwrap().len() as u64;
                frame
            })
        }

        fn size_hint(&self) -> SizeHint {
            SizeHint::with_exact(self.1)
        }
    }

    let rig = Rig::stateless();
    let id = rig.open().await;
    let pieces = [r#"{"jsonrpc":"2.0","id":1,"#, r#""method":"ping"}"#];
    for early in 0..=pieces.len() {
        let (sender, body) = channel();
        let send = |pieces: &[&'static str]| pieces.iter().for_each(|p| sender.send(p).unwrap());
        send(&pieces[..early]);
        let body = Body::new(Declared(body, pieces.concat().len() as u64));
        let (start, call) = (Instant::now(), rig.post(body).on(&id).into_future());
        let call = tokio::spawn(call);
        pass(1).await;
        send(&pieces[early..]);
        drop(sender);
        call.await.unwrap().assert_served();
        assert_eq!(rig.mock.last().json()["method"], "ping");
        assert_eq!(start.elapsed().as_secs(), 1, "woken by the body itself");
    }
}

#[tokio::test]
async fn bodies_keep_their_size_and_trailers_and_need_no_sync_or_unpin() {
    let awkward = (Cell::new(()), PhantomPinned);
    let trailers = HeaderMap::from_iter([(http::header::ETAG, "t".parse().unwrap())]);
    let text = Bytes::from(message("x", modern("a")).to_string());
    let frames = [Frame::data(text.clone()), Frame::trailers(trailers.clone())];
    let body = StreamBody::new(stream::iter(frames).then(move |frame| {
        let _ = &awkward;
        async { Ok::<_, Infallible>(frame) }
    }));
    async fn echo<B>(request: Request<B>) -> Result<Response<B>, Infallible> {
        Ok(Response::new(request.into_body()))
    }

    let request = Request::post("/").body(body).unwrap();
    let response = both().service_fn(echo).oneshot(request).await.unwrap();
    let echoed = response.collect().await.unwrap();
    assert_eq!(echoed.trailers(), Some(&trailers));
    assert_eq!(echoed.to_bytes(), text);

    let request = Request::post("/").body(in_frames(&text, 5)).unwrap();
    let mut body = both()
        .service_fn(echo)
        .oneshot(request)
        .await
        .unwrap()
        .into_body();
    assert_eq!(body.size_hint().exact(), Some(text.len() as u64));
    assert!(!body.is_end_stream());
    body.frame().await;
    assert!(body.is_end_stream());
    assert!(ReplayBody::<Body>::default().is_end_stream());
}

#[test]
fn one_layer_is_one_set_of_sessions_across_routes_and_runtimes() {
    let routing = SessionRoutingLayer::new();
    let sessions = routing.sessions();
    let router = (Router::new().route_service("/mcp", Mock::stateless()))
        .nest_service("/nested", Mock::stateless())
        .layer(AnalyticsLayer::new())
        .layer(routing.idle_timeout(Duration::from_secs(10)));
    let app = App::new(router);
    for _ in 0..2 {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime
            .enable_time()
            .start_paused(true)
            .build()
            .unwrap()
            .block_on(async {
                let id = app.open().await;
                app.ping(&id).at("/nested/x").await.assert_served();
                pass(11).await;
                assert_eq!(sessions.count(), 0);
            });
    }
}

/// The remedies that the manual gives for the compiler's objections.
#[tokio::test]
async fn a_service_of_one_body_type_or_without_clone_can_be_adapted() {
    let only_axum_bodies =
        tower::service_fn(|request: Request<Body>| Mock::stateless().oneshot(request));
    let mcp = both().map_request(|request: Request<_>| request.map(Body::new));
    let app = App::new(mcp.service(only_axum_bodies));
    app.ping(&app.open().await).await.assert_served();

    let app = App::new(
        both()
            .buffer(1024)
            .service(tower::util::BoxService::new(Mock::stateless())),
    );
    app.ping(&app.open().await).await.assert_served();
}
