//! PostHog's token: an `Mcp-Session-Id` that carries the handshake, so that no one need store it.
//!
//! It is unsigned. It attributes requests, and must never authorise one.

use std::{borrow::Cow, collections::BTreeMap};

use base64::{
    Engine, alphabet,
    engine::{GeneralPurpose, general_purpose::NO_PAD},
};
use compact_str::CompactString;
use serde::Serialize;

use crate::protocol::json::Raw;

/// Lengths count UTF-16 units, as JavaScript does.
const MAX_TOKEN: usize = 4096;
const MAX_SID: usize = 128;
const MAX_FACT: usize = 200;

/// As lenient as Node's decoder.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::URL_SAFE,
    NO_PAD.with_decode_allow_trailing_bits(true),
);

#[derive(Debug, PartialEq, Serialize)]
pub(super) struct Token {
    #[serde(rename = "sid")]
    pub(super) session_id: String,
    #[serde(rename = "cn", skip_serializing_if = "Option::is_none")]
    pub(super) client_name: Option<CompactString>,
    #[serde(rename = "cv", skip_serializing_if = "Option::is_none")]
    pub(super) client_version: Option<CompactString>,
    #[serde(rename = "pv", skip_serializing_if = "Option::is_none")]
    pub(super) protocol_version: Option<CompactString>,
}

impl Token {
    /// `facts` are the client's name, its version and the protocol version.
    pub(super) fn new(session_id: &str, facts: [Option<&str>; 3]) -> Option<Self> {
        let [client_name, client_version, protocol_version] = facts.map(|fact| {
            let fact = fact.filter(|fact| !fact.is_empty())?;
            Some(cut_units(fact, MAX_FACT).into())
        });
        (!session_id.is_empty()).then(|| Self {
            session_id: session_id.to_owned(),
            client_name,
            client_version,
            protocol_version,
        })
    }

    pub(super) fn encode(&self) -> Option<String> {
        Some(BASE64.encode(serde_json::to_vec(self).ok()?))
    }

    pub(super) fn decode(header: &str) -> Option<Self> {
        let mut text = header.trim_end_matches('=').as_bytes();
        if header.len() > MAX_TOKEN || header.len() - text.len() > 2 {
            return None;
        }
        // A lone last character holds no whole byte.
        if let [whole @ .., last] = text
            && text.len() % 4 == 1
            && (last.is_ascii_alphanumeric() || b"-_".contains(last))
        {
            text = whole;
        }
        let bytes = BASE64.decode(text).ok()?;
        // Most ids are no token, and would be slow to fail as JSON.
        bytes.trim_ascii_start().strip_prefix(b"{")?;
        let json = String::from_utf8_lossy(&bytes);
        // A map, so that the last of a repeated key counts.
        let fields: BTreeMap<Cow<'_, str>, Raw<'_>> = serde_json::from_str(&json).ok()?;
        let text = |key| fields.get(key)?.text();
        let sid = text("sid").filter(|sid| cut_units(sid, MAX_SID).len() == sid.len())?;
        let facts = ["cn", "cv", "pv"].map(text);
        Self::new(&sid, facts.each_ref().map(Option::as_deref))
    }
}

/// At most `max` UTF-16 units of `text`, ending between characters.
fn cut_units(text: &str, max: usize) -> &str {
    // No character has more units than bytes.
    if text.len() <= max {
        return text;
    }
    let mut units = 0;
    let end = text.find(|c: char| {
        units += c.len_utf16();
        units > max
    });
    &text[..end.unwrap_or(text.len())]
}
