//! Whoever reads the store or the logs learns nothing that opens a session.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use futures_util::future::join_all;
use sha2::{Digest, Sha256};

use crate::rig::backend::Backend;
use crate::rig::caller::{Caller, Kind, token};
use crate::rig::fleet::Fleet;
use crate::rig::upstream::Upstream;

/// Whether `haystack` holds `bytes` in any spelling that a store might use.
fn holds(haystack: &[u8], bytes: &[u8]) -> bool {
    let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    let spelt = [
        hex.to_uppercase(),
        hex,
        STANDARD_NO_PAD.encode(bytes),
        URL_SAFE_NO_PAD.encode(bytes),
    ];
    let mut spellings = spelt.iter().map(String::as_bytes).chain([bytes]);
    spellings.any(|spelling| memchr::memmem::find(haystack, spelling).is_some())
}

async fn nothing_leaks(backend: Backend) {
    let upstream = Upstream::start().await;
    let fleet = Fleet::start(backend, &upstream.url, &["--restore"]).await;
    let mut secrets = vec![token("alice")];
    let mut ids = Vec::new();
    for kind in Kind::BOTH {
        let caller = Caller::open_as(fleet.url(0), kind, Some("alice")).await;
        secrets.extend(caller.served(fleet.url(1)).await.session);
        upstream.forget(); // A restore writes a second inner id.
        secrets.extend(caller.served(fleet.url(2)).await.session);
        ids.push(caller.id);
    }

    let dump = fleet.database.dump().await;
    for id in &ids {
        let is_stored = holds(&dump, &Sha256::digest(id));
        assert!(is_stored, "the dump of {backend:?} lacks a session");
    }
    let logs = fleet.replicas.iter();
    let logs: String = logs.map(|r| r.gateway.process.stderr.text()).collect();
    for secret in secrets.iter().chain(&ids) {
        assert!(!holds(&dump, secret.as_bytes()), "{backend:?}: {secret}");
        assert!(!logs.contains(secret), "the log reveals {secret}");
    }
}

#[tokio::test]
async fn a_dump_holds_no_session_id_inner_id_or_credential() {
    join_all(Backend::ALL.map(nothing_leaks)).await;
}
