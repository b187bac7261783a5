//! The routing table, from the point where a request has been read.

use http::{HeaderMap, Method};

use super::{Era, Glance, Message, Refusal, Scan, ScanError, headers::is_encoded};

/// What to do with a legacy POST. `Id` is whatever names the session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PostRoute<Id> {
    /// Serve it on this session.
    Resume(Id),
    /// Open a session for it.
    Create,
    /// Answer 404 with [`UNKNOWN_SESSION_MESSAGE`](super::UNKNOWN_SESSION_MESSAGE).
    UnknownSession,
}

impl<Id> PostRoute<Id> {
    fn decide(known: Option<Id>, holds_initialize: impl FnOnce() -> bool) -> Self {
        match known {
            Some(id) => Self::Resume(id),
            None if holds_initialize() => Self::Create,
            None => Self::UnknownSession,
        }
    }
}

/// Resumes a known session whatever the body, creates one only for `initialize`, and refuses the
/// rest. An empty id is no id.
pub fn decide_post_route<'a>(
    session_id: Option<&'a str>,
    has_session: impl FnOnce(&str) -> bool,
    body: &[u8],
) -> PostRoute<&'a str> {
    let known = session_id.filter(|id| !id.is_empty() && has_session(id));
    PostRoute::decide(known, || is_initialize_request(body))
}

/// Whether `body` is an `initialize` message, or a batch with one among its members.
pub fn is_initialize_request(body: &[u8]) -> bool {
    Scan::of(body).initialize().is_some()
}

pub(crate) enum Route<Id> {
    Resume(Id),
    Create,
    Sessionless,
    Refuse(Refusal),
}

/// What routes a gRPC call, a GET, a DELETE, or a POST that has been read.
pub(crate) struct Facts<'a> {
    pub(crate) method: &'a Method,
    pub(crate) headers: &'a HeaderMap,
    pub(crate) glance: Glance,
    /// Absent unless it is such a POST.
    pub(crate) scan: Option<&'a Scan>,
}

impl Facts<'_> {
    /// Whether the request opens a stream to listen on, as opposed to making a call.
    #[inline]
    pub(crate) fn is_listening(&self) -> bool {
        match self.scan {
            Some(Scan::Single(message)) => message.is("subscriptions/listen"),
            _ => self.method == Method::GET,
        }
    }

    /// The route of a request whose session id does not matter, so that none is looked up.
    pub(crate) fn route_before_lookup<Id>(&self) -> Option<Route<Id>> {
        let scan = self.scan?;
        if let Some(ScanError::Invalid(cause, _)) = scan.error() {
            return Some(Route::Refuse(Refusal::Invalid(cause.clone())));
        }
        let declared = scan.leader().and_then(Message::version);
        let era = declared.map_or(self.glance.era, |_| Era::of_version(declared));
        (era == Era::Modern && scan.initialize().is_none()).then_some(Route::Sessionless)
    }

    /// The route of any other request, given the session that its id names for this caller.
    pub(crate) fn route<Id>(&self, known: Option<Id>, has_id: bool) -> Route<Id> {
        match PostRoute::decide(known, || self.scan.and_then(Scan::initialize).is_some()) {
            PostRoute::Resume(id) => Route::Resume(id),
            PostRoute::Create => Route::Create,
            PostRoute::UnknownSession => match self.scan.and_then(Scan::error) {
                Some(_) if is_encoded(self.headers) => Route::Refuse(Refusal::Compressed),
                Some(ScanError::Unreadable(cause)) => {
                    Route::Refuse(Refusal::Unreadable(cause.clone()))
                }
                _ if has_id => Route::Refuse(Refusal::UnknownSession),
                _ if self.expects_no_session() => Route::Sessionless,
                _ if self.method == Method::POST => Route::Refuse(Refusal::UnknownSession),
                _ => Route::Refuse(Refusal::PostOnly),
            },
        }
    }

    fn expects_no_session(&self) -> bool {
        let mut messages = self.scan.map_or(&[][..], Scan::messages).iter();
        self.glance.is_grpc
            || messages.any(|m| m.is("server/discover") || m.details().meta_version.is_some())
    }
}
