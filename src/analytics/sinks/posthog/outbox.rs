//! When to send, how much at a time, and what to give up on.

use std::{collections::VecDeque, time::SystemTime};

use super::delivery::Delivery;
use crate::meter;

const FLUSH_AT: usize = 20;
const MAX_BATCH: usize = 100;
const MAX_EVENTS: usize = 10_000;
const MAX_BYTES: usize = 32 << 20;

/// Events as JSON, so that each keeps its uuid however often it is sent.
#[derive(Default)]
pub(super) struct Outbox {
    events: VecDeque<String>,
    bytes: usize,
    last_drained: Option<SystemTime>,
    is_unreachable: bool,
}

impl Outbox {
    pub(super) fn push(&mut self, event: String) {
        self.bytes += event.len();
        self.events.push_back(event);
        while self.events.len() > MAX_EVENTS || self.bytes > MAX_BYTES {
            self.remove(1);
            meter::events_dropped(1);
        }
    }

    /// Whether to send without waiting for a flush, given when the newest event happened.
    pub(super) fn is_due(&self, happened: Option<SystemTime>) -> bool {
        // An event from before the last send ended has others queued behind it.
        let is_behind = happened < self.last_drained;
        let enough = if is_behind { MAX_BATCH } else { FLUSH_AT };
        !self.is_unreachable && self.events.len() >= enough
    }

    pub(super) fn drain(&mut self, mut send: impl FnMut(&[String]) -> Delivery) {
        let mut most = MAX_BATCH;
        self.is_unreachable = false;
        while !self.events.is_empty() && !self.is_unreachable {
            let count = most.min(self.events.len());
            match send(&self.events.make_contiguous()[..count]) {
                Delivery::Accepted => self.remove(count),
                Delivery::TooLarge if count > 1 => most = count / 2,
                Delivery::TooLarge | Delivery::Refused => {
                    self.remove(count);
                    meter::events_dropped(count as u64);
                }
                Delivery::Unreachable => self.is_unreachable = true,
            }
            self.last_drained = Some(SystemTime::now());
        }
    }

    fn remove(&mut self, count: usize) {
        let removed = self.events.drain(..count);
        self.bytes -= removed.map(|event| event.len()).sum::<usize>();
    }
}

impl Drop for Outbox {
    fn drop(&mut self) {
        if !self.events.is_empty() {
            meter::events_dropped(self.events.len() as u64);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holding(count: usize) -> Outbox {
        let mut outbox = Outbox::default();
        (0..count).for_each(|n| outbox.push(n.to_string()));
        outbox
    }

    #[test]
    fn an_outage_keeps_the_newest_events_and_waits_for_a_flush() {
        let mut outbox = holding(MAX_EVENTS + 5);
        outbox.drain(|_| Delivery::Unreachable);
        assert!(!outbox.is_due(Some(SystemTime::now())));

        let mut batches = Vec::new();
        outbox.drain(|batch| {
            batches.push(batch.to_vec());
            Delivery::Accepted
        });
        assert_eq!((batches.len(), batches[0][0].as_str()), (100, "5"));
        assert_eq!(outbox.bytes, 0);
    }

    #[test]
    fn large_events_are_bounded_by_their_bytes() {
        let mut outbox = Outbox::default();
        (0..40).for_each(|_| outbox.push("x".repeat(1 << 20)));
        assert_eq!(outbox.events.len(), 32);
    }

    #[test]
    fn twenty_are_due_unless_more_are_on_their_way() {
        let now = Some(SystemTime::now());
        assert!(!holding(19).is_due(now));
        let mut outbox = holding(20);
        assert!(outbox.is_due(now));
        outbox.last_drained = now;
        assert!(!outbox.is_due(Some(SystemTime::UNIX_EPOCH)));
    }
}
