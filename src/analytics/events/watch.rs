//! Following a request to its end, so that each of its messages yields exactly one event.

use std::{
    any::Any,
    hash::BuildHasher,
    sync::{Arc, Weak},
};

use bytes::Bytes;
use foldhash::{HashMap, fast::RandomState};
use http::{Extensions, HeaderMap, StatusCode};
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::{Call, Outcome, Reporter, Span};
use crate::{
    body::{MAX_MESSAGE_BYTES, Messages},
    hook::Hook,
    protocol::{Answer, RequestId},
    routing::Observe,
};

/// The calls of one request that have yielded no event yet. Whoever takes one out reports it.
pub(crate) struct Calls {
    reporter: Arc<Reporter>,
    open: Mutex<SmallVec<[Call; 1]>>,
}

impl Calls {
    pub(crate) fn each(&self, change: impl FnMut(&mut Call)) {
        self.open.lock().iter_mut().for_each(change);
    }

    fn take(&self, wanted: impl Fn(&Call) -> bool) -> Option<Call> {
        let mut open = self.open.lock();
        let index = open.iter().position(wanted)?;
        Some(open.swap_remove(index))
    }

    fn finish(
        &self,
        wanted: impl Fn(&Call) -> bool,
        outcome: Outcome,
        status: Option<StatusCode>,
        bytes: usize,
    ) {
        while let Some(call) = self.take(&wanted) {
            self.reporter
                .report_call(call.finish(outcome, status, bytes));
        }
    }

    fn cancel(&self, key: IdKey) {
        self.finish(|call| call.key == Some(key), Outcome::Cancelled, None, 0);
    }

    /// Reports the call that `answer` is for. Outside a batch, that is the only one there is.
    pub(crate) fn answer(
        &self,
        answer: &Answer,
        text: &str,
        status: Option<StatusCode>,
        is_batch: bool,
    ) {
        let key = answer
            .id
            .as_ref()
            .filter(|_| is_batch)
            .map(|id| self.reporter.key(id));
        let is_for = |call: &Call| !is_batch || (key.is_some() && call.key == key);
        if let Some(call) = self.take(is_for) {
            let capture = &self.reporter.outlets.capture;
            self.reporter
                .report_call(call.answered((answer, text), status, capture));
        }
    }

    pub(crate) fn is_done(&self) -> bool {
        self.open.lock().is_empty()
    }
}

impl Observe for Calls {
    fn retract(&self) {
        self.open.lock().clear();
    }
}

/// Stands for a request id, which can be long, however it is spelled.
pub(super) type IdKey = u64;

/// The calls that a `notifications/cancelled` can name, by a hash of their session and their id.
#[derive(Default)]
pub(super) struct InFlight {
    hasher: RandomState,
    calls: Mutex<HashMap<(u64, IdKey), Weak<Calls>>>,
}

impl Reporter {
    /// What stands for a session among the calls in flight.
    pub(crate) fn scope(&self, session_id: &[u8]) -> u64 {
        self.in_flight.hasher.hash_one(session_id)
    }

    fn key(&self, id: &RequestId) -> IdKey {
        self.in_flight.hasher.hash_one(id.key())
    }

    /// The TypeScript server leaves a cancelled call's stream open, so its end would never come.
    pub(crate) fn cancel(&self, scope: u64, id: &RequestId) {
        let key = self.key(id);
        let calls = self.in_flight.calls.lock().get(&(scope, key)).cloned();
        if let Some(calls) = calls.and_then(|calls| calls.upgrade()) {
            calls.cancel(key);
        }
    }
}

/// Owned by a request's future and then by its response body. Dropping it reports what is left.
pub(crate) struct Watch {
    calls: Arc<Calls>,
    is_batch: bool,
    span: Option<Hook<dyn Span>>,
    /// The session's scope, until the calls have been listed as in flight under `listed`.
    scope: Option<u64>,
    listed: Vec<(u64, IdKey)>,
    status: Option<StatusCode>,
    messages: Option<Messages>,
    bytes: usize,
    /// What a drop means for the calls that are left.
    on_drop: Outcome,
    is_over: bool,
}

