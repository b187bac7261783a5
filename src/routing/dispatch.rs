//! The routing table, top to bottom: gathering each row's facts and acting on the match.

use std::{fmt::Display, time::Duration};

use futures_util::StreamExt;
use http::{Method, header::CONTENT_TYPE};
use http_body::Body;
use http_body_util::BodyExt;

use super::{
    ResponseBody,
    activity::Kind,
    exchange::{Exchange, Outcome},
    id::SessionId,
    resume::Entered,
};
use crate::{
    body::{Limits, Read, ReplayBody, Stop, read_request},
    inner::{ClientBody, InnerService},
    protocol::{
        Post, Refusal, Route, Scan,
        headers::{self, PROTOCOL_VERSION, SessionHeader},
        route_without_body,
    },
};

/// How long we go on reading a body that we refused as too large.
const LINGER: Duration = Duration::from_secs(5);

/// The id that a request brings.
#[derive(Clone, Copy)]
struct Claim {
    /// Absent if the header cannot be an id of ours.
    id: Option<SessionId>,
    is_verbatim: bool,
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
            if parts.method != Method::OPTIONS && !rules.origins.admit(&parts.headers) {
                return Ok(self.refuse(&Refusal::ForbiddenOrigin));
            }
            if headers::is_grpc(&parts.headers) {
                return Box::pin(self.grpc(ReplayBody::unread(body))).await;
            }
            let (route, body) = match parts.method {
                Method::POST => {
                    let limits = rules.body;
                    let mut read = read_request(body, limits, || self.inner.release()).await;
                    if let Some(refusal) = unread_refusal(&read, limits) {
                        self.linger(read);
                        return Ok(self.refuse(&refusal));
                    }
                    read.drop_bom(&mut self.parts.headers);
                    (self.route_post(Scan::of(&read.data)), read.into_body())
                }
                Method::GET | Method::DELETE => {
                    (self.route_get_or_delete(), ReplayBody::unread(body))
                }
                _ => return Box::pin(self.pass(ReplayBody::unread(body), None)).await,
            };
            match route.unwrap_or_else(Route::Refuse) {
                Route::Resume(entered) if entered.is_plain => {
                    self.attach(&entered);
                    let response = self.send(body).await?;
                    Ok(self.relay(entered, response))
                }
                Route::Resume(entered) => Box::pin(self.resume(entered, body)).await,
                Route::Create => Box::pin(self.create(body)).await,
                Route::Sessionless if self.endpoint.rules.require_sessions => {
                    Ok(self.refuse(&Refusal::SessionRequired))
                }
                Route::Sessionless => {
                    let kind = self.parts.extensions.get().map(kind_of_post);
                    Box::pin(self.pass(body, kind)).await
                }
                Route::Refuse(refusal) => Ok(self.refuse(&refusal)),
            }
        }
    }

    fn route_post(&mut self, scan: Scan) -> Result<Route<Entered>, Refusal> {
        let route = self.claim().map(|claim| {
            let version_header = headers::text(&self.parts.headers, &PROTOCOL_VERSION);
            let post = Post(&scan);
            post.route_before_lookup(version_header).unwrap_or_else(|| {
                let mut known = self.enter(claim, kind_of_post(&scan));
                if let Some(entered) = &mut known {
                    entered.is_plain &= scan.initialize().is_none();
                }
                post.route(known, claim.is_some(), &self.parts.headers)
            })
        });
        self.parts.extensions.insert(scan);
        route
    }

    fn route_get_or_delete(&mut self) -> Result<Route<Entered>, Refusal> {
        let kind = match self.parts.method {
            Method::GET => Kind::Stream,
            _ => Kind::Call,
        };
        let claim = self.claim()?;
        Ok(route_without_body(self.enter(claim, kind), claim.is_some()))
    }

    async fn grpc<B>(&mut self, body: ReplayBody<B>) -> Outcome<S, B>
    where
        S: InnerService<B>,
        B: ClientBody,
    {
        let refusal = match self.claim() {
            Err(refusal) => refusal,
            Ok(None) if self.endpoint.rules.require_sessions => Refusal::SessionRequired,
            Ok(None) => return self.pass(body, None).await,
            Ok(claim) => match self.enter(claim, Kind::Call) {
                Some(entered) => return self.resume(entered, body).await,
                None => Refusal::UnknownSession,
            },
        };
        let content_type = self.parts.headers.get(CONTENT_TYPE);
        Ok(ResponseBody::own(refusal.grpc_response(content_type)))
    }

    fn claim(&self) -> Result<Option<Claim>, Refusal> {
        match SessionHeader::of(&self.parts.headers) {
            SessionHeader::Absent => Ok(None),
            SessionHeader::Conflicting => Err(Refusal::ConflictingIds),
            SessionHeader::One { id, verbatim } => Ok(Some(Claim {
                id: SessionId::parse(id),
                is_verbatim: verbatim,
            })),
        }
    }

    /// Begins a call or a stream on the claimed session, if there is one for this caller.
    fn enter(&mut self, claim: Option<Claim>, kind: Kind) -> Option<Entered> {
        let (claim, table) = (claim?, &self.endpoint.table);
        let session = table.get(&claim.id?)?;
        let caller = self.endpoint.rules.owner(&mut self.parts);
        let mut entered = Entered::new(table, session, caller, kind, claim.is_verbatim)?;
        entered.is_plain &= self.parts.method != Method::DELETE;
        Some(entered)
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

fn kind_of_post(scan: &Scan) -> Kind {
    match scan {
        Scan::Single(message) if message.is("subscriptions/listen") => Kind::Stream,
        _ => Kind::Call,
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
