//! One request on its way through the layer, and the steps that every route shares.

use std::{mem, sync::Arc};

use http::{HeaderMap, HeaderValue, Request, Response, header::CONTENT_TYPE, request::Parts};

use super::{
    Observer, ResponseBody, Unavailable,
    activity::{Activity, Kind},
    config::Rules,
    id::secret_header,
    pin::{Address, Pin},
    table::Table,
};
use crate::{
    body::ReplayBody,
    inner::{ClientBody, InnerService, Readied},
    protocol::{
        Refusal, Scan,
        headers::{self, SESSION_ID, SessionHeader},
    },
};

/// Aligned so that reading it does not share a cache line with its reference count, which every
/// call changes.
#[derive(Debug)]
#[repr(align(64))]
pub(super) struct Endpoint {
    pub(super) rules: Rules,
    pub(super) table: Arc<Table>,
}

pub(super) struct Exchange<S> {
    pub(super) endpoint: Arc<Endpoint>,
    pub(super) inner: Readied<S>,
    pub(super) parts: Parts,
}

pub(super) type Outcome<S, B> = Result<
    Response<ResponseBody<<S as InnerService<B>>::Body>>,
    <S as tower::Service<Request<ReplayBody<B>>>>::Error,
>;

impl<S> Exchange<S> {
    pub(super) fn refuse<Body: http_body::Body>(
        &self,
        refusal: &Refusal,
    ) -> Response<ResponseBody<Body>> {
        ResponseBody::own(match headers::is_grpc(&self.parts.headers) {
            true => refusal.grpc_response(self.parts.headers.get(CONTENT_TYPE)),
            false => refusal.response(self.scan().and_then(Scan::id)),
        })
    }

    pub(super) fn unavailable<Body: http_body::Body>(
        &self,
        cause: &str,
    ) -> Response<ResponseBody<Body>> {
        self.refuse(&Unavailable::for_request(&self.parts).refusal(cause))
    }

    /// Of a POST that has been read.
    pub(super) fn scan(&self) -> Option<&Scan> {
        self.parts.extensions.get()
    }

    /// Calls the inner service, which must be ready. This leaves `self.parts` empty.
    #[inline]
    pub(super) fn call<B>(&mut self, body: ReplayBody<B>) -> S::Future
    where
        S: InnerService<B>,
        B: ClientBody,
    {
        let parts = mem::replace(&mut self.parts, Request::new(()).into_parts().0);
        self.inner.call(routed(parts, body))
    }

    /// Readies the inner service if need be, and calls it.
    pub(super) async fn send<B>(
        &mut self,
        body: ReplayBody<B>,
    ) -> Result<Response<S::Body>, S::Error>
    where
        S: InnerService<B>,
        B: ClientBody,
    {
        self.inner.ready::<Request<ReplayBody<B>>>().await?;
        self.call(body).await
    }

    /// Closes a session that the inner service opened for a request that gets none.
    pub(super) fn release_stray<B>(&self, inner_id: Option<HeaderValue>, address: Address)
    where
        S: InnerService<B>,
        B: ClientBody,
    {
        if inner_id.is_some() {
            let pin = Pin::new::<S, B>(self.inner.spare(), inner_id, address);
            self.endpoint.table.background.run(pin.release(None));
        }
    }

    /// Serves a request with no session id in either direction. `kind` is absent if it is not MCP.
    pub(super) async fn pass<B>(&mut self, body: ReplayBody<B>, kind: Option<Kind>) -> Outcome<S, B>
    where
        S: InnerService<B>,
        B: ClientBody,
    {
        let activity = kind.map(|kind| Activity::sessionless(&self.endpoint.table.traffic, kind));
        self.parts.headers.remove(&SESSION_ID);
        self.endpoint.rules.principal(&mut self.parts);
        let address = Address::of(&self.parts);
        let mut response = self.send(body).await?;
        self.release_stray::<B>(take_inner_id(response.headers_mut()), address);
        Ok(match activity {
            Some(activity) => ResponseBody::served(response.map(ReplayBody::unread), activity),
            None => ResponseBody::untouched(response),
        })
    }
}

/// The request as the inner service gets it, once a layer outside has seen where it goes.
#[inline]
pub(super) fn routed<B>(mut parts: Parts, body: B) -> Request<B> {
    if let Some(Observer(observer)) = parts.extensions.remove() {
        observer.routed(&mut parts);
    }
    Request::from_parts(parts, body)
}

/// Takes out the id that the inner service set on its response.
#[inline]
pub(super) fn take_inner_id(headers: &mut HeaderMap) -> Option<HeaderValue> {
    // A response has so few headers that this beats hashing the name.
    headers.keys().find(|name| **name == SESSION_ID)?;
    let id = SessionHeader::of(headers).id().map(secret_header);
    headers.remove(&SESSION_ID);
    id
}
