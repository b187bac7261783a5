use std::time::{Duration, Instant};

use futures_util::future::LocalBoxFuture;

const ROUNDS: usize = 15;
const ROUND: Duration = Duration::from_millis(40);

/// Does something `n` times, and says how long the part that counts took.
pub struct Contender<'a>(Box<dyn FnMut(usize) -> LocalBoxFuture<'a, Duration> + 'a>);

impl<'a> Contender<'a> {
    /// Times `once`.
    pub fn new(mut once: impl AsyncFnMut() + 'a) -> Self {
        Self::timing_itself(async move |times| {
            let start = Instant::now();
            for _ in 0..times {
                once().await;
            }
            start.elapsed()
        })
    }

    pub fn timing_itself(run: impl AsyncFnMut(usize) -> Duration + 'a) -> Self {
        let run = std::rc::Rc::new(tokio::sync::Mutex::new(run));
        Self(Box::new(move |times| {
            let run = run.clone();
            Box::pin(async move { (run.lock().await)(times).await })
        }))
    }
}

/// Each contender's median time in microseconds, over rounds in which they take turns.
pub async fn race<const N: usize>(mut contenders: [Contender<'_>; N]) -> [f64; N] {
    let mut times = [1; N];
    for (contender, times) in contenders.iter_mut().zip(&mut times) {
        let mut elapsed = contender.0(*times).await;
        while elapsed < ROUND / 2 {
            *times = (*times as f64 * ROUND.div_duration_f64(elapsed).min(16.0)) as usize;
            elapsed = contender.0(*times).await;
        }
    }
    let mut samples = [(); N].map(|()| Vec::new());
    for _ in 0..ROUNDS {
        for index in 0..N {
            let elapsed = contenders[index].0(times[index]).await;
            samples[index].push(elapsed.as_secs_f64() * 1e6 / times[index] as f64);
        }
    }
    samples.map(median)
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// Starts a Markdown table, unless the command line names other tables only.
pub fn table(title: &str, columns: &[&str]) -> bool {
    let mut filters = std::env::args()
        .skip(1)
        .filter(|arg| !arg.starts_with('-'))
        .peekable();
    let is_wanted = filters.peek().is_none() || filters.any(|filter| title.contains(&filter));
    if is_wanted {
        println!("\n### {title}\n\n| {} |", columns.join(" | "));
        println!("|{}", "---|".repeat(columns.len()));
    }
    is_wanted
}

pub fn micros(time: f64) -> String {
    match time {
        ..10.0 => format!("{time:.2} µs"),
        ..100.0 => format!("{time:.1} µs"),
        ..10_000.0 => format!("{time:.0} µs"),
        _ => format!("{:.1} ms", time / 1000.0),
    }
}

/// A row of a baseline, ours, and their ratio.
pub fn ratio_row(name: &str, [baseline, ours]: [f64; 2]) {
    let ratio = ours / baseline;
    println!(
        "| {name} | {} | {} | {ratio:.2} |",
        micros(baseline),
        micros(ours)
    );
}

/// Runs `work` on one thread.
pub fn on_one_thread<T>(work: impl Future<Output = T>) -> T {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_all().build().unwrap().block_on(work)
}
