//! Statistics: latency breakdowns, their histograms, and the figures that a run reports.

pub(crate) mod breakdown;
pub(crate) mod design;
pub(crate) mod histogram;
pub(crate) mod run;
