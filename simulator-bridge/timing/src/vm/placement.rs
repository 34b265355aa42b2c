//! Page placement: interleaved, first-touch, or as the workload splits its buffers.

use cohesim_workloads::Target;
use foldhash::HashMap;

use super::buffers::Buffers;
use crate::binding::address::Divisor;
use crate::config::host::Residence;
use crate::config::spec::{Placement, Spec};
use crate::hash::GOLDEN_RATIO;

/// The system's policy for choosing a page's owner, and the choices that it has made.
pub(super) struct PagePlacement {
    policy: Placement,
    target: Target,
    all_modules: Divisor,
    hashed: bool,
    /// The modules in each GPU.
    modules: u32,
    /// Whether each GPU has its own copies, and so interleaves every page over its own modules.
    copied: bool,
    /// Whether `split` gives a page that is in no buffer to the GPU that first uses it.
    pub first_user_owns_unnamed: bool,
    pub buffers: Buffers,
    chosen: HashMap<u64, u32>,
    /// The page that was last asked for, with its owner.
    latest: Option<(u64, u32)>,
}

impl PagePlacement {
    pub fn new(spec: &Spec, target: Target) -> Self {
        Self {
            policy: spec.placement,
            target,
            all_modules: Divisor::new(spec.all_modules().into()),
            hashed: spec.hashes_pages,
            modules: spec.modules,
            copied: spec.residence == Residence::Copied,
            first_user_owns_unnamed: false,
            buffers: Buffers::new(spec.page),
            chosen: HashMap::default(),
            latest: None,
        }
    }

    /// The owner of a page that `module` is touching.
    #[inline(always)]
    pub fn owner_of(&mut self, page: u64, module: impl FnOnce() -> u32) -> u32 {
        match self.latest {
            Some((latest, owner)) if latest == page => owner,
            _ => {
                let owner = self.choose(page, module);
                self.latest.insert((page, owner)).1
            }
        }
    }

    fn choose(&mut self, page: u64, module: impl FnOnce() -> u32) -> u32 {
        match self.policy {
            _ if self.target.gpus * self.modules == 1 => 0,
            Placement::Interleave if self.copied => {
                let in_its_gpu = (page % u64::from(self.modules)) as u32;
                hash_choice(self.target.gpus, page) * self.modules + in_its_gpu
            }
            Placement::Interleave => self.all_modules.deal(page, self.hashed).1 as u32,
            Placement::FirstTouch => *self.chosen.entry(page).or_insert_with(module),
            Placement::Split => match self.chosen.get(&page) {
                Some(&owner) => owner,
                None if self.first_user_owns_unnamed && self.buffers.in_page(page).is_none() => {
                    let first = module() / self.modules * self.modules;
                    let owner = first + hash_choice(self.modules, page);
                    *self.chosen.entry(page).or_insert(owner)
                }
                None => {
                    let owner = self.preferred(page);
                    *self.chosen.entry(page).or_insert(owner)
                }
            },
        }
    }

    /// Where a page goes when no GPU has asked for it.
    pub fn at_launch(&self, page: u64) -> u32 {
        match self.policy {
            Placement::Interleave => self.all_modules.deal(page, self.hashed).1 as u32,
            _ => self.preferred(page),
        }
    }

    /// The module to which the workload would give a page.
    fn preferred(&self, page: u64) -> u32 {
        let address = page * self.target.page_bytes;
        let buffer = self.buffers.in_page(page);
        let gpu = buffer.and_then(|buffer| buffer.gpu_of(address, &self.target));
        match gpu {
            Some(gpu) => gpu * self.modules + hash_choice(self.modules, page),
            None => hash_choice(self.target.gpus * self.modules, page),
        }
    }
}

/// Chooses among `count` by a hash. The low bits of a page pick its bank, so if they also picked
/// its owner, most banks would go unused.
fn hash_choice(count: u32, page: u64) -> u32 {
    let hash = page.wrapping_mul(GOLDEN_RATIO) >> 32;
    ((hash * u64::from(count)) >> 32) as u32
}
