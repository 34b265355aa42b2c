//! What the tests of several commands share.

pub mod background;
pub mod faults;
pub mod folder;
