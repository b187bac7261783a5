use std::{collections::BTreeMap, sync::Arc};

use serde_json::{Map, Value};

use crate::Principal;

/// The user behind a request, as [`AnalyticsLayer::identify`](super::AnalyticsLayer::identify)
/// names them.
///
/// ```
/// use mcp_sessions::analytics::Identity;
///
/// let user = Identity::new("user-1").with_property("plan", "pro").with_group("org", "acme");
/// assert_eq!(user.id(), "user-1");
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Identity {
    id: Arc<str>,
    traits: Option<Arc<Traits>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Traits {
    properties: Map<String, Value>,
    groups: BTreeMap<String, String>,
}

impl Identity {
    /// A user with no properties.
    pub fn new(id: impl Into<Arc<str>>) -> Self {
        let (id, traits) = (id.into(), None);
        Self { id, traits }
    }

    /// Adds a property of the user, such as their plan.
    pub fn with_property(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.traits().properties.insert(name.into(), value.into());
        self
    }

    /// Puts the user in the group `key` of the kind `kind`, such as an organisation.
    pub fn with_group(mut self, kind: impl Into<String>, key: impl Into<String>) -> Self {
        self.traits().groups.insert(kind.into(), key.into());
        self
    }

    fn traits(&mut self) -> &mut Traits {
        Arc::make_mut(self.traits.get_or_insert_default())
    }

    /// The user's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The user's properties, by name.
    pub fn properties(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.traits.iter().flat_map(|traits| &traits.properties)
    }

    /// The user's groups, by kind.
    pub fn groups(&self) -> impl Iterator<Item = (&String, &String)> {
        self.traits.iter().flat_map(|traits| &traits.groups)
    }
}

impl From<Principal> for Identity {
    fn from(principal: Principal) -> Self {
        Self::new(principal.into_shared())
    }
}
