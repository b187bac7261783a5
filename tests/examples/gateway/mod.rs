//! The gateway's own behaviour. `tests/interop` runs real clients through it.

mod flags;
mod mirror;
mod proxying;
mod shutdown;
