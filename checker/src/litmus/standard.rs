//! What a protocol's outcomes are held to.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use cohesim_models::{Incomplete, Limits, Model, Outcome, Test, Variable};
use cohesim_protocols::Protocol;
use cohesim_protocols::ir::Promise;

use crate::report::{Failure, Kind};
use crate::{Options, litmus_on_sc};

/// What decides whether an outcome is forbidden.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Standard {
    /// A memory model.
    Model(Model),
    /// Sequential consistency for tests that are well synchronised; the others need only finish.
    Drf,
    /// No outcome is forbidden.
    None,
}

/// A name that is not a [`Standard`]'s.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "there is no memory model `{0}`; choose sc, tso or ptx, or for a protocol also drf or none"
)]
pub struct UnknownStandard(String);

impl Standard {
    /// What a protocol promises.
    pub fn promised_by(protocol: &Protocol) -> Self {
        match protocol.promise {
            Promise::Sc => Self::Model(Model::Sc),
            Promise::Tso => Self::Model(Model::Tso),
            Promise::Ptx => Self::Model(Model::Ptx),
            Promise::Drf => Self::Drf,
            _ => Self::None,
        }
    }

    /// The model whose outcomes `test` is owed, if any.
    pub(crate) fn model_for(
        self,
        test: &Test,
        limits: Limits,
    ) -> Result<Option<Model>, Incomplete> {
        Ok(match self {
            Self::Model(model) => Some(model),
            Self::Drf => test.is_well_synchronised(limits)?.then_some(Model::Sc),
            Self::None => None,
        })
    }
}

impl fmt::Display for Standard {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Model(model) => model.fmt(out),
            Self::Drf => out.pad("drf"),
            Self::None => out.pad("none"),
        }
    }
}

impl FromStr for Standard {
    type Err = UnknownStandard;

    fn from_str(name: &str) -> Result<Self, UnknownStandard> {
        let models = Model::ALL.iter().copied().map(Self::Model);
        let mut all = models.chain([Self::Drf, Self::None]);
        all.find(|standard| standard.to_string().eq_ignore_ascii_case(name))
            .ok_or_else(|| UnknownStandard(name.to_owned()))
    }
}

/// What a standard says of one test.
pub(crate) struct Expectation {
    standard: Standard,
    model: Option<Model>,
    pub observed: Vec<Variable>,
    pub allowed: BTreeSet<Outcome>,
    /// If set, more may be allowed.
    doubt: Option<Incomplete>,
}

impl Expectation {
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

    /// For a test with properties. Only `sc` can say what it allows, by running it. A protocol lets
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

    pub fn surely_allows(&self, outcome: &Outcome) -> bool {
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

    pub fn failure(&self, test: &Test, outcome: &Outcome) -> Failure {
        forbidden(self.standard, test, outcome)
    }
}

pub(crate) fn forbidden(standard: Standard, test: &Test, outcome: &Outcome) -> Failure {
    let message = format!("{standard} forbids the outcome {}", test.spell(outcome));
    Failure::new(Kind::Consistency, message)
}
