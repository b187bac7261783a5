//! The HTTP client for requests that leave the process.

use std::time::Duration;

use bytes::Bytes;
use http_body_util::Full;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};

/// Node and uvicorn close an idle connection after 5 s, which would lose a request sent just then.
const POOL_IDLE_TIMEOUT: Duration = Duration::from_secs(4);
const TCP_KEEPALIVE: Duration = Duration::from_secs(15);

pub(crate) type Client = legacy::Client<HttpsConnector<HttpConnector>, Full<Bytes>>;

/// A pooled client for `http` and `https`, which trusts the system's roots.
pub(crate) fn client(connect_timeout: Duration) -> Result<Client, rustls::Error> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_keepalive(Some(TCP_KEEPALIVE));
    tcp.set_connect_timeout(Some(connect_timeout));

    let connector = HttpsConnectorBuilder::new()
        .with_tls_config(crate::tls::client_config(None)?)
        .https_or_http()
        .enable_http1()
        .wrap_connector(tcp);
    Ok(legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(POOL_IDLE_TIMEOUT)
        .build(connector))
}

/// A URL that is not absolute, or whose scheme is neither `http` nor `https`.
#[derive(Debug, thiserror::Error)]
#[error("expected a full http:// or https:// URL without a user or password")]
#[non_exhaustive]
pub struct InvalidUrl;

pub(crate) fn parse_url(text: &str) -> Result<http::Uri, InvalidUrl> {
    let is_valid = |url: &http::Uri| {
        matches!(url.scheme_str(), Some("http" | "https"))
            && url.authority().is_some_and(|a| !a.as_str().contains('@'))
    };
    text.trim().parse().ok().filter(is_valid).ok_or(InvalidUrl)
}
