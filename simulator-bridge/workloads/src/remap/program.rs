//! The interface between an irregular program and the scheduler that remaps it.

use std::sync::Arc;

use super::jobs::Jobs;
use super::view::View;
use crate::builder::Array;
use crate::stream::{Kernel, Step};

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
    /// The gathered array `A`, one field after another.
    pub gathered: Array,
    /// Whether the kernels write `A`.
    pub written: bool,
    /// The references `P`.
    pub indices: Array,
    /// Other inputs that have some words for each reference.
    pub by_reference: Vec<Array>,
    /// Other inputs that have some words for each job.
    pub by_job: Vec<Array>,
    /// Results for each job, which the host puts back in order.
    pub outputs: Vec<Array>,
}
