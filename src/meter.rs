//! The layers' own counters. They go to the `metrics` facade, and without that feature nowhere.

macro_rules! meters {
    ($($name:ident($($argument:ident: $type:ty),*) => $record:expr;)*) => {$(
        #[cfg_attr(not(feature = "metrics"), allow(unused_variables))]
        pub(crate) fn $name($($argument: $type),*) {
            #[cfg(feature = "metrics")]
            $record;
        }
    )*};
}

meters! {
    sessions_held(change: f64) => metrics::gauge!("mcp_sessions_live").increment(change);
    session_opened() => metrics::counter!("mcp_sessions_opened_total").increment(1);
    session_ended(reason: &'static str) =>
        metrics::counter!("mcp_sessions_ended_total", "reason" => reason).increment(1);
    refused(cause: &'static str) => metrics::counter!("mcp_refusals_total", "cause" => cause).increment(1);
    store_failed() => metrics::counter!("mcp_store_errors_total").increment(1);
    events_dropped(count: u64) => metrics::counter!("mcp_events_dropped_total").increment(count);
}

#[cfg(feature = "forward")]
meters! {
    forwarded() => metrics::counter!("mcp_forwards_total").increment(1);
}
