//! Both layers around a mock server, in process and mostly on a paused clock.

#[path = "../fixture/mod.rs"]
mod fixture;

mod analytics;
mod bad_input;
mod cap;
mod capture;
mod conversations;
mod create;
mod ending;
mod events;
#[cfg(feature = "forward")]
mod forwarding;
mod handles;
mod load;
mod ownership;
mod per_session;
mod replicas;
mod restore;
mod sinks;
mod stdio;
mod streams;
mod table;
mod tower_contract;
