//! What a protocol's outcomes are held to.

use std::fmt;
use std::str::FromStr;

use cohesim_models::{Incomplete, Limits, Model, Test};
use cohesim_protocols::Protocol;
use cohesim_protocols::ir::Promise;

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
            Promise::None => Self::None,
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
            Self::Drf if test.threads.iter().all(|it| it.is_core) => Some(Model::Tso),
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
