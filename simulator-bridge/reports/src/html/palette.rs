//! The colours of a comparison's configurations.

use itertools::Itertools;

use super::charts::colour::{Colour, SERIES};
use crate::results::Comparison;

/// The labels of all configurations. Each keeps its colour through the page, if there are enough.
pub struct Palette<'a>(pub Vec<&'a str>);

impl<'a> Palette<'a> {
    pub fn new(comparison: &'a Comparison) -> Self {
        let runs = comparison.labelled_runs();
        Self(runs.iter().map(|run| run.label).unique().collect())
    }

    pub fn colour(&self, label: &str) -> Option<Colour> {
        let index = self.0.iter().position(|&it| it == label)?;
        (self.0.len() <= SERIES.len()).then(|| SERIES[index])
    }
}