impl Watch {
    /// `None` if there are no calls. `scope` is absent if they cannot be cancelled by name.
    pub(crate) fn new(
        reporter: &Arc<Reporter>,
        calls: impl Iterator<Item = Call>,
        is_batch: bool,
        scope: Option<u64>,
    ) -> Option<Self> {
        let mut open: SmallVec<[Call; 1]> = calls.collect();
        if is_batch {
            open.iter_mut()
                .for_each(|call| call.key = call.id.as_ref().map(|id| reporter.key(id)));
        }
        let span = Call::span(open.first()?).cloned();
        let (reporter, open) = (Arc::clone(reporter), Mutex::new(open));
        Some(Self {
            calls: Arc::new(Calls { reporter, open }),
            is_batch,
            span,
            scope,
            listed: Vec::new(),
            status: None,
            messages: None,
            bytes: 0,
            on_drop: Outcome::Cancelled,
            is_over: false,
        })
    }

    pub(crate) fn calls(&self) -> &Arc<Calls> {
        &self.calls
    }

    /// Makes the first call's span current until the guard is dropped.
    pub(crate) fn enter(&self) -> Option<Box<dyn Any>> {
        self.span.as_ref().map(|span| span.enter())
    }

    pub(crate) fn share_span(&self, extensions: &mut Extensions) {
        if let Some(span) = &self.span {
            span.share(extensions);
        }
    }

    /// The answer is not here yet. Until then nobody could have cancelled it.
    pub(crate) fn waiting(&mut self) {
        let Some(scope) = self.scope.take() else {
            return;
        };
        let listed = &mut self.listed;
        self.calls.each(|call| {
            call.key = call.id.as_ref().map(|id| self.calls.reporter.key(id));
            listed.extend(call.key.map(|key| (scope, key)));
        });
        let entries = listed.iter().map(|key| (*key, Arc::downgrade(&self.calls)));
        self.calls.reporter.in_flight.calls.lock().extend(entries);
    }

    /// Notifications have no answer to wait for.
    pub(crate) fn accepted(&self) {
        (self.calls).finish(|call| call.id.is_none(), Outcome::Ok, self.status, 0);
    }

    pub(crate) fn head(&mut self, status: StatusCode, headers: &HeaderMap) {
        self.status = Some(status);
        self.messages = Some(Messages::new(headers, MAX_MESSAGE_BYTES));
        if status.is_success() {
            self.accepted();
        }
    }

    /// The body is empty.
    pub(crate) fn expect_nothing(&mut self) {
        self.on_drop = Outcome::Unknown;
    }

    pub(crate) fn data(&mut self, frame: &Bytes) {
        self.bytes += frame.len();
        self.read(|messages, visit| messages.push(frame, visit));
    }

    fn read(&mut self, step: impl FnOnce(&mut Messages, &mut dyn FnMut(&str))) {
        let Some(messages) = &mut self.messages else {
            return;
        };
        let mut has_answered = false;
        step(messages, &mut |text| {
            Answer::each(text, |answer, text| {
                has_answered = true;
                self.calls.answer(&answer, text, self.status, self.is_batch);
            });
        });
        if has_answered && self.calls.is_done() {
            self.messages = None;
        }
    }

    /// Reports every call that is left as `outcome`, unless a whole JSON body answers it.
    pub(crate) fn end(&mut self, outcome: Outcome) {
        if std::mem::replace(&mut self.is_over, true) {
            return;
        }
        self.read(|messages, visit| messages.finish(visit));
        let has_missed = self.messages.take().is_some_and(|m| m.has_missed_one());
        let outcome = if has_missed {
            Outcome::Unknown
        } else {
            outcome
        };
        self.calls
            .finish(|_| true, outcome, self.status, self.bytes);
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.end(self.on_drop);
        if !self.listed.is_empty() {
            let mut in_flight = self.calls.reporter.in_flight.calls.lock();
            for key in &self.listed {
                if in_flight
                    .get(key)
                    .is_some_and(|calls| calls.as_ptr() == Arc::as_ptr(&self.calls))
                {
                    in_flight.remove(key);
                }
            }
        }
    }
}
