//! A thread behind a bounded queue. Sending to it never waits for it.
//!
//! The queue is two vectors that trade places. A channel would allocate on the request's thread and
//! free on this one, which cost a request a third of what its event does.

use std::{
    mem,
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError, Sender},
    },
    thread,
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex};

use crate::{hook::contain, meter};

const MAX_QUEUED_BYTES: usize = 32 << 20;
/// What any item counts for, besides its own text.
const ITEM_BYTES: usize = 1 << 10;
/// The room that each vector keeps after a burst.
const SPARE_ITEMS: usize = 2048;
const FLUSH_WITHIN: Duration = Duration::from_secs(5);
/// Under load the thread naps between batches, since waking it would cost a request a system call.
const NAP: Duration = Duration::from_millis(1);

pub(super) trait Work<T>: Send + 'static {
    fn take(&mut self, item: T);
    fn flush(&mut self) {}
}

/// Dropping it lets the thread finish the queue, flush and stop.
pub(super) struct Worker<T>(Arc<Shared<T>>);

struct Shared<T> {
    queue: Mutex<Queue<T>>,
    wake: Condvar,
}

struct Queue<T> {
    items: Vec<T>,
    /// Of `items`, and of the batch that the thread is working through.
    bytes: usize,
    /// Dropping these says that all before them has been taken and flushed.
    flushes: Vec<Sender<()>>,
    dropped: u64,
    is_closed: bool,
}

impl<T: Send + 'static> Worker<T> {
    pub(super) fn spawn(name: &str, work: impl Work<T>) -> Self {
        let queue = Mutex::new(Queue {
            items: Vec::new(),
            bytes: 0,
            flushes: Vec::new(),
            dropped: 0,
            is_closed: false,
        });
        let shared = Arc::new(Shared {
            queue,
            wake: Condvar::new(),
        });
        let (thread, own) = (
            thread::Builder::new().name(name.to_owned()),
            Arc::clone(&shared),
        );
        if let Err(error) = thread.spawn(move || own.run(work)) {
            tracing::error!(%error, "no thread for events, so they will be dropped");
        }
        Self(shared)
    }

    pub(super) fn send(&self, item: T, text_bytes: usize) {
        let mut queue = self.0.queue.lock();
        if queue.bytes < MAX_QUEUED_BYTES {
            queue.bytes += ITEM_BYTES + text_bytes;
            queue.items.push(item);
            drop(queue);
            // This costs nothing unless the thread is waiting.
            self.0.wake.notify_one();
            return;
        }
        queue.dropped += 1;
        let dropped = queue.dropped;
        drop(queue);
        meter::events_dropped(1);
        if dropped.is_power_of_two() {
            tracing::warn!(
                dropped,
                "a sink is not keeping up, so events are being dropped"
            );
        }
    }

    pub(super) fn dropped(&self) -> u64 {
        self.0.queue.lock().dropped
    }

    /// Asks for all that is queued now to be taken and flushed. The result waits for that.
    pub(super) fn flush(&self) -> impl FnOnce(Instant) -> bool + use<T> {
        let (done, wait) = mpsc::channel();
        self.0.queue.lock().flushes.push(done);
        self.0.wake.notify_one();
        move |deadline| {
            let patience = deadline.saturating_duration_since(Instant::now());
            wait.recv_timeout(patience) == Err(RecvTimeoutError::Disconnected)
        }
    }
}

impl<T> Drop for Worker<T> {
    fn drop(&mut self) {
        self.0.queue.lock().is_closed = true;
        self.0.wake.notify_one();
    }
}

impl<T> Shared<T> {
    fn run(&self, mut work: impl Work<T>) {
        let (mut batch, mut flush_at) = (Vec::new(), None);
        loop {
            let mut queue = self.queue.lock();
            let is_idle = |queue: &mut Queue<T>| {
                queue.items.is_empty() && queue.flushes.is_empty() && !queue.is_closed
            };
            match flush_at {
                Some(due) => _ = self.wake.wait_while_until(&mut queue, is_idle, due),
                None => self.wake.wait_while(&mut queue, is_idle),
            }
            mem::swap(&mut queue.items, &mut batch);
            let (bytes, asked, is_closed) =
                (queue.bytes, mem::take(&mut queue.flushes), queue.is_closed);
            drop(queue);

            let due = *flush_at.get_or_insert_with(|| Instant::now() + FLUSH_WITHIN);
            for item in batch.drain(..) {
                contain("a sink", || work.take(item));
            }
            batch.shrink_to(SPARE_ITEMS);
            self.queue.lock().bytes -= bytes;

            if is_closed || !asked.is_empty() || Instant::now() >= due {
                contain("a sink", || work.flush());
                flush_at = None;
            } else {
                thread::sleep(NAP);
            }
            if is_closed {
                return;
            }
        }
    }
}
