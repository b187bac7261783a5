//! The routing table, top to bottom: gathering each row's facts, as far as that needs no waiting.

use std::sync::Arc;

use http::{Method, request::Parts};

use super::{
    activity::{Activity, Kind},
    entered::{Barred, Entered, Visit},
    exchange::Endpoint,
    fleet::Fleet,
    id::SessionId,
};
use crate::{
    body::{Read, Reader, ReplayBody},
    inner::ClientBody,
    protocol::{
        Facts, Glance, Refusal, Route, Scan,
        headers::{SESSION_ID, SessionHeader},
    },
};

/// What is left to do for a request.
pub(super) enum Next<B: ClientBody> {
    /// Wait for the rest of its body.
    Read(Head, Reader<B>),
    /// Ask the store for its session.
    Place(Head, ReplayBody<B>, Box<(Arc<Fleet>, Visit)>),
    /// Only call the inner service: it has its session, and can neither end nor claim that.
    Call(Activity, ReplayBody<B>),
    Resume(Entered, ReplayBody<B>),
    Create(Activity, ReplayBody<B>),
    /// Serve it with no session. The kind is absent if it is not MCP.
    Pass(Option<Kind>, ReplayBody<B>),
    Refuse(Refusal),
}

/// What a request's headers say.
#[derive(Clone, Copy)]
pub(super) struct Head {
    glance: Glance,
    claim: Claim,
}

/// The session that a request says it is on.
#[derive(Clone, Copy)]
enum Claim {
    Absent,
    Conflicting,
    /// It cannot be an id of ours.
    Foreign,
    /// `verbatim` if the header is exactly the id.
    Id {
        id: SessionId,
        verbatim: bool,
    },
}

impl Head {
    #[inline]
    fn of(parts: &Parts) -> Self {
        let (glance, header) = Glance::at(&parts.headers);
        let claim = match header {
            SessionHeader::Absent => Claim::Absent,
            SessionHeader::Conflicting => Claim::Conflicting,
            SessionHeader::One { id, verbatim } => {
                SessionId::parse(id).map_or(Claim::Foreign, |id| Claim::Id { id, verbatim })
            }
        };
        Self { glance, claim }
    }

    #[inline]
    fn facts<'a>(&self, parts: &'a Parts, scan: Option<&'a Scan>) -> Facts<'a> {
        Facts {
            method: &parts.method,
            headers: &parts.headers,
            glance: self.glance,
            scan,
        }
    }
}

/// What a request would do to a session.
#[derive(Clone, Copy)]
struct Purpose {
    kind: Kind,
    may_open_or_end: bool,
}

impl Purpose {
    #[inline]
    fn of(facts: &Facts<'_>) -> Self {
        let may_open = facts.scan.and_then(Scan::initialize).is_some();
        Self {
            kind: if facts.is_listening() {
                Kind::Stream
            } else {
                Kind::Call
            },
            may_open_or_end: may_open || facts.method == Method::DELETE,
        }
    }
}

impl Endpoint {
    pub(super) fn triage<B: ClientBody>(&self, parts: &mut Parts, body: B) -> Next<B> {
        let head = Head::of(parts);
        let is_checked = head.glance.has_origin && parts.method != Method::OPTIONS;
        if is_checked && !self.rules.origins.admit(&parts.headers) {
            return Next::Refuse(Refusal::ForbiddenOrigin);
        }
        if head.glance.is_grpc || matches!(parts.method, Method::GET | Method::DELETE) {
            return self.look_up(parts, &head, None, ReplayBody::unread(body));
        }
        if parts.method != Method::POST {
            return Next::Pass(None, ReplayBody::unread(body));
        }
        match Reader::new(body).at_once(self.rules.body) {
            Ok(read) => self.after_read(parts, &head, read),
            Err(reader) => Next::Read(head, reader),
        }
    }

