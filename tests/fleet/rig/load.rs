//! Steady calls from many sessions.

use std::fmt;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::caller::{Caller, Kind, Outcome};
use super::{PAUSE, until};

pub const SESSIONS: usize = 200;

pub struct Load {
    tally: Arc<Mutex<Tally>>,
    stop: CancellationToken,
    callers: JoinSet<()>,
}

#[derive(Clone)]
pub struct Tally {
    served_by_session: Vec<usize>,
    pub unknown: usize,
    pub unavailable: usize,
    pub failures: Vec<String>,
}

impl Load {
    /// Opens the sessions, taking `kinds` in turn, and returns once all are being served.
    pub async fn start(url: &str, kinds: &[Kind]) -> Self {
        let opening = (0..SESSIONS).map(|n| Caller::open(url, kinds[n % kinds.len()]));
        let opened: Vec<Caller> = stream::iter(opening).buffered(10).collect().await;

        let mut load = Self {
            tally: Arc::new(Mutex::new(Tally::new())),
            stop: CancellationToken::new(),
            callers: JoinSet::new(),
        };
        for (index, caller) in opened.into_iter().enumerate() {
            let (url, tally, stop) = (url.to_owned(), load.tally.clone(), load.stop.clone());
            load.callers.spawn(async move {
                // Spread out, so that some calls are running at every moment.
                let mut pause = (2 * PAUSE).mul_f64(index as f64 / SESSIONS as f64);
                while stop.run_until_cancelled(sleep(pause)).await.is_some() {
                    let outcome = caller.call(&url).await;
                    tally.lock().add(index, outcome);
                    pause = 2 * PAUSE;
                }
            });
        }
        load.all_served_again().await;
        load
    }

    /// Waits until every session has had a call served that began after now. Fails on any 404.
    pub async fn all_served_again(&self) {
        let before = self.tally.lock().served_by_session.clone();
        until("every session to be served", || {
            let tally = self.tally.lock();
            assert_eq!(tally.unknown, 0, "a session was lost: {tally}");
            // Two, since one may be running already.
            let mut counts = tally.served_by_session.iter().zip(&before);
            counts.all(|(now, before)| *now >= before + 2)
        })
        .await;
    }

    pub async fn finish(self) -> Tally {
        self.stop.cancel();
        self.callers.join_all().await;
        self.tally.lock().clone()
    }
}

impl Tally {
    fn new() -> Self {
        Self {
            served_by_session: vec![0; SESSIONS],
            unknown: 0,
            unavailable: 0,
            failures: Vec::new(),
        }
    }

    fn add(&mut self, session: usize, outcome: Outcome) {
        match outcome {
            Outcome::Served(_) => self.served_by_session[session] += 1,
            Outcome::Unknown => self.unknown += 1,
            Outcome::Unavailable => self.unavailable += 1,
            Outcome::Failed(cause) => self.failures.push(cause),
        }
    }

    pub fn served(&self) -> usize {
        self.served_by_session.iter().sum()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (served, failed) = (self.served(), self.failures.len());
        let (unknown, unavailable) = (self.unknown, self.unavailable);
        write!(f, "{served} calls served, {unknown} got 404, ")?;
        write!(f, "{unavailable} unavailable, {failed} failed")?;
        match self.failures.first() {
            Some(cause) => write!(f, " (first: {cause})"),
            None => Ok(()),
        }
    }
}
