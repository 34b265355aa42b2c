//! The stored format in which the best trial's arrangement of jobs and data reaches the user's code.

use std::collections::BTreeMap;

use cohesim_reports::results::Tuning;
use serde::Serialize;

use super::sizing::SIZE;
use crate::error::Error;
use crate::scenario::Scenario;
use crate::settings::Settings;

/// How a trial arranges a kernel's jobs and data, in each round.
#[derive(Serialize)]
pub struct Permutations {
    /// The version of this format.
    schema: u32,
    workload: String,
    /// The settings of the trial.
    settings: BTreeMap<String, String>,
    permutations: Vec<Round>,
}

#[derive(Serialize)]
struct Round {
    round: u64,
    jobs: Vec<u32>,
    elements: Vec<u32>,
    copies: Vec<Option<u32>>,
}

impl Permutations {
    /// The arrangement of the best trial that `tuning` found for `scenario`.
    pub fn of_best(scenario: &Scenario, tuning: &Tuning) -> Result<Self, Error> {
        let mut settings = tuning.best.settings.clone();
        settings.extend((tuning.reduced_size).map(|size| (SIZE.to_owned(), size.to_string())));
        let workload = Settings(&Vec::from_iter(settings)).apply_to_workload(&scenario.workload)?;
        let rounds = workload.permutations(&scenario.system.target()?)?;
        let rounds = rounds.into_iter().map(|it| Round {
            round: it.round,
            jobs: it.jobs,
            elements: it.elements,
            copies: it.copies,
        });
        Ok(Self {
            schema: 1,
            workload: tuning.workload.clone(),
            settings: tuning.best.settings.clone(),
            permutations: rounds.collect(),
        })
    }
}
