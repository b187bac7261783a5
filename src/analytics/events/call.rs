//! What a request notes of one message, and the event that is later made of it.

use std::time::{Duration, SystemTime};

use compact_str::CompactString;
use http::{HeaderName, StatusCode, Version, header::USER_AGENT, request::Parts};
use serde_json::Value;

use super::{
    Capture, MessageEvent, Outcome, Outlets, Span, listing,
    redact::{public_part, redact},
    watch::IdKey,
};
use crate::{
    SessionInfo,
    clock::Tick,
    hook::Hook,
    protocol::{Answer, Message, RequestId, Verdict, cut, headers, json::decode_string},
};

const MAX_NAME_BYTES: usize = 256;
/// A URI's userinfo and query are taken out before it is cut to a name.
const MAX_URI_BYTES: usize = 8 << 10;
const MAX_INTENT_BYTES: usize = 2048;

static VENDOR_CLIENT: HeaderName = HeaderName::from_static("x-anthropic-client");

fn short(text: &str) -> CompactString {
    cut(text, MAX_NAME_BYTES).into()
}

/// What carried a message. The default is stdio.
#[derive(Clone, Default)]
pub(crate) struct Transport {
    version: Option<Version>,
    user_agent: Option<CompactString>,
    vendor_client: Option<CompactString>,
}

impl Transport {
    pub(crate) fn http(parts: &Parts) -> Self {
        Self {
            version: Some(parts.version),
            user_agent: headers::text(&parts.headers, &USER_AGENT).map(short),
            vendor_client: headers::text(&parts.headers, &VENDOR_CLIENT).map(short),
        }
    }
}

/// A message that awaits its answer.
pub(crate) struct Call {
    pub(crate) info: SessionInfo,
    /// The message's place in its request.
    pub(crate) index: usize,
    pub(super) id: Option<RequestId>,
    /// Set once the call has to be told from others.
    pub(super) key: Option<IdKey>,
    method: CompactString,
    name: Option<CompactString>,
    request_bytes: usize,
    transport: Transport,
    began: Tick,
    started: SystemTime,
    rare: Option<Box<Rare>>,
}

#[derive(Default)]
struct Rare {
    uri: Option<Box<str>>,
    model: Option<CompactString>,
    intent: Option<Box<str>>,
    request: Option<Box<str>>,
    answer: Option<Box<str>>,
    span: Option<Hook<dyn Span>>,
}

impl Call {
    /// `None` for a client's answer to the server, which is no call.
    pub(crate) fn new(
        outlets: &Outlets,
        (index, message): (usize, &Message),
        info: SessionInfo,
        transport: Transport,
    ) -> Option<Self> {
        let method = message.method.as_deref()?;
        let details = message.details();
        let is_named = matches!(method, "tools/call" | "prompts/get");
        let mut call = Self {
            info,
            index,
            id: message.id.clone(),
            key: None,
            method: short(method),
            name: message.name.as_deref().filter(|_| is_named).map(short),
            request_bytes: message.size,
            transport,
            began: Tick::now(),
            started: SystemTime::now(),
            rare: None,
        };
        if let Some(uri) = details
            .uri
            .as_deref()
            .filter(|_| method.starts_with("resources/"))
        {
            call.rare().uri = Some(cut(&public_part(uri), MAX_URI_BYTES).into());
        }
        if let Some(model) = &details.model {
            call.rare().model = Some(short(model));
        }
        if let Some(tracer) = &outlets.tracer {
            call.rare().span = Some(Hook(tracer.start(message)));
        }
        Some(call)
    }

    fn rare(&mut self) -> &mut Rare {
        self.rare.get_or_insert_default()
    }

    pub(super) fn span(&self) -> Option<&Hook<dyn Span>> {
        self.rare.as_ref()?.span.as_ref()
    }

    /// Keeps the message's text, for capture.
    pub(crate) fn keep_request(&mut self, text: &str) {
        self.rare().request = Some(text.into());
    }

