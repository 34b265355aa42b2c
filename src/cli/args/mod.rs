//! The groups of flags that several commands share.

pub mod distributed;
pub mod outputs;
pub mod resources;
pub mod settings;
pub mod shape;
pub mod timing;
