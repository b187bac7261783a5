//! The Redis backend. Its logic is in `store.lua`.

mod link;
mod tls;

use std::{
    collections::BTreeMap,
    fmt,
    sync::{Arc, LazyLock},
};

use bytes::Bytes;
use redis::{ConnectionAddr, FromRedisValue, IntoConnectionInfo, Script, ToRedisArgs};
use rustls::pki_types::{CertificateDer, pem::PemObject};

use self::link::Link;
use super::{
    DEFAULT_MAX_RECORDS, Expiry, Head, Key, Kind, LINGER, Record, Removal, SWEEP_BATCH,
    SessionStore, StoreError, StoreFuture, Tag, Touch,
    layout::{self, decode_tag, encode, malformed, millis},
    url::require_scheme,
};

static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("store.lua")));

/// A store in Redis. Its clones share one connection, and each operation is one round trip.
///
/// ```
/// let store = mcp_sessions::store::RedisStore::new("redis://localhost")?.namespace("billing");
/// # Ok::<(), mcp_sessions::store::StoreError>(())
/// ```
#[derive(Clone)]
pub struct RedisStore {
    link: Arc<Link>,
    prefix: String,
    max_records: usize,
}

impl RedisStore {
    /// Takes `redis://[[user]:password@]host[:port][/db]`, or `rediss://` for TLS. Nothing connects
    /// until first use.
    ///
    /// # Errors
    ///
    /// If the URL is malformed.
    pub fn new(url: &str) -> Result<Self, StoreError> {
        require_scheme(url, "redis")?;
        let info = url.into_connection_info().map_err(StoreError::new)?;
        if let ConnectionAddr::TcpTls { insecure: true, .. } = info.addr() {
            return Err(StoreError::new(
                "`#insecure` is not supported; trust the server with `root_certificates`",
            ));
        }
        Ok(Self {
            link: Arc::new(Link::new(info, None)),
            prefix: prefix(""),
            max_records: DEFAULT_MAX_RECORDS,
        })
    }

    /// Keeps these records apart from those of any other namespace. The default is `""`.
    #[must_use]
    pub fn namespace(mut self, name: &str) -> Self {
        self.prefix = prefix(name);
        self
    }

    /// How many records of each kind a sweep leaves. The default is [`DEFAULT_MAX_RECORDS`].
    #[must_use]
    pub fn max_records(mut self, max: usize) -> Self {
        self.max_records = max;
        self
    }

    /// For `rediss://`, trusts these PEM certificates instead of the system's.
    ///
    /// # Errors
    ///
    /// If `pem` is malformed or holds no certificate.
    pub fn root_certificates(mut self, pem: &[u8]) -> Result<Self, StoreError> {
        let roots: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
        let roots = roots.map_err(StoreError::new)?;
        if roots.is_empty() {
            return Err(StoreError::new("the PEM text holds no certificate"));
        }
        self.link = Arc::new(Link::new(self.link.info.clone(), Some(roots)));
        Ok(self)
    }

    fn run<T: FromRedisValue + Send>(
        &self,
        op: &str,
        args: impl ToRedisArgs,
    ) -> StoreFuture<'_, T> {
        let mut call = SCRIPT.key(&self.prefix);
        call.arg(op).arg(millis(LINGER)).arg(args);
        Box::pin(async move { self.link.run(&call).await.map_err(StoreError::new) })
    }
}

impl fmt::Debug for RedisStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RedisStore")
            .field("prefix", &self.prefix)
            .field("max_records", &self.max_records)
            .finish_non_exhaustive()
    }
}

impl SessionStore for RedisStore {
    fn create(&self, key: Key, head: Head, expiry: Expiry) -> StoreFuture<'_, bool> {
        let expiry = (millis(expiry.idle), millis(expiry.lifetime));
        self.run("create", (key_args(key), head_args(&head), expiry))
    }

    fn load(&self, key: Key, touch: Touch) -> StoreFuture<'_, Option<Record>> {
        let touch = match touch {
            Touch::Slide => "slide",
            Touch::Peek => "peek",
        };
        let reply = self.run::<Option<Loaded>>("load", (key_args(key), touch));
        Box::pin(async { reply.await?.map(record).transpose() })
    }

    fn epochs<'a>(&'a self, keys: &'a [Key]) -> StoreFuture<'a, Vec<Option<u64>>> {
        let keys: Vec<_> = keys.iter().copied().map(key_args).collect();
        self.run("epochs", keys)
    }

    fn swap(&self, key: Key, epoch: u64, head: Head) -> StoreFuture<'_, bool> {
        self.run("swap", (key_args(key), epoch, head_args(&head)))
    }

    fn put(&self, key: Key, epoch: u64, field: Tag, value: Option<Bytes>) -> StoreFuture<'_, bool> {
        self.run(
            "put",
            (key_args(key), epoch, encode(&field), value.as_deref()),
        )
    }

    fn remove(&self, key: Key, when: Removal) -> StoreFuture<'_, bool> {
        match when {
            Removal::Live => self.run("remove", (key_args(key), "live")),
            Removal::AtEpoch(epoch) => self.run("remove", (key_args(key), epoch)),
            Removal::Expired => self.run("remove", (key_args(key), "expired")),
        }
    }

    fn remove_held_by(&self, holder: Tag) -> StoreFuture<'_, u64> {
        self.run("remove_held_by", (Kind::Session.as_str(), encode(&holder)))
    }

    fn sweep(&self) -> StoreFuture<'_, bool> {
        let kinds: Vec<_> = Kind::ALL.iter().map(|kind| kind.as_str()).collect();
        self.run("sweep", (self.max_records, SWEEP_BATCH, kinds))
    }
}

/// The braces are a hash tag: where keys are sharded, a script's must all be on one shard.
fn prefix(namespace: &str) -> String {
    format!("mcp-sessions:1:{{{}}}:", layout::namespace(namespace))
}

fn key_args(key: Key) -> (&'static str, String) {
    (key.kind.as_str(), encode(&key.tag))
}

fn head_args(head: &Head) -> (String, &[u8]) {
    let holder = head.holder.map(|tag| encode(&tag)).unwrap_or_default();
    (holder, &head.body)
}

/// The age, the epoch and the whole hash.
type Loaded = (i64, u64, BTreeMap<String, Vec<u8>>);

fn record((age, epoch, mut hash): Loaded) -> Result<Record, StoreError> {
    let holder = hash.remove("holder").filter(|holder| !holder.is_empty());
    let head = Head {
        holder: holder.map(decode_tag).transpose()?,
        body: hash.remove("body").ok_or_else(malformed)?.into(),
    };
    let mut fields = BTreeMap::new();
    for (name, value) in hash {
        if let Some(tag) = name.strip_prefix("f:") {
            fields.insert(decode_tag(tag)?, value.into());
        }
    }
    Ok(Record {
        epoch,
        head,
        fields,
        age: layout::age(age),
    })
}
