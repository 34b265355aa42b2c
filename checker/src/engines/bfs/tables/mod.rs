//! State compression and memoised moves, in two layers: single [`parts`], and [`groups`] of them.

pub mod expand;
pub mod groups;
pub mod key;
pub mod move_set;
pub mod parts;
pub mod successors;
