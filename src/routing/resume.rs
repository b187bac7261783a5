//! Serving a request on a session that exists.

use bytes::Bytes;
use http::{HeaderValue, Method, Response, StatusCode, request::Parts};
use tokio::time::timeout;

use super::{
    CloseReason, Owner, ResponseBody, Session,
    activity::Activity,
    background::DEADLINE,
    exchange::{Exchange, Outcome},
    pin::version_header,
};
use crate::{
    body::ReplayBody,
    inner::{ClientBody, InnerService, Internal},
    protocol::{
        Refusal,
        headers::{self, PROTOCOL_VERSION, SESSION_ID},
    },
};

const PING: Bytes = Bytes::from_static(br#"{"jsonrpc":"2.0","id":"mcp-sessions","method":"ping"}"#);

/// A request that has been let into its session.
pub(super) struct Entered {
    pub(super) session: Session,
    pub(super) activity: Activity,
    pub(super) caller: Option<Owner>,
    /// Whether the request's header is exactly the id.
    pub(super) is_verbatim: bool,
}

impl<S> Exchange<S> {
    pub(super) async fn resume<B>(&mut self, entered: Entered, body: ReplayBody<B>) -> Outcome<S, B>
    where
        S: InnerService<B>,
        B: ClientBody,
    {
        let Entered {
            session,
            mut activity,
            caller,
            is_verbatim,
        } = entered;
        let is_delete = self.parts.method == Method::DELETE;
        if is_delete && self.endpoint.rules.ignore_delete {
            return Ok(self.refuse(&Refusal::DeleteIgnored));
        }

        let (is_pinned, inner_id, claimant) = {
            let state = session.state();
            let inner_id = state.pin().and_then(|pin| pin.inner_id.clone());
            (
                state.is_pinned,
                inner_id,
                caller.filter(|_| state.owner.is_none()),
            )
        };
        let shown_id =
            (inner_id.clone()).or_else(|| (!is_verbatim).then(|| session.secret().header()));
        if let Some(id) = shown_id {
            self.parts.headers.insert(&SESSION_ID, id);
        }
        self.parts.extensions.insert(session.clone());
        let may_be_forgotten = is_pinned && !is_delete && !headers::is_grpc(&self.parts.headers);
        let sent = may_be_forgotten.then(|| Box::new(self.parts.clone()));

        let mut called = self.call(body).await?;
        let status = called.response.status();
        if let Some(echoed) = called.inner_id.take() {
            let ours = session.secret().header();
            if echoed != ours && Some(&echoed) != inner_id.as_ref() {
                self.release_stray::<B>(Some(echoed), called.address);
            }
            called.response.headers_mut().insert(&SESSION_ID, ours);
        }

        if is_delete && !matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            self.endpoint.table.close(&session, CloseReason::Deleted);
            let mut response = Response::default();
            *response.status_mut() = StatusCode::NO_CONTENT;
            return Ok(response);
        }
        if let Some(sent) = sent
            && is_refusal_of_id(status)
            && Box::pin(self.is_forgotten::<B>(&session, &sent, status)).await
        {
            tracing::warn!(
                "the inner service forgot a session, so it has ended: the server restarted, or \
                 its own idle timer ran out (rmcp's is 5 minutes; set `keep_alive` to `None`)"
            );
            self.endpoint.table.close(&session, CloseReason::Forgotten);
            self.parts = *sent;
            return Ok(self.refuse(&Refusal::UnknownSession));
        }
        if let Some(owner) = claimant.filter(|_| status.is_success()) {
            self.endpoint.table.claim(&session, owner, &mut activity);
        }
        let response = called.response.map(ReplayBody::unread);
        Ok(ResponseBody::served(response, activity))
    }

    /// Whether a 404 or a 400 was about the session, not about this request.
    async fn is_forgotten<B>(&mut self, session: &Session, sent: &Parts, status: StatusCode) -> bool
    where
        S: InnerService<B>,
        B: ClientBody,
    {
        let Some(uri) = session.state().pin().map(|pin| pin.uri().clone()) else {
            return false;
        };
        let is_same_path = uri.path() == sent.uri.path();
        // A router also answers 404 to a path or a method that it has no route for.
        if status == StatusCode::NOT_FOUND && sent.method == Method::POST && is_same_path {
            return true;
        }
        let mut parts = sent.clone();
        if !is_same_path {
            parts.uri = uri;
        }
        declare_version(&mut parts, version_header(session));
        let ping = Internal::request(parts, Method::POST, PING).map(ReplayBody::<B>::full);
        let status = timeout(DEADLINE, async {
            let service = self
                .inner
                .ready::<http::Request<ReplayBody<B>>>()
                .await
                .ok()?;
            Some(service.call(ping).await.ok()?.status())
        });
        status.await.ok().flatten().is_some_and(is_refusal_of_id)
    }
}

fn declare_version(parts: &mut Parts, version: Option<HeaderValue>) {
    match version {
        Some(version) => parts.headers.insert(&PROTOCOL_VERSION, version),
        None => parts.headers.remove(&PROTOCOL_VERSION),
    };
}

/// Many TypeScript servers answer an id that they do not know with 400.
fn is_refusal_of_id(status: StatusCode) -> bool {
    matches!(status, StatusCode::NOT_FOUND | StatusCode::BAD_REQUEST)
}
