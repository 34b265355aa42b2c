//! The kernel boundary: a sequence of stages, each of which some controllers take in any order.

use cohesim_protocols::ControllerId;
use cohesim_protocols::ir::Trigger;

use crate::model::fabric::Fabric;

/// One stage: every controller of one machine takes its `finish`, or its `launch`.
#[derive(Clone, Copy)]
pub struct Stage {
    pub trigger: Trigger,
    /// One bit for each controller.
    pub controllers: u64,
}

impl Stage {
    pub fn all(fabric: &Fabric) -> Vec<Self> {
        let stage = |(machine, trigger)| {
            let ids = (fabric.controllers()).filter(|&id| fabric.machine_id(id) == machine);
            Self {
                trigger,
                controllers: ids.fold(0, |set, id| set | 1 << id),
            }
        };
        // A shape may have no core, and a stage that nobody takes would end the boundary.
        let stages = fabric.protocol.boundary_stages().into_iter().map(stage);
        stages.filter(|it| it.controllers != 0).collect()
    }
}

/// How far the boundary has come. A kernel is running if no controller is due.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Boundary {
    pub stage: usize,
    /// The controllers that have yet to take the stage, one bit each.
    pub due: u64,
}

impl Boundary {
    /// The start of a stage, or of the next kernel if there is no such stage.
    pub fn at(stage: usize, stages: &[Stage]) -> Self {
        stages.get(stage).map_or(Self::default(), |it| Self {
            stage,
            due: it.controllers,
        })
    }

    pub fn is_due(self, controller: ControllerId) -> bool {
        self.due >> controller & 1 == 1
    }

    /// The boundary once `controller` has taken its stage.
    pub fn after(self, controller: ControllerId, stages: &[Stage]) -> Self {
        match self.due & !(1 << controller) {
            0 => Self::at(self.stage + 1, stages),
            due => Self { due, ..self },
        }
    }
}
