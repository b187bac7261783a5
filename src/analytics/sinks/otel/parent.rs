//! The trace context that a client puts in `_meta`.

use opentelemetry::{
    Context, SpanId, TraceFlags, TraceId, global,
    propagation::Extractor,
    trace::{SpanContext, TraceContextExt},
};

use crate::protocol::Message;

/// In the order of `Details::trace`.
const KEYS: [&str; 3] = ["traceparent", "tracestate", "baggage"];

struct Meta<'a>(&'a Message);

impl Extractor for Meta<'_> {
    fn get(&self, key: &str) -> Option<&str> {
        let mut fields = KEYS.iter().zip(&self.0.details().trace);
        fields.find(|(name, _)| **name == key)?.1.as_deref()
    }

    fn keys(&self) -> Vec<&str> {
        (KEYS.into_iter().filter(|key| self.get(key).is_some())).collect()
    }
}

/// `ambient`, with whatever the message carries put over it.
pub(super) fn of(message: &Message, ambient: &Context) -> Context {
    let meta = Meta(message);
    // The global propagator decides on baggage. The parent does not wait on it: the format is
    // fixed by MCP, and the default propagator reads nothing.
    let context = global::get_text_map_propagator(|p| p.extract_with_context(ambient, &meta));
    match remote_span(&meta) {
        Some(span) => context.with_remote_span_context(span),
        None => context,
    }
}

/// Reads W3C Trace Context.
fn remote_span(meta: &Meta<'_>) -> Option<SpanContext> {
    let mut fields = meta.get("traceparent")?.trim().split('-');
    let mut hex = |digits: usize| {
        let is_hex = |field: &&str| {
            field
                .bytes()
                .all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'))
        };
        let field = fields.next().filter(|field| field.len() == digits);
        u128::from_str_radix(field.filter(is_hex)?, 16).ok()
    };
    let (version, trace, span, flags) = (hex(2)?, hex(32)?, hex(16)?, hex(2)?);
    // Only a later version may add fields.
    if version == 0xff || (version == 0 && fields.next().is_some()) {
        return None;
    }
    let state = meta.get("tracestate").and_then(|state| state.parse().ok());
    let span = SpanContext::new(
        TraceId::from(trace),
        SpanId::from(span as u64),
        TraceFlags::new(flags as u8) & TraceFlags::SAMPLED,
        true,
        state.unwrap_or_default(),
    );
    span.is_valid().then_some(span)
}
