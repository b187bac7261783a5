//! TLS that neither needs nor installs a process-wide crypto provider.

use std::{io, sync::Arc};

use rustls::{
    ClientConfig, RootCertStore,
    crypto::{CryptoProvider, ring},
    pki_types::{CertificateDer, ServerName},
};
use tokio::{net::TcpStream, task::spawn_blocking};
use tokio_rustls::{TlsConnector, client::TlsStream};

/// Verifies the server against `roots`, or else the system's.
pub(super) async fn secure(
    socket: TcpStream,
    host: &str,
    roots: Option<Vec<CertificateDer<'static>>>,
) -> io::Result<TlsStream<TcpStream>> {
    let mut trusted = RootCertStore::empty();
    trusted.add_parsable_certificates(match roots {
        Some(roots) => roots,
        None => {
            spawn_blocking(rustls_native_certs::load_native_certs)
                .await?
                .certs
        }
    });
    let provider = CryptoProvider::get_default().cloned();
    #[allow(deprecated, reason = "ring lacks only post-quantum key exchange")]
    let provider = provider.unwrap_or_else(|| Arc::new(ring::default_provider()));
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .with_root_certificates(trusted)
        .with_no_client_auth();
    let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
    TlsConnector::from(Arc::new(config))
        .connect(name, socket)
        .await
}
