//! When the inner service seems to have forgotten a session: making sure, and restoring it.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderValue, Method, Response, StatusCode, request::Parts};
use http_body::Body;
use tokio::time::timeout;

use super::{
    CloseReason, ResponseBody, Session,
    background::DEADLINE,
    exchange::{Exchange, take_inner_id},
    fleet, journal,
    pin::{Address, Pin, version_header},
    uncancelled::Uncancelled,
    values::Shelf,
};
use crate::{
    body::{ReplayBody, Reply, hold_for_answer},
    inner::{ClientBody, InnerService, Internal},
    protocol::{
        Refusal, Scan,
        headers::{PROTOCOL_VERSION, SESSION_ID},
    },
};

const PING: Bytes = Bytes::from_static(br#"{"jsonrpc":"2.0","id":"mcp-sessions","method":"ping"}"#);

pub(super) enum Recovery<B> {
    /// The inner service still knows the session.
    Intact,
    /// It knows it again, perhaps under another id.
    Restored,
    /// The session has ended.
    Lost,
    /// It would not restore the session with this request's credentials.
    Denied(Response<B>),
    Unavailable,
}

impl<B: Body> Recovery<B> {
    /// What the client is told instead of being served, if anything.
    pub(super) fn answer<S>(self, exchange: &Exchange<S>) -> Option<Response<ResponseBody<B>>> {
        match self {
            Self::Intact | Self::Restored => None,
            Self::Lost => Some(exchange.refuse(&Refusal::UnknownSession)),
            Self::Denied(response) => Some(ResponseBody::untouched(response)),
            Self::Unavailable => {
                Some(exchange.unavailable("the session could not be restored yet"))
            }
        }
    }
}

/// Many TypeScript servers answer an id that they do not know with 400.
pub(super) fn is_refusal_of_id(status: StatusCode) -> bool {
    matches!(status, StatusCode::NOT_FOUND | StatusCode::BAD_REQUEST)
}

impl<S> Exchange<S> {
    /// Finds out what became of a pinned session. `refused` is the pin's generation and the status
    /// that `sent` got under it; it is absent for a session that we have just taken over.
    pub(super) async fn recover<B>(
        &mut self,
        session: &Session,
        sent: &Parts,
        refused: Option<(u32, StatusCode)>,
    ) -> Recovery<S::Body>
    where
        S: InnerService<B>,
        B: ClientBody,
    {
        self.inner.release();
        let own = Exchange {
            endpoint: Arc::clone(&self.endpoint),
            inner: self.inner.unready_clone(),
            parts: sent.clone(),
        };
        // Were it dropped half way, an inner session could be left that nobody knows of.
        let recovery = Box::pin(own.recover_in_turn::<B>(session.clone(), refused));
        Uncancelled::new(&self.endpoint.table.background, recovery).await
    }

    async fn recover_in_turn<B>(
        mut self,
        session: Session,
        refused: Option<(u32, StatusCode)>,
    ) -> Recovery<S::Body>
    where
        S: InnerService<B>,
        B: ClientBody,
    {
        let Some(gate) = session.state().pin_mut().map(Pin::gate) else {
            return if refused.is_some() {
                Recovery::Lost
            } else {
                Recovery::Intact
            };
        };
        let turn = self.endpoint.table.background.turn();
        let Ok(_turns) = timeout(DEADLINE, async { (gate.lock().await, turn.await) }).await else {
            return Recovery::Unavailable;
        };
        let now = (session.state().pin()).map(|pin| {
            (
                pin.generation,
                pin.is_inherited,
                pin.inner_id(),
                pin.uri().clone(),
            )
        });
        let Some((generation, is_inherited, inner_id, uri)) = now else {
            return Recovery::Lost;
        };
        match refused {
            Some((then, _)) if then != generation => return Recovery::Restored,
            None if !is_inherited => return Recovery::Intact,
            _ => {}
        }

        // A router also answers 404 to a path or a method that it has no route for, and rmcp to an
        // unknown method if `_meta` has a version. A needless restore would lose the inner state.
        let is_same_path = uri.path() == self.parts.uri.path();
        let is_plain_post = |scan: &Scan| scan.messages().iter().all(|m| m.version().is_none());
        let is_certain = refused.is_some_and(|(_, status)| status == StatusCode::NOT_FOUND)
            && self.scan().is_some_and(is_plain_post)
            && is_same_path
            && !self.endpoint.table.policy().restore;
        if !is_same_path {
            self.parts.uri = uri;
        }
        if !is_certain {
            self.address_to(&session, inner_id);
            let status = self.ask::<B>(PING).await.map(|response| response.status());
            if !status.is_some_and(is_refusal_of_id) {
                if let Some(pin) = session.state().pin_mut() {
                    pin.is_inherited &= !status.is_some_and(|status| status.is_success());
                }
                return Recovery::Intact;
            }
            if let Some(pin) = session.state().pin_mut() {
                pin.is_closed = true;
            }
        }

        let recovery = self.restore::<B>(&session).await;
        if let Recovery::Lost = recovery {
            tracing::warn!(
                "the inner service forgot a session, so it has ended: the server restarted, or \
                 its own idle timer ran out (rmcp's is 5 minutes; set `keep_alive` to `None`)"
            );
            self.endpoint.table.close(&session, CloseReason::Forgotten);
        }
        recovery
    }

    /// Replays the handshake and the journal, with this request's credentials.
    async fn restore<B>(&mut self, session: &Session) -> Recovery<S::Body>
    where
        S: InnerService<B>,
        B: ClientBody,
    {
        let script = session.state().extra.as_ref().and_then(|extra| {
            let journal = journal::replay(extra.values.shelf(Shelf::Journal))?;
            Some((String::from(extra.initialize.clone()?), journal))
        });
        let Some((initialize, journal)) = script.filter(|_| self.endpoint.table.policy().restore)
        else {
            return Recovery::Lost;
        };
        self.parts.headers.remove(&SESSION_ID);
        self.parts.headers.remove(&PROTOCOL_VERSION);
        let Some(mut response) = self.ask::<B>(initialize.into()).await else {
            return Recovery::Unavailable;
        };
        let inner_id = take_inner_id(response.headers_mut()).filter(|id| id != session.id());
        let mut new = NewPin {
            exchange: self,
            pin: None,
        };
        let exchange = &mut *new.exchange;
        let address = Address::of(&exchange.parts);
        new.pin = Some(Pin::new::<S, B>(
            exchange.inner.spare(),
            inner_id.clone(),
            address,
        ));

        let status = response.status();
        if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            return Recovery::Denied(response);
        }
        let asked_for = session.handshake();
        let reply = hold_for_answer(response, None).await.1;
        match reply {
            // The client cannot be told of another version.
            Reply::Result(answer) => {
                let version = answer.protocol_version.as_deref();
                if version.is_some() && version != asked_for.protocol_version() {
                    return Recovery::Lost;
                }
            }
            Reply::Unread => {}
            Reply::Failure if is_passing(status) => return Recovery::Unavailable,
            Reply::Failure => return Recovery::Lost,
        }

        exchange.address_to(session, inner_id);
        for message in journal {
            let response = exchange.ask::<B>(message.to_string().into()).await;
            let Some(response) = response.filter(|response| response.status().is_success()) else {
                return Recovery::Unavailable;
            };
            if message.get("id").is_some() {
                hold_for_answer(response, None).await;
            }
        }

        if !new.install(session) {
            return Recovery::Unavailable;
        }
        fleet::write_changes(&new.exchange.endpoint.table, session).await;
        tracing::info!("the inner service forgot a session, and it was restored");
        Recovery::Restored
    }

    /// Makes our own requests name the session, and the version that it negotiated.
    fn address_to(&mut self, session: &Session, inner_id: Option<HeaderValue>) {
        let headers = &mut self.parts.headers;
        headers.insert(
            &SESSION_ID,
            inner_id.unwrap_or_else(|| session.secret().header()),
        );
        match version_header(session) {
            Some(version) => headers.insert(&PROTOCOL_VERSION, version),
            None => headers.remove(&PROTOCOL_VERSION),
        };
    }

    /// Posts a message of our own. `None` if the inner service fails or is too slow.
    async fn ask<B>(&mut self, message: Bytes) -> Option<Response<S::Body>>
    where
        S: InnerService<B>,
        B: ClientBody,
    {
        let request = Internal::request(self.parts.clone(), Method::POST, message);
        let request = request.map(ReplayBody::<B>::full);
        let response = timeout(DEADLINE, async {
            self.inner.ready::<http::Request<ReplayBody<B>>>().await?;
            self.inner.call(request).await
        });
        response.await.ok()?.ok()
    }
}

