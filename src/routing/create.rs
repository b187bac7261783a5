//! Opening a session.

use std::sync::Arc;

use http::{Response, header::ACCEPT_ENCODING};

use super::{
    CloseReason, Handshake, ResponseBody, Session,
    activity::Activity,
    exchange::{Exchange, Outcome, take_inner_id},
    fleet,
    id::SessionId,
    journal,
    pin::{Address, Pin},
    state::{Phase, State},
    table::Table,
    uncancelled::Uncancelled,
};
use crate::{
    body::{ReplayBody, Reply, hold_for_answer},
    inner::{ClientBody, InnerService},
    meter,
    protocol::{Refusal, Scan, headers::SESSION_ID},
};

/// A session whose client has not seen its id. Dropping it undoes all that was done for it.
struct Opening {
    table: Arc<Table>,
    session: Session,
    is_delivered: bool,
}

impl Drop for Opening {
    fn drop(&mut self) {
        if !self.is_delivered {
            self.table.close(&self.session, CloseReason::Ended);
        }
    }
}

impl<S> Exchange<S> {
    /// No `async fn`, so that the future holds only what it needs of the request.
    pub(super) fn create<B>(
        mut self,
        mut activity: Activity,
        body: ReplayBody<B>,
    ) -> impl Future<Output = Outcome<S, B>>
    where
        S: InnerService<B>,
        B: ClientBody,
    {
        let table = Arc::clone(&self.endpoint.table);
        let scan = self.parts.extensions.get::<Scan>();
        let request_id = scan.and_then(Scan::id).cloned();
        let member = scan.and_then(Scan::initialize_member).cloned();
        let asked = scan.and_then(Scan::initialize).map(Handshake::asked);
        let policy = table.policy();
        let script = scan
            .filter(|_| policy.restore)
            .and_then(|scan| journal::handshake(&body.buffered(), scan));
        let owner = self.endpoint.rules.owner(&mut self.parts, true);
        let state = State::new(asked.unwrap_or_default(), owner, &policy);
        let session = Session::new(SessionId::random(), &table, state);

        self.parts.headers.remove(&SESSION_ID);
        self.parts.headers.remove(ACCEPT_ENCODING);
        self.parts.extensions.insert(session.clone());
        let opening = Opening {
            table: Arc::clone(&table),
            session: session.clone(),
            is_delivered: false,
        };
        // If the client leaves now, we must still learn the inner id, to release it.
        let call = Box::pin(self.call_initialize(opening, body));
        async move {
            let (mut opening, response) = Uncancelled::new(&table.background, call).await?;
            let (mut response, reply) = hold_for_answer(response, member.as_ref()).await;

            if reply.settle(&mut session.state().handshake) {
                if let Err(cause) = open(&table, &session, script).await {
                    let refusal = Refusal::unavailable(cause);
                    return Ok(ResponseBody::own(refusal.response(request_id.as_ref())));
                }
                let mut state = session.state();
                if state.phase != Phase::Ended {
                    opening.is_delivered = true;
                    (response.headers_mut()).insert(&SESSION_ID, session.secret().header());
                    // A batch's other calls, or an answer that we did not wait for, may still come.
                    if member.is_some() || matches!(reply, Reply::Unread) {
                        activity.join(&table.traffic, &session, &mut state);
                    }
                }
            }
            Ok(ResponseBody::served(response, activity))
        }
    }

    /// Calls the inner service, and pins the session if that keeps state for it.
    async fn call_initialize<B>(
        mut self,
        opening: Opening,
        body: ReplayBody<B>,
    ) -> Result<(Opening, Response<S::Body>), S::Error>
    where
        S: InnerService<B>,
        B: ClientBody,
    {
        let address = Address::of(&self.parts);
        let mut response = self.send(body).await?;
        let session = &opening.session;
        let inner_id = take_inner_id(response.headers_mut()).filter(|id| id != session.id());
        let mut state = session.state();
        if state.phase == Phase::Ended {
            drop(state);
            self.release_stray::<B>(inner_id, address);
        } else {
            if inner_id.is_some() || state.is_pinned {
                let pin = Pin::new::<S, B>(self.inner.spare(), inner_id, address);
                state.is_pinned = true;
                state.extra().pin = Some(pin);
            }
            drop(state);
        }
        Ok((opening, response))
    }
}

/// Makes the session exist, in the store too. `script` is the message that would restore it.
async fn open(
    table: &Arc<Table>,
    session: &Session,
    script: Option<Box<str>>,
) -> Result<(), String> {
    {
        let mut state = session.state();
        if state.phase == Phase::Ended {
            return Ok(());
        }
        if state.is_pinned {
            state.extra().initialize = script;
        }
    }
    if let Some(fleet) = &table.policy().fleet {
        (Box::pin(fleet::create(table, fleet, session)).await).map_err(|_| fleet::STORE_DOWN)?;
    }
    table.admit(session).map_err(|full| full.to_string())?;
    meter::session_opened();
    for listener in &*table.listeners.read() {
        listener.opened(session);
    }
    Ok(())
}
