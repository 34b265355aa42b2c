//! The items that the `cohesim` crate documents, with their types. Compiling this file is the test.

use std::collections::BTreeSet;
use std::error::Error;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use cohesim::proptest::strategy::{BoxedStrategy, Strategy};
use cohesim::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Requires each struct to have these public fields, of these types.
macro_rules! fields {
    ($($owner:ty { $($($field:ident),+: $type:ty);+ })+) => {
        $($($(const _: fn($owner) -> $type = |value| value.$field;)+)+)+
    };
}

/// Requires each of the types to implement the traits before them.
macro_rules! implement {
    ($({ $($traits:tt)+ } for $($type:ty),+;)+) => {
        $(const _: () = {
            const fn implements<T: $($traits)+>() {}
            $(implements::<$type>();)+
        };)+
    };
}

fields! {
    Bounds { sharing, warm, disturbances: usize; allowance: Option<u64>; states: u64 }
    Diagnostic { origin: Origin; message: String; hint: Option<String> }
    Judgement {
        verdict: ClaimVerdict; outcomes: BTreeSet<Outcome>; satisfying, violating: u64;
        incomplete: Option<Incomplete>
    }
    Limits<'static> { steps: u64; unroll: usize; cancel: Option<&'static AtomicBool> }
    LitmusReport {
        shown: Judgement; forbidden, unseen: BTreeSet<Outcome>; terminates: Option<bool>;
        properties: Properties; violations: Vec<Violation>; endless: Option<Violation>;
        placements, disturbed, disturbed_from_every_start: usize; states: u64; time: Duration
    }
    Options {
        shape: Option<Shape>; time_bound, max_memory: Option<u64>; engine: Engine; threads: usize;
        only_safety, fair, symmetry, partial_order, collapse, zones, hash_compaction: bool;
        cache: Option<PathBuf>; interrupted: Arc<AtomicBool>; listener: Option<Listener>
    }
    Origin { file: String; line: usize }
    Progress<'static> { task: &'static str; shape: Shape; states: u64 }
    Protocol { name: String }
    Report {
        protocol: String; promises: &'static str; verdict: Verdict; certified, progress, fair: bool;
        reason: Option<String>; consistency: Consistency; timestamps: Timestamps;
        shapes: Vec<ShapeReport>; states, transitions: u64; seconds: f64;
        miss_probability: Option<f64>; litmus: Option<SuiteReport>; uncovered: Vec<Uncovered>;
        violation: Option<Violation>
    }
    Schedule { seed: u64; runs: u32 }
    Shape { gpus, modules, cus, warps, lines, words, banks, queue, ways, mshrs: usize }
    ShapeReport { shape: Shape; states, transitions: u64; depth: usize; time_bound, zones: Option<u64> }
    Shrunk { test: Test; bounds: Option<Bounds> }
    Size { gpus, cus, warps, threads, operations, locations: usize }
    Stress { seed, programs: u64; runs: u32; size: Size; standard: Option<Standard> }
    StressReport {
        protocol: String; model: Standard; size: Size; verdict: Verdict; reason: Option<String>;
        seed, programs, runs, unjudged, steps: u64; seconds: f64; violation: Option<Violation>;
        shrunk: Option<Shrunk>
    }
    SuiteReport { tests, placements, disturbed: usize; bounds: Bounds; states: u64 }
    Test { name, summary: String }
    TraceStep { node, from, source: Option<String>; event: String; changes: Vec<String> }
    Trial<'static> { standard: Option<Standard>; bounds: Bounds; limits: Limits<'static> }
    Uncovered { machine, handler, source: String }
    Violation {
        kind: Kind; message: String; shape: Shape; nodes, waiting: Vec<String>;
        steps: Vec<TraceStep>; cycle: Option<usize>
    }
}

implement! {
    { Copy + Debug + Eq + Send + Sync } for Bounds, ClaimVerdict, Consistency, Engine, Incomplete, Kind,
        Model, Schedule, Shape, Size, Standard, Timestamps, Verdict;
    { Copy + Debug + Send + Sync } for Limits, Progress, Stress, Trial;
    { Clone + Debug + Eq + Send + Sync } for Judgement, Outcome, ParseError, Properties, Test, UnknownModel;
    { Clone + Debug + Send + Sync } for Diagnostic, LitmusReport, Origin, Protocol, Report, ShapeReport,
        Shrunk, StressReport, SuiteReport, TraceStep, Uncovered, Violation;
    { Clone + Send + Sync } for Options;
    { Default } for Bounds, Engine, Limits, Options, Properties, Shape, Size, Stress, SuiteReport,
        TraceStep, Trial;
    { Display } for ClaimVerdict, Diagnostic, Model, Origin, Properties, Report, Shape, Standard,
        StressReport, Test, Violation;
    { Error + Send + Sync } for CheckError, Incomplete, LoadError, ParseError, UnknownModel, UnknownStandard;
    { FromStr<Err = UnknownModel> } for Model;
    { FromStr<Err = UnknownStandard> } for Standard;
    { Hash } for ClaimVerdict, Model, Origin, Outcome, Protocol, Shape, Test;
    { Ord } for Kind, Model, Outcome;
    { Serialize } for Bounds, Properties, Report, ShapeReport, Shrunk, Size, StressReport, SuiteReport,
        Uncovered, Verdict;
    { Serialize + DeserializeOwned } for Consistency, Kind, Timestamps, TraceStep, Violation;
}

