//! The options of a check.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use cohesim_protocols::Shape;

/// Which search explores the states.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Engine {
    /// The table-driven search.
    #[default]
    Native,
    /// Stateright, driving the plain step function on one thread. It keeps only a fingerprint of
    /// each state, so it never certifies.
    Stateright,
}

/// How far a check has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// What is being done.
    pub task: &'a str,
    /// The shape that the task runs on.
    pub shape: Shape,
    /// The states that this task has reached.
    pub states: u64,
}

/// A listener to [`Progress`]. It is called often, so it should be quick.
pub type Listener = Arc<dyn Fn(Progress<'_>) + Send + Sync>;

/// A listener that is told, in words, of each stage of a check as it ends.
pub type StageListener = Arc<dyn Fn(&str) + Send + Sync>;

/// The settings of a check. The default is the full check, on all cores.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// A shape to check in place of the protocol's `verify` lines.
    pub shape: Option<Shape>,
    /// Check only safety, deadlock and the order witness.
    pub only_safety: bool,
    /// Make only the cheapest searches, which takes a few seconds and never certifies.
    pub quick: bool,
    /// Also check that no operation starves under fair scheduling.
    pub fair: bool,
    /// Explore one of each set of states that differ only in the names of caches and warps.
    pub symmetry: bool,
    /// Use partial order reduction on litmus tests.
    pub partial_order: bool,
    /// Leave out operations, words and lines that the protocol cannot tell from others.
    pub collapse: bool,
    /// Make random walks beside the floor. Tests of the searches go without, so that a walk cannot stand in.
    #[doc(hidden)]
    pub walks: bool,
    /// Try the proof for any number of caches, and look for faults among many. Tests of other stages go without.
    #[doc(hidden)]
    pub views: bool,
    /// Prove safety for unbounded timestamps, as well as checking bounded ones.
    pub zones: bool,
    /// The largest timestamp of the bounded search, if not the default for the shape.
    pub time_bound: Option<u64>,
    /// Keep only a 64-bit hash of each state. That checks only safety, may miss states, and never
    /// certifies.
    pub hash_compaction: bool,
    /// The search.
    pub engine: Engine,
    /// How many threads search.
    pub threads: usize,
    /// The bytes past which a search stops as incomplete; by default, most of what is free.
    pub max_memory: Option<u64>,
    /// Where certificates and failures are kept; by default `$COHESIM_CACHE`, or else the user's cache folder.
    pub cache: Option<PathBuf>,
    /// The command line, which a failure in the cache names as the way to see it again.
    #[doc(hidden)]
    pub command: Option<String>,
    /// Once this is set, the check ends as incomplete.
    pub interrupted: Arc<AtomicBool>,
    /// The listener that is told of progress.
    pub listener: Option<Listener>,
    /// Whether racing stores may reach memory in another order than that of their performing.
    pub(crate) is_write_back: bool,
    /// The listener that is told of the stages that have passed.
    #[doc(hidden)]
    pub stage_listener: Option<StageListener>,
}

impl Default for Options {
    fn default() -> Self {
        let named = std::env::var_os("COHESIM_CACHE")
            .filter(|folder| !folder.is_empty())
            .map(PathBuf::from);
        Self {
            shape: None,
            only_safety: false,
            quick: false,
            fair: false,
            symmetry: true,
            partial_order: true,
            collapse: true,
            walks: true,
            views: true,
            zones: true,
            time_bound: None,
            hash_compaction: false,
            engine: Engine::Native,
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            max_memory: None,
            cache: named.or_else(|| Some(dirs::cache_dir()?.join("cohesim"))),
            command: None,
            interrupted: Arc::default(),
            listener: None,
            is_write_back: false,
            stage_listener: None,
        }
    }
}

impl Options {
    pub(crate) fn announce_stage(&self, stage: std::fmt::Arguments<'_>) {
        (self.stage_listener.iter()).for_each(|listener| listener(&stage.to_string()));
    }

    /// With every lease shrunk to 1, 3 leaves room for a write after a read. Each further line or
    /// cache multiplies the states, so larger shapes get less.
    pub(crate) fn time_bound_for(&self, shape: Shape) -> u64 {
        let is_small = shape.warp_slots().len() * shape.lines <= 2;
        self.time_bound.unwrap_or(if is_small { 3 } else { 2 })
    }
}
