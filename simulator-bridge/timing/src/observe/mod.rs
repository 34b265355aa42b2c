//! Tracing hooks: the public [`Observer`](observer::Observer), and the probe that feeds it.

mod hand_offs;
mod last_arrivals;
mod misses;
pub(crate) mod observer;
pub(crate) mod probe;
