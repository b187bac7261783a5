//! A thread behind a bounded queue. Sending to it never waits.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
        mpsc::{self, Receiver, RecvTimeoutError, Sender},
    },
    thread,
    time::{Duration, Instant},
};

use crate::{hook::contain, meter};

const MAX_QUEUED_BYTES: usize = 32 << 20;
/// What any item counts for, besides its own text.
const ITEM_BYTES: usize = 1 << 10;
const FLUSH_WITHIN: Duration = Duration::from_secs(5);
/// Under load the thread naps between batches, since waking it would cost a request a system call.
const NAP: Duration = Duration::from_millis(2);

pub(super) trait Work<T>: Send + 'static {
    fn take(&mut self, item: T);
    fn flush(&mut self) {}
}

enum Order<T> {
    Take(T, usize),
    /// Dropping the sender says that it is done.
    Flush(Sender<()>),
}

/// Dropping it lets the thread finish the queue, flush and stop.
pub(super) struct Worker<T> {
    orders: Sender<Order<T>>,
    queued_bytes: Arc<AtomicUsize>,
    dropped: AtomicU64,
}

impl<T: Send + 'static> Worker<T> {
    pub(super) fn spawn(name: &str, work: impl Work<T>) -> Self {
        let (orders, queue) = mpsc::channel();
        let queued_bytes = Arc::new(AtomicUsize::new(0));
        let count = Arc::clone(&queued_bytes);
        let thread = thread::Builder::new().name(name.to_owned());
        if let Err(error) = thread.spawn(move || run(work, &queue, &count)) {
            tracing::error!(%error, "no thread for events, so they will be dropped");
        }
        let dropped = AtomicU64::new(0);
        Self {
            orders,
            queued_bytes,
            dropped,
        }
    }

    pub(super) fn send(&self, item: T, text_bytes: usize) {
        let bytes = ITEM_BYTES + text_bytes;
        let has_room = self.queued_bytes.fetch_add(bytes, Relaxed) < MAX_QUEUED_BYTES;
        if !has_room || self.orders.send(Order::Take(item, bytes)).is_err() {
            self.queued_bytes.fetch_sub(bytes, Relaxed);
            meter::events_dropped(1);
            let dropped = self.dropped.fetch_add(1, Relaxed) + 1;
            if dropped.is_power_of_two() {
                tracing::warn!(
                    dropped,
                    "a sink is not keeping up, so events are being dropped"
                );
            }
        }
    }

    pub(super) fn dropped(&self) -> u64 {
        self.dropped.load(Relaxed)
    }

    /// Asks for all that is queued now to be taken and flushed. The result waits for that.
    pub(super) fn flush(&self) -> impl FnOnce(Instant) -> bool + use<T> {
        let (done, wait) = mpsc::channel();
        _ = self.orders.send(Order::Flush(done));
        move |deadline| {
            let patience = deadline.saturating_duration_since(Instant::now());
            wait.recv_timeout(patience) == Err(RecvTimeoutError::Disconnected)
        }
    }
}

fn run<T>(mut work: impl Work<T>, queue: &Receiver<Order<T>>, queued_bytes: &AtomicUsize) {
    let mut flush_at: Option<Instant> = None;
    loop {
        let patience = flush_at.map_or(Duration::MAX, |at| {
            at.saturating_duration_since(Instant::now())
        });
        let first = match queue.recv_timeout(patience) {
            Ok(order) => Some(order),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => break,
        };
        let due = *flush_at.get_or_insert_with(|| Instant::now() + FLUSH_WITHIN);
        let mut asked = None;
        for order in first.into_iter().chain(queue.try_iter()) {
            match order {
                Order::Take(item, bytes) => {
                    contain("a sink", || work.take(item));
                    queued_bytes.fetch_sub(bytes, Relaxed);
                }
                Order::Flush(done) => asked = Some(done),
            }
            if asked.is_some() || Instant::now() >= due {
                break;
            }
        }
        if asked.is_some() || Instant::now() >= due {
            contain("a sink", || work.flush());
            flush_at = None;
        } else {
            thread::sleep(NAP);
        }
    }
    contain("a sink", || work.flush());
}
