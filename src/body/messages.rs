use std::num::NonZeroUsize;

use bytes::Bytes;
use http::HeaderMap;
use sse_core::{SseDecoder, SseEvent};

use super::gather::Gather;
use crate::protocol::{BOM, headers};

/// Finds the JSON-RPC messages in a response as its frames go by, in bounded memory.
///
/// A message larger than the bound is skipped.
pub(crate) struct Messages(Kind);

enum Kind {
    Json { gathered: Gather, limit: usize },
    Events(Box<SseDecoder>),
    Unreadable,
}

impl Messages {
    pub(crate) fn new(headers: &HeaderMap, limit: usize) -> Self {
        Self(if headers::is_encoded(headers) {
            Kind::Unreadable
        } else if headers::is_event_stream(headers) {
            let limit = NonZeroUsize::new(limit).unwrap_or(NonZeroUsize::MIN);
            Kind::Events(Box::new(SseDecoder::with_limit(limit)))
        } else {
            let gathered = Gather::default();
            Kind::Json { gathered, limit }
        })
    }

    pub(crate) fn is_unreadable(&self) -> bool {
        matches!(self.0, Kind::Unreadable)
    }

    pub(crate) fn push(&mut self, frame: &Bytes, mut visit: impl FnMut(&str)) {
        match &mut self.0 {
            Kind::Json { gathered, limit } if gathered.len() + frame.len() <= *limit => {
                gathered.push(frame.clone());
            }
            Kind::Json { .. } | Kind::Unreadable => self.0 = Kind::Unreadable,
            Kind::Events(decoder) => {
                let mut unread = &frame[..];
                while let Some(event) = decoder.next(&mut unread) {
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
            if let Ok(text) = str::from_utf8(body.strip_prefix(BOM).unwrap_or(&body)) {
                visit(text);
            }
        }
    }
}
