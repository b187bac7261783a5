//! The routing table, top to bottom: gathering each row's facts and acting on the match.

use std::sync::Arc;

use http::Method;

use super::{
    ResponseBody,
    activity::Kind,
    entered::{Barred, Entered, Visit},
    exchange::{Endpoint, Exchange, Outcome},
    fleet::{Fleet, Placed},
    id::SessionId,
    resume::relay,
};
use crate::{
    body::{Read, ReplayBody, read_request},
    inner::{ClientBody, InnerService},
    protocol::{Facts, Glance, Refusal, Route, Scan, headers::SessionHeader},
};

/// The session that a request says it is on.
#[derive(Default)]
struct Claim {
    is_made: bool,
    /// Absent also if the header cannot be an id of ours.
    id: Option<SessionId>,
    /// Whether the header is exactly the id.
    is_verbatim: bool,
}

impl Claim {
    #[inline]
    fn of(header: SessionHeader<'_>) -> Result<Self, Refusal> {
        match header {
            SessionHeader::Absent => Ok(Self::default()),
            SessionHeader::One { id, verbatim } => Ok(Self {
                is_made: true,
                id: SessionId::parse(id),
                is_verbatim: verbatim,
            }),
            SessionHeader::Conflicting => Err(Refusal::ConflictingIds),
        }
    }
}

impl<S> Exchange<S> {
    /// The rare routes are boxed, and this is no `async fn`, which would hold `self` twice: the
    /// future must stay small enough for the allocator's fast path.
    #[expect(clippy::manual_async_fn)]
    pub(super) fn dispatch<B>(mut self, body: B) -> impl Future<Output = Outcome<S, B>>
    where
        S: InnerService<B>,
        B: ClientBody,
    {
        async move {
            let (rules, parts) = (&self.endpoint.rules, &self.parts);
            let (glance, header) = Glance::at(&parts.headers);
            let claim = Claim::of(header);
            let is_checked = glance.has_origin && parts.method != Method::OPTIONS;
            if is_checked && !rules.origins.admit(&parts.headers) {
                return Ok(ResponseBody::own(Refusal::ForbiddenOrigin.response(None)));
            }
            let body = match parts.method {
                _ if glance.is_grpc => ReplayBody::unread(body),
                Method::GET | Method::DELETE => ReplayBody::unread(body),
                Method::POST => {
                    let limits = rules.body;
                    let mut read = read_request(body, limits, || self.inner.release()).await;
                    if let Some(refusal) = read.refusal(limits) {
                        self.discard(read);
                        return Ok(self.refuse(&refusal));
                    }
                    read.drop_bom(&mut self.parts.headers);
                    self.parts.extensions.insert(Scan::of(&read.data));
                    read.into_body()
                }
                _ => return Box::pin(self.pass(ReplayBody::unread(body), None)).await,
            };

            let claim = match claim {
                Ok(claim) => claim,
                Err(refusal) => return Ok(self.refuse(&refusal)),
            };
            let facts = self.facts(glance);
            let kind = match facts.is_listening() {
                true => Kind::Stream,
                false => Kind::Call,
            };
            let may_open = facts.scan.and_then(Scan::initialize).is_some();
            let route = match (facts.route_before_lookup(), claim.id) {
                (Some(route), _) => route,
                (None, None) => facts.route(None, claim.is_made),
                (None, Some(id)) => {
                    let known = match self.look_up(id, kind, glance) {
                        Ok(known) => known,
                        Err((fleet, visit)) => {
                            match Box::pin(self.place::<B>(fleet, visit, body.buffered())).await {
                                Placed::Here(entered) => Some(entered),
                                Placed::Unknown => None,
                                Placed::Answered(response) => return Ok(response),
                            }
                        }
                    };
                    self.facts(glance).route(known, claim.is_made)
                }
            };

            match route {
                Route::Resume(entered) if !may_open && self.is_plain(&entered) => {
                    self.attach(&entered.session, claim.is_verbatim);
                    let response = self.send(body).await?;
                    Ok(relay(entered, response))
                }
                Route::Resume(entered) => Box::pin(self.resume(entered, body)).await,
                Route::Create => Box::pin(self.create(body)).await,
                Route::Sessionless if self.endpoint.rules.require_sessions => {
                    Ok(self.refuse(&Refusal::SessionRequired))
                }
                Route::Sessionless => {
                    Box::pin(self.pass(body, (!glance.is_grpc).then_some(kind))).await
                }
                Route::Refuse(refusal) => Ok(self.refuse(&refusal)),
            }
        }
    }

    fn discard<B: ClientBody>(&self, refused: Read<B>) {
        if let Some(discard) = refused.discard() {
            self.endpoint.table.background.run_now(discard);
        }
    }

    fn facts(&self, glance: Glance) -> Facts<'_> {
        Facts {
            method: &self.parts.method,
            headers: &self.parts.headers,
            glance,
            scan: self.scan(),
        }
    }

    /// Enters the session if this process has it for this caller. `Err` if the store must be asked.
    fn look_up(
        &mut self,
        id: SessionId,
        kind: Kind,
        glance: Glance,
    ) -> Result<Option<Entered>, (Arc<Fleet>, Visit)> {
        let Endpoint { rules, table } = &*self.endpoint;
        let caller = rules.owner(&mut self.parts, glance.has_authorization);
        let visit = Visit { id, caller, kind };
        let session = table.get(&id).ok_or(Barred::Unsure);
        match session.and_then(|session| visit.enter(table, session, false)) {
            Ok(entered) => Ok(Some(entered)),
            Err(Barred::Stranger) => Ok(None),
            Err(Barred::Unsure) => match table.policy().fleet.clone() {
                Some(fleet) => Err((fleet, visit)),
                None => Ok(None),
            },
        }
    }
}
