use std::time::Duration;

use http::{HeaderMap, Response};
use http_body::Body;

use super::{Limits, MAX_MESSAGE_BYTES, Messages, Reader, ReplayBody, Stop};
use crate::protocol::{Answer, Era, Handshake, RequestId, Verdict};

const LIMITS: Limits = Limits {
    bytes: 1 << 20,
    time: Duration::from_secs(30),
};

/// How the inner service answered one request.
#[derive(Debug)]
pub(crate) enum Reply {
    Result(Answer),
    /// An HTTP error, a JSON-RPC error, or a body that ended with no answer.
    Failure,
    /// A 2xx that is too large, too slow or compressed.
    Unread,
}

impl Reply {
    /// Completes a handshake's facts with this reply to `initialize`, and says whether it makes a
    /// session. The negotiated version decides that, not the one that the client asked for.
    pub(crate) fn settle(&self, handshake: &mut Handshake) -> bool {
        let is_legacy = |version: Option<&str>| Era::of_version(version) == Era::Legacy;
        if !is_legacy(handshake.protocol_version()) {
            handshake.forget_version();
        }
        match self {
            Self::Result(answer) if is_legacy(answer.protocol_version.as_deref()) => {
                handshake.answered(answer);
                true
            }
            Self::Result(_) | Self::Failure => false,
            Self::Unread => true,
        }
    }
}

/// Holds a response back until the answer in it has been read.
///
/// `member` names the request if it was one of a batch; otherwise any answer is its answer.
pub(crate) async fn hold_for_answer<B: Body>(
    response: Response<B>,
    member: Option<&RequestId>,
) -> (Response<ReplayBody<B>>, Reply) {
    if !response.status().is_success() {
        return (response.map(ReplayBody::unread), Reply::Failure);
    }
    let wanted = |answer: Answer, _: &str| {
        let is_wanted =
            member.is_none_or(|id| answer.id.as_ref().is_some_and(|own| own.matches(id)));
        is_wanted.then_some(answer)
    };
    let (parts, body) = response.into_parts();
    let (body, found, stop) = hold(&parts.headers, body, LIMITS, wanted).await;
    let reply = match (found, stop) {
        (
            Some(Answer {
                verdict: Verdict::Error(_),
                ..
            }),
            _,
        ) => Reply::Failure,
        (Some(answer), _) => Reply::Result(answer),
        (None, Stop::TooLarge | Stop::TooSlow) => Reply::Unread,
        (None, _) => Reply::Failure,
    };
    (Response::from_parts(parts, body), reply)
}

/// The text of the answer to a request of our own.
pub(crate) async fn read_answer<B: Body>(response: Response<B>) -> Option<String> {
    let limits = Limits {
        bytes: MAX_MESSAGE_BYTES,
        ..LIMITS
    };
    let (parts, body) = response.into_parts();
    let (_, text, _) = hold(&parts.headers, body, limits, |_, text| {
        Some(text.to_owned())
    })
    .await;
    text
}

/// Reads until `pick` takes an answer. An encoded body counts as too large to read.
async fn hold<B: Body, T>(
    headers: &HeaderMap,
    body: B,
    limits: Limits,
    pick: impl Fn(Answer, &str) -> Option<T>,
) -> (ReplayBody<B>, Option<T>, Stop) {
    let mut messages = Messages::new(headers, limits.bytes);
    if messages.has_missed_one() {
        return (ReplayBody::unread(body), None, Stop::TooLarge);
    }
    let look = |text: &str, found: &mut Option<T>| {
        Answer::each(text, |answer, text| {
            *found = found.take().or_else(|| pick(answer, text))
        });
    };
    let mut found = None;
    let is_answered = |frame: &_| {
        messages.push(frame, |text| look(text, &mut found));
        found.is_some()
    };
    let read = Reader::new(body).until(limits, is_answered, || ()).await;
    let stop = read.stop;
    if stop == Stop::End {
        messages.finish(|text| look(text, &mut found));
    }
    (read.into_body(), found, stop)
}
