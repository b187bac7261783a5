//! Each built-in sink, with a backend that takes everything and keeps nothing.

use mcp_sessions::{
    AnalyticsLayer,
    analytics::sinks::{MetricsSink, OtelSink, PostHogSink, TracingSink},
};
use metrics_exporter_prometheus::PrometheusBuilder;
use opentelemetry_sdk::{metrics::SdkMeterProvider, trace::SdkTracerProvider};
use tokio::net::TcpListener;

use crate::{common::*, events::sink_row};

pub async fn run() {
    if !table("Sinks", &["Sink", "Without it", "With it", "Ratio"]) {
        return;
    }
    let (call, new) = (small_call(), AnalyticsLayer::new);

    let (traces, meters) = (
        SdkTracerProvider::builder().build(),
        SdkMeterProvider::default(),
    );
    let otel = OtelSink::new()
        .tracer_provider(&traces)
        .meter_provider(&meters);
    sink_row("OpenTelemetry", new().otel(otel), &call).await;

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let host = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(serve(
        listener,
        axum::Router::new().fallback(async |_: bytes::Bytes| "{}"),
    ));
    sink_row(
        "PostHog",
        new().sink(PostHogSink::new(&host, "key").unwrap()),
        &call,
    )
    .await;

    // These two are global, so they come last.
    PrometheusBuilder::new().install_recorder().unwrap();
    sink_row("`metrics`", new().sink(MetricsSink::new()), &call).await;
    tracing_subscriber::fmt().with_writer(std::io::sink).init();
    sink_row("`tracing`", new().sink(TracingSink::new()), &call).await;
}
