//! Keeps proxies from timing out a quiet event stream.

use std::{pin::Pin, task::Context, time::Duration};

use bytes::Bytes;
use tokio::time::{Sleep, sleep};

use crate::body::ends_between_events;

const SILENCE: Duration = Duration::from_secs(15);
const COMMENT: Bytes = Bytes::from_static(b":\n\n");

pub(super) struct Heartbeat {
    /// The last bytes sent. A comment may only go between events.
    tail: [u8; 3],
    /// Set once the stream has gone quiet.
    timer: Option<Pin<Box<Sleep>>>,
}

impl Heartbeat {
    pub(super) fn new() -> Self {
        let (tail, timer) = ([b'\n'; 3], None);
        Self { tail, timer }
    }

    pub(super) fn saw(&mut self, data: &[u8]) {
        for &byte in &data[data.len().saturating_sub(self.tail.len())..] {
            self.tail = [self.tail[1], self.tail[2], byte];
            self.timer = None;
        }
    }

    /// Called when the stream has nothing to say.
    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Option<Bytes> {
        if !ends_between_events(&self.tail) {
            return None;
        }
        let timer = self.timer.get_or_insert_with(|| Box::pin(sleep(SILENCE)));
        timer.as_mut().poll(cx).is_ready().then(|| {
            self.saw(&COMMENT);
            COMMENT
        })
    }
}
