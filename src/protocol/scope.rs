//! The part of an app that a layer applies to.

/// A path and all below it, by whole segments. The default is everything.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scope(Option<String>);

impl Scope {
    pub(crate) fn new(path: &str) -> Self {
        let segments = path.trim_matches('/');
        Self((!segments.is_empty()).then(|| format!("/{segments}")))
    }

    pub(crate) fn contains(&self, uri: &http::Uri) -> bool {
        self.0.as_deref().is_none_or(|root| {
            let below = uri.path().strip_prefix(root);
            below.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        })
    }
}
