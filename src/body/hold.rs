use std::time::Duration;

use http::Response;
use http_body::Body;

use super::{Limits, MAX_MESSAGE_BYTES, Messages, ReplayBody, Stop, read::read};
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
    let (response, found, stop) = hold(response, LIMITS, wanted).await;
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
    (response, reply)
}

/// The text of the answer to a request of our own.
pub(crate) async fn read_answer<B: Body>(response: Response<B>) -> Option<String> {
    let limits = Limits {
        bytes: MAX_MESSAGE_BYTES,
        ..LIMITS
    };
    hold(response, limits, |_, text| Some(text.to_owned()))
        .await
        .1
}

/// Reads until `pick` takes an answer. An encoded body counts as too large to read.
async fn hold<B: Body, T>(
    response: Response<B>,
    limits: Limits,
    pick: impl Fn(Answer, &str) -> Option<T>,
) -> (Response<ReplayBody<B>>, Option<T>, Stop) {
    let mut messages = Messages::new(response.headers(), limits.bytes);
    if messages.has_missed_one() {
        return (response.map(ReplayBody::unread), None, Stop::TooLarge);
    }
    let look = |text: &str, found: &mut Option<T>| {
        Answer::each(text, |answer, text| {
            *found = found.take().or_else(|| pick(answer, text))
        });
    };
    let mut found = None;
    let (parts, body) = response.into_parts();
    let is_answered = |frame: &_| {
        messages.push(frame, |text| look(text, &mut found));
        found.is_some()
    };
    let read = read(body, limits, is_answered, || ()).await;
    let stop = read.stop;
    if stop == Stop::End {
        messages.finish(|text| look(text, &mut found));
    }
    (Response::from_parts(parts, read.into_body()), found, stop)
}
