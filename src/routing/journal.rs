//! What a client has set up in the inner service, so that a restore can set it up again.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{state::State, values::Shelf};
use crate::protocol::{Message, Scan, batch_members};

const MAX_HANDSHAKE_BYTES: usize = 16 << 10;
const MAX_SUBSCRIPTIONS: usize = 256;
const MAX_URI_BYTES: usize = 2 << 10;

const LEVEL: &str = "level";
const SUBSCRIPTION: &str = "uri ";
/// Set once something went unrecorded. To restore part of a session would be to mislead its client.
const INCOMPLETE: &str = "incomplete";

const LEVELS: [&str; 8] = [
    "debug",
    "info",
    "notice",
    "warning",
    "error",
    "critical",
    "alert",
    "emergency",
];

type Journal = BTreeMap<Box<str>, Box<str>>;

/// The `initialize` message as the client wrote it, if it is small enough to keep.
pub(super) fn handshake(body: &[u8], scan: &Scan) -> Option<Box<str>> {
    let mut text = str::from_utf8(body).ok()?;
    if let Some(members) = batch_members(text) {
        let index = scan.messages().iter().position(|m| m.is("initialize"))?;
        text = members.ok()?.get(index)?.get();
    }
    (text.len() <= MAX_HANDSHAKE_BYTES).then(|| text.into())
}

pub(super) fn concerns(message: &Message) -> bool {
    let methods = [
        "logging/setLevel",
        "resources/subscribe",
        "resources/unsubscribe",
    ];
    methods.iter().any(|method| message.is(method))
}

/// Notes what a restore would have to replay, if the session can be restored. The inner service
/// has made these changes, so they are kept here even while the store is down.
pub(super) fn record(state: &mut State, messages: &[Message]) {
    let Some(extra) = state
        .extra
        .as_mut()
        .filter(|extra| extra.initialize.is_some())
    else {
        return;
    };
    for message in messages {
        let journal = extra.values.shelf(Shelf::Journal);
        if let Some((key, text)) = change(journal, message)
            && journal.get(&*key).map(AsRef::as_ref) != text
        {
            extra.values.put(Shelf::Journal, &key, text);
            if let Some(link) = &mut state.link {
                link.unwritten.insert(key.into());
            }
        }
    }
}

/// The key that `message` sets or removes, and its new value.
fn change<'a>(journal: &Journal, message: &'a Message) -> Option<(String, Option<&'a str>)> {
    let details = message.details();
    if message.is("logging/setLevel") {
        let level = details
            .level
            .as_deref()
            .filter(|level| LEVELS.contains(level))?;
        return Some((LEVEL.to_owned(), Some(level)));
    }
    let uri = details.uri.as_deref()?;
    let key = format!("{SUBSCRIPTION}{uri}");
    match (message.method.as_deref()?, journal.contains_key(&*key)) {
        ("resources/unsubscribe", true) => Some((key, None)),
        ("resources/subscribe", false) => {
            let has_room = subscriptions(journal).count() < MAX_SUBSCRIPTIONS;
            let fits = has_room && uri.len() <= MAX_URI_BYTES;
            Some((if fits { key } else { INCOMPLETE.to_owned() }, Some("")))
        }
        _ => None,
    }
}

fn subscriptions(journal: &Journal) -> impl Iterator<Item = &str> {
    journal
        .keys()
        .filter_map(|key| key.strip_prefix(SUBSCRIPTION))
}

/// The messages that follow `initialize`, or `None` if some were not recorded.
pub(super) fn replay(journal: &Journal) -> Option<Vec<Value>> {
    let level = journal
        .get(LEVEL)
        .map(|level| ("logging/setLevel", json!({"level": level})));
    let uris = subscriptions(journal).map(|uri| ("resources/subscribe", json!({"uri": uri})));
    let requests = level
        .into_iter()
        .chain(uris)
        .enumerate()
        .map(|(index, (method, params))| {
            let id = format!("mcp-sessions-{index}");
            json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
        });
    let initialized = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    (!journal.contains_key(INCOMPLETE)).then(|| [initialized].into_iter().chain(requests).collect())
}
