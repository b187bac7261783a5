//! The statements of both databases. Each returns the rows that it changed.

use std::sync::Arc;

use crate::store::{LINGER, SWEEP_BATCH, layout::millis};

/// The fragments that the databases spell differently.
pub(super) struct Dialect {
    /// Unix time in milliseconds.
    pub(super) now: &'static str,
    pub(super) least: &'static str,
    pub(super) greatest: &'static str,
    /// `fields` with the JSON merge patch `$3` applied.
    pub(super) patched_fields: &'static str,
    /// Selects the strings of the JSON array `$1`.
    pub(super) elements: &'static str,
    /// `IN (query)`, in a form that always looks up by index.
    pub(super) among: fn(&str) -> String,
    /// Ends a query that must lock its rows without waiting for any.
    pub(super) skip_locked: &'static str,
}

pub(super) struct Statements {
    /// id, scope, holder, body, idle, lifetime
    pub(super) create: Arc<str>,
    /// id
    pub(super) peek: Arc<str>,
    /// id
    pub(super) slide: Arc<str>,
    /// ids
    pub(super) epochs: Arc<str>,
    /// id, epoch, holder, body
    pub(super) swap: Arc<str>,
    /// id, epoch, patch
    pub(super) put: Arc<str>,
    /// id
    pub(super) remove_live: Arc<str>,
    /// id, epoch
    pub(super) remove_at_epoch: Arc<str>,
    /// id
    pub(super) remove_expired: Arc<str>,
    /// holder
    pub(super) remove_held_by: Arc<str>,
    /// scope
    pub(super) sweep_expired: Arc<str>,
    /// scope, cap
    pub(super) sweep_excess: Arc<str>,
}

impl Statements {
    pub(super) fn new(dialect: &Dialect) -> Self {
        let Dialect {
            now,
            least,
            greatest,
            patched_fields,
            elements,
            among,
            skip_locked,
        } = dialect;
        let (table, linger) = ("mcp_sessions_v1", millis(LINGER));
        // Arithmetic on `expires` keeps a planner from choosing its index over the primary key.
        let remaining = format!("{table}.expires - {now}");
        let live = format!("id = $1 AND {remaining} > 0");
        let record =
            format!("epoch, holder, body, CAST(fields AS text) AS fields, {now} - created AS age");
        let update = |set: &str| {
            format!("UPDATE {table} SET {set} WHERE {live} AND epoch = $2 RETURNING epoch").into()
        };
        let delete = |condition: &str| {
            format!("DELETE FROM {table} WHERE {condition} RETURNING {remaining} AS remaining")
        };
        // Replicas that sweep together choose the same rows, so they take no more than one would.
        // A row that was slid or created anew meanwhile is spared.
        let sweep = |condition: &str, limit: &str| {
            let unchanged = among(&format!(
                "SELECT id FROM {table} WHERE id {} \
                 AND expires + 0 <= (SELECT max(expires) FROM doomed) {skip_locked}",
                among("SELECT id FROM doomed")
            ));
            format!(
                "WITH doomed AS (SELECT id, expires FROM {table} WHERE scope = $1 {condition} \
                 ORDER BY expires LIMIT {limit}) DELETE FROM {table} WHERE id {unchanged} \
                 RETURNING (SELECT count(*) FROM doomed) AS chosen"
            )
            .into()
        };
        let excess = format!(
            "(SELECT {least}({SWEEP_BATCH}, {greatest}(0, coalesce(sum(records), 0) - $2)) \
             FROM {table}_counts WHERE scope = $1)"
        );
        Self {
            create: format!(
                "INSERT INTO {table} \
                 (id, scope, epoch, holder, body, fields, created, idle, deadline, expires) \
                 VALUES ($1, $2, 1, $3, $4, '{{}}', {now}, $5, {now} + $6, {now} + {least}($5, $6)) \
                 ON CONFLICT (id) DO UPDATE SET epoch = 1, holder = excluded.holder, \
                 body = excluded.body, fields = excluded.fields, created = excluded.created, \
                 idle = excluded.idle, deadline = excluded.deadline, expires = excluded.expires \
                 WHERE {remaining} <= 0 RETURNING epoch"
            )
            .into(),
            peek: format!("SELECT {record} FROM {table} WHERE {live}").into(),
            slide: format!(
                "UPDATE {table} SET expires = {least}({now} + idle, deadline) WHERE {live} \
                 RETURNING {record}"
            )
            .into(),
            epochs: format!(
                "SELECT id, epoch FROM {table} WHERE id {} AND {remaining} > 0",
                among(elements)
            )
            .into(),
            swap: update("epoch = epoch + 1, holder = $3, body = $4"),
            put: update(&format!("fields = {patched_fields}")),
            remove_live: delete(&live).into(),
            remove_at_epoch: delete("id = $1 AND epoch = $2").into(),
            remove_expired: delete(&format!("id = $1 AND {remaining} <= 0")).into(),
            remove_held_by: delete("holder = $1").into(),
            sweep_expired: sweep(&format!("AND expires < {now} - {linger}"), &SWEEP_BATCH.to_string()),
            sweep_excess: sweep("", &excess),
        }
    }
}
