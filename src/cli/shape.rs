//! The flags that give a shape.

use std::num::NonZeroUsize;

use cohesim_protocols::Shape;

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
    /// Cache lines
    #[arg(long, value_name = "L")]
    lines: Option<usize>,
    /// Words in each line
    #[arg(long, value_name = "N")]
    words: Option<usize>,
    /// Banks of each banked machine
    #[arg(long, value_name = "B")]
    banks: Option<usize>,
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
    pub fn shape(&self) -> Option<Shape> {
        let sizes = [
            ("gpus", self.gpus),
            ("modules", self.modules),
            ("cus", self.cus),
            ("warps", self.warps),
            ("lines", self.lines),
            ("words", self.words),
            ("banks", self.banks),
            ("queue", self.queue.map(usize::from)),
            ("ways", self.ways.map(usize::from)),
            ("mshrs", self.mshrs.map(usize::from)),
        ];
        let given = sizes
            .into_iter()
            .filter_map(|(key, size)| Some((key, size?)));
        given.fold(None, |shape: Option<Shape>, (key, size)| {
            shape.unwrap_or_default().with(key, size)
        })
    }
}
