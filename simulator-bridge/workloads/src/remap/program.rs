//! What a program tells the host that remaps it.

use std::sync::Arc;

use super::layout::Copies;
use super::{Data, Jobs, Method, Moves, View};
use crate::generators::{Array, Plan};
use crate::{Distribution, Kernel, Overlap, Step, parameter::Settings};

/// A program that runs one irregular kernel in each of its rounds.
pub(crate) trait Irregular: Send + 'static {
    /// The jobs of a round, or none after the last. Jobs that have not changed are the same `Arc`.
    fn jobs(&mut self, round: u64) -> Option<Arc<Jobs>>;

    fn arrays(&self, round: u64) -> Arrays;

    fn kernel(&self, round: u64, view: View) -> Kernel;

    /// The steps before and after a round's kernel.
    fn around(&self, _round: u64, _view: View) -> [Vec<Step>; 2] {
        Default::default()
    }
}

/// What the host must rewrite when jobs or elements move.
#[derive(Default)]
pub(crate) struct Arrays {
    /// `A`, one field after another.
    pub gathered: Array,
    /// Whether the kernels write it.
    pub written: bool,
    /// `P`.
    pub indices: Array,
    /// Other inputs with some words for each reference, and for each job.
    pub by_reference: Vec<Array>,
    pub by_job: Vec<Array>,
    /// Results for each job, which the host puts back in order.
    pub outputs: Vec<Array>,
}

/// The settings of a run, and the buffers that its method adds.
pub(crate) struct Remapping {
    pub(super) method: Method,
    /// Per cent of the warps.
    pub(super) share: u64,
    pub(super) picoseconds: u64,
    pub(super) overlap: Option<Overlap>,
    /// How many rounds ahead new jobs are prepared. Without it, one layout serves every round.
    pub(super) depth: Option<u64>,
    pub(super) index: Array,
    pub(super) duplicate: Array,
}

impl Remapping {
    /// For rounds of so many jobs and references, which gather so many fields. It comes after the
    /// program's own buffers, so that those keep their addresses.
    pub fn new(settings: &Settings, plan: &mut Plan, [jobs, references, fields]: [u64; 3]) -> Self {
        let name = settings.text("remap");
        let known = Method::ALL.iter().find(|known| known.0 == name);
        let method = known.expect("a workload offers only known methods").1;
        let mut array = |name, elements, needed| match needed {
            true => plan.array(name, elements, Distribution::Split),
            false => Array::default(),
        };
        let indirect = method.0 != Moves::Stay || method.1 == Data::Relocated;
        let copies = fields * Copies::capacity(references);
        Self {
            method,
            share: settings.number("share"),
            picoseconds: settings.number("host_cost"),
            overlap: settings.overlap(),
            depth: settings.position("depth").map(|_| settings.number("depth")),
            index: array("job-index", jobs, indirect),
            duplicate: array("duplicate", copies, method.1 == Data::Duplicated),
        }
    }
}
