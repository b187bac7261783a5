//! The routing table, from the point where a request has been read.

use http::HeaderMap;

use super::{Era, Refusal, Scan, ScanError, headers::is_encoded};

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

/// A POST that has been read.
pub(crate) struct Post<'a>(pub(crate) &'a Scan);

impl Post<'_> {
    /// The route of a request whose session id does not matter, so that none is looked up.
    pub(crate) fn route_before_lookup<Id>(
        &self,
        version_header: Option<&str>,
    ) -> Option<Route<Id>> {
        if let Some(ScanError::Invalid(cause, _)) = self.0.error() {
            return Some(Route::Refuse(Refusal::Invalid(cause.clone())));
        }
        let era = Era::of_request(self.0.leader(), version_header);
        (era == Era::Modern && self.0.initialize().is_none()).then_some(Route::Sessionless)
    }

    /// The route of any other request, given the session that its id names for this caller.
    pub(crate) fn route<Id>(
        &self,
        known: Option<Id>,
        has_id: bool,
        headers: &HeaderMap,
    ) -> Route<Id> {
        match PostRoute::decide(known, || self.0.initialize().is_some()) {
            PostRoute::Resume(id) => Route::Resume(id),
            PostRoute::Create => Route::Create,
            PostRoute::UnknownSession => match self.0.error() {
                Some(_) if is_encoded(headers) => Route::Refuse(Refusal::Compressed),
                Some(ScanError::Unreadable(cause)) => {
                    Route::Refuse(Refusal::Unreadable(cause.clone()))
                }
                _ if !has_id && self.expects_no_session() => Route::Sessionless,
                _ => Route::Refuse(Refusal::UnknownSession),
            },
        }
    }

    fn expects_no_session(&self) -> bool {
        let mut messages = self.0.messages().iter();
        messages.any(|m| m.is("server/discover") || m.details().meta_version.is_some())
    }
}

/// The route of a GET or a DELETE.
pub(crate) fn route_without_body<Id>(known: Option<Id>, has_id: bool) -> Route<Id> {
    match known {
        Some(id) => Route::Resume(id),
        None if has_id => Route::Refuse(Refusal::UnknownSession),
        None => Route::Refuse(Refusal::PostOnly),
    }
}
