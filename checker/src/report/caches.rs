//! How many caches a check covers, and the proofs for any number.

use std::fmt;

use cohesim_protocols::Dimension::{Cus, Lines, Warps};
use cohesim_protocols::Shape;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::violation::{dimensions, shape};

/// How many caches the result on safety and consistency covers. Progress is only ever checked on a few.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Caches {
    /// Any number of GPUs, each as large as a [`ViewProof`] says.
    Any,
    /// Those of the shapes that were searched.
    #[default]
    Bounded,
}

/// A proof of safety and consistency for every size of a shape in one dimension. It displays like a shape.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ViewProof {
    /// The dimension, as on a `verify` line.
    pub any: String,
    /// The other sizes. That of `any` is 1.
    #[serde(serialize_with = "dimensions", deserialize_with = "shape")]
    pub shape: Shape,
    /// How many children of the home a view has.
    pub width: usize,
    /// The views of the fixpoint.
    pub views: u64,
}

impl ViewProof {
    /// Whether the proof is of this very shape, among others.
    pub fn covers(&self, shape: Shape) -> bool {
        shape.with(&self.any, 1) == Some(self.shape)
    }

    /// The sizes of a shape, with one left open. Those that a reader would ask about are there even if they are 1.
    pub(crate) fn name(any: &str, shape: Shape) -> String {
        let mut sizes = shape.sizes().filter_map(|(dimension, size)| {
            let (name, is_asked) = (dimension.name(), [Cus, Warps, Lines].contains(&dimension));
            match name == any {
                true => Some(format!("{name} any")),
                false => (size > 1 || is_asked).then(|| format!("{name} {size}")),
            }
        });
        sizes.join(", ")
    }
}

impl fmt::Display for ViewProof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&Self::name(&self.any, self.shape))
    }
}
