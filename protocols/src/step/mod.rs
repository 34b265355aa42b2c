//! The step function: the one interpreter that the checker and the timing model share.

pub mod abstraction;
mod activation;
pub mod environment;
pub mod event;
pub mod interpreter;
pub mod topology;
