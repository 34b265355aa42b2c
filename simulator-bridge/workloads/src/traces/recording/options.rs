//! What the user and the system choose about the replay of a trace.

use std::sync::{Arc, atomic::AtomicBool};

use crate::stream::{BlockMapping, Counts, Target};

/// The settings that every trace reader is given.
#[derive(Clone)]
pub(crate) struct ReplayOptions {
    pub target: Target,
    pub mapping: BlockMapping,
    pub window: Option<u32>,
    /// Whether the values of accesses count, which they do in a trace whose warps wait for them.
    pub has_values: bool,
    pub accept_partial: bool,
    pub stop: Arc<AtomicBool>,
    pub counts: Counts,
}
