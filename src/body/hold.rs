use std::time::Duration;

use http::Response;
use http_body::Body;

use super::{Limits, Messages, ReplayBody, Stop, read::read};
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
    let mut messages = Messages::new(response.headers(), LIMITS.bytes);
    if !response.status().is_success() {
        return (response.map(ReplayBody::unread), Reply::Failure);
    }
    if messages.is_unreadable() {
        return (response.map(ReplayBody::unread), Reply::Unread);
    }

    let wanted = member.map(RequestId::key);
    let look = |text: &str, found: &mut Option<Answer>| {
        Answer::each(text, |answer| {
            if wanted.is_none() || wanted == answer.id.as_ref().map(RequestId::key) {
                found.get_or_insert(answer);
            }
        });
    };
    let mut found = None;
    let (parts, body) = response.into_parts();
    let is_answered = |frame: &_| {
        messages.push(frame, |text| look(text, &mut found));
        found.is_some()
    };
    let read = read(body, LIMITS, is_answered, || ()).await;
    if read.stop == Stop::End {
        messages.finish(|text| look(text, &mut found));
    }

    let reply = match (found, read.stop) {
        (Some(answer), _) if answer.verdict != Verdict::Error => Reply::Result(answer),
        (None, Stop::TooLarge | Stop::TooSlow) => Reply::Unread,
        _ => Reply::Failure,
    };
    (Response::from_parts(parts, read.into_body()), reply)
}
