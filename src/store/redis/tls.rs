//! TLS that neither needs nor installs a process-wide crypto provider.

use std::{io, sync::Arc};

use rustls::pki_types::{CertificateDer, ServerName};
use tokio::{net::TcpStream, task::spawn_blocking};
use tokio_rustls::{TlsConnector, client::TlsStream};

/// Verifies the server against `roots`, or else the system's.
pub(super) async fn secure(
    socket: TcpStream,
    host: &str,
    roots: Option<Vec<CertificateDer<'static>>>,
) -> io::Result<TlsStream<TcpStream>> {
    let config = spawn_blocking(|| crate::tls::client_config(roots))
        .await?
        .map_err(io::Error::other)?;
    let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
    TlsConnector::from(Arc::new(config))
        .connect(name, socket)
        .await
}
