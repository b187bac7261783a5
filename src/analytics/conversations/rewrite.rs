//! Editing the answers in a response as it goes by.

use bytes::Bytes;
use http::HeaderMap;
use sse_core::{SseDecoder, SseEvent};

use super::Edits;
use crate::{
    body::{MAX_MESSAGE_BYTES, ends_between_events, event_decoder},
    protocol::{BOM, headers},
};

/// Holds back one message at a time. A message past the limit passes unedited, as does the rest.
pub(crate) struct Rewriter {
    edits: Edits,
    /// Absent for a JSON body, which is one message.
    events: Option<SseDecoder>,
    held: Vec<u8>,
    /// Whether `held` is the start of the body, the one place where a byte order mark is ignored.
    is_at_start: bool,
    has_given_up: bool,
}

impl Rewriter {
    /// `None` if the response is to stay as it is. Otherwise its length is no longer declared.
    pub(crate) fn new(edits: Edits, response: &mut HeaderMap) -> Option<Self> {
        (!edits.is_done() && !headers::is_encoded(response)).then(|| {
            response.remove(http::header::CONTENT_LENGTH);
            Self {
                edits,
                events: headers::is_event_stream(response)
                    .then(|| event_decoder(MAX_MESSAGE_BYTES)),
                held: Vec::new(),
                is_at_start: true,
                has_given_up: false,
            }
        })
    }

    /// Takes a frame, and gives what may be sent on now, which can be nothing.
    pub(crate) fn push(&mut self, frame: Bytes) -> Bytes {
        if self.has_given_up || self.edits.is_done() {
            return frame;
        }
        let (mut ready, mut unread) = (Vec::new(), &frame[..]);
        while let Some(decoder) = &mut self.events {
            let before = unread;
            let Some(event) = decoder.next(&mut unread) else {
                unread = before;
                break;
            };
            self.held.extend(&before[..before.len() - unread.len()]);
            if let Ok(SseEvent::Message(event)) = event {
                match self.edits.apply(&event.data) {
                    Some(data) => ready
                        .extend(with_data(unmarked(&self.held, self.is_at_start), &data).bytes()),
                    None => ready.extend(&self.held),
                }
                self.held.clear();
                self.is_at_start = false;
            }
        }
        self.held.extend(unread);

        self.has_given_up = self.held.len() > MAX_MESSAGE_BYTES;
        // What is held between events is comments, which keep the connection alive.
        let is_between = self.events.is_some() && ends_between_events(&self.held);
        if self.has_given_up || self.edits.is_done() || is_between {
            self.is_at_start &= self.held.is_empty();
            ready.append(&mut self.held);
        }
        ready.into()
    }

    /// Gives what is still held, at the end of the body.
    pub(crate) fn finish(mut self) -> Bytes {
        let json = str::from_utf8(unmarked(&self.held, self.is_at_start)).ok();
        let edited = json
            .filter(|_| self.events.is_none())
            .and_then(|json| self.edits.apply(json));
        edited.map_or_else(|| self.held.into(), Bytes::from)
    }
}

fn unmarked(held: &[u8], is_at_start: bool) -> &[u8] {
    held.strip_prefix(BOM)
        .filter(|_| is_at_start)
        .unwrap_or(held)
}

/// An event with other data. Its id, its name and its comments stay.
fn with_data(event: &[u8], data: &str) -> String {
    let event = String::from_utf8_lossy(event);
    let event = event.replace("\r\n", "\n").replace('\r', "\n");
    let mut data = Some(
        data.split('\n')
            .map(|line| format!("data: {line}\n"))
            .collect(),
    );
    let line = |line: &str| match line.split([':', '\n']).next() {
        Some("data") => data.take().unwrap_or_default(),
        _ => line.to_owned(),
    };
    event.split_inclusive('\n').map(line).collect()
}
