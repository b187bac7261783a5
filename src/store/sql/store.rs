//! [`SessionStore`] for any [`Engine`].

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use bytes::Bytes;
use serde_json::json;

use super::{
    engine::{Arg, Engine, Row},
    pool::{Pool, Repeat},
    statements::Statements,
};
use crate::store::{
    DEFAULT_MAX_RECORDS, Expiry, Head, Key, Kind, Record, Removal, SWEEP_BATCH, SessionStore,
    StoreError, StoreFuture, Tag, Touch,
    layout::{self, decode, decode_tag, encode, malformed, millis},
};

pub(super) struct SqlStore<E: Engine> {
    pool: Arc<Pool<E>>,
    sql: Arc<Statements>,
    pub(super) namespace: String,
    pub(super) max_records: usize,
}

impl<E: Engine> Clone for SqlStore<E> {
    fn clone(&self) -> Self {
        Self {
            pool: self.pool.clone(),
            sql: self.sql.clone(),
            namespace: self.namespace.clone(),
            max_records: self.max_records,
        }
    }
}

impl<E: Engine> SqlStore<E> {
    pub(super) fn new(engine: E) -> Self {
        Self {
            pool: Arc::new(Pool::new(engine)),
            sql: Arc::new(Statements::new(&E::DIALECT)),
            namespace: layout::namespace(""),
            max_records: DEFAULT_MAX_RECORDS,
        }
    }

    fn scope(&self, kind: Kind) -> String {
        format!("{}:{}", self.namespace, kind.as_str())
    }

    /// Ids and holders carry their scope, so that each is found by one column.
    fn scoped(&self, kind: Kind, tag: Tag) -> String {
        format!("{}:{}", self.scope(kind), encode(&tag))
    }

    fn id(&self, key: Key) -> String {
        self.scoped(key.kind, key.tag)
    }

    fn holder(&self, key: Key, head: &Head) -> Option<String> {
        head.holder.map(|tag| self.scoped(key.kind, tag))
    }

    async fn changes(&self, sql: &Arc<str>, args: &[Arg<'_>]) -> Result<bool, StoreError> {
        let rows = self.pool.fetch(sql, args, Repeat::Ambiguous).await?;
        Ok(!rows.is_empty())
    }

    async fn rows(&self, sql: &Arc<str>, args: &[Arg<'_>]) -> Result<Vec<Row>, StoreError> {
        self.pool.fetch(sql, args, Repeat::Harmless).await
    }
}

impl<E: Engine> SessionStore for SqlStore<E> {
    fn create(&self, key: Key, head: Head, expiry: Expiry) -> StoreFuture<'_, bool> {
        Box::pin(async move {
            let (id, scope, holder) = (self.id(key), self.scope(key.kind), self.holder(key, &head));
            let args = [
                Arg::text(&id),
                Arg::text(&scope),
                Arg::Text(holder.as_deref()),
                Arg::Bytes(&head.body),
                Arg::Int(millis(expiry.idle)),
                Arg::Int(millis(expiry.lifetime)),
            ];
            self.changes(&self.sql.create, &args).await
        })
    }

    fn load(&self, key: Key, touch: Touch) -> StoreFuture<'_, Option<Record>> {
        Box::pin(async move {
            let sql = match touch {
                Touch::Slide => &self.sql.slide,
                Touch::Peek => &self.sql.peek,
            };
            let mut rows = self.rows(sql, &[Arg::text(&self.id(key))]).await?;
            rows.pop().map(record).transpose()
        })
    }

    fn epochs<'a>(&'a self, keys: &'a [Key]) -> StoreFuture<'a, Vec<Option<u64>>> {
        Box::pin(async move {
            let ids: Vec<_> = keys.iter().map(|&key| self.id(key)).collect();
            let array = json!(ids).to_string();
            let rows = self.rows(&self.sql.epochs, &[Arg::text(&array)]).await?;
            let epochs: HashMap<_, _> = rows.iter().map(|row| (&row.id, row.epoch)).collect();
            let epoch = |id| epochs.get(id).copied().map(i64::cast_unsigned);
            Ok(ids.iter().map(epoch).collect())
        })
    }

    fn swap(&self, key: Key, epoch: u64, head: Head) -> StoreFuture<'_, bool> {
        Box::pin(async move {
            let (id, holder) = (self.id(key), self.holder(key, &head));
            let (holder, body) = (Arg::Text(holder.as_deref()), Arg::Bytes(&head.body));
            let args = [Arg::text(&id), Arg::int(epoch), holder, body];
            self.changes(&self.sql.swap, &args).await
        })
    }

    fn put(&self, key: Key, epoch: u64, field: Tag, value: Option<Bytes>) -> StoreFuture<'_, bool> {
        Box::pin(async move {
            let id = self.id(key);
            let patch = json!({ encode(&field): value.as_deref().map(encode) }).to_string();
            let args = [Arg::text(&id), Arg::int(epoch), Arg::text(&patch)];
            self.changes(&self.sql.put, &args).await
        })
    }

    fn remove(&self, key: Key, when: Removal) -> StoreFuture<'_, bool> {
        Box::pin(async move {
            let id = self.id(key);
            let (sql, id) = (&self.sql, Arg::text(&id));
            match when {
                Removal::Live => self.changes(&sql.remove_live, &[id]).await,
                Removal::Expired => self.changes(&sql.remove_expired, &[id]).await,
                Removal::AtEpoch(at) => {
                    self.changes(&sql.remove_at_epoch, &[id, Arg::int(at)])
                        .await
                }
            }
        })
    }

    fn remove_held_by(&self, holder: Tag) -> StoreFuture<'_, u64> {
        Box::pin(async move {
            let holder = self.scoped(Kind::Session, holder);
            let (sql, args) = (&self.sql.remove_held_by, [Arg::text(&holder)]);
            let rows = self.pool.fetch(sql, &args, Repeat::Ambiguous).await?;
            Ok(rows.iter().map(|row| u64::from(row.remaining > 0)).sum())
        })
    }

    fn sweep(&self) -> StoreFuture<'_, bool> {
        Box::pin(async move {
            let mut more = false;
            for &kind in Kind::ALL {
                let scope = self.scope(kind);
                let args = [Arg::text(&scope), Arg::int(self.max_records)];
                more |= is_full_batch(&self.rows(&self.sql.sweep_expired, &args[..1]).await?)
                    || is_full_batch(&self.rows(&self.sql.sweep_excess, &args).await?);
            }
            Ok(more)
        })
    }
}

fn is_full_batch(swept: &[Row]) -> bool {
    swept
        .first()
        .is_some_and(|row| usize::try_from(row.chosen) == Ok(SWEEP_BATCH))
}

fn record(row: Row) -> Result<Record, StoreError> {
    let holder = row.holder.as_deref().and_then(|id| id.rsplit(':').next());
    let fields: BTreeMap<&str, &str> =
        serde_json::from_str(&row.fields).map_err(|_| malformed())?;
    let field = |(tag, value)| Ok((decode_tag(tag)?, decode(value)?.into()));
    Ok(Record {
        epoch: row.epoch.cast_unsigned(),
        head: Head {
            holder: holder.map(decode_tag).transpose()?,
            body: row.body.into(),
        },
        fields: fields
            .into_iter()
            .map(field)
            .collect::<Result<_, StoreError>>()?,
        age: layout::age(row.age),
    })
}