    #[inline]
    pub(super) fn after_read<B: ClientBody>(
        &self,
        parts: &mut Parts,
        head: &Head,
        mut read: Read<B>,
    ) -> Next<B> {
        if let Some(refusal) = read.refusal(self.rules.body) {
            if let Some(discard) = read.discard() {
                self.table.background.run_now(discard);
            }
            return Next::Refuse(refusal);
        }
        read.drop_bom(&mut parts.headers);
        let scan = Scan::of(&read.data);
        let next = self.look_up(parts, head, Some(&scan), read.into_body());
        parts.extensions.insert(scan);
        next
    }

    /// `known` is the session that the store has for this caller.
    pub(super) fn after_placing<B: ClientBody>(
        &self,
        parts: &mut Parts,
        head: &Head,
        known: Option<Entered>,
        body: ReplayBody<B>,
    ) -> Next<B> {
        let facts = head.facts(parts, parts.extensions.get());
        let (route, purpose) = (facts.route(known, true), Purpose::of(&facts));
        self.follow(parts, head, route, purpose, body)
    }

    /// Enters the session if this process has it for this caller.
    fn look_up<B: ClientBody>(
        &self,
        parts: &mut Parts,
        head: &Head,
        scan: Option<&Scan>,
        body: ReplayBody<B>,
    ) -> Next<B> {
        let facts = head.facts(parts, scan);
        let purpose = Purpose::of(&facts);
        let route = match (head.claim, facts.route_before_lookup()) {
            (Claim::Conflicting, _) => Route::Refuse(Refusal::ConflictingIds),
            (_, Some(route)) => route,
            (Claim::Absent, _) => facts.route(None, false),
            (Claim::Foreign, _) => facts.route(None, true),
            (Claim::Id { id, .. }, _) => {
                let caller = self.rules.owner(parts, head.glance.has_authorization);
                let visit = Visit {
                    id,
                    caller,
                    kind: purpose.kind,
                };
                let session = self.table.get(&id).ok_or(Barred::Unsure);
                let known = match session.and_then(|found| visit.enter(&self.table, found, false)) {
                    Ok(entered) => Some(entered),
                    Err(Barred::Stranger) => None,
                    Err(Barred::Unsure) => match self.table.policy().fleet.clone() {
                        Some(fleet) => return Next::Place(*head, body, Box::new((fleet, visit))),
                        None => None,
                    },
                };
                head.facts(parts, scan).route(known, true)
            }
        };
        self.follow(parts, head, route, purpose, body)
    }

    #[inline]
    fn follow<B: ClientBody>(
        &self,
        parts: &mut Parts,
        head: &Head,
        route: Route<Entered>,
        Purpose {
            kind,
            may_open_or_end,
        }: Purpose,
        body: ReplayBody<B>,
    ) -> Next<B> {
        match route {
            Route::Resume(entered)
                if may_open_or_end || entered.is_pinned || entered.claimant.is_some() =>
            {
                Next::Resume(entered, body)
            }
            Route::Resume(entered) => {
                if let Claim::Id { id, verbatim } = head.claim
                    && !verbatim
                {
                    parts.headers.insert(&SESSION_ID, id.header());
                }
                parts.extensions.insert(entered.session);
                Next::Call(entered.activity, body)
            }
            Route::Create => {
                // Counted first, so that a shutdown either waits for it or refuses it.
                let activity = Activity::sessionless(&self.table.traffic, Kind::Call);
                match self.table.traffic.is_closing() {
                    true => Next::Refuse(Refusal::unavailable("the server is shutting down")),
                    false => Next::Create(activity, body),
                }
            }
            Route::Sessionless if self.rules.require_sessions => {
                Next::Refuse(Refusal::SessionRequired)
            }
            Route::Sessionless => Next::Pass((!head.glance.is_grpc).then_some(kind), body),
            Route::Refuse(refusal) => Next::Refuse(refusal),
        }
    }
}
