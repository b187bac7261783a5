//! A sink can harm neither a request nor another sink.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
        mpsc,
    },
    time::Duration,
};

use mcp_sessions::{
    AnalyticsLayer, SessionRoutingLayer,
    analytics::{Event, Sink},
};
use tower::Layer;

use crate::fixture::*;

#[tokio::test]
async fn a_sink_that_hangs_or_panics_costs_only_its_own_events() {
    const CALLS: usize = 34_000;
    let (release, hang) = mpsc::channel::<()>();
    let (hung, healthy) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let (counted, taken) = (Arc::clone(&healthy), Arc::clone(&hung));
    let mut panics = 0..3;
    let layer = AnalyticsLayer::new()
        .sink(move |_: &Event| {
            _ = hang.recv();
            taken.fetch_add(1, SeqCst);
        })
        .sink(move |_: &Event| assert!(panics.next().is_none(), "a bug"))
        .sink(move |_: &Event| _ = counted.fetch_add(1, SeqCst));
    let mock = Mock::stateless();
    let app = App::new(layer.layer(mock.clone()));
    for _ in 0..CALLS {
        app.ping("").await.assert_served();
        mock.take_seen();
    }
    while healthy.load(SeqCst) < CALLS {
        tokio::task::yield_now().await;
    }
    drop(release);
    assert!(layer.flush().await);
    let kept = hung.load(SeqCst);
    assert!((32_000..=32_768).contains(&kept), "{kept}");
    assert_eq!(layer.dropped_events(), (CALLS - kept) as u64);
}

/// Says how many events it held each time that it was flushed.
struct Batching(usize, mpsc::Sender<usize>);

impl Sink for Batching {
    fn record(&mut self, _: &Event) {
        self.0 += 1;
    }

    fn flush(&mut self) {
        _ = self.1.send(std::mem::take(&mut self.0));
    }
}

#[tokio::test]
async fn sinks_are_flushed_in_time_at_shutdown_and_when_the_layer_goes() {
    let (sender, flushes) = mpsc::channel();
    let routing = SessionRoutingLayer::new();
    let analytics = AnalyticsLayer::new().sink(Batching(0, sender));
    let app = App::new(routing.layer(analytics.layer(Mock::stateless())));
    let patience = Duration::from_secs(60);

    app.open().await;
    assert_eq!(flushes.recv_timeout(patience), Ok(3));
    routing.sessions().shutdown(Duration::ZERO).await;
    assert_eq!(flushes.try_recv(), Ok(1));
    app.call("ping", modern("m")).await;
    drop((app, routing, analytics));
    settle().await;
    assert_eq!(flushes.recv_timeout(patience), Ok(1));
    assert_eq!(
        flushes.recv_timeout(patience),
        Err(mpsc::RecvTimeoutError::Disconnected)
    );
}

#[tokio::test]
async fn a_hook_edits_or_drops_each_event() {
    let recorder = Recorder::new(AnalyticsLayer::new().edit_event(|mut event| {
        if let Event::Message(message) = &mut event {
            assert_ne!(message.method, "bug");
            message.session.set_user(None);
            (message.method != "ping").then_some(())?;
        }
        Some(event)
    }));
    let app = App::new(recorder.layer.layer(Mock::stateless()));
    for method in ["ping", "bug", "tools/list"] {
        app.call(method, modern("m"))
            .by("ann")
            .await
            .assert_served();
    }
    let event = recorder.only().await;
    assert_eq!(
        (&*event.method, event.session.user_id()),
        ("tools/list", None)
    );
}
