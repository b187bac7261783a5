//! An rmcp server with OTLP traces and metrics, a Prometheus endpoint and a log line for each call.
//!
//! ```sh
//! OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4318 \
//!   cargo run --features metrics,otel --example observability [ADDR]
//! ```
//!
//! MCP is at `/mcp`, and Prometheus scrapes `/metrics`.

use std::io::{IsTerminal, stderr};
use std::{sync::Arc, time::Duration};

use axum::{Router, routing::get};
use http::request::Parts;
use mcp_sessions::analytics::sinks::{MetricsSink, OtelSink, TracingSink};
use mcp_sessions::{AnalyticsLayer, SessionRoutingLayer};
use metrics_exporter_prometheus::PrometheusBuilder;
use opentelemetry::{Context, global, trace::Tracer};
use opentelemetry_otlp::{MetricExporter, Protocol, SpanExporter, WithExportConfig};
use opentelemetry_sdk::{Resource, metrics::SdkMeterProvider, trace::SdkTracerProvider};
use rmcp::handler::server::common::Extension;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{tool, tool_router};
use tokio::net::TcpListener;
use tower::{BoxError, ServiceBuilder};

struct Tools;

#[tool_router(server_handler)]
impl Tools {
    #[tool(description = "Gives the forecast")]
    fn forecast(&self, Extension(http): Extension<Parts>) -> String {
        // rmcp runs tools on tasks of its own, so the call's span comes with the request.
        let call = http.extensions.get::<Context>().cloned();
        let tracer = global::tracer("weather");
        let _span = tracer.start_with_context("look outside", &call.unwrap_or_default());
        "sunny".into()
    }
}

fn main() -> Result<(), BoxError> {
    tracing_subscriber::fmt()
        .with_ansi(stderr().is_terminal())
        .with_writer(stderr)
        .init();

    // The exporters block, so they are made and shut down outside the runtime.
    let resource = Resource::builder().with_service_name("weather").build();
    let spans = SpanExporter::builder().with_http();
    let traces = SdkTracerProvider::builder()
        .with_resource(resource.clone())
        .with_batch_exporter(spans.with_protocol(Protocol::HttpJson).build()?)
        .build();
    let histograms = MetricExporter::builder().with_http();
    let meters = SdkMeterProvider::builder()
        .with_resource(resource)
        .with_periodic_exporter(histograms.with_protocol(Protocol::HttpJson).build()?)
        .build();
    global::set_tracer_provider(traces.clone());
    global::set_meter_provider(meters.clone());

    serve()?;
    traces.shutdown()?;
    Ok(meters.shutdown()?)
}

#[tokio::main]
async fn serve() -> Result<(), BoxError> {
    let prometheus = PrometheusBuilder::new()
        .set_buckets(&[0.01, 0.1, 1.0, 10.0, 60.0, 3600.0])?
        .install_recorder()?;
    // Without upkeep, samples pile up for as long as nobody scrapes.
    let upkeep = prometheus.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(Duration::from_secs(5)).await;
            upkeep.run_upkeep();
        }
    });

    // After the providers and the recorder have been installed.
    let analytics = AnalyticsLayer::new()
        .otel(OtelSink::new())
        .sink(MetricsSink::new())
        .sink(TracingSink::new());

    let routing = SessionRoutingLayer::new();
    let sessions = routing.sessions();
    let mcp = ServiceBuilder::new()
        .layer(routing)
        .layer(analytics.clone())
        .service(StreamableHttpService::new(
            || Ok(Tools),
            Arc::new(NeverSessionManager::default()),
            StreamableHttpServerConfig::default().with_legacy_session_mode(false),
        ));
    let app = Router::new()
        .route_service("/mcp", mcp)
        .route("/metrics", get(async move || prometheus.render()));

    let address = std::env::args().nth(1);
    let listener = TcpListener::bind(address.as_deref().unwrap_or("127.0.0.1:8000")).await?;
    eprintln!("listening on http://{}", listener.local_addr()?);
    axum::serve(listener, app)
        .with_graceful_shutdown(async move {
            tokio::signal::ctrl_c().await.ok();
            sessions.shutdown(Duration::from_secs(10)).await;
        })
        .await?;

    // This ends the last spans, so it comes before the providers shut down.
    analytics.flush().await;
    Ok(())
}
