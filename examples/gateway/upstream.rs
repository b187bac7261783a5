//! The upstream's endpoint, and where under it each request goes.

use std::str::FromStr;

use http::Uri;
use tower::BoxError;

#[derive(Clone)]
pub struct Upstream(Uri);

impl FromStr for Upstream {
    type Err = BoxError;

    fn from_str(url: &str) -> Result<Self, BoxError> {
        let uri: Uri = url.parse()?;
        if uri.scheme_str() != Some("http") {
            return Err("expected a URL that starts with http://".into());
        }
        Ok(Self(uri))
    }
}

impl Upstream {
    /// The upstream URI for `below`, a request's URI without its `/mcp`. `None` if that would
    /// lead out of the endpoint.
    pub fn resolve(&self, below: &Uri) -> Option<Uri> {
        let mut target = match below.path() {
            "/" => self.0.path().to_owned(),
            path if climbs(path) => return None,
            path => format!("{}{path}", self.0.path().trim_end_matches('/')),
        };
        let queries = [self.0.query(), below.query()].into_iter().flatten();
        for (separator, query) in ['?', '&'].into_iter().zip(queries) {
            target.push(separator);
            target.push_str(query);
        }
        let mut parts = self.0.clone().into_parts();
        parts.path_and_query = Some(target.parse().ok()?);
        Uri::from_parts(parts).ok()
    }
}

/// Servers differ on escapes and separators, so `..` is refused wherever it is and however spelt.
fn climbs(path: &str) -> bool {
    path.to_ascii_lowercase().replace("%2e", ".").contains("..")
}
