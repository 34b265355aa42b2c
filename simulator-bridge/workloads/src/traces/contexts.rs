//! Programs on several GPUs: each CUDA context is a GPU, and their kernels run side by side.
//!
//! No tracer records how the host orders one context against another, and a protocol's kernel
//! boundary is the whole system's. So the program runs in *rounds*, each of which launches the next
//! kernel of every GPU.

use crate::stream::{BlockMapping, Counts, Distribution, Kernel};
use crate::traces::recording::ReplayOptions;

/// How the contexts of one trace are given to the system's GPUs.
pub(super) struct Contexts {
    /// How many GPUs the contexts take in turn, or `None` if one context is spread over them all.
    gpus: Option<u32>,
    pub options: ReplayOptions,
}

impl Contexts {
    pub fn new(count: usize, options: ReplayOptions) -> Self {
        let gpus = options.target.gpus;
        let gpus = match options.mapping {
            _ if count <= 1 => None,
            BlockMapping::Single(_) => Some(1),
            _ => {
                if let extra @ 1.. = (count as u64).saturating_sub(gpus.into()) {
                    options.counts.add(Counts::CONTEXTS_WITHOUT_GPU, extra);
                }
                Some(gpus)
            }
        };
        Self { gpus, options }
    }

    /// Deals each context's turns into rounds, where each has its GPU. Contexts that share a GPU
    /// alternate on it.
    pub fn rounds<T>(&self, turns: Vec<Vec<T>>) -> Vec<Vec<(u32, T)>> {
        let gpus = self.gpus.unwrap_or(1);
        let mut all = Vec::new();
        for (gpu, own) in (0..gpus).cycle().zip(turns) {
            all.extend(own.into_iter().enumerate().map(|(nth, it)| (nth, gpu, it)));
        }
        all.sort_by_key(|&(nth, ..)| nth);
        let (mut rounds, mut taken) = (Vec::<Vec<_>>::new(), vec![0; gpus as usize]);
        for (_, gpu, turn) in all {
            let round = &mut taken[gpu as usize];
            match rounds.get_mut(*round) {
                Some(others) => others.push((gpu, turn)),
                None => rounds.push(vec![(gpu, turn)]),
            }
            *round += 1;
        }
        rounds
    }

    /// The launch of a round's kernels, of which there must be at least one.
    pub fn launch(&self, mut kernels: Vec<(u32, Kernel)>) -> Kernel {
        match self.gpus {
            Some(_) => Kernel::side_by_side(kernels, &self.options.target),
            None => kernels.remove(0).1.mapped(self.options.mapping.clone()),
        }
    }

    /// Where the bytes go that the host copies to a context on `gpu`.
    pub fn distribution(&self, gpu: u32) -> Distribution {
        match self.gpus {
            Some(_) => Distribution::Gpu(gpu),
            None => Distribution::Split,
        }
    }
}
