use std::collections::HashSet;
use std::sync::LazyLock;
use std::time::Duration;

use mcp_sessions::{AnalyticsLayer, analytics::sinks::PostHogSink};

use crate::rig::{PROMETHEUS, app, call, ok};
use crate::support::collector::Collector;

fn sink(host: &str) -> PostHogSink {
    let sink = PostHogSink::new(host, "phc_example").unwrap();
    sink.retry_delay(Duration::from_millis(1))
}

async fn deliver(sink: PostHogSink, calls: usize) {
    let layer = AnalyticsLayer::new().sink(sink);
    for n in 0..calls {
        call(&app(&layer), &format!("tool-{n}"), ok()).await;
    }
    // The second flush sends whatever the first one kept.
    assert!(layer.flush().await && layer.flush().await);
}

fn sizes(posthog: &Collector) -> Vec<usize> {
    let posts = posthog.posts();
    posts.iter().map(|post| post.batch().len()).collect()
}

#[tokio::test]
async fn a_batch_is_gzipped_json_under_the_host() {
    for (suffix, path) in [("", "/batch/"), ("/", "/batch/"), ("/in/", "/in/batch/")] {
        let posthog = Collector::start().await;
        deliver(sink(&format!("{}{suffix}", posthog.base)), 1).await;
        let post = &posthog.posts()[0];
        assert_eq!(post.path, path);
        assert_eq!(post.headers["content-encoding"], "gzip");
        assert_eq!(post.headers["content-type"], "application/json");
        assert_eq!(post.body["api_key"], "phc_example");
        let sent_at = post.body["sent_at"].as_str().unwrap();
        assert_eq!(sent_at.len(), "2027-01-02T03:32:35.644Z".len());
    }
}

#[test]
fn a_bad_host_is_refused_and_the_key_is_hidden() {
    for host in [
        "",
        "localhost",
        "http://",
        "ftp://localhost",
        "http://localhost?a",
    ] {
        assert!(PostHogSink::new(host, "key").is_err(), "{host}");
    }
    assert!(!format!("{:?}", sink("http://localhost")).contains("phc_"));
}

#[tokio::test]
async fn every_event_is_sent_once_in_batches_of_20_to_100() {
    let posthog = Collector::start().await;
    deliver(sink(&posthog.base), 500).await;
    let sizes = sizes(&posthog);
    assert_eq!(sizes[0], 20);
    assert!(sizes.iter().all(|&size| size <= 100), "{sizes:?}");
    let events = posthog.events();
    let uuids: HashSet<_> = events.iter().map(|event| &event["uuid"]).collect();
    assert_eq!((events.len(), uuids.len()), (500, 500));
}

#[tokio::test]
async fn a_lone_event_is_sent_unasked() {
    let posthog = Collector::start().await;
    let layer = AnalyticsLayer::new().sink(sink(&posthog.base));
    call(&app(&layer), "add", ok()).await;
    assert_eq!(posthog.first_post().await.batch().len(), 1);
}

#[tokio::test]
async fn a_retry_repeats_the_same_events() {
    let posthog = Collector::answering(|_, n| Some([408, 429, 503, 200][n])).await;
    deliver(sink(&posthog.base), 2).await;
    let posts = posthog.posts();
    assert_eq!(posts.len(), 4);
    assert!(posts.iter().all(|post| post.batch() == posts[0].batch()));
}

#[tokio::test]
async fn a_refused_batch_is_dropped_and_counted() {
    LazyLock::force(&PROMETHEUS);
    let failing = Collector::answering(|_, _| Some(500)).await;
    let refusing = Collector::answering(|_, _| Some(401)).await;
    let small = Collector::answering(|_, _| Some(413)).await;
    for posthog in [&failing, &refusing, &small] {
        deliver(sink(&posthog.base), 2).await;
    }
    assert_eq!(sizes(&failing), [2; 4]);
    assert_eq!(sizes(&refusing), [2]);
    assert_eq!(sizes(&small), [2, 1, 1]);
    assert!(PROMETHEUS.render().contains("mcp_events_dropped_total 6\n"));
}

#[tokio::test]
async fn a_batch_that_is_too_large_is_halved() {
    let posthog =
        Collector::answering(|post, _| Some(if post.batch().len() > 3 { 413 } else { 200 })).await;
    deliver(sink(&posthog.base), 12).await;
    assert_eq!(sizes(&posthog), [12, 6, 3, 3, 3, 3]);
}

#[tokio::test]
async fn events_outlast_a_host_that_does_not_answer() {
    let posthog = Collector::answering(|_, n| (n >= 4).then_some(200)).await;
    let sink = sink(&posthog.base).request_timeout(Duration::from_secs(1));
    deliver(sink, 1).await;
    let events = posthog.events();
    assert!(events.len() >= 5, "{events:?}");
    assert!(events.iter().all(|event| *event == events[0]));
}
