//! Tracing hooks: the public [`Observer`](observer::Observer), and the probe that feeds it.

pub(crate) mod observer;
pub(crate) mod probe;
