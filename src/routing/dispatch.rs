//! The routing table, top to bottom: gathering each row's facts and acting on the match.

use std::sync::Arc;

use http::Method;

use super::{
    activity::Kind,
    entered::{Barred, Entered, Visit},
    exchange::{Exchange, Outcome},
    fleet::{Fleet, Placed},
    id::SessionId,
    resume::relay,
};
use crate::{
    body::{ReplayBody, read_request},
    inner::{ClientBody, InnerService},
    protocol::{Facts, Glance, Refusal, Route, Scan, headers::SessionHeader},
};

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
            let claim = match header {
                SessionHeader::Absent => Some((false, None, false)),
                SessionHeader::One { id, verbatim } => Some((true, SessionId::parse(id), verbatim)),
                SessionHeader::Conflicting => None,
            };
            if glance.has_origin
                && parts.method != Method::OPTIONS
                && !rules.origins.admit(&parts.headers)
            {
                return Ok(super::ResponseBody::own(
                    Refusal::ForbiddenOrigin.response(None),
                ));
            }
            let body = match parts.method {
                _ if glance.is_grpc => ReplayBody::unread(body),
                Method::GET | Method::DELETE => ReplayBody::unread(body),
                Method::POST => {
                    let limits = rules.body;
                    let mut read = read_request(body, limits, || self.inner.release()).await;
                    if let Some(refusal) = read.refusal(limits) {
                        if let Some(discard) = read.discard() {
                            self.endpoint.table.background.run_now(discard);
                        }
                        return Ok(self.refuse(&refusal));
                    }
                    read.drop_bom(&mut self.parts.headers);
                    self.parts.extensions.insert(Scan::of(&read.data));
                    read.into_body()
                }
                _ => return Box::pin(self.pass(ReplayBody::unread(body), None)).await,
            };

            let Some((has_id, id, is_verbatim)) = claim else {
                return Ok(self.refuse(&Refusal::ConflictingIds));
            };
            let facts = self.facts(glance);
            let kind = match facts.is_listening() {
                true => Kind::Stream,
                false => Kind::Call,
            };
            let may_open = facts.scan.and_then(Scan::initialize).is_some();
            let route = match (facts.route_before_lookup(), id) {
                (Some(route), _) => route,
                (None, None) => facts.route(None, has_id),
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
                    self.facts(glance).route(known, has_id)
                }
            };

            match route {
                Route::Resume(entered) if !may_open && self.is_plain(&entered) => {
                    self.attach(&entered.session, is_verbatim);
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
        let (table, caller) = (
            &self.endpoint.table,
            self.endpoint
                .rules
                .owner(&mut self.parts, glance.has_authorization),
        );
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
