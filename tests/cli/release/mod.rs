//! Backward compatibility: what was written for release 0.1.0 keeps working.
//!
//! The `.txt` files beside this one record what that release offered. Each test requires all that
//! is recorded and allows more, so an addition passes and a removal fails. Never remove an item.

mod commands;
mod interface;
mod library;
mod record;
