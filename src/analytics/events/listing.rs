//! What a `tools/list` answer says of each tool.

use serde_json::Value;

use crate::protocol::cut;

const MAX_TOOLS: usize = 1000;
const MAX_PARAMETERS: usize = 100;
const MAX_NAME_BYTES: usize = 256;
const MAX_DESCRIPTION_BYTES: usize = 2048;

/// A tool as its server declares it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ListedTool {
    /// Its name.
    pub name: String,
    /// Its description, cut to 2,048 bytes.
    pub description: Option<String>,
    /// Its `_meta.category`.
    pub category: Option<String>,
    /// The names of its first 100 arguments.
    pub parameters: Vec<String>,
}

pub(super) fn tools(answer: &str) -> Vec<ListedTool> {
    let answer: Value = serde_json::from_str(answer).unwrap_or_default();
    let text = |value: &Value, max| Some(cut(value.as_str()?, max).to_owned());
    let tool = |tool: &Value| {
        let parameters = tool["inputSchema"]["properties"]
            .as_object()
            .into_iter()
            .flatten();
        let parameters = parameters.map(|(name, _)| cut(name, MAX_NAME_BYTES).to_owned());
        Some(ListedTool {
            name: text(&tool["name"], MAX_NAME_BYTES)?,
            description: text(&tool["description"], MAX_DESCRIPTION_BYTES),
            category: text(&tool["_meta"]["category"], MAX_NAME_BYTES),
            parameters: parameters.take(MAX_PARAMETERS).collect(),
        })
    };
    let tools = answer["result"]["tools"].as_array().into_iter().flatten();
    tools.filter_map(tool).take(MAX_TOOLS).collect()
}
