//! One shared connection, replaced by the first call that needs it.
//!
//! The redis crate's `ConnectionManager` reconnects only after a call has failed, and its TLS
//! panics in a build with two crypto providers. So we open the socket ourselves.

use std::{io, sync::Arc, time::Duration};

use redis::{
    AsyncConnectionConfig, ConnectionAddr, ConnectionInfo, FromRedisValue, RedisResult,
    ScriptInvocation, aio::MultiplexedConnection,
};
use rustls::pki_types::CertificateDer;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    sync::Mutex,
    time::timeout,
};
use tokio_util::task::AbortOnDropHandle;

use super::tls;

/// Under the routing layer's deadline, so that we see a silent connection fail and give it up.
const PATIENCE: Duration = Duration::from_millis(1250);

pub(super) struct Link {
    pub(super) info: ConnectionInfo,
    /// `None` stands for the system's.
    roots: Option<Vec<CertificateDer<'static>>>,
    current: Mutex<Option<Arc<Connection>>>,
}

struct Connection {
    sender: MultiplexedConnection,
    /// Finishes when the server hangs up.
    driver: AbortOnDropHandle<()>,
}

impl Link {
    pub(super) fn new(info: ConnectionInfo, roots: Option<Vec<CertificateDer<'static>>>) -> Self {
        Self {
            info,
            roots,
            current: Mutex::default(),
        }
    }

    /// Never sends twice a script that may have run.
    pub(super) async fn run<T: FromRedisValue>(
        &self,
        call: &ScriptInvocation<'_>,
    ) -> RedisResult<T> {
        let connection = self.connection().await?;
        let outcome = call.invoke_async(&mut connection.sender.clone()).await;
        // Any error counts: after a failover, the old primary answers READONLY. If the lock is
        // taken and the connection is still current, its next error gives it up.
        if outcome.is_err()
            && let Ok(mut current) = self.current.try_lock()
        {
            current.take_if(|current| Arc::ptr_eq(current, &connection));
        }
        outcome
    }

    async fn connection(&self) -> RedisResult<Arc<Connection>> {
        let mut current = self.current.lock().await;
        if let Some(open) = current.as_ref().filter(|c| !c.driver.is_finished()) {
            return Ok(open.clone());
        }
        let opened = timeout(PATIENCE, self.connect()).await;
        let opened = opened.map_err(io::Error::from)??;
        Ok(current.insert(Arc::new(opened)).clone())
    }

    async fn connect(&self) -> RedisResult<Connection> {
        match self.info.addr() {
            ConnectionAddr::Tcp(host, port) => self.greet(dial(host, *port).await?).await,
            ConnectionAddr::TcpTls { host, port, .. } => {
                let socket = dial(host, *port).await?;
                self.greet(tls::secure(socket, host, self.roots.clone()).await?)
                    .await
            }
            _ => Err(io::Error::from(io::ErrorKind::Unsupported).into()),
        }
    }

    async fn greet<S>(&self, socket: S) -> RedisResult<Connection>
    where
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        let config = AsyncConnectionConfig::new().set_response_timeout(Some(PATIENCE));
        let settings = self.info.redis_settings();
        let (sender, driver) =
            MultiplexedConnection::new_with_config(settings, socket, config).await?;
        let driver = AbortOnDropHandle::new(tokio::spawn(driver));
        Ok(Connection { sender, driver })
    }
}

async fn dial(host: &str, port: u16) -> io::Result<TcpStream> {
    let socket = TcpStream::connect((host, port)).await?;
    socket.set_nodelay(true)?;
    Ok(socket)
}
