//! A message's span, which starts in its request and ends on the sink's thread.

use std::{
    any::Any,
    sync::{Arc, Once},
    time::SystemTime,
};

use http::Extensions;
use opentelemetry::{
    Context,
    global::BoxedTracer,
    trace::{Link, SpanBuilder, SpanKind, Status, TraceContextExt},
};
use serde_json::Value;

use super::{
    attributes::{self, error_type, text},
    parent,
};
use crate::{
    analytics::{
        MessageEvent,
        events::{Span, Tracer},
    },
    protocol::{Message, cut},
};

/// For the method, and again for its target.
const MAX_NAME_BYTES: usize = 128;

pub(super) struct Spans(pub(super) BoxedTracer);

struct Started {
    context: Context,
    at: SystemTime,
    ended: Once,
}

impl Tracer for Spans {
    fn start(&self, message: &Message) -> Arc<dyn Span> {
        let ambient = Context::current();
        let parent = parent::of(message, &ambient);
        let displaced = Some(ambient.span().span_context().clone())
            .filter(|span| span.is_valid() && span != parent.span().span_context());

        let at = SystemTime::now();
        let method = message.method.as_deref().unwrap_or_default();
        let span = SpanBuilder::from_name(name(method, message.name.as_deref()))
            .with_kind(SpanKind::Server)
            .with_start_time(at)
            .with_links(displaced.into_iter().map(Link::with_context).collect())
            .start_with_context(&self.0, &parent);
        let (context, ended) = (parent.with_span(span), Once::new());
        Arc::new(Started { context, at, ended })
    }
}

impl Span for Started {
    fn enter(&self) -> Box<dyn Any> {
        Box::new(self.context.clone().attach())
    }

    fn share(&self, extensions: &mut Extensions) {
        extensions.insert(self.context.clone());
    }
}

fn name(method: &str, target: Option<&str>) -> String {
    match target.filter(|_| matches!(method, "tools/call" | "prompts/get")) {
        Some(target) => format!("{method} {}", cut(target, MAX_NAME_BYTES)),
        None => cut(method, MAX_NAME_BYTES).to_owned(),
    }
}

pub(super) fn end(message: &MessageEvent) {
    let span = message.span.as_deref().map(|span| span as &dyn Any);
    if let Some(started) = span.and_then(|span| span.downcast_ref::<Started>()) {
        started.ended.call_once(|| started.end(message));
    }
}

impl Started {
    /// Everything is taken from the event, so that `edit_event` has had its say.
    fn end(&self, message: &MessageEvent) {
        let span = self.context.span();
        if !span.is_recording() {
            return;
        }
        let (method, target) = (message.method.as_str(), message.name.as_deref());
        let session = &message.session;
        span.update_name(name(method, target));
        span.set_attributes(attributes::operation(method, target));
        span.set_attributes(attributes::circumstances(
            message,
            session.protocol_version(),
        ));

        let id = message.request_id.as_ref().and_then(|id| match id {
            Value::Null => None,
            Value::String(id) => Some(id.clone()),
            id => Some(id.to_string()),
        });
        let is_tool = method == "tools/call";
        let params = message.params.as_ref().filter(|_| is_tool);
        let arguments = params.and_then(|params| params.get("arguments"));
        let error = error_type(message);
        let result = (message.result.as_ref()).filter(|_| is_tool && error.is_none());
        let own = [
            text("jsonrpc.request.id", id),
            text("mcp.session.id", Some(session.session_id())),
            text("gen_ai.tool.call.arguments", arguments),
            text("gen_ai.tool.call.result", result),
        ];
        span.set_attributes(own.into_iter().flatten());

        if error.is_some() {
            let description = message.error_message.clone().unwrap_or_default();
            span.set_status(Status::error(description));
        }
        span.end_with_timestamp(self.at.checked_add(message.duration).unwrap_or(self.at));
    }
}
