//! Shapes: the bounds of a finite system that the checker explores.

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
    /// Regions that the lines are spread over, if the protocol has regions; 0 for as few as the banks
    /// allow.
    pub regions: usize,
    /// Cores of the CPU, each with one thread and a cache of the machine `per core`.
    pub cores: usize,
}

impl Default for Shape {
    /// One of everything, with no core and with unlimited buffers.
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
            regions: 0,
            cores: 0,
        }
    }
}

/// One of the sizes of a [`Shape`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs, reason = "each is the field of `Shape` with its name")]
pub enum Dimension {
    Gpus,
    Modules,
    Cus,
    Warps,
    Cores,
    Lines,
    Words,
    Banks,
    Queue,
    Ways,
    Mshrs,
    Regions,
}

impl Dimension {
    pub(crate) const NAMES: [(&str, Self); 12] = [
        ("gpus", Self::Gpus),
        ("modules", Self::Modules),
        ("cus", Self::Cus),
        ("warps", Self::Warps),
        ("cores", Self::Cores),
        ("lines", Self::Lines),
        ("words", Self::Words),
        ("banks", Self::Banks),
        ("queue", Self::Queue),
        ("ways", Self::Ways),
        ("mshrs", Self::Mshrs),
        ("regions", Self::Regions),
    ];

    /// The spelling on a `verify` line and in JSON.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }

    /// Whether the dimension is a buffer's capacity, for which 0 means no limit.
    pub fn is_buffer(self) -> bool {
        matches!(self, Self::Queue | Self::Ways | Self::Mshrs)
    }

    /// Whether a shape may leave the dimension out, by a size of 0.
    fn is_optional(self) -> bool {
        self.is_buffer() || matches!(self, Self::Regions | Self::Cores)
    }
}

impl Shape {
    /// The largest size on a `verify` line.
    #[doc(hidden)]
    pub const MAX_SIZE: usize = 8;

    /// The compute units of all GPUs.
    #[doc(hidden)]
    pub fn all_cus(self) -> usize {
        self.gpus * self.modules * self.cus
    }

    /// The numbers of the warps, one L1 after another. The cores follow the compute units and get as many
    /// numbers each, so that one division finds any L1, but use only their first.
    #[doc(hidden)]
    pub fn warp_slots(self) -> std::ops::Range<usize> {
        0..(self.all_cus() + self.cores) * self.warps
    }

    /// The core to which a warp's number belongs, if it is no GPU's.
    #[doc(hidden)]
    pub fn core_of(self, warp: usize) -> Option<usize> {
        (warp / self.warps).checked_sub(self.all_cus())
    }

    /// Whether a warp's number is one that its core does not use.
    #[doc(hidden)]
    pub fn is_spare(self, warp: usize) -> bool {
        self.core_of(warp).is_some() && !warp.is_multiple_of(self.warps)
    }

    /// The size in one dimension.
    #[doc(hidden)]
    pub fn size(mut self, dimension: Dimension) -> usize {
        *self.size_mut(dimension)
    }

    /// Each dimension with its size, but for those that are left out.
    #[doc(hidden)]
    pub fn sizes(self) -> impl Iterator<Item = (Dimension, usize)> {
        let all = Dimension::NAMES.map(|(_, dimension)| (dimension, self.size(dimension)));
        (all.into_iter()).filter(|&(dimension, size)| size != 0 || !dimension.is_optional())
    }

    /// This shape with another size in one dimension.
    #[doc(hidden)]
    pub fn resized(mut self, dimension: Dimension, size: usize) -> Self {
        *self.size_mut(dimension) = size;
        self
    }

    /// This shape with the dimension called `key` resized, if there is such a dimension.
    pub fn with(self, key: &str, size: usize) -> Option<Self> {
        let &(_, dimension) = Dimension::NAMES.iter().find(|(name, _)| *name == key)?;
        Some(self.resized(dimension, size))
    }

    fn size_mut(&mut self, dimension: Dimension) -> &mut usize {
        match dimension {
            Dimension::Gpus => &mut self.gpus,
            Dimension::Modules => &mut self.modules,
            Dimension::Cus => &mut self.cus,
            Dimension::Warps => &mut self.warps,
            Dimension::Cores => &mut self.cores,
            Dimension::Lines => &mut self.lines,
            Dimension::Words => &mut self.words,
            Dimension::Banks => &mut self.banks,
            Dimension::Queue => &mut self.queue,
            Dimension::Ways => &mut self.ways,
            Dimension::Mshrs => &mut self.mshrs,
            Dimension::Regions => &mut self.regions,
        }
    }
}

impl fmt::Display for Shape {
    /// Writes the shape as a `verify` line gives it.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words: Vec<String> = (self.sizes())
            .filter(|&(dimension, size)| size != 1 || dimension.is_optional())
            .map(|(dimension, size)| format!("{} {size}", dimension.name()))
            .collect();
        if words.is_empty() {
            f.write_str("gpus 1")
        } else {
            f.write_str(&words.join(", "))
        }
    }
}
