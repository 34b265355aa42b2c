//! Where a given program runs: the compute unit of each thread, and the line of each location.

use cohesim_protocols::Shape;
use itertools::Itertools;

use crate::model::fabric::MOST_WORDS;

/// A compute unit: its GPU, its module in that GPU, and its number in that module.
pub type CuAddress = [usize; 3];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Placement {
    /// The compute unit of each thread, or `None` for one on a core of its own.
    pub cus: Vec<Option<CuAddress>>,
    /// How many locations share each line.
    pub words: usize,
    /// Whether all lines fall in one bank, and not each in its own.
    pub one_bank: bool,
    /// The GPU and module of each line's home, repeated as needed.
    pub homes: Vec<[usize; 2]>,
}

impl Placement {
    /// Each location on a line of its own, as far as there are lines, and each line in its own bank.
    /// The homes are dealt round the modules that run threads.
    pub fn spread(cus: Vec<Option<CuAddress>>, locations: usize) -> Self {
        let modules = cus.iter().flatten().map(|&[gpu, module, _]| [gpu, module]);
        Self {
            homes: modules.chain([[0, 0]]).unique().collect(),
            cus,
            words: locations.div_ceil(MOST_WORDS).max(1),
            one_bank: false,
        }
    }

    /// The least shape that holds it, with so many warps on each compute unit that run no thread.
    pub fn shape(&self, locations: usize, bystanders: usize) -> Shape {
        let homes = self.homes.iter().map(|&[gpu, module]| [gpu, module, 0]);
        let used = self
            .cus
            .iter()
            .flatten()
            .copied()
            .chain(homes)
            .collect_vec();
        let size = |tier: usize| used.iter().map(|cu| cu[tier] + 1).max().unwrap_or(1);
        let mut shape = Shape::default();
        (shape.gpus, shape.modules, shape.cus) = (size(0), size(1), size(2));
        shape.warps = bystanders
            + self
                .cus
                .iter()
                .flatten()
                .counts()
                .into_values()
                .max()
                .unwrap_or(1);
        shape.cores = self.cus.iter().filter(|cu| cu.is_none()).count();
        shape.lines = locations.div_ceil(self.words).max(1);
        shape.words = self.words;
        shape.banks = if self.one_bank { 1 } else { shape.lines };
        shape
    }

    /// The warp that runs a thread. Threads take the first warps of their compute unit.
    pub fn warp(&self, thread: usize, shape: Shape) -> usize {
        let own = self.cus[thread];
        let earlier = self.cus[..thread]
            .iter()
            .filter(|&&other| other == own)
            .count();
        match own {
            Some([gpu, module, cu]) => {
                ((gpu * shape.modules + module) * shape.cus + cu) * shape.warps + earlier
            }
            None => (shape.all_cus() + earlier) * shape.warps,
        }
    }
}
