//! Real sockets, and a second thread.

use std::{sync::Barrier, time::Instant};

use axum::Router;
use bytes::Bytes;
use futures_util::future::join_all;
use http::{HeaderValue, Request};
use http_body_util::{BodyExt, Full};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use crate::common::*;

const CONNECTIONS: usize = 32;

/// Calls over loopback, to a server on a thread of its own.
async fn over_sockets<'a>(app: Router, sessions: usize) -> Contender<'a> {
    let client = Client::with_sessions(app.clone(), sessions).await;
    let address = serve_apart(app);
    let mut senders = Vec::new();
    for _ in 0..CONNECTIONS {
        let socket = TcpStream::connect(address).await.unwrap();
        socket.set_nodelay(true).unwrap();
        let (sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(socket))
            .await
            .unwrap();
        tokio::spawn(connection);
        senders.push(sender);
    }
    let body = bytes(&small_call());
    Contender::timing_itself(async move |times| {
        let request = |number: usize| -> Request<Full<Bytes>> {
            let mut request = Request::post("/mcp").body(Full::new(body.clone())).unwrap();
            *request.headers_mut() = client.headers.clone();
            request.headers_mut().insert(
                &SESSION_ID,
                HeaderValue::clone(&client.sessions[number % sessions]),
            );
            request
        };
        let (start, request) = (Instant::now(), &request);
        let calls = senders
            .iter_mut()
            .enumerate()
            .map(|(first, sender)| async move {
                for number in (first..times).step_by(CONNECTIONS) {
                    sender.ready().await.unwrap();
                    let response = sender.send_request(request(number)).await.unwrap();
                    assert!(response.status().is_success());
                    response.collect().await.unwrap();
                }
            });
        join_all(calls).await;
        start.elapsed()
    })
}

pub async fn sockets() {
    for (name, sessions) in [("2,000 sessions", SESSIONS), ("One session", 1)] {
        let [bare, ours] = race([
            over_sockets(bare(), sessions).await,
            over_sockets(both_layers(), sessions).await,
        ])
        .await;
        println!(
            "| {name} | {:.0} | {:.0} | {:.0}% |",
            1e6 / bare,
            1e6 / ours,
            100.0 * bare / ours
        );
    }
}

/// Calls in process from `threads` threads at once, which share the server and its sessions.
async fn from_threads<'a>(app: Router, sessions: usize, threads: usize) -> Contender<'a> {
    let ids = Client::with_sessions(app.clone(), sessions).await.sessions;
    let body = bytes(&small_call());
    Contender::timing_itself(async move |times| {
        let barrier = Barrier::new(threads);
        let work = |thread: usize| {
            let mut client = Client::new(app.clone());
            client.sessions.clone_from(&ids);
            client.sessions.rotate_left(thread * sessions / threads);
            on_one_thread(async {
                barrier.wait();
                let start = Instant::now();
                for _ in 0..times.div_ceil(threads) {
                    assert!(client.call(body.clone()).await.0.is_success());
                }
                start.elapsed()
            })
        };
        std::thread::scope(|scope| {
            let running: Vec<_> = (0..threads)
                .map(|thread| scope.spawn(move || work(thread)))
                .collect();
            running
                .into_iter()
                .map(|thread| thread.join().unwrap())
                .max()
                .unwrap()
        })
    })
}

pub async fn scaling() {
    for (name, sessions) in [("2,000 sessions", SESSIONS), ("One session", 1)] {
        let [bare_one, bare_two, ours_one, ours_two] = race([
            from_threads(bare(), sessions, 1).await,
            from_threads(bare(), sessions, 2).await,
            from_threads(both_layers(), sessions, 1).await,
            from_threads(both_layers(), sessions, 2).await,
        ])
        .await;
        println!(
            "| {name} | {:.2} | {:.2} |",
            bare_one / bare_two,
            ours_one / ours_two
        );
    }
}