/// Whether the same request may well succeed later.
fn is_passing(status: StatusCode) -> bool {
    // A proxy answers 404 while the server behind it is starting.
    status.is_server_error() || matches!(status.as_u16(), 404 | 408 | 429)
}

/// The inner session that a restore has opened. It is closed again unless it is installed.
struct NewPin<'a, S> {
    exchange: &'a mut Exchange<S>,
    pin: Option<Pin>,
}

impl<S> NewPin<'_, S> {
    /// Says whether the session was still here to take it.
    fn install(&mut self, session: &Session) -> bool {
        let mut state = session.state();
        let Some((old, mut new)) = state
            .pin_mut()
            .and_then(|old| Some((old, self.pin.take()?)))
        else {
            return false;
        };
        new.succeed(old);
        let old = std::mem::replace(old, new);
        if let Some(link) = &mut state.link {
            link.mark_head_changed();
        }
        // It holds a clone of the user's service, which is not dropped under the lock.
        drop((state, old));
        true
    }
}

impl<S> Drop for NewPin<'_, S> {
    fn drop(&mut self) {
        if let Some(pin) = self.pin.take().filter(|pin| pin.inner_id().is_some()) {
            self.exchange
                .endpoint
                .table
                .background
                .run(pin.release(None));
        }
    }
}
