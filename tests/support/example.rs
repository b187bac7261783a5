//! Builds and runs the examples.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde_json::Value;
use tokio::process::Command;

use super::process::Process;

/// Each example's executable. `cargo test --test NAME` builds none, so cargo is asked here.
static EXECUTABLES: LazyLock<HashMap<String, String>> = LazyLock::new(|| {
    let mut cargo = std::process::Command::new(env!("CARGO"));
    // Cargo sets these for a test. Build scripts watch them, and would have everything rebuilt.
    let variables = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    for name in
        variables.filter(|n| n.starts_with("CARGO_PKG_") || n.starts_with("CARGO_MANIFEST_"))
    {
        cargo.env_remove(name);
    }
    let build = cargo
        .args(["build", "--examples", "--all-features"])
        .args((!cfg!(debug_assertions)).then_some("--release"))
        .arg("--message-format=json-render-diagnostics")
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .unwrap();
    let log = String::from_utf8_lossy(&build.stderr);
    assert!(build.status.success(), "the examples do not build:\n{log}");
    let executable = |message: Value| {
        let name = message["target"]["name"].as_str()?;
        Some((name.to_owned(), message["executable"].as_str()?.to_owned()))
    };
    serde_json::Deserializer::from_slice(&build.stdout)
        .into_iter()
        .filter_map(|message| executable(message.unwrap()))
        .collect()
});

pub fn command(name: &str) -> Command {
    Command::new(&EXECUTABLES[name])
}

pub fn spawn(name: &str, args: &[&str]) -> Process {
    Process::spawn(command(name).args(args))
}

/// Runs an example to its end, and fails unless it prints each of `expected`, in order.
pub async fn assert_prints(name: &str, expected: &[&str]) {
    let mut process = spawn(name, &[]);
    assert!(process.wait().await.success());

    let stdout = process.stdout.text();
    let mut rest = stdout.as_str();
    for expected in expected {
        let found = rest.split_once(expected);
        (_, rest) = found.unwrap_or_else(|| panic!("no {expected:?} in its place:\n{stdout}"));
    }
}

/// An example that is listening on a free port.
pub struct Example {
    pub process: Process,
    /// `http://ADDR`
    pub base: String,
    /// `http://ADDR/mcp`
    pub url: String,
}

impl Example {
    /// Starts an example that takes its address as its only argument.
    pub async fn server(name: &str) -> Self {
        Self::start(name, &["127.0.0.1:0"]).await
    }

    /// Like `server`, with only these variables, so that none of the test's can redirect it.
    pub async fn server_with_env(name: &str, variables: &[(&str, &str)]) -> Self {
        let mut command = command(name);
        command.env_clear().envs(variables.iter().copied());
        Self::listening(Process::spawn(command.arg("127.0.0.1:0"))).await
    }

    pub async fn gateway(upstream: &str, flags: &[&str]) -> Self {
        Self::gateway_at("127.0.0.1:0", upstream, flags).await
    }

    pub async fn gateway_at(address: &str, upstream: &str, flags: &[&str]) -> Self {
        let required = ["--listen", address, "--upstream", upstream];
        Self::start("gateway", &[&required, flags].concat()).await
    }

    pub async fn start(name: &str, args: &[&str]) -> Self {
        Self::listening(spawn(name, args)).await
    }

    /// Sends a signal, waits for a clean exit, and returns the JSON lines of stdout.
    pub async fn stop(mut self, signal: &str) -> Vec<Value> {
        self.process.signal(signal).await;
        assert!(self.process.wait().await.success());
        let stdout = self.process.stdout.text();
        let parse = |line| serde_json::from_str(line).unwrap();
        stdout.lines().map(parse).collect()
    }

    async fn listening(process: Process) -> Self {
        let base = process.stderr.after("listening on ").await;
        let url = format!("{base}/mcp");
        Self { process, base, url }
    }
}
