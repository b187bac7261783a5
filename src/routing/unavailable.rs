use bytes::Bytes;
use http::{Response, request::Parts};
use http_body_util::Full;

use crate::protocol::{Refusal, RequestId, Scan, headers::SessionHeader};

/// The answer to a request that cannot be served just now, for inner services such as proxies.
///
/// It is a JSON-RPC error, -32603, with `Retry-After`. Its status is 503, but 200 for a call on a
/// session: the Python 1.x client dies for good on any 5xx, and survives this.
#[derive(Clone, Debug)]
pub struct Unavailable {
    id: Option<RequestId>,
    on_session: bool,
}

impl Unavailable {
    /// Remembers what the answer needs, so that the request itself can be sent on.
    pub fn for_request(parts: &Parts) -> Self {
        let scan = parts.extensions.get::<Scan>();
        let is_call = scan.is_some_and(|scan| {
            let mut messages = scan.messages().iter();
            scan.initialize().is_none() && messages.any(|m| m.id.is_some() && m.method.is_some())
        });
        Self {
            id: scan.and_then(Scan::id).cloned(),
            on_session: is_call && SessionHeader::of(&parts.headers).id().is_some(),
        }
    }

    /// The response. The client sees `cause`, so it should name no address or secret.
    pub fn into_response(self, cause: &str) -> Response<Full<Bytes>> {
        self.refusal(cause)
            .response(self.id.as_ref())
            .map(Full::new)
    }

    pub(super) fn refusal(&self, cause: &str) -> Refusal {
        let (cause, on_session) = (cause.to_owned().into(), self.on_session);
        Refusal::Unavailable { cause, on_session }
    }
}
