//! What we put in a store: versioned, encrypted JSON.
//!
//! Format 1 is the byte 1, a 24-byte random nonce, and the XChaCha20-Poly1305 ciphertext.

use bytes::Bytes;
use chacha20poly1305::{
    KeyInit, XChaCha20Poly1305,
    aead::{Aead, Payload},
};
use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

const FORMAT: u8 = 1;

#[derive(Debug, thiserror::Error)]
pub(crate) enum SealError {
    #[error("the record has format {0}, and this release reads only format {FORMAT}")]
    UnknownFormat(u8),
    #[error("the record was sealed under another key, or is damaged")]
    WrongKey,
    /// Without serde's own words, which could quote the secret contents.
    #[error("the record does not hold what it should")]
    Malformed,
}

/// The SHA-256 of `parts`, each after its length, so that no two lists share one.
pub(crate) fn digest(parts: &[&[u8]]) -> [u8; 32] {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part);
    }
    hash.finalize().0
}

pub(crate) struct Seal(XChaCha20Poly1305);

impl Seal {
    /// `secret` must be random: it is not stretched.
    pub(crate) fn new(secret: &[u8]) -> Self {
        let key = digest(&[b"mcp-sessions seal", secret]);
        Self(XChaCha20Poly1305::new(&key.into()))
    }

    /// Seals `value` so that it opens only at `place`, and cannot be moved to another record.
    pub(crate) fn close(&self, place: &[u8], value: &impl Serialize) -> Result<Bytes, SealError> {
        let json = serde_json::to_vec(value).map_err(|_| SealError::Malformed)?;
        let (nonce, aad): ([u8; 24], _) = (rand::random(), place);
        let sealed = self.0.encrypt(&nonce.into(), Payload { msg: &json, aad });
        let sealed = sealed.map_err(|_| SealError::Malformed)?;
        Ok([&[FORMAT], &nonce[..], &sealed].concat().into())
    }

    pub(crate) fn open<T: DeserializeOwned>(
        &self,
        place: &[u8],
        bytes: &[u8],
    ) -> Result<T, SealError> {
        let (nonce, msg) = match bytes.split_first() {
            Some((&FORMAT, rest)) => rest.split_first_chunk::<24>().ok_or(SealError::WrongKey)?,
            Some((&format, _)) => return Err(SealError::UnknownFormat(format)),
            None => return Err(SealError::WrongKey),
        };
        let json = self
            .0
            .decrypt(&(*nonce).into(), Payload { msg, aad: place });
        serde_json::from_slice(&json.map_err(|_| SealError::WrongKey)?)
            .map_err(|_| SealError::Malformed)
    }
}
