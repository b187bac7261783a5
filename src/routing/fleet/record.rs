//! A session as it is stored. This is format 1, which every later release must open.
//!
//! All of it is sealed under a key derived from the session's id, which the store never sees.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::membership::Replica;
use crate::{
    routing::{
        Handshake, Owner, Principal,
        id::SessionId,
        values::{Shelf, Values},
    },
    seal::{Seal, SealError, digest},
    store::{Head, Key, Kind, Record, Tag},
};

#[derive(Serialize, Deserialize)]
pub(super) struct Stored {
    pub(super) handshake: Handshake,
    pub(super) owner: Option<Owner>,
    /// Absent if the session is portable.
    pub(super) pinned: Option<Pinned>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Pinned {
    pub(super) home: Replica,
    pub(super) inner_id: Option<Vec<u8>>,
    /// The message that a restore begins with.
    pub(super) initialize: Option<Box<str>>,
}

pub(super) fn key(id: &SessionId) -> Key {
    let (kind, tag) = (Kind::Session, Sha256::digest(id.as_bytes()).0);
    Key { kind, tag }
}

pub(super) fn holder(principal: &Principal) -> Tag {
    digest(&[b"principal", principal.as_str().as_bytes()])
}

impl Stored {
    pub(super) fn head(&self, id: &SessionId) -> Result<Head, SealError> {
        Ok(Head {
            holder: self.owner.as_ref().and_then(Owner::principal).map(holder),
            body: Seal::new(id.as_bytes()).close(&[], self)?,
        })
    }

    pub(super) fn open(id: &SessionId, record: &Record) -> Result<(Self, Values), SealError> {
        let seal = Seal::new(id.as_bytes());
        let stored = seal.open(&[], &record.head.body)?;
        let mut values = Values::default();
        for (tag, sealed) in &record.fields {
            let (shelf, key, text): (Shelf, String, String) = seal.open(tag, sealed)?;
            values.put(shelf, &key, Some(&text));
        }
        Ok((stored, values))
    }
}

/// The field that holds one value, and what to put there.
pub(super) fn field(
    id: &SessionId,
    shelf: Shelf,
    key: &str,
    text: Option<&str>,
) -> Result<(Tag, Option<Bytes>), SealError> {
    let shelf_name: &[u8] = match shelf {
        Shelf::User => b"user",
        Shelf::Journal => b"journal",
    };
    let tag = digest(&[shelf_name, id.as_bytes(), key.as_bytes()]);
    let sealed = text.map(|text| Seal::new(id.as_bytes()).close(&tag, &(shelf, key, text)));
    Ok((tag, sealed.transpose()?))
}
