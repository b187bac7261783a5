//! The published clients, servers and conformance suite in `interop/`.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::process::Command;

use super::process::Process;

pub const LEGACY: &str = "2025-11-25";
pub const MODERN: &str = "2026-07-28";

static INSTALLED: LazyLock<PathBuf> = LazyLock::new(|| {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("interop");
    let mut setup = std::process::Command::new(script_path("setup.sh"));
    let setup = setup.arg(&dir).output().unwrap();
    let log = String::from_utf8_lossy(&setup.stderr);
    assert!(setup.status.success(), "interop/setup.sh failed:\n{log}");
    dir
});

fn script_path(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "interop", name]
        .iter()
        .collect()
}

pub fn command(script: &str, args: &[&str]) -> Command {
    let mut command = Command::new(script_path(script));
    command.arg(&*INSTALLED).args(args);
    command
}

fn spawn(script: &str, args: &[&str]) -> Process {
    Process::spawn(&mut command(script, args))
}

/// A descriptor's transport, as JSON, that starts a TypeScript SDK server on stdio.
pub fn stdio_transport() -> Value {
    json!({"type": "stdio", "command": script_path("upstream"), "args": [*INSTALLED, "stdio", "0"]})
}

/// Runs a script to its end and returns its stdout. Clients have timeouts, so only one script runs
/// at a time; the lock is a file's, since tests may be in separate processes.
async fn run_alone(script: &str, args: &[&str]) -> String {
    let turn = File::create(INSTALLED.join(".turn")).unwrap();
    let turn = tokio::task::spawn_blocking(move || turn.lock().map(|()| turn));
    let _turn = turn.await.unwrap().unwrap();

    let mut process = spawn(script, args);
    let status = process.wait().await;
    let stdout = process.stdout.text();
    assert!(status.success(), "{script} {args:?} failed:\n{stdout}");
    stdout
}

/// A TypeScript SDK server on a free port.
pub struct Upstream {
    pub process: Process,
    pub url: String,
}

impl Upstream {
    /// `mode` is `stateful`, `stateless`, `dual`, `widgets` or `everything`.
    pub async fn start(mode: &str) -> Self {
        Self::start_at(mode, 0).await
    }

    pub async fn start_at(mode: &str, port: u16) -> Self {
        let process = spawn("upstream", &[mode, &port.to_string()]);
        let url = format!("http{}", process.stdout.after("listening http").await);
        Self { process, url }
    }
}

/// What one client saw.
#[derive(Debug, Deserialize)]
pub struct Report {
    pub client: String,
    pub negotiated: String,
    pub session_id: Option<String>,
    /// The request headers that reached the server's `headers` tool.
    pub headers_seen: HashMap<String, String>,
}

/// Runs all six clients, and fails unless each passes. `stateful` adds `count` and elicitation.
pub async fn run_clients(url: &str, stateful: bool) -> Vec<Report> {
    let mut args = vec![url];
    args.extend(stateful.then_some("--stateful"));
    let stdout = run_alone("clients", &args).await;
    let parse = |line| serde_json::from_str(line).unwrap();
    let reports: Vec<Report> = stdout.lines().map(parse).collect();
    assert_eq!(reports.len(), 6, "{stdout}");
    reports
}

/// The TypeScript client cancels a call to `slow`, and then calls `echo`.
pub async fn cancel_a_call(url: &str) {
    run_alone("script", &["cancel", url]).await;
}

/// Runs a script of `interop/src/apps`, and returns the JSON that it prints.
pub async fn apps_script(args: &[&str]) -> Value {
    serde_json::from_str(&run_alone("script", args).await).unwrap()
}

/// Microseconds for a call in process on the TypeScript SDK: bare, and with `@posthog/mcp`.
pub async fn posthog_overhead() -> (f64, f64) {
    let stdout = run_alone("script", &["posthog-overhead"]).await;
    let times: HashMap<String, f64> = serde_json::from_str(&stdout).unwrap();
    (times["bare_us"], times["instrumented_us"])
}

/// Runs the conformance suite. For each `scenario check-id` that passed, says how often it did.
pub async fn conformance_passes(url: &str, revision: &str) -> BTreeMap<String, usize> {
    let stdout = run_alone("conformance", &[url, revision]).await;
    let mut passes = BTreeMap::new();
    for check in stdout
        .lines()
        .filter_map(|line| line.strip_suffix(" SUCCESS"))
    {
        *passes.entry(check.to_owned()).or_default() += 1;
    }
    passes
}
