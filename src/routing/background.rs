//! Work that no client waits for, such as telling the inner service that a session is over.

use std::{sync::Arc, time::Duration};

use tokio::{
    runtime::Handle,
    sync::Semaphore,
    task::yield_now,
    time::{sleep, timeout},
};
use tokio_util::task::TaskTracker;

/// The time that a request of our own may take.
pub(super) const DEADLINE: Duration = Duration::from_secs(10);
const MAX_RUNNING: usize = 64;
/// Whoever can wait does so past this backlog.
const COMFORTABLE_BACKLOG: usize = 16_384;
/// Work is dropped past this one.
const MAX_BACKLOG: usize = 65_536;

#[derive(Debug)]
pub(super) struct Background {
    tasks: TaskTracker,
    permits: Arc<Semaphore>,
}

impl Default for Background {
    fn default() -> Self {
        let tasks = TaskTracker::new();
        // A closed tracker still takes tasks, and `wait` returns whenever it is empty.
        tasks.close();
        let permits = Arc::new(Semaphore::new(MAX_RUNNING));
        Self { tasks, permits }
    }
}

impl Background {
    /// Runs `work` when its turn comes, for at most [`DEADLINE`].
    pub(super) fn run(&self, work: impl Future<Output = ()> + Send + 'static) {
        let turn = self.turn();
        self.run_now(async move {
            let _turn = turn.await;
            if timeout(DEADLINE, work).await.is_err() {
                tracing::warn!("cleaning up after a session took over {DEADLINE:?}; gave up");
            }
        });
    }

    /// A turn among the requests of our own, for work that a client does wait for.
    pub(super) fn turn(&self) -> impl Future<Output: Send> + use<> {
        Arc::clone(&self.permits).acquire_owned()
    }

    /// Runs `work` at once. It must keep a deadline of its own.
    pub(super) fn run_now(&self, work: impl Future<Output = ()> + Send + 'static) {
        if self.tasks.len() >= MAX_BACKLOG {
            tracing::warn!("{MAX_BACKLOG} sessions already await cleaning up; skipped one");
        } else if let Ok(runtime) = Handle::try_current() {
            self.tasks.spawn_on(work, &runtime);
        }
    }

    /// Lets others run, and the backlog shrink, between the steps of a long job.
    pub(super) async fn pace(&self) {
        yield_now().await;
        wait_while(|| self.tasks.len() > COMFORTABLE_BACKLOG).await;
    }

    /// Waits for the backlog, for at most [`DEADLINE`].
    pub(super) async fn finish(&self) {
        _ = timeout(DEADLINE, self.tasks.wait()).await;
    }
}

/// Polls, since these waits are rare and a signal would cost every call something.
pub(super) async fn wait_while(condition: impl Fn() -> bool) {
    while condition() {
        sleep(Duration::from_millis(10)).await;
    }
}
