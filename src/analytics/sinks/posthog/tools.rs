//! What the server's listings have said of its tools.

use std::collections::HashMap;

use serde_json::Value;

use crate::analytics::ListedTool;

const MAX_TOOLS: usize = 1000;
const MAX_INPUT_KEYS: usize = 20;

#[derive(Default)]
pub(super) struct Tools(HashMap<String, ListedTool>);

impl Tools {
    pub(super) fn learn(&mut self, listed: &[ListedTool]) {
        // Starting again lets the tools of today replace those that are gone.
        let new = listed.iter().filter(|tool| self.get(&tool.name).is_none());
        if self.0.len() + new.count() > MAX_TOOLS {
            self.0.clear();
        }
        let listed = listed.iter().take(MAX_TOOLS);
        (self.0).extend(listed.map(|tool| (tool.name.clone(), tool.clone())));
    }

    pub(super) fn get(&self, name: &str) -> Option<&ListedTool> {
        self.0.get(name)
    }
}

/// The names of a call's arguments. One that the tool does not declare may itself be data.
pub(super) fn input_keys<'a>(params: &'a Value, tool: Option<&ListedTool>) -> Vec<&'a str> {
    let arguments = params["arguments"].as_object().into_iter().flatten();
    let (mut keys, undeclared): (Vec<_>, Vec<_>) = arguments
        .map(|(key, _)| key.as_str())
        .partition(|key| tool.is_some_and(|tool| tool.parameters.iter().any(|name| name == key)));
    keys.sort_unstable();
    keys.extend(undeclared.first().map(|_| "[redacted]"));
    keys.truncate(MAX_INPUT_KEYS);
    keys
}
