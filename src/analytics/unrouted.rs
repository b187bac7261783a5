//! Noticing sessions open and end when no routing layer tells us.

use http::{Method, Response, request::Parts};

use super::{SessionInfo, config::Config, handshake::Handshakes, outside::Outside, tap::Tap};
use crate::{
    CloseReason, Session,
    body::{ReplayBody, hold_for_answer},
    protocol::{Scan, headers::SessionHeader},
};

/// What a request does to a session that is ours to track, unless a routing layer turns up within.
pub(super) enum Unrouted {
    Opens(SessionInfo),
    Deletes(SessionInfo, [u8; 32]),
}

impl Unrouted {
    pub(super) fn of(parts: &Parts, scan: Option<&Scan>, info: &SessionInfo) -> Option<Box<Self>> {
        if parts.extensions.get::<Session>().is_some() {
            None
        } else if parts.method == Method::DELETE {
            let key = Handshakes::key(SessionHeader::of(&parts.headers).id()?);
            Some(Box::new(Self::Deletes(info.clone(), key)))
        } else {
            scan?
                .initialize()
                .map(|_| Box::new(Self::Opens(info.clone())))
        }
    }

    pub(super) async fn settle<B: http_body::Body>(
        self: Box<Self>,
        config: &Config,
        outside: &Outside,
        tap: &mut Tap,
        response: Response<B>,
    ) -> Response<ReplayBody<B>> {
        match *self {
            Self::Deletes(info, key) => {
                if response.status().is_success()
                    && let Some((age, reporter)) =
                        config.handshakes.end(&key).zip(config.reporter())
                {
                    reporter.session_ended(info, CloseReason::Deleted, age, false);
                }
                response.map(ReplayBody::unread)
            }
            Self::Opens(info) => {
                let scan = outside.scan.as_ref();
                let (mut response, reply) =
                    hold_for_answer(response, scan.and_then(Scan::initialize_member)).await;
                let opened = (scan.and_then(Scan::initialize)).and_then(|message| {
                    config
                        .handshakes
                        .open(message, info, &reply, response.headers_mut())
                });
                if let Some((info, watch)) = opened.zip(tap.watch.as_ref()) {
                    watch.calls().each(|call| {
                        if call.info.source == info.source {
                            call.info.session_id.clone_from(&info.session_id);
                        }
                    });
                    config
                        .reporter()
                        .inspect(|reporter| reporter.session_started(info));
                }
                response
            }
        }
    }
}
