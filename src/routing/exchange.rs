//! One request on its way through the layer, and the steps that every route shares.

use std::{mem, sync::Arc};

use http::{HeaderValue, Request, Response, request::Parts};

use super::{
    Observer, ResponseBody,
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
        headers::{SESSION_ID, SessionHeader},
    },
};

#[derive(Debug)]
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

/// The inner service's response, with the id that it set taken out.
pub(super) struct Called<Body> {
    pub(super) response: Response<Body>,
    pub(super) inner_id: Option<HeaderValue>,
    pub(super) address: Address,
}

impl<S> Exchange<S> {
    pub(super) fn refuse<Body: http_body::Body>(
        &self,
        refusal: &Refusal,
    ) -> Response<ResponseBody<Body>> {
        let id = self.parts.extensions.get().and_then(Scan::id);
        ResponseBody::own(refusal.response(id))
    }

    /// Sends the request to the inner service, which leaves `self.parts` empty.
    pub(super) async fn call<B>(&mut self, body: ReplayBody<B>) -> Result<Called<S::Body>, S::Error>
    where
        S: InnerService<B>,
        B: ClientBody,
    {
        if let Some(Observer(observer)) = self.parts.extensions.remove() {
            observer.routed(&mut self.parts);
        }
        let address = Address::of(&self.parts);
        let service = self.inner.ready::<Request<ReplayBody<B>>>().await?;
        let parts = mem::replace(&mut self.parts, Request::new(()).into_parts().0);
        let mut response = service.call(Request::from_parts(parts, body)).await?;
        let inner_id = SessionHeader::of(response.headers())
            .id()
            .map(secret_header);
        response.headers_mut().remove(&SESSION_ID);
        Ok(Called {
            response,
            inner_id,
            address,
        })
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
        let activity = kind.map(|kind| Activity::sessionless(&self.endpoint.table, kind));
        self.parts.headers.remove(&SESSION_ID);
        let called = self.call(body).await?;
        self.release_stray::<B>(called.inner_id, called.address);
        Ok(match activity {
            Some(activity) => {
                ResponseBody::served(called.response.map(ReplayBody::unread), activity)
            }
            None => ResponseBody::untouched(called.response),
        })
    }
}
