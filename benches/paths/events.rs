//! What sinks, capture, conversations and stdio add.

use std::{hint::black_box, time::Duration};

use axum::{Router, handler::HandlerWithoutStateExt};
use bytes::Bytes;
use mcp_sessions::{
    AnalyticsLayer, SessionRoutingLayer,
    analytics::{Capture, Event},
};
use serde::de::IgnoredAny;
use serde_json::{Value, json, value::RawValue};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::common::*;

fn with_noop_sink(layer: AnalyticsLayer) -> AnalyticsLayer {
    layer.sink(|event: &Event| _ = black_box(event))
}

fn app(analytics: AnalyticsLayer) -> Router {
    layered(
        SessionRoutingLayer::new(),
        analytics,
        handler.into_service(),
    )
}

/// Each round waits for the sinks first, and none may drop an event: that would be cheaper.
pub async fn sink_row(name: &str, analytics: AnalyticsLayer, message: &Value) {
    let plain = Client::with_sessions(both_layers(), SESSIONS).await;
    let mut client = Client::with_sessions(app(analytics.clone()), SESSIONS).await;
    let (body, sinks) = (bytes(message), analytics.clone());
    let ours = Contender::timing_itself(async move |times| {
        let start = std::time::Instant::now();
        for _ in 0..times {
            assert!(client.call(body.clone()).await.0.is_success());
        }
        let elapsed = start.elapsed();
        assert!(sinks.flush().await);
        tokio::time::sleep(Duration::from_millis(1)).await;
        elapsed
    });
    ratio_row(name, race([plain.calling(message).await, ours]).await);
    assert_eq!(analytics.dropped_events(), 0);
}

/// What watching adds to a response of 1 MiB, beside one borrowed serde pass over it.
async fn watching(name: &str, result: Value, is_stream: bool) {
    let json = json!({"result": result, "jsonrpc": "2.0", "id": 1}).to_string();
    let (media_type, body) = match is_stream {
        true => ("text/event-stream", bytes_of(format!("data: {json}\n\n"))),
        false => ("application/json", bytes_of(json.clone())),
    };
    let client = |analytics| {
        let body = body.clone();
        let inner = async move || ([("content-type", media_type)], body);
        let mut client = Client::new(layered(
            SessionRoutingLayer::new(),
            analytics,
            inner.into_service(),
        ));
        let call = bytes(&modern(small_call()));
        Contender::new(async move || assert!(client.call(call.clone()).await.1.len() > 1_000_000))
    };
    let borrow =
        async || _ = black_box(serde_json::from_slice::<&RawValue>(json.as_bytes()).unwrap());
    let skip =
        async || _ = black_box(serde_json::from_slice::<IgnoredAny>(json.as_bytes()).unwrap());
    let [borrow, skip, plain, watched] = race([
        Contender::new(borrow),
        Contender::new(skip),
        client(AnalyticsLayer::new()),
        client(with_noop_sink(AnalyticsLayer::new())),
    ])
    .await;
    let added = watched - plain;
    println!(
        "| {name} | {} | {:.2} | {:.2} |",
        micros(added),
        added / borrow,
        added / skip
    );
}

fn bytes_of(text: String) -> Bytes {
    Bytes::from_static(text.leak().as_bytes())
}

/// A server's work for one line: reading it, parsing it, and writing its answer.
fn over_pipes<'a>(
    mut reader: impl AsyncRead + Unpin + 'a,
    mut writer: impl AsyncWrite + Unpin + 'a,
    size: usize,
) -> Contender<'a> {
    let mut line = vec![0; size];
    Contender::new(async move || {
        reader.read_exact(&mut line).await.unwrap();
        let answer = answer(&serde_json::from_slice(&line).unwrap()).unwrap();
        writer
            .write_all(format!("{answer}\n").as_bytes())
            .await
            .unwrap();
    })
}

async fn stdio_row(name: &str, message: &Value) {
    let line = bytes_of(format!("{message}\n"));
    let input = || {
        let lines = futures_util::stream::repeat(line.clone());
        tokio_util::io::StreamReader::new(futures_util::StreamExt::map(lines, std::io::Result::Ok))
    };
    let (reader, writer) = with_noop_sink(AnalyticsLayer::new()).stdio(input(), tokio::io::sink());
    let plain = over_pipes(input(), tokio::io::sink(), line.len());
    ratio_row(
        name,
        race([plain, over_pipes(reader, writer, line.len())]).await,
    );
}

pub async fn run() {
    if table("Events", &["Setting", "Without it", "With it", "Ratio"]) {
        let (small, large, new) = (small_call(), structured_call(16_000), AnalyticsLayer::new);
        sink_row("No-op sink", with_noop_sink(new()), &small).await;
        sink_row(
            "No-op sink, batch of 100",
            with_noop_sink(new()),
            &batch(100),
        )
        .await;
        let capturing = || with_noop_sink(new().capture(Capture::new().arguments().results()));
        sink_row("Capture", capturing(), &small).await;
        sink_row("Capture, 16 KB", capturing(), &large).await;
        for (name, mut call) in [
            ("Conversations", small.clone()),
            ("Conversations, 16 KB", large.clone()),
        ] {
            call["params"]["arguments"]["context"] = json!("To see what comes back");
            sink_row(name, new().conversations().intent(), &modern(call)).await;
        }
        stdio_row("stdio", &small).await;
        stdio_row("stdio, 16 KB", &large).await;
    }
    if table(
        "Watching 1 MiB",
        &[
            "Answer",
            "Watching adds",
            "Ratio to `&RawValue`",
            "Ratio to `IgnoredAny`",
        ],
    ) {
        let text = json!({"content": [{"type": "text", "text": "a line of plain text\n".repeat(48_000)}], "isError": false});
        let image = json!({"content": [{"type": "image", "data": "QUJD".repeat(1 << 18)}]});
        let records = json!({"content": [], "structuredContent": structured_call(1 << 20)});
        for (name, result) in [("Text", text), ("An image", image), ("Records", records)] {
            watching(&format!("{name}, JSON"), result.clone(), false).await;
            watching(&format!("{name}, SSE"), result, true).await;
        }
    }
}
