//! The models crate, tested through its public API.

mod published;