    pub(crate) fn keep_intent(&mut self, intent: &str) {
        // Twice the cap, so that a secret which straddles it is still seen whole.
        self.rare().intent = Some(cut(intent, 2 * MAX_INTENT_BYTES).into());
    }

    pub(super) fn answered(
        mut self,
        (answer, text): (&Answer, &str),
        status: Option<StatusCode>,
        capture: &Capture,
    ) -> Finished {
        let (outcome, error_code) = match answer.verdict {
            Verdict::Result => (Outcome::Ok, None),
            Verdict::ToolError => (Outcome::ToolError, None),
            Verdict::InputRequired => (Outcome::InputRequired, None),
            Verdict::Error(code) => (Outcome::RpcError, code),
        };
        match self.method.as_str() {
            "initialize" => self.info.facts.answered(answer),
            _ => self.info.facts.learn_server(&answer.server),
        }
        if capture.wants_answer(&self.method, outcome) || self.method == "tools/list" {
            self.rare().answer = Some(text.into());
        }
        Finished {
            error_code,
            ..self.finish(outcome, status, text.len())
        }
    }

    pub(super) fn finish(
        self,
        outcome: Outcome,
        status: Option<StatusCode>,
        bytes: usize,
    ) -> Finished {
        let is_http_error = status.is_some_and(|status| !status.is_success());
        Finished {
            duration: Tick::now() - self.began,
            call: self,
            outcome: if is_http_error {
                Outcome::HttpError
            } else {
                outcome
            },
            status,
            error_code: None,
            response_bytes: bytes,
        }
    }
}

pub(super) struct Finished {
    call: Call,
    outcome: Outcome,
    duration: Duration,
    status: Option<StatusCode>,
    error_code: Option<i64>,
    response_bytes: usize,
}

impl Finished {
    /// How much text it holds beyond the usual.
    pub(super) fn text_bytes(&self) -> usize {
        let id = self.call.id.as_ref().map_or(0, |id| id.json().len());
        let texts = self
            .call
            .rare
            .iter()
            .flat_map(|r| [&r.uri, &r.intent, &r.request, &r.answer]);
        id + texts.flatten().map(|text| text.len()).sum::<usize>()
    }

    pub(super) fn into_event(self, capture: &Capture) -> MessageEvent {
        let (call, outcome) = (self.call, self.outcome);
        let rare = call.rare.map(|rare| *rare).unwrap_or_default();
        let answer = rare.answer.as_deref();
        let (result, error_message) =
            (answer.map(|text| capture.of_answer(&call.method, outcome, text))).unwrap_or_default();
        let listing = answer.filter(|_| call.method == "tools/list");
        MessageEvent {
            name: (call.name.map(Into::into)).or(rare.uri.map(|uri| redact(&uri, MAX_NAME_BYTES))),
            outcome,
            duration: self.duration,
            error_code: self.error_code,
            request_bytes: call.request_bytes,
            response_bytes: self.response_bytes,
            session: call.info,
            intent: rare.intent.map(|intent| redact(&intent, MAX_INTENT_BYTES)),
            params: rare.request.and_then(|text| capture.of_request(&text)),
            result,
            error_message,
            started: call.started,
            request_id: call.id.as_ref().and_then(id_value),
            http_version: call.transport.version,
            http_status: self.status,
            user_agent: call.transport.user_agent.map(Into::into),
            vendor_client: call.transport.vendor_client.map(Into::into),
            model: rare.model.map(Into::into),
            listed_tools: listing.map(listing::tools).unwrap_or_default(),
            span: rare.span,
            method: call.method.into(),
        }
    }
}

fn id_value(id: &RequestId) -> Option<Value> {
    match decode_string(id.json()) {
        Some(text) => Some(cut(&text, MAX_NAME_BYTES).into()),
        None => serde_json::from_str(id.json()).ok(),
    }
}
