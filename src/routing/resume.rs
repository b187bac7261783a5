//! Serving a request on a session that exists.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderValue, Method, Response, StatusCode, request::Parts};
use tokio::time::timeout;

use super::{
    CloseReason, Owner, ResponseBody, Session,
    activity::{Activity, Kind},
    background::DEADLINE,
    exchange::{Exchange, Outcome, take_inner_id},
    id::secret_header,
    pin::{Address, version_header},
    state::Phase,
    table::Table,
};
use crate::{
    body::ReplayBody,
    clock::Tick,
    inner::{ClientBody, InnerService, Internal},
    protocol::{
        Refusal,
        headers::{self, PROTOCOL_VERSION, SESSION_ID, SessionHeader},
    },
};

const PING: Bytes = Bytes::from_static(br#"{"jsonrpc":"2.0","id":"mcp-sessions","method":"ping"}"#);

/// A request that has been let into its session.
pub(super) struct Entered {
    session: Session,
    activity: Activity,
    /// The caller, if the session has no owner yet.
    claimant: Option<Owner>,
    /// Whether the request's header is exactly the id.
    is_verbatim: bool,
    /// Whether [`Exchange::attach`] and [`Exchange::relay`] are all that it needs.
    pub(super) is_plain: bool,
}

impl Entered {
    /// Begins a call or a stream on `session`, if that is live and open to `caller`.
    pub(super) fn new(
        table: &Arc<Table>,
        session: Session,
        caller: Option<Owner>,
        kind: Kind,
        is_verbatim: bool,
    ) -> Option<Self> {
        let now = Tick::now();
        let mut state = session.state();
        if !state.is_live(now) || !state.is_open_to(caller.as_ref()) {
            return None;
        }
        (state.phase, state.last_used) = (Phase::Established, now);
        let mut activity = Activity::sessionless(table, kind);
        activity.join(&session, &mut state);
        let claimant = caller.filter(|_| state.owner.is_none());
        let (is_plain, is_misfiled) = (!state.is_pinned, state.is_misfiled());
        drop(state);
        if is_misfiled {
            table.refile(&session);
        }
        Some(Self {
            session,
            activity,
            claimant,
            is_verbatim,
            is_plain,
        })
    }
}

impl<S> Exchange<S> {
    pub(super) fn attach(&mut self, entered: &Entered) {
        if !entered.is_verbatim {
            (self.parts.headers).insert(&SESSION_ID, entered.session.secret().header());
        }
        self.parts.extensions.insert(entered.session.clone());
    }

    pub(super) fn relay<Body: http_body::Body>(
        &self,
        mut entered: Entered,
        mut response: Response<Body>,
    ) -> Response<ResponseBody<Body>> {
        let session = &entered.session;
        if take_inner_id(response.headers_mut()).is_some() {
            (response.headers_mut()).insert(&SESSION_ID, session.secret().header());
        }
        if let Some(owner) = entered.claimant.filter(|_| response.status().is_success()) {
            (self.endpoint.table).claim(session, owner, &mut entered.activity);
        }
        ResponseBody::served(response.map(ReplayBody::unread), entered.activity)
    }

    /// Serves a request that may end its session, or open one in the inner service.
    pub(super) async fn resume<B>(&mut self, entered: Entered, body: ReplayBody<B>) -> Outcome<S, B>
    where
        S: InnerService<B>,
        B: ClientBody,
    {
        let is_delete = self.parts.method == Method::DELETE;
        if is_delete && self.endpoint.rules.ignore_delete {
            return Ok(self.refuse(&Refusal::DeleteIgnored));
        }
        let session = &entered.session;
        self.attach(&entered);
        let inner_id = session.state().pin().and_then(|pin| pin.inner_id.clone());
        if let Some(id) = &inner_id {
            self.parts.headers.insert(&SESSION_ID, id.clone());
        }
        let sent = self.parts.clone();

        let response = self.send(body).await?;
        let status = response.status();
        let set_id = SessionHeader::of(response.headers()).id();
        let is_known =
            |id: &[u8]| id == session.id().as_bytes() || inner_id.iter().any(|i| i == id);
        if let Some(stray) = set_id.filter(|id| !is_known(id)) {
            self.release_stray::<B>(Some(secret_header(stray)), Address::of(&sent));
        }

        if is_delete && !matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            self.endpoint.table.close(session, CloseReason::Deleted);
            let mut response = Response::default();
            *response.status_mut() = StatusCode::NO_CONTENT;
            return Ok(response);
        }
        if is_refusal_of_id(status)
            && !headers::is_grpc(&sent.headers)
            && Box::pin(self.is_forgotten::<B>(session, &sent, status)).await
        {
            tracing::warn!(
                "the inner service forgot a session, so it has ended: the server restarted, or \
                 its own idle timer ran out (rmcp's is 5 minutes; set `keep_alive` to `None`)"
            );
            self.endpoint.table.close(session, CloseReason::Forgotten);
            self.parts = sent;
            return Ok(self.refuse(&Refusal::UnknownSession));
        }
        Ok(self.relay(entered, response))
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
            self.inner
                .ready::<http::Request<ReplayBody<B>>>()
                .await
                .ok()?;
            Some(self.inner.call(ping).await.ok()?.status())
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
