//! Label values, bounded in number although clients choose them.

use std::{borrow::Borrow, collections::HashSet, hash::Hash};

use crate::analytics::{MessageEvent, Outcome};

/// Stands for every value that was given no room.
pub(super) const OTHER: &str = "_OTHER";

const MAX_CUSTOM_METHODS: usize = 32;
const MAX_NAMES: usize = 400;
const MAX_LISTED: usize = 4096;

const METHODS: [&str; 23] = [
    "completion/complete",
    "initialize",
    "logging/setLevel",
    "notifications/cancelled",
    "notifications/initialized",
    "notifications/progress",
    "notifications/roots/list_changed",
    "ping",
    "prompts/get",
    "prompts/list",
    "resources/list",
    "resources/read",
    "resources/subscribe",
    "resources/templates/list",
    "resources/unsubscribe",
    "server/discover",
    "subscriptions/listen",
    "tasks/cancel",
    "tasks/get",
    "tasks/list",
    "tasks/result",
    "tools/call",
    "tools/list",
];

/// The first `MAX` values to deserve a place. None ever leaves, since exporters keep its series.
#[derive(Debug)]
pub(super) struct Room<T, const MAX: usize>(HashSet<T>);

impl<T, const MAX: usize> Default for Room<T, MAX> {
    fn default() -> Self {
        Self(HashSet::new())
    }
}

impl<T: Hash + Eq, const MAX: usize> Room<T, MAX> {
    /// Says whether `value` has a place, after giving it one if it deserves one and one is free.
    pub(super) fn admit<Q>(&mut self, value: &Q, deserves: bool) -> bool
    where
        T: Borrow<Q>,
        Q: ToOwned<Owned = T> + Hash + Eq + ?Sized,
    {
        self.0.contains(value)
            || (deserves && self.0.len() < MAX && self.0.insert(value.to_owned()))
    }
}

impl<const MAX: usize> Room<String, MAX> {
    pub(super) fn label<'a>(&mut self, value: &'a str, deserves: bool) -> &'a str {
        if self.admit(value, deserves) {
            value
        } else {
            OTHER
        }
    }
}

/// Whether the server has shown that it knows what the message names. It accepts any notification,
/// and the TypeScript and Python servers answer an unknown tool with a tool error.
pub(super) fn was_served(message: &MessageEvent) -> bool {
    message.request_id.is_some() && matches!(message.outcome, Outcome::Ok | Outcome::InputRequired)
}

/// The methods, tools and prompts that the server really has.
#[derive(Debug, Default)]
pub(super) struct Operations {
    custom_methods: Room<String, MAX_CUSTOM_METHODS>,
    names: Room<String, MAX_NAMES>,
    /// Apart from `names`, so that a tool which nobody calls takes no place there.
    listed: Room<String, MAX_LISTED>,
}

impl Operations {
    /// The labels for a message's method, and for its tool or prompt. A URI is never one.
    pub(super) fn labels<'a>(&mut self, message: &'a MessageEvent) -> (&'a str, Option<&'a str>) {
        for tool in &message.listed_tools {
            self.listed.admit(tool.name.as_str(), true);
        }
        let (method, served) = (message.method.as_str(), was_served(message));
        if !METHODS.contains(&method) {
            return (self.custom_methods.label(method, served), None);
        }
        let name = message.name.as_deref().and_then(|name| {
            let is_real = match method {
                "tools/call" => served || self.listed.admit(name, false),
                "prompts/get" => served,
                _ => return None,
            };
            Some(self.names.label(name, is_real))
        });
        (method, name)
    }
}
