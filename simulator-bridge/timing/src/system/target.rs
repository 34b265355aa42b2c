//! A system as workloads see it.

use cohesim_workloads::Target;

use super::System;
use crate::Error;

impl System {
    /// The shape for which a workload is opened to run on it.
    pub fn target(&self) -> Result<Target, Error> {
        let spec = &self.spec;
        let line = spec.line as u32;
        Ok(Target::new(
            spec.gpus,
            spec.cus,
            spec.cu.lanes,
            line,
            spec.page,
        )?)
    }
}
