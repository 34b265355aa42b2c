//! The parameters of workloads: their declarations, their values, and the variants for a tuner.

mod overlap;
mod parameter;
mod settings;
mod variant;

pub use overlap::Overlap;
pub use parameter::Parameter;
pub(crate) use parameter::choice_names;
pub(crate) use settings::Settings;
pub use variant::{Role, Variant};
