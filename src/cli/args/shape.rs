//! The flags that give a shape.

use std::num::NonZeroUsize;

use cohesim_protocols::{Dimension, Shape};

/// Any of these replaces the protocol's `verify` lines, and those left out are 1.
#[derive(clap::Args)]
#[command(
    next_help_heading = "Shape (any of these replaces the file's `verify` lines; sizes left out are 1, and buffers unlimited)"
)]
pub struct ShapeArgs {
    /// GPUs
    #[arg(long, value_name = "G")]
    gpus: Option<usize>,
    /// Modules in each GPU
    #[arg(long, value_name = "M")]
    modules: Option<usize>,
    /// Compute units in each module, each with an L1
    #[arg(long, value_name = "C")]
    cus: Option<usize>,
    /// Warps on each compute unit
    #[arg(long, value_name = "W")]
    warps: Option<usize>,
    /// Cores of the CPU, if the protocol has a machine `per core` [default: none]
    #[arg(long, value_name = "N")]
    cores: Option<usize>,
    /// Cache lines
    #[arg(long, value_name = "L")]
    lines: Option<usize>,
    /// Words in each line
    #[arg(long, value_name = "N")]
    words: Option<usize>,
    /// Banks of each banked machine
    #[arg(long, value_name = "B")]
    banks: Option<usize>,
    /// Regions that the lines are spread over, if the protocol has regions
    #[arg(long, value_name = "R")]
    regions: Option<NonZeroUsize>,
    /// Messages of one network that can wait for one controller; a full queue stalls the sender
    #[arg(long, value_name = "Q")]
    queue: Option<NonZeroUsize>,
    /// Lines that fit in each controller that can evict
    #[arg(long, value_name = "N")]
    ways: Option<NonZeroUsize>,
    /// Lines that each controller can have in transient states
    #[arg(long, value_name = "N")]
    mshrs: Option<NonZeroUsize>,
}

impl ShapeArgs {
    /// Gives `None` if no flag was given.
    pub fn shape(&self) -> Option<Shape> {
        let sizes = [
            (Dimension::Gpus, self.gpus),
            (Dimension::Modules, self.modules),
            (Dimension::Cus, self.cus),
            (Dimension::Warps, self.warps),
            (Dimension::Cores, self.cores),
            (Dimension::Lines, self.lines),
            (Dimension::Words, self.words),
            (Dimension::Banks, self.banks),
            (Dimension::Regions, self.regions.map(usize::from)),
            (Dimension::Queue, self.queue.map(usize::from)),
            (Dimension::Ways, self.ways.map(usize::from)),
            (Dimension::Mshrs, self.mshrs.map(usize::from)),
        ];
        let given = (sizes.into_iter()).filter_map(|(dimension, size)| Some((dimension, size?)));
        given.fold(None, |shape: Option<Shape>, (dimension, size)| {
            Some(shape.unwrap_or_default().resized(dimension, size))
        })
    }
}
