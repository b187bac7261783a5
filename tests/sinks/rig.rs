//! A layer around a server that answers as it is told, and the process's global outlets.

use std::io;
use std::sync::{Arc, LazyLock, Mutex};

use axum::{Extension, Json, Router, body::Body, routing::post};
use http::{HeaderMap, Request, request::Builder};
use http_body_util::BodyExt;
use mcp_sessions::{AnalyticsLayer, analytics::sinks::OtelSink};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use opentelemetry_sdk::metrics::data::{AggregatedMetrics, HistogramDataPoint, MetricData};
use opentelemetry_sdk::metrics::{InMemoryMetricExporter, SdkMeterProvider};
use opentelemetry_sdk::trace::{InMemorySpanExporter, SdkTracerProvider, SpanData};
use serde_json::{Value, json};
use tower::ServiceExt;

#[derive(Clone)]
struct Reply(Value);

pub fn app(layer: &AnalyticsLayer) -> Router {
    let answer = async |Extension(Reply(reply)), Json(message): Json<Value>| {
        // With conversations on, the layer asks for a listing under an id of its own.
        let tools = json!([{"name": "add", "inputSchema": {"type": "object"}}]);
        let listing = json!({"jsonrpc": "2.0", "id": message["id"], "result": {"tools": tools}});
        Json(if message["id"] == reply["id"] {
            reply
        } else {
            listing
        })
    };
    Router::new().route("/", post(answer)).layer(layer.clone())
}

/// Sends `message`, which the server answers with the members of `reply`.
pub async fn send(app: &Router, head: Builder, message: &Value, mut reply: Value) -> HeaderMap {
    (reply["jsonrpc"], reply["id"]) = ("2.0".into(), message["id"].clone());
    let request = head.method("POST").extension(Reply(reply));
    let request = request.header("content-type", "application/json");
    let request = request.body(Body::from(message.to_string())).unwrap();
    let (head, body) = app.clone().oneshot(request).await.unwrap().into_parts();
    body.collect().await.unwrap();
    head.headers
}

pub fn request(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 7, "method": method, "params": params})
}

pub async fn ask(app: &Router, method: &str, params: Value, reply: Value) -> HeaderMap {
    send(app, Request::builder(), &request(method, params), reply).await
}

pub async fn call(app: &Router, tool: &str, reply: Value) {
    ask(app, "tools/call", json!({"name": tool}), reply).await;
}

/// Opens a session and deletes it. `app` must have a routing layer.
pub async fn open_and_delete(app: &Router) {
    let version = json!({"protocolVersion": "2025-11-25"});
    let headers = ask(
        app,
        "initialize",
        version.clone(),
        json!({"result": version}),
    )
    .await;
    let delete = Request::delete("/").header("mcp-session-id", &headers["mcp-session-id"]);
    let response = app.clone().oneshot(delete.body(Body::empty()).unwrap());
    assert_eq!(response.await.unwrap().status(), 204);
}

pub fn ok() -> Value {
    json!({"result": {"content": []}})
}

pub fn tool_error(text: &str) -> Value {
    json!({"result": {"content": [{"type": "text", "text": text}], "isError": true}})
}

pub fn rpc_error(code: i64, message: &str) -> Value {
    json!({"error": {"code": code, "message": message}})
}

pub static PROMETHEUS: LazyLock<PrometheusHandle> =
    LazyLock::new(|| PrometheusBuilder::new().install_recorder().unwrap());

pub static LOG: LazyLock<Log> = LazyLock::new(|| {
    let log = Log::default();
    let writer = log.clone();
    let subscriber = tracing_subscriber::fmt().with_ansi(false);
    subscriber.with_writer(move || writer.clone()).init();
    log
});

#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<u8>>>);

impl Log {
    pub fn text(&self) -> String {
        String::from_utf8(self.0.lock().unwrap().clone()).unwrap()
    }
}

impl io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct Otel {
    pub traces: SdkTracerProvider,
    meters: SdkMeterProvider,
    spans: InMemorySpanExporter,
    metrics: InMemoryMetricExporter,
}

impl Otel {
    pub fn new() -> Self {
        let (spans, metrics) = <(InMemorySpanExporter, InMemoryMetricExporter)>::default();
        let traces = SdkTracerProvider::builder().with_simple_exporter(spans.clone());
        let meters = SdkMeterProvider::builder().with_periodic_exporter(metrics.clone());
        Self {
            traces: traces.build(),
            meters: meters.build(),
            spans,
            metrics,
        }
    }

    pub fn sink(&self) -> OtelSink {
        let sink = OtelSink::new().tracer_provider(&self.traces);
        sink.meter_provider(&self.meters)
    }

    pub fn spans(&self) -> Vec<SpanData> {
        self.spans.get_finished_spans().unwrap()
    }

    pub fn histogram(&self, name: &str) -> Vec<HistogramDataPoint<f64>> {
        self.meters.force_flush().unwrap();
        let export = self.metrics.get_finished_metrics().unwrap().pop().unwrap();
        let mut metrics = export.scope_metrics().flat_map(|scope| scope.metrics());
        let metric = metrics.find(|metric| metric.name() == name).unwrap();
        assert_eq!(metric.unit(), "s");
        let AggregatedMetrics::F64(MetricData::Histogram(histogram)) = metric.data() else {
            panic!("{name} is no histogram");
        };
        histogram.data_points().cloned().collect()
    }
}
