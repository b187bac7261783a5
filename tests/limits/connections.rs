//! Many clients that are slow or silent, over HTTP/1.
//!
//! The crowds connect in memory, since the usual limit on file descriptors is 1,024.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use axum::{Router, body::Body, extract::Request};
use bytes::Bytes;
use futures_util::stream;
use hyper::server::conn::http1;
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use mcp_sessions::SessionRoutingLayer;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream},
    net::{TcpListener, TcpStream},
    task::JoinHandle,
    time::sleep,
};
use tower::Layer;

use crate::{fixture::*, meter::*, server::*};

fn serve(app: &App, io: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) -> JoinHandle<()> {
    let app = app.clone();
    let service = tower::service_fn(move |request: Request<hyper::body::Incoming>| {
        let mut draft = app.post(());
        draft.request = request.map(Body::new);
        async { std::io::Result::Ok(draft.stream().await) }
    });
    let connection =
        http1::Builder::new().serve_connection(TokioIo::new(io), TowerToHyperService::new(service));
    tokio::spawn(async { _ = connection.await })
}

async fn connect(app: &App, request: &str) -> DuplexStream {
    let (mut client, server) = tokio::io::duplex(4096);
    serve(app, server);
    client.write_all(request.as_bytes()).await.unwrap();
    client
}

/// What has arrived, or the next thing that does.
async fn read(client: &mut DuplexStream) -> String {
    let mut bytes = [0; 4096];
    let length = client.read(&mut bytes).await.unwrap();
    String::from_utf8_lossy(&bytes[..length]).into_owned()
}

#[test]
fn a_thousand_slow_uploads_cost_what_they_sent_and_time_out() {
    capped(Clock::Paused, async {
        // None of them may keep the one permit.
        let inner = tower::limit::ConcurrencyLimit::new(lean_server(), 1);
        let analytics = mcp_sessions::AnalyticsLayer::new();
        let app = App::new(SessionRoutingLayer::new().layer(analytics.layer(inner)));
        let (id, meter) = (app.open().await, Meter::start());
        let head = format!("POST /mcp HTTP/1.1\r\n{ID}: {id}\r\ncontent-length: 4000000\r\n\r\n");
        let mut clients = Vec::new();
        for _ in 0..1000 {
            clients.push(connect(&app, &head).await);
        }
        for _ in 0..5 {
            for client in &mut clients {
                client.write_all(b" ").await.unwrap();
            }
            let began = tokio::time::Instant::now();
            app.ping(&id).await.assert_served();
            assert_eq!(began.elapsed(), Duration::ZERO);
            pass(10).await;
        }
        // Nearly all of it is hyper's buffers.
        assert!(meter.peak() < 1000 * (48 << 10), "{} bytes", meter.peak());
        for mut client in clients {
            assert!(read(&mut client).await.starts_with("HTTP/1.1 408"));
        }
        meter.assert_returned("the uploads").await;
    });
}

#[test]
fn ten_thousand_idle_streams_are_kept_alive_and_let_go() {
    capped(Clock::Paused, async {
        let [_, Stack { app, .. }, _] = stacks(&lean_server());
        let (bystander, mut ids) = (app.open().await, Vec::new());
        for _ in 0..100 {
            ids.push(app.open().await);
        }
        let (meter, mut clients) = (Meter::start(), Vec::new());
        for id in ids.iter().cycle().take(10_000) {
            let mut client =
                connect(&app, &format!("GET /mcp HTTP/1.1\r\n{ID}: {id}\r\n\r\n")).await;
            assert!(read(&mut client).await.starts_with("HTTP/1.1 200"));
            clients.push(client);
        }
        pass(16).await;
        for client in &mut clients {
            assert_eq!(read(client).await, "3\r\n:\n\n\r\n");
        }
        app.ping(&bystander).await.assert_served();
        assert!(meter.peak() < 10_000 * (32 << 10), "{} bytes", meter.peak());

        // Half of the clients leave, and the others' sessions end.
        clients.truncate(5000);
        for id in &ids {
            assert_eq!(app.delete(id).await.status, 204);
        }
        for mut client in clients {
            assert_eq!(read(&mut client).await, "0\r\n\r\n");
        }
        meter.assert_returned("the streams").await;
    });
}

#[test]
fn a_client_that_never_reads_holds_back_its_own_stream() {
    capped(Clock::Real, async {
        let (sent, event) = (
            Arc::new(AtomicUsize::new(0)),
            format!("data: {{\"method\":\"{:8000}\"}}\n\n", ""),
        );
        let (count, event) = (Arc::clone(&sent), Bytes::from(event));
        let inner = Router::new().fallback(async move |request: Request| {
            if request.uri() != "/flood"
                || request
                    .extensions()
                    .get::<mcp_sessions::Internal>()
                    .is_some()
            {
                return lean(request).await;
            }
            events(Body::from_stream(stream::repeat_with(move || {
                count.fetch_add(event.len(), SeqCst);
                std::io::Result::Ok(event.clone())
            })))
        });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        for Stack { name, app, .. } in stacks(&inner) {
            let (id, meter) = (app.open().await, Meter::start());
            let mut client = TcpStream::connect(listener.local_addr().unwrap())
                .await
                .unwrap();
            let connection = serve(&app, listener.accept().await.unwrap().0);
            let body = r#"{"id":1,"method":"tools/list"}"#;
            let request = format!(
                "POST /flood HTTP/1.1\r\n{ID}: {id}\r\ncontent-length: {}\r\n\r\n{body}",
                body.len()
            );
            client.write_all(request.as_bytes()).await.unwrap();

            // The kernel's buffers fill, and then nothing more is asked of the inner service.
            let mut total = 0;
            while total == 0 || sent.load(SeqCst) > 0 {
                total += sent.swap(0, SeqCst);
                assert!(total < 64 * MIB, "{name}");
                app.ping(&id).await.assert_served();
                sleep(Duration::from_millis(200)).await;
            }
            assert!(meter.peak() < 2 * MIB, "{name}: {} bytes", meter.peak());
            drop(client);
            connection.await.unwrap();
            meter.assert_returned(name).await;
            sent.store(0, SeqCst);
        }
    });
}
