//! From a request and its answer to an [`Event`] in every sink.
//!
//! A request only notes a few facts and queues them. One thread then shapes, redacts and edits
//! each event, and each sink has a thread and a queue of its own.

mod call;
mod capture;
mod event;
mod lifecycle;
mod listing;
mod redact;
mod reporter;
mod sink;
mod trace;
mod watch;
mod weight;
mod worker;

pub(super) use call::{Call, Transport};
pub use capture::Capture;
pub use event::{Event, MessageEvent, Outcome, SessionEnd, SessionStart};
pub use listing::ListedTool;
#[cfg(feature = "apps")]
pub(crate) use redact::public_part;
pub(super) use reporter::{Outlets, Reporter};
pub use sink::Sink;
#[cfg_attr(not(feature = "otel"), allow(unused_imports))]
pub(super) use trace::{Span, Tracer};
pub(super) use watch::{Calls, Watch};
