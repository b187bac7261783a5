//! Letting a request into its session.

use std::sync::Arc;

use super::{
    Owner, Session,
    activity::{Activity, Kind},
    id::SessionId,
    state::Phase,
    table::Table,
};
use crate::clock::Tick;

/// A request that asks to be let into a session.
pub(super) struct Visit {
    pub(super) id: SessionId,
    pub(super) caller: Option<Owner>,
    pub(super) kind: Kind,
}

/// A request that has been let in.
pub(super) struct Entered {
    pub(super) session: Session,
    pub(super) activity: Activity,
    /// The caller, if the session has no owner yet.
    pub(super) claimant: Option<Owner>,
    pub(super) is_pinned: bool,
}

pub(super) enum Barred {
    /// The session is someone else's.
    Stranger,
    /// This process cannot tell by itself. If there is no store to ask, there is no session.
    Unsure,
}

impl Visit {
    /// Begins a call or a stream on `session`. `is_placed` if the store has had its say.
    #[inline]
    pub(super) fn enter(
        &self,
        table: &Arc<Table>,
        session: Session,
        is_placed: bool,
    ) -> Result<Entered, Barred> {
        let now = Tick::now();
        let mut state = session.state();
        if !state.is_live(now) {
            return Err(Barred::Unsure);
        }
        if !state.is_open_to(self.caller.as_ref()) {
            return Err(Barred::Stranger);
        }
        let mut claimant = self.caller.as_ref().filter(|_| state.owner.is_none());
        let (mut is_unwatched, idle_timeout) = (false, state.idle_timeout);
        if let Some(link) = &mut state.link {
            // Someone may have claimed it, or taken it from a home that is leaving, a moment ago.
            let needs_news = claimant.is_some() || table.traffic.is_closing();
            if !is_placed && (link.is_away() || needs_news || !link.is_fresh(now, idle_timeout)) {
                return Err(Barred::Unsure);
            }
            claimant = claimant.filter(|_| !link.is_away());
            is_unwatched = link.start_watching();
        }

        (state.phase, state.last_used) = (Phase::Established, now);
        let mut activity = Activity::sessionless(&table.traffic, self.kind);
        activity.join(&table.traffic, &session, &mut state);
        let (is_pinned, is_misfiled) = (state.is_pinned, state.is_misfiled());
        drop(state);
        if is_misfiled {
            table.refile(&session);
        }
        if is_unwatched {
            table.to_watch.lock().push(session.clone());
        }
        Ok(Entered {
            session,
            activity,
            claimant: claimant.cloned(),
            is_pinned,
        })
    }
}
