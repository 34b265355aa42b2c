//! The flags that give a shape.

use cohesim_protocols::Shape;

/// Any of these replaces the protocol's `verify` lines, and those left out are 1.
#[derive(clap::Args)]
#[command(
    next_help_heading = "Shape (any of these replaces the file's `verify` lines; the rest are 1)"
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
}

impl ShapeArgs {
    pub fn shape(&self) -> Option<Shape> {
        let sizes = [
            self.gpus,
            self.modules,
            self.cus,
            self.warps,
            self.lines,
            self.words,
            self.banks,
        ];
        let given = Shape::default()
            .dimensions()
            .zip(sizes)
            .filter_map(|((key, _), size)| Some((key, size?)));
        given.fold(None, |shape: Option<Shape>, (key, size)| {
            shape.unwrap_or_default().with(key, size)
        })
    }
}
