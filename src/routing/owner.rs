//! Whose request this is.

use std::{fmt, sync::Arc};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD_INDIFFERENT as BASE64};
use compact_str::CompactString;
use http::{HeaderMap, header::AUTHORIZATION};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::protocol::{
    headers::after_prefix,
    json::{Object, Raw, fields},
};

/// A claim longer than this is kept as its hash, so that a token cannot swell a session.
const MAX_CLAIM_BYTES: usize = 512;

/// A caller whom your authentication has verified. Insert it as a request extension.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Principal(Arc<str>);

impl Principal {
    /// Names a caller. The name must be stable, and unique among your callers.
    pub fn new(name: impl Into<Arc<str>>) -> Self {
        Self(name.into())
    }

    /// The caller's name.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn into_shared(self) -> Arc<str> {
        self.0
    }
}

/// Who opened a session. To anyone else, its id is unknown.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Owner {
    /// A verified caller.
    Principal(Principal),
    /// Whoever presents a bearer JWT with these claims.
    Jwt(Arc<Claims>),
    /// Whoever presents the same `Authorization` header.
    Key(Arc<KeyDigest>),
}

/// The issuer and subject of a JWT. **Unverified**: they narrow access, and must never grant it.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claims {
    issuer: Option<CompactString>,
    subject: CompactString,
}

/// The SHA-256 of an `Authorization` header.
#[derive(PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyDigest([u8; 32]);

impl Owner {
    pub(super) fn of_authorization(headers: &HeaderMap, bind_to_key: bool) -> Option<Self> {
        let header = headers.get(AUTHORIZATION)?.as_bytes();
        match Claims::of_bearer(header) {
            Some(claims) => Some(Self::Jwt(Arc::new(claims))),
            None if bind_to_key => Some(Self::Key(Arc::new(KeyDigest(Sha256::digest(header).0)))),
            None => None,
        }
    }

    pub(super) fn principal(&self) -> Option<&Principal> {
        match self {
            Self::Principal(principal) => Some(principal),
            Self::Jwt(_) | Self::Key(_) => None,
        }
    }
}

impl Claims {
    fn of_bearer(header: &[u8]) -> Option<Self> {
        fields! {
            struct Payload<'a> {
                "iss" => iss: Raw<'a>,
                "sub" => sub: Raw<'a>,
            }
        }

        let mut segments = str::from_utf8(after_prefix(header, "bearer ")?)
            .ok()?
            .split('.');
        let (_, payload, _) = (segments.next()?, segments.next()?, segments.next()?);
        let payload = BASE64.decode(payload).ok()?;
        let mut claims = Object::<Payload<'_>>::default();
        let claims = claims.read(str::from_utf8(&payload).ok()?).ok()?;
        Some(Self {
            issuer: claim(claims.iss),
            subject: claim(claims.sub)?,
        })
    }

    /// The `iss` claim.
    pub fn issuer(&self) -> Option<&str> {
        self.issuer.as_deref()
    }

    /// The `sub` claim.
    pub fn subject(&self) -> &str {
        &self.subject
    }
}

fn claim(raw: Raw<'_>) -> Option<CompactString> {
    // Some issuers write a numeric subject.
    let digits = raw
        .json()
        .filter(|json| json.bytes().all(|b| b.is_ascii_digit()));
    let text = raw.text().or(digits.map(Into::into))?;
    Some(match text.len() {
        ..=MAX_CLAIM_BYTES => text.into(),
        _ => BASE64.encode(Sha256::digest(text.as_bytes())).into(),
    })
}

impl fmt::Debug for KeyDigest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("KeyDigest(..)")
    }
}