type Decided<T> = Result<T, Incomplete>;

const _: fn(&Protocol, &Options) -> Result<Report, CheckError> = check;
const _: fn(&Protocol, &[Test], Trial, &Options) -> Vec<LitmusReport> = litmus;
const _: fn(&Protocol, Stress, &Options) -> StressReport = stress;
const _: fn(&Protocol, &Test, Schedule) = assert_keeps_promise;
const _: fn(Size) -> BoxedStrategy<Test> = |size| programs(size).boxed();
const _: fn() -> BoxedStrategy<Schedule> = || schedules().boxed();
const _: fn() -> Listener = || Arc::new(|_: Progress| {});
const _: &[Model] = Model::ALL;
const _: fn(Model, &Test, Limits) -> Judgement = Model::judge;
const _: fn(Model, &Test, Limits) -> Decided<BTreeSet<Outcome>> = Model::allowed;
const _: fn(Model, &Test, &Outcome, Limits) -> Decided<bool> = Model::allows;
const _: fn(Model, &Test, Limits) -> Decided<bool> = Model::terminates;
const _: fn(&Properties, &str) -> Option<bool> = Properties::get;
const _: fn(&Properties) -> bool = Properties::is_empty;
const _: fn(PathBuf) -> Result<Protocol, LoadError> = Protocol::load;
const _: fn(&str) -> Result<Protocol, LoadError> = Protocol::parse;
const _: fn(u64) -> Schedule = Schedule::new;
const _: fn(Shape, &str, usize) -> Option<Shape> = Shape::with;
const _: fn(&Protocol) -> Standard = Standard::promised_by;
const _: fn(&str) -> Result<Test, ParseError> = Test::parse;
const _: fn(&Test, &Outcome) -> String = Test::spell;
const _: fn(&Test, Limits) -> Decided<bool> = Test::is_race_free;
const _: fn(&Test, Limits) -> Decided<bool> = Test::is_well_synchronised;
const _: fn(&Violation) -> String = Violation::to_svg;

/// Requires each enum to have these variants, with fields of these types.
macro_rules! variants {
    ($($owner:ident { $($variant:ident $(($($value:ty),+))? $({ $($field:ident: $type:ty),+ })?),+ })+) => {
        $($(const _: () = {
            variants!(@one $owner $variant $(($($value),+))? $({ $($field: $type),+ })?);
        };)+)+
    };
    (@one $owner:ident $variant:ident) => { const _: $owner = $owner::$variant; };
    (@one $owner:ident $variant:ident ($($value:ty),+)) => {
        const _: fn($($value),+) -> $owner = $owner::$variant;
    };
    (@one $owner:ident $variant:ident { $($field:ident: $type:ty),+ }) => {
        const _: fn($owner) = |value| {
            if let $owner::$variant { $($field),+, .. } = value {
                $(let _: $type = $field;)+
            }
        };
    };
}

variants! {
    CheckError { Shape { shape: Shape, limit: String }, Conflict(&'static str, &'static str) }
    Consistency { Proved, Tested, None }
    Engine { Native, Stateright }
    Incomplete { Steps(u64), Unroll(usize), Events, Paths, States(u64), Size(&'static str), Cancelled }
    Kind {
        Invariant, Unhandled, Assertion, Overflow, Misuse, Consistency, Launch, Deadlock, Livelock,
        Spin, Starvation, Serializability, Strictness, Opacity, Lock
    }
    LoadError {
        NotFound { name: String, hint: String }, Unreadable { path: PathBuf, cause: std::io::Error },
        Invalid(Vec<Diagnostic>)
    }
    Model { Sc, Tso, Ptx }
    ParseError {
        Malformed { line: usize, message: String },
        Unsupported { line: usize, test: String, what: String }
    }
    Standard { Model(Model), Drf, None }
    Timestamps { None, Unbounded, Bounded }
}

// The two verdicts are exhaustive, so a new variant would break a user's `match` too.
const _: fn(Verdict) = |(Verdict::Holds | Verdict::Violated | Verdict::Incomplete)| {};
const _: fn(ClaimVerdict) =
    |(ClaimVerdict::Holds | ClaimVerdict::Fails | ClaimVerdict::Incomplete)| {};
