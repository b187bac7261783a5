//! The gateway's own behaviour. `tests/interop` runs real clients through it.

mod events;
mod flags;
mod mirror;
mod proxying;
mod shutdown;
