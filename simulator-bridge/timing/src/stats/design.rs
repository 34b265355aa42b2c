//! What is fixed before a run begins, and must be equal if two runs are to be compared like for like.

use std::collections::BTreeMap;

use cohesim_protocols::Issue;
use cohesim_protocols::ir::Promise;
use serde::{Deserialize, Serialize};

/// A protocol as it is set up on a system. A run that an earlier version stored has none of this.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Design {
    /// The memory model that the protocol claims.
    #[serde(with = "by_name", skip_serializing_if = "Option::is_none")]
    pub promises: Option<Promise>,
    /// Which of a warp's operations may overlap.
    #[serde(with = "by_name", skip_serializing_if = "Option::is_none")]
    pub issue: Option<Issue>,
    /// The value of each of the protocol's parameters, such as its leases.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub protocol_parameters: BTreeMap<String, i64>,
    /// The keys of the system that were set, over those of its file.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub system_settings: BTreeMap<String, String>,
    /// Where the protocol's machines are in the system.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hierarchy: Option<Hierarchy>,
    /// What each of its machines stores, from the L1 to the home.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub storage: Vec<Storage>,
}

/// The caches that a protocol has on a system, and its home.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Hierarchy {
    /// The caches that hold data, from the nearest.
    pub caches: Vec<CacheLevel>,
    /// Those of them that drop lines at a kernel boundary.
    pub launch_empties: Vec<CacheLevel>,
    /// The banks beside which the home is.
    pub home: HomePlace,
}

/// Whose data a cache holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CacheLevel {
    /// That of one CU.
    L1,
    /// That of a module's CUs.
    Module,
    /// That of a GPU's CUs.
    Gpu,
    /// That of the memory behind it, for every CU.
    MemorySide,
}

/// Where the home of a line is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HomePlace {
    /// In the L2 banks of the module that owns the line.
    L2,
    /// Beside the line's DRAM bank.
    Dram,
}

/// The coherence state that one machine keeps. It leaves out data, tags and MSHRs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Storage {
    /// The machine's name.
    pub machine: String,
    /// The bits that name a stable state, and the fields of the widest. The lines of a region share
    /// theirs.
    pub bits_per_line: f64,
    /// Those bits for every entry that the system gives the machine, and its variables, in one GPU.
    pub bytes_per_gpu: u64,
}

/// Stores a value under its spelling in a `.coh` file.
mod by_name {
    use cohesim_protocols::Issue;
    use cohesim_protocols::ir::Promise;
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

    pub trait Named: Copy {
        fn spelling(self) -> &'static str;
        fn spelled(name: &str) -> Option<Self>;
    }

    impl Named for Promise {
        fn spelling(self) -> &'static str {
            self.name()
        }

        fn spelled(name: &str) -> Option<Self> {
            Self::named(name)
        }
    }

    impl Named for Issue {
        fn spelling(self) -> &'static str {
            self.name()
        }

        fn spelled(name: &str) -> Option<Self> {
            Self::named(name)
        }
    }

    pub fn serialize<T: Named, S: Serializer>(
        value: &Option<T>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        value.map(T::spelling).serialize(serializer)
    }

    pub fn deserialize<'de, T: Named, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<T>, D::Error> {
        let name = String::deserialize(deserializer)?;
        let unknown = || de::Error::custom(format_args!("no protocol can say `{name}`"));
        T::spelled(&name).map(Some).ok_or_else(unknown)
    }
}
