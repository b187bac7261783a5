//! The arguments that we add to tools: `conversation_id`, and `context` for the model's intent.

mod catalog;
mod members;
mod plan;
mod rewrite;
mod schema;

pub(super) use catalog::Catalogs;
pub(super) use members::{Members, items};
pub(super) use plan::{Edits, Injection, plan};
pub(super) use rewrite::Rewriter;
