//! TLS for connections that we open.

use std::sync::Arc;

use rustls::{
    ClientConfig, RootCertStore,
    crypto::{CryptoProvider, aws_lc_rs},
    pki_types::CertificateDer,
};

/// Verifies servers against `roots`, or else the system's, which this reads from disk. A system
/// with none can still speak plain text.
pub(crate) fn client_config(
    roots: Option<Vec<CertificateDer<'static>>>,
) -> Result<ClientConfig, rustls::Error> {
    let mut trusted = RootCertStore::empty();
    trusted.add_parsable_certificates(
        roots.unwrap_or_else(|| rustls_native_certs::load_native_certs().certs),
    );
    // Named, because rustls panics over its default if the program enables two providers.
    let provider = CryptoProvider::get_default().cloned();
    let provider = provider.unwrap_or_else(|| Arc::new(aws_lc_rs::default_provider()));
    let config =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    Ok(config.with_root_certificates(trusted).with_no_client_auth())
}
