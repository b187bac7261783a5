use serde_json::{Map, Value};

use super::{
    Outcome,
    redact::{REDACTED, is_secret_key, normalise_key, redact},
};
use crate::{
    analytics::conversations::{Members, items},
    protocol::json::decode_string,
};

const MAX_STRING_BYTES: usize = 32 << 10;
const MAX_KEY_BYTES: usize = 256;
const MAX_ERROR_BYTES: usize = 2048;
const MAX_DEPTH: usize = 10;
const MAX_BREADTH: usize = 100;
/// For the arguments, and again for the result, as JSON.
const MAX_VALUE_BYTES: usize = 45_000;

const TRUNCATED: &str = "[truncated]";

/// Which of a message's contents its event may hold. By default, none.
///
/// What is captured is capped, and secrets in it are redacted by their key (`password`, `api_key`,
/// ...) and by their shape (JWTs, private keys, URL credentials, well-known key prefixes). That is
/// a best effort: personal data and unfamiliar secrets pass. Use
/// [`edit_event`](crate::AnalyticsLayer::edit_event) for rules of your own.
///
/// ```
/// use mcp_sessions::{AnalyticsLayer, analytics::Capture};
///
/// let capture = Capture::new().arguments().errors().redact_key("date_of_birth");
/// let analytics = AnalyticsLayer::new().capture(capture);
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Capture {
    pub(crate) arguments: bool,
    results: bool,
    errors: bool,
    secret_keys: Vec<String>,
}

impl Capture {
    /// Captures nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Captures a message's `params`, but not their `_meta`.
    pub fn arguments(mut self) -> Self {
        self.arguments = true;
        self
    }

    /// Captures results, but never a resource's contents or binary data.
    pub fn results(mut self) -> Self {
        self.results = true;
        self
    }

    /// Captures the message of a JSON-RPC error, and the text of a tool's error.
    pub fn errors(mut self) -> Self {
        self.errors = true;
        self
    }

    /// Also redacts whatever is under this key, in any case and with any punctuation.
    pub fn redact_key(mut self, key: &str) -> Self {
        self.secret_keys.push(normalise_key(key));
        self
    }

    fn wants_result(&self, method: &str) -> bool {
        self.results && method != "resources/read"
    }

    pub(super) fn wants_answer(&self, method: &str, outcome: Outcome) -> bool {
        self.wants_result(method) || (self.errors && outcome != Outcome::Ok)
    }

    pub(super) fn of_request(&self, message: &str) -> Option<Value> {
        self.clean(Members::parse(message)?.get("params")?)
    }

    /// The result and the error's text.
    pub(super) fn of_answer(
        &self,
        method: &str,
        outcome: Outcome,
        answer: &str,
    ) -> (Option<Value>, Option<String>) {
        if !self.wants_answer(method, outcome) {
            return (None, None);
        }
        let answer = Members::parse(answer).unwrap_or_default();
        let error = match outcome {
            _ if !self.errors => None,
            Outcome::ToolError => Some(tool_error(&answer).unwrap_or_default()),
            _ => text_of(answer.get("error"), "message"),
        };
        let error = error.map(|text| redact(&text, MAX_ERROR_BYTES));
        let result = answer.get("result").filter(|_| self.wants_result(method));
        (result.and_then(|result| self.clean(result)), error)
    }

    fn clean(&self, json: &str) -> Option<Value> {
        Some(self.copy(json, MAX_DEPTH, &mut { MAX_VALUE_BYTES })).filter(|v| !v.is_null())
    }

    /// A redacted copy, which spends `budget`. It reads the text one level at a time, since a whole
    /// tree can take a hundred times its text, and be too deep to build.
    fn copy(&self, json: &str, depth: usize, budget: &mut usize) -> Value {
        let copy: Value = if json.starts_with(['[', '{']) && depth == 0 {
            TRUNCATED.into()
        } else if let Some(text) = decode_string(json) {
            fit(redact(&text, MAX_STRING_BYTES.min(*budget)), *budget).into()
        } else if let Some(items) = items(json) {
            return self.copy_array(&items, depth, budget).into();
        } else if let Some(mut object) = Members::parse(json) {
            object.retain(|key| key != "_meta");
            return self.copy_object(&object, depth, budget).into();
        } else {
            serde_json::from_str(json).unwrap_or_else(|_| TRUNCATED.into())
        };
        spend(budget, copy.to_string().len());
        copy
    }

    fn copy_array(&self, items: &[&str], depth: usize, budget: &mut usize) -> Vec<Value> {
        let mut copies = Vec::new();
        for item in items {
            if copies.len() == MAX_BREADTH || !spend(budget, 3) {
                copies.push(TRUNCATED.into());
                break;
            }
            copies.push(self.copy(item, depth - 1, budget));
        }
        copies
    }

    fn copy_object(
        &self,
        object: &Members<'_>,
        depth: usize,
        budget: &mut usize,
    ) -> Map<String, Value> {
        let [has_media_type, has_uri, has_type] =
            ["mimeType", "uri", "type"].map(|key| object.get(key).is_some());
        let mut copies = Map::new();
        for (key, json) in object.iter() {
            let shown = redact(key, MAX_KEY_BYTES);
            if copies.len() == MAX_BREADTH || !spend(budget, json_len(&shown) + 4) {
                copies.insert(TRUNCATED.to_owned(), true.into());
                break;
            }
            let normal = normalise_key(key);
            // Media and embedded resources name their type beside their contents.
            let is_content = match key {
                "data" | "blob" => has_media_type || has_uri,
                "text" => has_uri && !has_type,
                _ => false,
            };
            let is_hidden =
                is_content || is_secret_key(&normal) || self.secret_keys.contains(&normal);
            let copy = match is_hidden {
                true => self.copy(&Value::from(REDACTED).to_string(), depth, budget),
                false => self.copy(json, depth - 1, budget),
            };
            copies.insert(shown, copy);
        }
        copies
    }
}

fn text_of(object: Option<&str>, key: &str) -> Option<String> {
    Some(Members::parse(object?)?.text(key)?.into_owned())
}

/// The text blocks of a result, a line each.
fn tool_error(answer: &Members<'_>) -> Option<String> {
    let result = answer.object("result")?;
    let blocks = items(result.get("content")?)?.into_iter();
    let texts: Vec<_> = blocks
        .filter_map(|block| text_of(Some(block), "text"))
        .collect();
    Some(texts.join("\n"))
}

/// Says whether there was that much left.
fn spend(budget: &mut usize, bytes: usize) -> bool {
    let had_enough = *budget >= bytes;
    *budget = budget.saturating_sub(bytes);
    had_enough
}

fn json_len(text: &str) -> usize {
    Value::from(text).to_string().len()
}

/// Escapes can make a text up to six times as long in JSON.
fn fit(mut text: String, budget: usize) -> String {
    while json_len(&text) > budget.max(2) + 2 {
        text.truncate(text.floor_char_boundary(text.len() / 2));
    }
    text
}
