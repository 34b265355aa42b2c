//! The size of a system that the checker explores.

use std::fmt;

/// How many of each thing a checked system has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Shape {
    /// GPUs in the system.
    pub gpus: usize,
    /// Modules in each GPU.
    pub modules: usize,
    /// Compute units, each with an L1, in each module.
    pub cus: usize,
    /// Warps on each compute unit.
    pub warps: usize,
    /// Cache lines.
    pub lines: usize,
    /// Words in each line.
    pub words: usize,
    /// Banks of each `banked` machine.
    pub banks: usize,
    /// Messages of one network that can wait for one controller; 0 for no limit.
    pub queue: usize,
    /// Lines that fit in a controller that can evict; 0 for no limit.
    pub ways: usize,
    /// Lines that a controller can have in transient states; 0 for no limit.
    pub mshrs: usize,
}

impl Default for Shape {
    /// One of everything, with unlimited buffers.
    fn default() -> Self {
        Self {
            gpus: 1,
            modules: 1,
            cus: 1,
            warps: 1,
            lines: 1,
            words: 1,
            banks: 1,
            queue: 0,
            ways: 0,
            mshrs: 0,
        }
    }
}

impl Shape {
    pub(crate) const KEYS: [&str; 10] = [
        "gpus", "modules", "cus", "warps", "lines", "words", "banks", "queue", "ways", "mshrs",
    ];
    /// The most of any one thing on a `verify` line.
    pub(crate) const MOST: usize = 8;

    /// Each dimension's name and size, without the buffers that are unlimited.
    #[doc(hidden)]
    pub fn dimensions(mut self) -> impl Iterator<Item = (&'static str, usize)> {
        let all = Self::KEYS
            .into_iter()
            .zip(self.sizes_mut().map(|size| *size));
        all.filter(|&(key, size)| size != 0 || !Self::is_buffer(key))
    }

    fn is_buffer(key: &str) -> bool {
        matches!(key, "queue" | "ways" | "mshrs")
    }

    /// This shape with the dimension called `key` resized, if there is such a dimension.
    pub fn with(mut self, key: &str, size: usize) -> Option<Self> {
        let index = Self::KEYS.iter().position(|&known| known == key)?;
        *self.sizes_mut()[index] = size;
        Some(self)
    }

    fn sizes_mut(&mut self) -> [&mut usize; 10] {
        let Self {
            gpus,
            modules,
            cus,
            warps,
            lines,
            words,
            banks,
            queue,
            ways,
            mshrs,
        } = self;
        [
            gpus, modules, cus, warps, lines, words, banks, queue, ways, mshrs,
        ]
    }
}

impl fmt::Display for Shape {
    /// As on a `verify` line.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let grown = self
            .dimensions()
            .filter(|&(key, size)| size != 1 || Self::is_buffer(key));
        let words: Vec<String> = grown.map(|(key, size)| format!("{key} {size}")).collect();
        if words.is_empty() {
            f.write_str("gpus 1")
        } else {
            f.write_str(&words.join(", "))
        }
    }
}
