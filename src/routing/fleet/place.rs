//! Finding where a request must be served, when this replica's own table cannot say.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderValue, Response, StatusCode};
use http_body::Body;
use tokio::time::sleep;

use super::{
    FORWARDED, Fleet, STORE_DOWN,
    copy::{build, find, load, me},
    link::Home,
    membership::{LEASE, Peer, Standing},
    turn::Turn,
};
use crate::{
    clock::Tick,
    inner::{ClientBody, InnerService},
    protocol::headers,
    routing::{
        ResponseBody, Session,
        entered::{Barred, Entered, Visit},
        exchange::Exchange,
        id::secret_header,
        pin::{Address, Pin},
        table::Table,
    },
    store::{StoreError, Touch},
};

/// A dead home's lease lapses within `LEASE`, and it takes a moment to be sure of that.
const PATIENCE: Duration = LEASE.saturating_add(Duration::from_secs(3));
const RETRY: Duration = Duration::from_millis(50);

pub(in crate::routing) enum Placed<B: Body> {
    Here(Entered),
    Unknown,
    /// By the session's home, or as unavailable.
    Answered(Response<ResponseBody<B>>),
}

enum Step<B: Body> {
    Done(Placed<B>),
    /// Something has changed, so look again.
    Again,
    /// The home cannot be reached, but its lease stands.
    Wait,
}

impl<S> Exchange<S> {
    pub(in crate::routing) async fn place<B>(
        &mut self,
        fleet: Arc<Fleet>,
        visit: Visit,
        body: Bytes,
    ) -> Placed<S::Body>
    where
        S: InnerService<B>,
        B: ClientBody,
    {
        // Two saturated replicas that forward to each other would otherwise deadlock.
        self.inner.release();
        let give_up = Tick::now() + PATIENCE;
        for attempt in 0.. {
            match self.step::<B>(&fleet, &visit, &body).await {
                Ok(Step::Done(placed)) => return placed,
                Ok(_) if Tick::now() >= give_up => break,
                Ok(Step::Again) if attempt < 4 => {}
                Ok(Step::Again | Step::Wait) => sleep(RETRY).await,
                Err(error) if error.is_unreadable() => {
                    return Placed::Answered(
                        self.unavailable("this replica cannot open the session"),
                    );
                }
                Err(_) => return Placed::Answered(self.unavailable(STORE_DOWN)),
            }
        }
        Placed::Answered(self.unavailable("the replica that holds this session cannot be reached"))
    }

    async fn step<B>(
        &mut self,
        fleet: &Arc<Fleet>,
        visit: &Visit,
        #[cfg_attr(not(feature = "forward"), expect(unused_variables))] body: &Bytes,
    ) -> Result<Step<S::Body>, StoreError>
    where
        S: InnerService<B>,
        B: ClientBody,
    {
        let (table, asked) = (&Arc::clone(&self.endpoint.table), Tick::now());
        let Some(session) = find(table, fleet, visit.id).await? else {
            return Ok(Step::Done(Placed::Unknown));
        };
        if !session.state().is_open_to(visit.caller.as_ref()) {
            return Ok(Step::Done(Placed::Unknown));
        }
        let home = session.state().link.as_ref().map(|link| link.home.clone());
        let is_forwarded = self.parts.headers.contains_key(&FORWARDED);
        // gRPC is never buffered, so it cannot be forwarded, and is served wherever it arrives.
        let peer = match home {
            Some(Home::Away(peer)) if !headers::is_grpc(&self.parts.headers) => Some(peer),
            _ => None,
        };
        // A home knows better than its record, so only a request that stays here needs the news.
        if (peer.is_none() || is_forwarded) && !refresh(table, &session, asked).await? {
            return Ok(Step::Again);
        }
        let Some(peer) = peer else {
            return Ok(match visit.enter(table, session, true) {
                Ok(entered) => Step::Done(Placed::Here(entered)),
                Err(Barred::Stranger) => Step::Done(Placed::Unknown),
                Err(Barred::Unsure) => Step::Again,
            });
        };

        let me = me(table, fleet);
        if peer.standing() != Standing::Alive || peer.replica == me {
            self.take_over::<B>(fleet, &session, &peer).await?;
            return Ok(Step::Again);
        }
        // With our address, it is an earlier run of this replica.
        let is_elsewhere = peer.replica.url.is_some() && peer.replica.url != me.url;
        if is_elsewhere && is_forwarded {
            return Ok(Step::Done(Placed::Answered(misdirected())));
        }
        #[cfg(feature = "forward")]
        if is_elsewhere
            && let Some(response) = self.forward(fleet, &peer, visit.kind, body.clone()).await
        {
            if response.status() == StatusCode::NOT_FOUND {
                table.withdraw(&session);
            }
            return Ok(Step::Done(Placed::Answered(response)));
        }
        // Another replica may have taken it over.
        let stands = refresh(table, &session, asked - super::keeper::TICK).await?;
        Ok(if stands { Step::Wait } else { Step::Again })
    }

    /// Makes this replica the home, unless another is quicker. Either way the old copy goes.
    async fn take_over<B>(
        &mut self,
        fleet: &Arc<Fleet>,
        old: &Session,
        gone: &Peer,
    ) -> Result<(), StoreError>
    where
        S: InnerService<B>,
        B: ClientBody,
    {
        let (table, id) = (&Arc::clone(&self.endpoint.table), *old.secret());
        let turn = Turn::take(table, old).await;
        let checked = Tick::now();
        let Some(turn) = turn.filter(|_| old.state().is_live(checked)) else {
            return Ok(());
        };
        if let Some((mut record, mut stored, values)) = load(fleet, &id, Touch::Slide).await?
            && let Some(pinned) = &mut stored.pinned
            && pinned.home == gone.replica
        {
            pinned.home = me(table, fleet);
            let inner_id = pinned.inner_id.as_deref().map(secret_header);
            let head = stored.head(&id)?;
            if fleet
                .ask(|store| store.swap(turn.key, record.epoch, head))
                .await?
            {
                record.epoch += 1;
                let mut pin =
                    Pin::new::<S, B>(self.inner.spare(), inner_id, Address::of(&self.parts));
                pin.is_inherited = true;
                let new = build(
                    table,
                    fleet,
                    (id, checked),
                    (record, stored, values),
                    Some(pin),
                );
                table.adopt(new).map_err(StoreError::new)?;
            }
        }
        table.withdraw(old);
        Ok(())
    }
}

/// Compares a copy with its record unless that was done after `since`, and says whether it stands.
/// While the store is down, it does.
async fn refresh(table: &Arc<Table>, session: &Session, since: Tick) -> Result<bool, StoreError> {
    let Some(turn) = Turn::take(table, session).await else {
        return Ok(true);
    };
    if turn.fleet.is_down() || turn.link(|link| link.checked >= since) {
        return Ok(session.state().is_live(Tick::now()));
    }
    match turn.sync(Touch::Slide).await {
        Err(error) if !error.is_unreadable() => Ok(true),
        stands => stands,
    }
}

/// Tells the replica that forwarded a request to look for the home again: one hop is the most.
fn misdirected<B: Body>() -> Response<ResponseBody<B>> {
    let mut response = Response::default();
    *response.status_mut() = StatusCode::MISDIRECTED_REQUEST;
    response
        .headers_mut()
        .insert(&FORWARDED, HeaderValue::from_static("1"));
    response
}
