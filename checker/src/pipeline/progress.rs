//! The searches of progress beyond deadlock and livelock, and the verdicts on what they find.

use cohesim_protocols::Shape;

use super::confirmation::{replayed, replayed_plan};
use crate::model::system::System;
use crate::properties::{retries, spins, starvation};
use crate::report::CheckFailure;
use crate::settings::{Halt, ResourceLimits};
use crate::trace::replay::Goal;

const UNREPEATED_SPIN: &str =
    "; that could not be replayed, since its times keep rising or it needs other leases";

/// What every full check asks of some small systems.
#[derive(Clone, Copy)]
pub enum Question {
    /// Whether work that the bound on times cuts off would finish.
    Retries,
    /// Whether a repeated load sees a write.
    Spins,
}

impl Question {
    /// The verdict on a system, unless its search is halted.
    pub fn answer(
        self,
        system: &System,
        resources: ResourceLimits<'_>,
    ) -> Result<Result<(), CheckFailure>, Halt> {
        Ok(match self {
            Self::Retries => (retries::search(system, resources)?)
                .map_or(Ok(()), |it| Err(endless_retries(system, &it))),
            Self::Spins => judge_spins(system, spins::search(system, resources)?),
        })
    }
}

fn endless_retries(system: &System, messages: &[String]) -> CheckFailure {
    let shape = system.fabric.shape;
    match messages {
        [] => CheckFailure::Unconfirmed(format!(
            "on {shape}, work may be left for ever once timestamps pass {}; raise --time-bound to see it",
            system.time_bound
        )),
        _ => rising_cycle(
            shape,
            &format!("{} may go on for ever", messages.join(" and ")),
        ),
    }
}

fn judge_spins(system: &System, found: spins::Finding) -> Result<(), CheckFailure> {
    let why = match found {
        spins::Finding::Ends => return Ok(()),
        spins::Finding::StuckLater => format!(
            " that takes timestamps past {}; raise --time-bound to see it",
            system.time_bound
        ),
        spins::Finding::Stuck(path, load) => {
            match replayed(system, Some(path), &Goal::Spin(load)) {
                CheckFailure::Unconfirmed(_) => UNREPEATED_SPIN.to_owned(),
                violated => return Err(violated),
            }
        }
    };
    let shape = system.fabric.shape;
    Err(CheckFailure::Unconfirmed(format!(
        "on {shape}, a repeated load may never see a write{why}"
    )))
}

pub fn fairness(system: &System, resources: ResourceLimits<'_>) -> Result<(), CheckFailure> {
    match starvation::search(system, resources)? {
        starvation::Finding::Fair => Ok(()),
        starvation::Finding::Starves(plan, failure) => {
            Err(replayed_plan(system, Some(plan), &Goal::Lasso(failure)))
        }
        starvation::Finding::Suspected(op) => Err(rising_cycle(
            system.fabric.shape,
            &format!("a {} may starve", op.class),
        )),
    }
}

fn rising_cycle(shape: Shape, suspicion: &str) -> CheckFailure {
    CheckFailure::Unconfirmed(format!(
        "on {shape}, {suspicion} in a cycle that raises a timestamp on each lap; such a cycle never repeats a state, so it can be neither shown nor ruled out"
    ))
}
