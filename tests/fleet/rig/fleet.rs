//! Gateway processes on one store, each at an address that it keeps across restarts.

use futures_util::future::join_all;

use super::backend::Backend;
use crate::support::databases::{Database, Port};
use crate::support::example::Example;

/// The header that names a request's `Principal`.
pub const USER: &str = "x-user";

pub struct Fleet {
    pub replicas: Vec<Replica>,
    pub database: Database,
}

impl Fleet {
    /// Starts three replicas together, on an empty store. Each tells the upstream its index.
    pub async fn start(backend: Backend, upstream: &str, flags: &[&str]) -> Self {
        let database = backend.start().await;
        let replicas = join_all((0..3).map(async |index| {
            let port = Port::reserve();
            let (store, url) = (database.url(), format!("http://{}/mcp", address(&port)));
            let own = [
                "--store",
                &store,
                "--advertise",
                &url,
                "--user-header",
                USER,
            ];
            let upstream = format!("{upstream}?replica={index}");
            Replica::start(port, &upstream, &[&own, flags].concat()).await
        }));
        let replicas = replicas.await;
        Self { replicas, database }
    }

    pub fn url(&self, index: usize) -> &str {
        &self.replicas[index].gateway.url
    }

    pub fn urls(&self) -> Vec<String> {
        let urls = self.replicas.iter().map(|replica| &replica.gateway.url);
        urls.cloned().collect()
    }
}

pub struct Replica {
    pub gateway: Example,
    port: Port,
    upstream: String,
    flags: Vec<String>,
}

impl Replica {
    pub async fn start(port: Port, upstream: &str, flags: &[&str]) -> Self {
        Self {
            gateway: Example::gateway_at(&address(&port), upstream, flags).await,
            port,
            upstream: upstream.to_owned(),
            flags: flags.iter().map(|&flag| flag.to_owned()).collect(),
        }
    }

    pub async fn signal(&self, name: &str) {
        self.gateway.process.signal(name).await;
    }

    /// Sends SIGTERM, and waits for a clean exit.
    pub async fn stop(&mut self) {
        self.signal("TERM").await;
        assert!(self.gateway.process.wait().await.success());
    }

    pub async fn kill(&mut self) {
        self.signal("KILL").await;
        self.gateway.process.wait().await;
    }

    /// Starts a new process in the place of one that has exited.
    pub async fn start_again(&mut self) {
        let flags: Vec<_> = self.flags.iter().map(String::as_str).collect();
        self.gateway = Example::gateway_at(&address(&self.port), &self.upstream, &flags).await;
    }
}

fn address(port: &Port) -> String {
    format!("127.0.0.1:{}", port.number)
}
