//! What is kept beside the sessions is bounded: queued events, and lists of tools.

use std::sync::{Arc, Barrier, Once};

use mcp_sessions::{
    AnalyticsLayer, SessionRoutingLayer,
    analytics::{Capture, Event},
};
use serde_json::{Value, json};
use tower::Layer;

use crate::{fixture::*, meter::*, server::*};

/// Sends `request` until events are dropped, and then as many times again.
fn check_with_a_hung_sink(request: fn() -> Value) {
    capped(Clock::Real, async {
        let (gate, first) = (Arc::new(Barrier::new(2)), Once::new());
        let hung = Arc::clone(&gate);
        let (tell, mut shaped) = tokio::sync::watch::channel(0);
        let analytics = (AnalyticsLayer::new().capture(Capture::new().arguments()))
            .edit_event(move |event| {
                tell.send_modify(|count| *count += usize::from(matches!(event, Event::Message(_))));
                Some(event)
            })
            .sink(move |_: &Event| first.call_once(|| _ = hung.wait()));
        let app = App::new(SessionRoutingLayer::new().layer(analytics.layer(lean_server())));
        let (id, request) = (app.open().await, request());
        let (each, mut expected) = (request.as_array().map_or(1, Vec::len), 2);
        // In step with the thread that shapes events, so that it is the sink's queue that fills.
        let mut send = async || {
            assert_eq!(app.post(request.to_string()).on(&id).await.status, 200);
            expected += each;
            shaped.wait_for(|count| *count == expected).await.unwrap();
        };

        let (meter, mut sent) = (Meter::start().sparing(4 * MIB), 0);
        while analytics.dropped_events() == 0 {
            send().await;
            sent += 1;
        }
        for _ in 0..sent {
            send().await;
        }
        let peak = meter.peak();
        gate.wait();
        while !analytics.flush().await {}
        // The queue's limit is 32 MiB.
        assert!(peak < 40 * MIB, "{peak} bytes");
        meter.assert_returned("the queues").await;
    });
}

#[test]
fn a_hung_sink_holds_a_bounded_number_of_events() {
    check_with_a_hung_sink(|| json!(vec![message("ping", json!({})); 100]));
}

#[test]
fn a_hung_sink_holds_a_bounded_amount_of_captured_arguments() {
    check_with_a_hung_sink(|| {
        let trees = vec![json!({"": {"": {"": {"": 0}}}}); 100];
        message("tools/call", json!({"arguments": trees}))
    });
}

#[test]
fn lists_of_tools_are_kept_for_a_bounded_number_of_callers() {
    capped(Clock::Real, async {
        let app = App::new(AnalyticsLayer::new().conversations().layer(lean_server()));
        let (meter, mut held) = (Meter::start(), Vec::new());
        for round in 0..2 {
            for caller in 0..10_000 {
                let list = app.call("tools/list", json!({}));
                list.by(&format!("{round} {caller}")).await.assert_served();
            }
            held.push(meter.held());
        }
        assert!(held[1] < held[0] * 5 / 4 && held[1] < 16 * MIB, "{held:?}");
    });
}
