//! Which browser origins may call. MCP requires the check, against DNS rebinding.

use std::net::IpAddr;

use http::{HeaderMap, Uri, header::ORIGIN};

/// An entry of `allow_origins` that is not an origin.
#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not an origin: expected a scheme, a host and no path, as in https://example.com")]
pub struct InvalidOrigin(String);

#[derive(Clone, Debug, Default)]
pub(crate) struct AllowedOrigins {
    any: bool,
    opaque: bool,
    listed: Vec<Origin>,
}

#[derive(Clone, Debug, PartialEq)]
struct Origin {
    scheme: String,
    host: String,
    port: Option<u16>,
}

impl Origin {
    fn parse(text: &[u8]) -> Option<Self> {
        let uri = Uri::try_from(text.to_ascii_lowercase()).ok()?;
        let (scheme, authority) = (uri.scheme_str()?, uri.authority()?);
        let default_port = match scheme {
            "http" => Some(80),
            "https" => Some(443),
            _ => None,
        };
        let is_bare = uri.path() == "/" && uri.query().is_none();
        (is_bare && !authority.as_str().contains(['@', '*'])).then(|| Self {
            scheme: scheme.to_owned(),
            host: authority.host().to_owned(),
            port: authority.port_u16().or(default_port),
        })
    }

    fn is_loopback(&self) -> bool {
        let address = self.host.trim_matches(['[', ']']).parse::<IpAddr>();
        self.host == "localhost" || address.is_ok_and(|address| address.is_loopback())
    }
}

impl AllowedOrigins {
    pub(crate) fn add(&mut self, origin: &str) -> Result<(), InvalidOrigin> {
        match origin.trim() {
            "*" => self.any = true,
            "null" => self.opaque = true,
            text => self.listed.push(
                Origin::parse(text.as_bytes()).ok_or_else(|| InvalidOrigin(origin.to_owned()))?,
            ),
        }
        Ok(())
    }

    pub(crate) fn admit(&self, headers: &HeaderMap) -> bool {
        headers.get_all(ORIGIN).iter().all(|value| {
            self.any
                || (self.opaque && value == "null")
                || Origin::parse(value.as_bytes())
                    .is_some_and(|origin| origin.is_loopback() || self.listed.contains(&origin))
        })
    }
}
