use std::num::NonZeroUsize;

use bytes::Bytes;
use http::HeaderMap;
use sse_core::{SseDecoder, SseEvent};

use super::gather::Gather;
use crate::protocol::{BOM, headers};

/// The largest answer that is watched or edited.
pub(crate) const MAX_MESSAGE_BYTES: usize = 4 << 20;

pub(crate) fn event_decoder(limit: usize) -> SseDecoder {
    SseDecoder::with_limit(NonZeroUsize::new(limit).unwrap_or(NonZeroUsize::MIN))
}

/// Whether an event stream that so far ends with `tail` has just had a blank line, or nothing else.
pub(crate) fn ends_between_events(tail: &[u8]) -> bool {
    matches!(
        tail,
        [] | [b'\n']
            | [.., b'\n', b'\n']
            | [.., b'\n' | b'\r', b'\r']
            | [.., b'\n' | b'\r', b'\r', b'\n']
    )
}

/// Finds the JSON-RPC messages in a response as its frames go by, in bounded memory.
///
/// A message larger than the bound is skipped.
pub(crate) struct Messages(Kind);

enum Kind {
    Json {
        gathered: Gather,
        limit: usize,
    },
    Events {
        decoder: Box<SseDecoder>,
        has_skipped: bool,
    },
    Unreadable,
}

impl Messages {
    pub(crate) fn new(headers: &HeaderMap, limit: usize) -> Self {
        Self(if headers::is_encoded(headers) {
            Kind::Unreadable
        } else if headers::is_event_stream(headers) {
            let (decoder, has_skipped) = (Box::new(event_decoder(limit)), false);
            Kind::Events {
                decoder,
                has_skipped,
            }
        } else {
            let gathered = Gather::default();
            Kind::Json { gathered, limit }
        })
    }

    /// Whether a message may have gone by unread.
    pub(crate) fn has_missed_one(&self) -> bool {
        matches!(
            self.0,
            Kind::Unreadable
                | Kind::Events {
                    has_skipped: true,
                    ..
                }
        )
    }

    pub(crate) fn push(&mut self, frame: &Bytes, mut visit: impl FnMut(&str)) {
        match &mut self.0 {
            Kind::Json { gathered, limit } if gathered.len() + frame.len() <= *limit => {
                gathered.push(frame.clone());
            }
            Kind::Json { .. } | Kind::Unreadable => self.0 = Kind::Unreadable,
            Kind::Events {
                decoder,
                has_skipped,
            } => {
                let mut unread = &frame[..];
                while let Some(event) = decoder.next(&mut unread) {
                    *has_skipped |= event.is_err();
                    if let Ok(SseEvent::Message(event)) = event {
                        visit(&event.data);
                    }
                }
            }
        }
    }

    /// The body is over, so a JSON one is whole.
    pub(crate) fn finish(&mut self, visit: impl FnOnce(&str)) {
        if let Kind::Json { gathered, .. } = &mut self.0 {
            let body = gathered.take();
            if let Ok(text) = simdutf8::basic::from_utf8(body.strip_prefix(BOM).unwrap_or(&body))
                && !text.is_empty()
            {
                visit(text);
            }
        }
    }
}
