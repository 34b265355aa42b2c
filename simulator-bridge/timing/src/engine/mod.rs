//! The engine: the only part that knows every component.
//!
//! `event_loop` dispatches wakeups, and `components` connects the controllers' ports. The host's
//! `program` and a `rollover` drive that loop, and `diagnosis` words a failure.

mod components;
pub(crate) mod diagnosis;
pub(crate) mod event_loop;
mod prefetch;
pub(crate) mod program;
pub(crate) mod rollover;
mod spins;
mod timers;
