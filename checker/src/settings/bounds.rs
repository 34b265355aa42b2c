//! The bounds within which a litmus test is searched on a protocol.

use cohesim_models::Test;
use serde::Serialize;

/// How much is tried around a test. Within these bounds every interleaving is explored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Bounds {
    /// How many threads may sit closer to another than their scopes demand. Above 0, all are also
    /// put together at each level, and the locations in one line and in one bank.
    pub sharing: usize,
    /// How many accesses may warm the caches before the test starts.
    pub warm: usize,
    /// How many evictions, loads by bystanders and lapses of time may disturb a run.
    pub disturbances: usize,
    /// If disturbances would add more states than about this to a placement, they are tried after
    /// fewer warming accesses, and not at all if even cold caches would take eight times as many.
    pub allowance: Option<u64>,
    /// The states of one search past which a test is incomplete.
    pub states: u64,
}

impl Default for Bounds {
    fn default() -> Self {
        Self {
            sharing: 1,
            warm: 2,
            disturbances: 1,
            allowance: Some(60_000),
            states: 3_000_000,
        }
    }
}

impl Bounds {
    /// The default, but from cold caches and with a smaller allowance if every test
    /// [has properties](Test::has_properties). Those are long, and every warming repeats them.
    #[doc(hidden)]
    pub fn for_tests(tests: &[Test]) -> Self {
        let mut bounds = Self::default();
        if !tests.is_empty() && tests.iter().all(Test::has_properties) {
            (bounds.warm, bounds.allowance) = (0, Some(10_000));
        }
        bounds
    }
}
