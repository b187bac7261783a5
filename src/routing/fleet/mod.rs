//! Sessions that a store shares between replicas.
//!
//! Each replica serves from its own copy of a session, which a [`Link`] ties to the record.

mod copy;
mod end;
#[cfg(feature = "forward")]
mod forward;
mod keeper;
mod link;
mod membership;
mod place;
mod record;
#[cfg(feature = "forward")]
mod relay;
mod replica;
mod turn;
mod values;

pub(super) use copy::{create, find, write_changes};
pub(super) use end::{end, end_held_by, retire};
pub(super) use keeper::keep;
pub(super) use link::Link;
pub(super) use place::Placed;
pub(super) use replica::Fleet;
pub(super) use values::{read_values, write_value};

/// Marks a request that another replica forwarded, and the answer that it came to the wrong one.
pub(super) static FORWARDED: http::HeaderName =
    http::HeaderName::from_static("mcp-sessions-forwarded");

pub(super) const STORE_DOWN: &str = "the session could not be read from or written to its store";
