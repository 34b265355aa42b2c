//! The one transition system that every search explores: a protocol at a small size.
//!
//! [`fabric`] has the controllers, the channels and the events. [`drivers`] are the warps, which run
//! either any program or a given one. [`monitors`] watch the accesses for a broken promise. [`system`]
//! puts them together as states and moves, and [`symmetry`] permutes those states.

pub mod drivers;
pub mod fabric;
pub mod monitors;
pub mod shapes;
pub mod symmetry;
pub mod system;
