//! Safety monitors: parts of a state that watch the accesses, and change nothing in the protocol.

pub mod ghost_clocks;
pub mod history;
pub mod knowledge;
pub mod witness;
