//! The routing table, top to bottom: gathering each row's facts and acting on the match.

use std::{fmt::Display, sync::Arc, time::Duration};

use futures_util::StreamExt;
use http::Method;
use http_body::Body;
use http_body_util::BodyExt;

use super::{
    activity::Kind,
    entered::{Barred, Entered, Visit},
    exchange::{Exchange, Outcome},
    fleet::{Fleet, Placed},
    id::SessionId,
    resume::relay,
};
use crate::{
    body::{Limits, Read, ReplayBody, Stop, read_request},
    inner::{ClientBody, InnerService},
    protocol::{
        Facts, Refusal, Route, Scan,
        headers::{self, SessionHeader},
    },
};

/// How long we go on reading a body that we refused as too large.
const LINGER: Duration = Duration::from_secs(5);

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
            if parts.method != Method::OPTIONS && !rules.origins.admit(&parts.headers) {
                return Ok(super::ResponseBody::own(
                    Refusal::ForbiddenOrigin.response(None),
                ));
            }
            let is_grpc = headers::is_grpc(&parts.headers);
            let body = match parts.method {
                _ if is_grpc => ReplayBody::unread(body),
                Method::GET | Method::DELETE => ReplayBody::unread(body),
                Method::POST => {
                    let limits = rules.body;
                    let mut read = read_request(body, limits, || self.inner.release()).await;
                    if let Some(refusal) = unread_refusal(&read, limits) {
                        self.linger(read);
                        return Ok(self.refuse(&refusal));
                    }
                    read.drop_bom(&mut self.parts.headers);
                    self.parts.extensions.insert(Scan::of(&read.data));
                    read.into_body()
                }
                _ => return Box::pin(self.pass(ReplayBody::unread(body), None)).await,
            };

            let (has_id, id, is_verbatim) = match SessionHeader::of(&self.parts.headers) {
                SessionHeader::Absent => (false, None, false),
                SessionHeader::One { id, verbatim } => (true, SessionId::parse(id), verbatim),
                SessionHeader::Conflicting => return Ok(self.refuse(&Refusal::ConflictingIds)),
            };
            let facts = self.facts();
            let kind = match facts.is_listening() {
                true => Kind::Stream,
                false => Kind::Call,
            };
            let route = match (facts.route_before_lookup(), id) {
                (Some(route), _) => route,
                (None, None) => facts.route(None, has_id),
                (None, Some(id)) => {
                    let known = match self.look_up(id, kind) {
                        Ok(known) => known,
                        Err((fleet, visit)) => {
                            match Box::pin(self.place::<B>(fleet, visit, body.buffered())).await {
                                Placed::Here(entered) => Some(entered),
                                Placed::Unknown => None,
                                Placed::Answered(response) => return Ok(response),
                            }
                        }
                    };
                    self.facts().route(known, has_id)
                }
            };

            match route {
                Route::Resume(entered) if self.is_plain(&entered) => {
                    self.attach(&entered.session, is_verbatim);
                    let response = self.send(body).await?;
                    Ok(relay(entered, response))
                }
                Route::Resume(entered) => Box::pin(self.resume(entered, body)).await,
                Route::Create => Box::pin(self.create(body)).await,
                Route::Sessionless if self.endpoint.rules.require_sessions => {
                    Ok(self.refuse(&Refusal::SessionRequired))
                }
                Route::Sessionless => Box::pin(self.pass(body, (!is_grpc).then_some(kind))).await,
                Route::Refuse(refusal) => Ok(self.refuse(&refusal)),
            }
        }
    }

    fn facts(&self) -> Facts<'_> {
        Facts {
            method: &self.parts.method,
            headers: &self.parts.headers,
            scan: self.scan(),
        }
    }

    /// Enters the session if this process has it for this caller. `Err` if the store must be asked.
    fn look_up(
        &mut self,
        id: SessionId,
        kind: Kind,
    ) -> Result<Option<Entered>, (Arc<Fleet>, Visit)> {
        let (table, caller) = (
            &self.endpoint.table,
            self.endpoint.rules.owner(&mut self.parts),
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

    /// Many clients read no response until they have sent all, and would see only a broken pipe.
    fn linger<B: ClientBody>(&self, mut read: Read<B>) {
        if read.stop == Stop::TooLarge {
            read.data = Default::default();
            let rest = read.into_body().into_data_stream();
            let discard = rest.take_while(|frame| std::future::ready(frame.is_ok()));
            let discard = discard.for_each(|_| tokio::task::yield_now());
            let background = &self.endpoint.table.background;
            background.run_now(async { _ = tokio::time::timeout(LINGER, discard).await });
        }
    }
}

fn unread_refusal<B: Body<Error: Display>>(read: &Read<B>, limits: Limits) -> Option<Refusal> {
    match (read.stop, read.error()) {
        (Stop::TooLarge, _) => Some(Refusal::TooLarge(limits.bytes)),
        (Stop::TooSlow, _) => Some(Refusal::TooSlow(limits.time)),
        (_, Some(error)) => Some(Refusal::Unreadable(format!("the body broke off: {error}"))),
        _ => None,
    }
}
