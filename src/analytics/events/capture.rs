use serde_json::{Map, Value};

use super::{
    Outcome,
    redact::{REDACTED, is_secret_key, normalise_key, redact},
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
        self.clean(
            serde_json::from_str::<Value>(message)
                .ok()?
                .get_mut("params")?,
        )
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
        let mut answer: Value = serde_json::from_str(answer).unwrap_or_default();
        let error = match outcome {
            _ if !self.errors => None,
            Outcome::ToolError => {
                let blocks = answer["result"]["content"].as_array().into_iter().flatten();
                let texts: Vec<_> = blocks.filter_map(|block| block["text"].as_str()).collect();
                Some(redact(&texts.join("\n"), MAX_ERROR_BYTES))
            }
            _ => (answer["error"]["message"].as_str()).map(|text| redact(text, MAX_ERROR_BYTES)),
        };
        let result = answer
            .get_mut("result")
            .filter(|_| self.wants_result(method));
        (result.and_then(|result| self.clean(result)), error)
    }

    fn clean(&self, value: &mut Value) -> Option<Value> {
        if let Some(object) = value.as_object_mut() {
            object.retain(|key, _| key != "_meta");
        }
        Some(self.copy(value, MAX_DEPTH, &mut { MAX_VALUE_BYTES })).filter(|v| !v.is_null())
    }

    /// A redacted copy, which spends `budget`.
    fn copy(&self, value: &Value, depth: usize, budget: &mut usize) -> Value {
        let copy = match value {
            Value::Array(_) | Value::Object(_) if depth == 0 => TRUNCATED.into(),
            Value::Array(items) => {
                let mut copies = Vec::new();
                for item in items {
                    if copies.len() == MAX_BREADTH || !spend(budget, 3) {
                        copies.push(TRUNCATED.into());
                        break;
                    }
                    copies.push(self.copy(item, depth - 1, budget));
                }
                return copies.into();
            }
            Value::Object(object) => return self.copy_object(object, depth, budget).into(),
            Value::String(text) => fit(redact(text, MAX_STRING_BYTES.min(*budget)), *budget).into(),
            scalar => scalar.clone(),
        };
        spend(budget, copy.to_string().len());
        copy
    }

    fn copy_object(
        &self,
        object: &Map<String, Value>,
        depth: usize,
        budget: &mut usize,
    ) -> Map<String, Value> {
        let mut copies = Map::new();
        for (key, value) in object {
            let shown = redact(key, MAX_KEY_BYTES);
            if copies.len() == MAX_BREADTH || !spend(budget, json_len(&shown) + 4) {
                copies.insert(TRUNCATED.to_owned(), true.into());
                break;
            }
            let normal = normalise_key(key);
            // Media and embedded resources name their type beside their contents.
            let is_content = match key.as_str() {
                "data" | "blob" => object.contains_key("mimeType") || object.contains_key("uri"),
                "text" => object.contains_key("uri") && !object.contains_key("type"),
                _ => false,
            };
            let is_hidden =
                is_content || is_secret_key(&normal) || self.secret_keys.contains(&normal);
            let copy = match is_hidden {
                true => self.copy(&REDACTED.into(), depth, budget),
                false => self.copy(value, depth - 1, budget),
            };
            copies.insert(shown, copy);
        }
        copies
    }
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
