//! Sending a request on to its session's home.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use bytes::Bytes;
use http::{
    HeaderMap, HeaderName, HeaderValue, Method, Request, Response, Uri,
    header::{CONNECTION, CONTENT_LENGTH, EXPECT, HOST},
    request::Parts,
};
use http_body::Body;
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy;
use tokio::time::timeout;

use super::{
    FORWARDED, Fleet,
    membership::Peer,
    relay::{HOME_DIED, Relay, hold},
};
use crate::{
    Internal,
    client::{Client, client},
    meter,
    protocol::Scan,
    routing::{
        Observer, ResponseBody,
        activity::{Activity, Kind},
        exchange::Exchange,
    },
};

const PROBE_TIMEOUT: Duration = Duration::from_secs(1);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// Made on first use, since that reads the system's certificates.
#[derive(Default)]
pub(super) struct Forwarder(OnceLock<Option<Client>>);

impl Forwarder {
    fn client(&self) -> Option<&Client> {
        self.0.get_or_init(|| client(CONNECT_TIMEOUT).ok()).as_ref()
    }

    /// Whether anything answers at `url`; `None` if it does not even refuse. A connection would
    /// prove nothing, since the kernel accepts those for a frozen process.
    pub(super) async fn probe(&self, url: &str) -> Option<bool> {
        let request = Request::options(url).body(Full::default()).ok()?;
        let answer = timeout(PROBE_TIMEOUT, self.client()?.request(request)).await;
        answer.ok().map(|answer| answer.is_ok())
    }
}

/// Tells a layer outside, when dropped, that the home reports this request. That holds even if the
/// client leaves before the home answers.
struct Handover(Option<Observer>);

impl Drop for Handover {
    fn drop(&mut self) {
        if let Some(Observer(observer)) = &self.0 {
            observer.retract();
        }
    }
}

impl<S> Exchange<S> {
    /// The home's response. `None` only if it certainly did not run the request.
    pub(super) async fn forward<B: Body>(
        &mut self,
        fleet: &Fleet,
        home: &Arc<Peer>,
        kind: Kind,
        body: Bytes,
    ) -> Option<Response<ResponseBody<B>>> {
        // The home could not tell it from a client's.
        if self.parts.extensions.get::<Internal>().is_some() {
            return Some(self.unavailable("the session is on another replica"));
        }
        let request = request(&self.parts, home.replica.url.as_deref()?, body)?;
        let activity = Activity::sessionless(&self.endpoint.table.traffic, kind);
        let vigil = home.vigil();
        let response = fleet.forwarder.client()?.request(request);
        let mut handover = Handover(self.parts.extensions.get().cloned());
        let response = async { Ok::<_, legacy::Error>(hold(response.await?).await) };
        let mut response = match vigil.death.run_until_cancelled(response).await {
            Some(Ok(Some(response))) if !response.headers().contains_key(&FORWARDED) => response,
            failure => {
                handover.0 = None;
                // One that may have run is never sent again.
                let may_have_run = match failure {
                    Some(Ok(Some(_misdirected))) => false,
                    Some(Err(error)) => !error.is_connect(),
                    Some(Ok(None)) | None => true,
                };
                return may_have_run.then(|| self.unavailable(HOME_DIED));
            }
        };
        meter::forwarded();
        drop_hop_by_hop(response.headers_mut());
        let scan = self.parts.extensions.get::<Scan>();
        let (parts, body) = response.into_parts();
        let body = Relay::new(&parts.headers, body, scan, vigil, activity).boxed();
        let mut response = Response::new(ResponseBody::relayed(body));
        (*response.status_mut(), *response.headers_mut()) = (parts.status, parts.headers);
        Some(response)
    }
}

/// The original headers and `Host` are kept, so that the home authenticates the request again.
fn request(parts: &Parts, url: &str, body: Bytes) -> Option<Request<Full<Bytes>>> {
    let mut request = Request::new(Full::new(body));
    *request.method_mut() = Method::clone(&parts.method);
    *request.uri_mut() = match parts.uri.query() {
        Some(query) if !url.contains('?') => Uri::try_from(format!("{url}?{query}")).ok()?,
        _ => Uri::try_from(url).ok()?,
    };
    let headers = request.headers_mut();
    headers.clone_from(&parts.headers);
    drop_hop_by_hop(headers);
    headers.remove(CONTENT_LENGTH);
    headers.remove(EXPECT);
    headers.insert(&FORWARDED, HeaderValue::from_static("1"));
    // HTTP/2 carries it in the URI.
    if let Some(authority) = parts.uri.authority() {
        headers
            .entry(HOST)
            .or_insert(authority.as_str().try_into().ok()?);
    }
    Some(request)
}

fn drop_hop_by_hop(headers: &mut HeaderMap) {
    let listed = headers
        .get_all(CONNECTION)
        .iter()
        .filter_map(|value| value.to_str().ok());
    let listed = listed.flat_map(|names| names.split(','));
    let listed: Vec<HeaderName> = listed.filter_map(|name| name.trim().parse().ok()).collect();
    for name in listed {
        headers.remove(name);
    }
    for name in [
        "connection",
        "keep-alive",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    ] {
        headers.remove(name);
    }
}
