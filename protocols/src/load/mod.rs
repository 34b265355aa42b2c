//! The compiler's driver: it reads files, merges what they extend, and reports diagnostics.

mod dependence;
pub mod diagnostic;
mod extension;
mod loader;
pub mod mutation;
pub mod source;
