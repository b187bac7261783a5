//! Serving a request on a session that exists.

use std::ops::ControlFlow::{self, Break, Continue};

use bytes::Bytes;
use http::{Method, Response, StatusCode, request::Parts};

use super::{
    CloseReason, Observer, ResponseBody, Session,
    activity::Activity,
    entered::Entered,
    exchange::{Exchange, Outcome, take_inner_id},
    fleet::{self, FORWARDED, Link},
    id::secret_header,
    journal,
    pin::{Address, Pin},
    recover::{Recovery, is_refusal_of_id},
};
use crate::{
    body::ReplayBody,
    inner::{ClientBody, InnerService},
    protocol::{
        Refusal, Scan,
        headers::{self, SESSION_ID, SessionHeader},
    },
};

impl<S> Exchange<S> {
    /// Serves any request on a session.
    pub(super) async fn resume<B>(
        &mut self,
        mut entered: Entered,
        body: ReplayBody<B>,
    ) -> Outcome<S, B>
    where
        S: InnerService<B>,
        B: ClientBody,
    {
        let is_delete = self.parts.method == Method::DELETE;
        if is_delete && self.endpoint.rules.ignore_delete {
            return Ok(self.refuse(&Refusal::DeleteIgnored));
        }
        let session = &entered.session;
        self.parts.headers.remove(&FORWARDED);
        self.parts.extensions.insert(session.clone());
        let sent = self.parts.clone();
        let can_recover = entered.is_pinned && !is_delete && !headers::is_grpc(&sent.headers);
        let again = body.buffered();

        let is_inherited = session.state().pin().is_some_and(|pin| pin.is_inherited);
        if can_recover
            && is_inherited
            && let Some(answer) = Box::pin(self.recover::<B>(session, &sent, None))
                .await
                .answer(self)
        {
            return Ok(answer);
        }
        let generation = session.state().pin().map(|pin| pin.generation);
        let mut response = self.send_on(session, &sent, body).await?;
        if can_recover && is_refusal_of_id(response.status()) {
            let retry = self.retry::<B>(session, &sent, again, generation, response);
            response = match Box::pin(retry).await? {
                Continue(response) => response,
                Break(answer) => return Ok(answer),
            };
        }

        let status = response.status();
        if is_delete && !matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            // rmcp keeps the session if it dislikes the version header. Our own DELETE then follows.
            if let Some(pin) = session.state().pin_mut() {
                pin.is_closed = status.is_success() || status == StatusCode::NOT_FOUND;
            }
            self.parts = sent;
            return Ok(Box::pin(self.delete(session)).await);
        }
        if status.is_success() {
            if let Some(owner) = entered.claimant.take() {
                (self.endpoint.table).claim(session, owner, &mut entered.activity);
            }
            let messages = sent.extensions.get().map_or(&[][..], Scan::messages);
            if messages.iter().any(journal::concerns) {
                journal::record(&mut session.state(), messages);
            }
            if session.state().link.as_deref().is_some_and(Link::is_ahead) {
                Box::pin(fleet::write_changes(&self.endpoint.table, session)).await;
            }
        }
        Ok(relay(entered.activity, response))
    }

    /// Follows up the inner service's `refusal` of an id of this `generation`. Goes on with that
    /// service's last word, or breaks with an answer of ours.
    async fn retry<B>(
        &mut self,
        session: &Session,
        sent: &Parts,
        body: Bytes,
        generation: Option<u32>,
        refusal: Response<S::Body>,
    ) -> Result<ControlFlow<Response<ResponseBody<S::Body>>, Response<S::Body>>, S::Error>
    where
        S: InnerService<B>,
        B: ClientBody,
    {
        let refused = generation.map(|generation| (generation, refusal.status()));
        self.parts = sent.clone();
        match self.recover::<B>(session, sent, refused).await {
            // The inner service refused it before running it, so it is safe to send again.
            Recovery::Restored => {
                if let Some(Observer(observer)) = refusal.extensions().get() {
                    observer.retract();
                }
                // The new inner session numbers its events afresh.
                self.parts.headers.remove("last-event-id");
                let body = ReplayBody::<B>::full(body);
                self.send_on(session, sent, body).await.map(Continue)
            }
            recovery => Ok(recovery.answer(self).map_or(Continue(refusal), Break)),
        }
    }

    /// Sends the request under the id that the inner service knows the session by.
    async fn send_on<B>(
        &mut self,
        session: &Session,
        sent: &Parts,
        body: ReplayBody<B>,
    ) -> Result<Response<S::Body>, S::Error>
    where
        S: InnerService<B>,
        B: ClientBody,
    {
        let inner_id = session.state().pin().and_then(Pin::inner_id);
        let shown = inner_id.unwrap_or_else(|| session.secret().header());
        self.parts.headers.insert(&SESSION_ID, shown.clone());
        let response = self.send(body).await?;
        let set = SessionHeader::of(response.headers()).id();
        if let Some(stray) = set.filter(|id| shown != **id && *id != session.id().as_bytes()) {
            self.release_stray::<B>(Some(secret_header(stray)), Address::of(sent));
        }
        Ok(response)
    }

    async fn delete<Body: http_body::Body>(
        &mut self,
        session: &Session,
    ) -> Response<ResponseBody<Body>> {
        if self
            .endpoint
            .table
            .end(session, CloseReason::Deleted)
            .await
            .is_err()
        {
            return self.unavailable(fleet::STORE_DOWN);
        }
        let mut response = Response::default();
        *response.status_mut() = StatusCode::NO_CONTENT;
        response
    }
}

/// Hands the client the inner service's response, with our id wherever that had one.
pub(super) fn relay<Body: http_body::Body>(
    activity: Activity,
    mut response: Response<Body>,
) -> Response<ResponseBody<Body>> {
    if take_inner_id(response.headers_mut()).is_some()
        && let Some(session) = activity.session()
    {
        (response.headers_mut()).insert(&SESSION_ID, session.secret().header());
    }
    ResponseBody::served(response.map(ReplayBody::unread), activity)
}
