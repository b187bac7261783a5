//! A child process whose output is captured, and which dies with its test.

use std::process::{ExitStatus, Stdio};

use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::watch;

use super::within;

pub struct Process {
    child: Child,
    pub stdout: Output,
    pub stderr: Output,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        let stdout = Output::capture(child.stdout.take().unwrap());
        let stderr = Output::capture(child.stderr.take().unwrap());
        Self {
            child,
            stdout,
            stderr,
        }
    }

    /// Sends a signal by name, such as `TERM`.
    pub async fn signal(&self, name: &str) {
        let pid = self.child.id().expect("the process has exited");
        let kill = format!("kill -s {name} {pid}");
        let status = Command::new("sh").args(["-c", &kill]).status().await;
        assert!(status.unwrap().success(), "`{kill}` failed");
    }

    /// Waits for the process to exit and for the last of its output.
    pub async fn wait(&mut self) -> ExitStatus {
        within("a process to exit", async {
            self.stdout.end().await;
            self.stderr.end().await;
            self.child.wait().await.unwrap()
        })
        .await
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- a child's stderr:\n{}", self.stderr.text());
        }
    }
}

/// The lines that a process has written to one of its streams.
pub struct Output(watch::Receiver<Vec<String>>);

impl Output {
    fn capture(stream: impl AsyncRead + Send + Unpin + 'static) -> Self {
        let (sender, receiver) = watch::channel(Vec::new());
        tokio::spawn(async move {
            let mut lines = BufReader::new(stream).lines();
            while let Ok(Some(line)) = lines.next_line().await {
                sender.send_modify(|lines| lines.push(line));
            }
        });
        Self(receiver)
    }

    /// Everything so far.
    pub fn text(&self) -> String {
        self.0.borrow().join("\n")
    }

    /// Waits for the first line that contains `marker`, and returns what follows it.
    pub async fn after(&self, marker: &str) -> String {
        let find = |lines: &[String]| {
            let mut lines = lines.iter();
            lines.find_map(|line| Some(line.split_once(marker)?.1.to_owned()))
        };
        let mut receiver = self.0.clone();
        let lines = within(marker, receiver.wait_for(|lines| find(lines).is_some())).await;
        let found = lines.ok().and_then(|lines| find(&lines));
        found.unwrap_or_else(|| panic!("the process never wrote {marker:?}"))
    }

    async fn end(&mut self) {
        while self.0.changed().await.is_ok() {}
    }
}
