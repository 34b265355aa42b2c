//! The step function: the one interpreter that the checker and the timing model share.

mod activation;
pub mod environment;
pub mod event;
pub mod interpreter;
pub mod topology;
