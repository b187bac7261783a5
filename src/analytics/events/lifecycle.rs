//! The start and the end of a session.

use std::time::Duration;

use futures_util::{FutureExt, future::BoxFuture};

use super::{Event, Reporter, SessionEnd, SessionStart};
use crate::{
    CloseReason, Session, SessionInfo,
    analytics::{caller::Caller, ids::Id},
    routing::Listener,
};

impl Reporter {
    pub(crate) fn session_started(&self, session: SessionInfo) {
        self.report_session(Event::SessionStart(SessionStart { session }));
    }

    pub(crate) fn session_ended(
        &self,
        session: SessionInfo,
        reason: CloseReason,
        duration: Duration,
        is_stdio: bool,
    ) {
        let end = SessionEnd {
            session,
            reason,
            duration,
            is_stdio,
        };
        self.report_session(Event::SessionEnd(end));
    }

    fn describe(&self, session: &Session) -> SessionInfo {
        let mut caller = Caller::of_session(session);
        caller.user = (session.principal().filter(|_| self.names_principals)).map(Into::into);
        caller.describe(None, Id::new)
    }
}

impl Listener for Reporter {
    fn opened(&self, session: &Session) {
        self.session_started(self.describe(session));
    }

    fn closed(&self, session: &Session, reason: CloseReason) {
        self.session_ended(self.describe(session), reason, session.age(), false);
    }

    fn shut_down(&self) -> BoxFuture<'static, ()> {
        self.flush().map(drop).boxed()
    }
}
