//! The caps on memory and time, and what a job costs within them.

use std::{
    sync::{
        Once,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::heap::{HEAP, in_use};

pub const MIB: usize = 1 << 20;
const MAX_HEAP: usize = 1024 * MIB;
/// Only a hang, or a cost that is out of all proportion, reaches this.
const MAX_TIME: Duration = Duration::from_secs(120);

static PEAK: AtomicUsize = AtomicUsize::new(0);
static DEADLINE: Mutex<Option<Instant>> = Mutex::new(None);

pub enum Clock {
    Real,
    Paused,
}

/// Runs one test at a time, since the heap is shared: build nothing large outside `test`. Past a
/// cap, the whole binary stops.
pub fn capped(clock: Clock, test: impl Future<Output = ()>) {
    static TURN: Mutex<()> = Mutex::new(());
    static WATCHDOG: Once = Once::new();
    let _turn = TURN.lock();
    WATCHDOG.call_once(|| _ = thread::spawn(watch));
    *DEADLINE.lock() = Some(Instant::now() + MAX_TIME);
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime
        .enable_all()
        .start_paused(matches!(clock, Clock::Paused));
    runtime.build().unwrap().block_on(test);
}

fn watch() {
    loop {
        let used = in_use();
        PEAK.fetch_max(used, SeqCst);
        if used > MAX_HEAP || DEADLINE.lock().is_some_and(|end| Instant::now() > end) {
            // Not `eprintln!`, which the harness would capture.
            let cause = format!("a test passed its cap on time or memory, holding {used} bytes\n");
            _ = std::io::Write::write_all(&mut std::io::stderr(), cause.as_bytes());
            std::process::exit(1);
        }
        thread::sleep(Duration::from_millis(1));
    }
}

/// The heap's use since some moment.
pub struct Meter {
    base: usize,
    allocated: usize,
    spare: usize,
}

impl Meter {
    pub fn start() -> Self {
        let (base, allocated) = (in_use(), HEAP.stats().bytes_allocated);
        PEAK.store(base, SeqCst);
        let spare = MIB / 2;
        Self {
            base,
            allocated,
            spare,
        }
    }

    /// Lets more stay behind. The queues of events keep some room after a burst.
    pub fn sparing(self, bytes: usize) -> Self {
        let spare = self.spare.max(bytes);
        Self { spare, ..self }
    }

    pub fn held(&self) -> usize {
        in_use().saturating_sub(self.base)
    }

    /// As sampled each millisecond.
    pub fn peak(&self) -> usize {
        PEAK.load(SeqCst).saturating_sub(self.base).max(self.held())
    }

    /// Freed or not.
    #[track_caller]
    pub fn assert_allocated_at_most(&self, limit: usize, what: &str) {
        let allocated = HEAP.stats().bytes_allocated - self.allocated;
        assert!(
            allocated <= limit,
            "{what}: {allocated} bytes, and the limit is {limit}"
        );
    }

    /// Waits for other threads and tasks to let go.
    pub async fn assert_returned(&self, what: &str) {
        let patience = Instant::now() + Duration::from_secs(10);
        while self.held() > self.spare {
            assert!(
                Instant::now() < patience,
                "{what}: {} bytes kept",
                self.held()
            );
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
}
