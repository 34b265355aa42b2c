//! The test oracle: which outcomes of one test a standard allows, and whether its runs must end.

use std::collections::BTreeSet;

use cohesim_models::{Incomplete, Limits, Model, Outcome, Test, Variable};

use super::sc_memory::litmus_on_sc;
use super::standard::Standard;
use crate::report::{Failure, Kind};
use crate::settings::Options;

/// What a standard says of one test.
pub struct Oracle {
    standard: Standard,
    model: Option<Model>,
    pub observed: Vec<Variable>,
    pub allowed: BTreeSet<Outcome>,
    /// The limit that cut the search for allowed outcomes short, so that more may be allowed.
    doubt: Option<Incomplete>,
}

impl Oracle {
    pub fn new(standard: Standard, test: &Test, limits: Limits) -> Self {
        let model = standard.model_for(test, limits);
        let judgement = (model.ok().flatten()).map(|model| model.judge(test, limits));
        Self {
            standard,
            model: model.unwrap_or(Some(Model::Sc)),
            observed: test.observed(),
            doubt: (model.err()).or(judgement.as_ref().and_then(|it| it.incomplete)),
            allowed: judgement.map(|it| it.outcomes).unwrap_or_default(),
        }
    }

    /// The oracle of a test with properties. Only `sc` can say what it allows, by running it. A protocol lets
    /// the threads of a warp overtake each other, so here they run freely.
    pub fn of_runs(standard: Standard, test: &Test, states: u64, options: &Options) -> Self {
        let mut free = test.clone();
        (free.threads.iter_mut()).for_each(|thread| thread.warp = None);
        let is_sc = standard == Standard::Model(Model::Sc);
        let runs = is_sc.then(|| litmus_on_sc(&free, states, options).shown);
        Self {
            standard,
            model: is_sc.then_some(Model::Sc),
            observed: test.observed(),
            doubt: runs.as_ref().and_then(|it| it.incomplete),
            allowed: runs.map(|it| it.outcomes).unwrap_or_default(),
        }
    }

    fn surely_allows(&self, outcome: &Outcome) -> bool {
        self.model.is_none() || self.allowed.contains(outcome)
    }

    pub fn allows(
        &self,
        test: &Test,
        outcome: &Outcome,
        limits: Limits,
    ) -> Result<bool, Incomplete> {
        match (self.model, self.doubt) {
            (_, Some(doubt)) if test.has_properties() && !self.surely_allows(outcome) => Err(doubt),
            (Some(model), Some(doubt)) if !self.surely_allows(outcome) => {
                match model.allows(test, outcome, limits)? {
                    false if self.standard == Standard::Drf => Err(doubt),
                    answer => Ok(answer),
                }
            }
            _ => Ok(self.surely_allows(outcome)),
        }
    }

    /// Whether the protocol is to blame for a run that never ends. A spin is owed a write only
    /// where their scopes cover each other, or where nothing races.
    pub fn must_end(&self, test: &Test, limits: Limits) -> Result<bool, Incomplete> {
        let model = self.model.unwrap_or(Model::Ptx);
        let is_owed = test.spins_only_on_coherent_locations() || test.is_race_free(limits)?;
        Ok(is_owed && model.terminates(test, limits)?)
    }

    /// The failure that an outcome is, unless it is known to be allowed.
    pub fn suspect(&self, test: &Test, outcome: &Outcome) -> Option<Failure> {
        (!self.surely_allows(outcome)).then(|| forbidden(self.standard, test, outcome))
    }
}

pub fn forbidden(standard: Standard, test: &Test, outcome: &Outcome) -> Failure {
    let message = format!("{standard} forbids the outcome {}", test.spell(outcome));
    Failure::new(Kind::Consistency, message)
}
