//! The dimensions of the simulated system that a workload depends on.

use cohesim_ptx::Pipeline;

use super::error::Error;

/// The dimensions of the system for which a workload is opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Target {
    /// How many GPUs there are.
    pub gpus: u32,
    /// Compute units in each GPU.
    pub cus: u32,
    /// Cores of the CPU. There is no limit until [`Target::with_cores`] sets one.
    pub cores: u32,
    /// Lanes in a generated warp. A trace keeps the warps that it was recorded with.
    pub lanes: u32,
    /// The unit into which accesses are coalesced.
    pub line_bytes: u32,
    /// Generated buffers start on a page boundary.
    pub page_bytes: u64,
    /// The times with which a warp that executes code waits for its registers.
    pub(crate) pipeline: Pipeline,
    pub(crate) cycle_femtoseconds: u64,
}

impl Target {
    /// Checks the dimensions: `cus` is per GPU, and the last three must be powers of two.
    pub fn new(
        gpus: u32,
        cus: u32,
        lanes: u32,
        line_bytes: u32,
        page_bytes: u64,
    ) -> Result<Self, Error> {
        for (what, count) in [("GPUs", gpus), ("CUs in a GPU", cus)] {
            if !(1..=4096).contains(&count) {
                let cause = format!("workloads need from 1 to 4096 {what}, not {count}");
                return Err(Error::BadTarget(cause));
            }
        }
        let line = u64::from(line_bytes);
        for (what, value, least, most) in [
            ("lanes in a warp", u64::from(lanes), 1, 64),
            ("bytes in a line", line, 4, 256),
            ("bytes in a page", page_bytes, line, 1 << 30),
        ] {
            if !value.is_power_of_two() || !(least..=most).contains(&value) {
                return Err(Error::BadTarget(format!(
                    "the {what} must be a power of two from {least} to {most}, not {value}"
                )));
            }
        }
        Ok(Self {
            gpus,
            cus,
            cores: u32::MAX,
            lanes,
            line_bytes,
            page_bytes,
            pipeline: Pipeline {
                issue: 1,
                ..Pipeline::default()
            },
            cycle_femtoseconds: 1_000_000,
        })
    }

    /// Gives the CUs these times, in cycles of this clock.
    pub fn with_pipeline(self, pipeline: Pipeline, gigahertz: f64) -> Self {
        Self {
            pipeline,
            cycle_femtoseconds: (1e6 / gigahertz).round() as u64,
            ..self
        }
    }

    /// Gives the CPU so many cores.
    pub fn with_cores(self, cores: u32) -> Self {
        Self { cores, ..self }
    }

    /// The compute units of all the GPUs together.
    pub(crate) fn total_cus(&self) -> u64 {
        u64::from(self.gpus * self.cus)
    }
}
