//! What holds of every run.

use cohesim_checker::{Observed, replay};
use cohesim_protocols::Dimension::{Banks, Gpus, Lines, Regions, Warps, Words};
use cohesim_protocols::{Issue, Protocol, Shape, Source};
use cohesim_timing::{Options, Simulation};
use cohesim_workloads::Workload;
use proptest::array::uniform2;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{RngSeed, TestRunner};

use crate::fixture::fixture;
use crate::{BARRIER, access, block_trace, protocol, run, script, workload};

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

fn protocols() -> impl Strategy<Value = &'static str> {
    select(Source::built_in().collect::<Vec<_>>())
}

/// The rows of each of two warps on each of two GPUs, over two kernels.
fn programs(lines: u64, length: usize) -> impl Strategy<Value = Vec<Vec<String>>> {
    let kinds = select(&["load", "load", "store", "store", "atomic", "fence"][..]);
    let row = (0..4u32, 0..400u32, kinds, 0..lines, 0..2u64);
    let row = row.prop_map(|(late, delay, kind, line, word)| {
        format!("{},{delay},{kind},{}", late / 3, 16 * line + 4 * word)
    });
    prop::collection::vec(prop::collection::vec(row, 1..=length), 4)
}

fn rows(programs: &[Vec<String>], length: usize) -> String {
    let rows = programs.iter().enumerate().flat_map(|(warp, rows)| {
        let rows = rows.iter().take(length);
        rows.map(move |row| format!("{},{warp},{row} ", warp / 2))
    });
    rows.collect()
}

/// Two GPUs with one CU each, whose caches hold one line. A page is a line.
fn tiny(l2_banks: usize, mshrs: u32) -> cohesim_timing::System {
    fixture(&format!(
        "gpus=2 cus=1 cu.lanes=32 cu.warps=2 line=16B page=16B l1.size=16B l1.ways=1 l1.mshrs={mshrs} \
         l2.banks={l2_banks} l2.size=16B l2.ways=1 l2.interleave=16B l2.mshrs={mshrs} \
         home.entries=1 home.ways=1 dram.banks=1"
    ))
}

proptest! {
    #![proptest_config(config(96))]

    #[test]
    fn a_damaged_system_runs_or_is_refused_with_its_place(
        line in any::<prop::sample::Index>(),
        number in select(&["0", "1", "3", "-1", "0.001", "1024", "4294967296", "1e999", "é", ""][..]),
    ) {
        let source = tiny(1, 1).source();
        let mut lines: Vec<_> = source.lines().map(str::to_owned).collect();
        let line = line.get_mut(&mut lines);
        let (key, value) = line.split_once('"').unwrap_or_default();
        *line = format!("{key}\"{number}{}", value.trim_start_matches(char::is_numeric));
        match cohesim_timing::System::from_text("my.toml", &lines.join("\n")) {
            Err(error) => prop_assert!(error.to_string().starts_with("my.toml"), "{error}"),
            Ok(system) => {
                let (workload, _file) = script("0,0,0,0,store,0 0,1,1,0,load,0", "");
                match crate::try_run(&protocol("msi"), &system, &workload) {
                    Ok(run) => prop_assert_eq!(run.requests, 2),
                    Err(error) => prop_assert!(!error.is_violation(), "{error}"),
                }
            }
        }
    }

    #[test]
    fn a_run_is_the_same_twice_and_its_parts_add_up(
        name in protocols(), programs in programs(6, 12), mshrs in 1..3u32
    ) {
        let (workload, _file) = script(&rows(&programs, usize::MAX), "window=4");
        let (protocol, system) = (protocol(name), tiny(1, mshrs));
        let audited = run(name, &system, &workload);
        let simulation = Simulation::unverified(&protocol, &system).unwrap();
        let mut plain = simulation.run(&workload, &Options::default()).unwrap();
        // The audit changes no figure.
        (plain.seconds, plain.audited) = (audited.seconds, audited.audited);
        plain.peak_objects = audited.peak_objects;
        prop_assert_eq!(&plain, &audited);
        let all = [&plain.latency.load, &plain.latency.store, &plain.latency.atomic];
        prop_assert_eq!(all.iter().map(|kind| kind.count).sum::<u64>(), plain.requests);
        for kind in all.into_iter().chain([&plain.latency.fence]) {
            prop_assert!((kind.causes.values().sum::<f64>() - kind.mean).abs() < 1e-6);
        }
    }
}

/// Checks that the timed run of a workload on a tiny system is a path of the checker, and gives it.
fn assert_replays(protocol: &Protocol, workload: &Workload, mshrs: u32) -> Vec<Observed> {
    // Every banked machine gets two banks, with the odd lines in the second.
    let has_l2 = protocol.parent_of(0) != Some(protocol.machines.len() - 1);
    let system = tiny(if has_l2 { 2 } else { 1 }, mshrs);
    let sizes = [
        (Gpus, 2),
        (Warps, 2),
        (Lines, 3),
        (Words, 2),
        (Banks, 2),
        (Regions, 3),
    ];
    let grow = |shape: Shape, (dimension, size)| shape.resized(dimension, size);
    let shape = sizes.into_iter().fold(Shape::default(), grow);
    let simulation = Simulation::unverified(protocol, &system).unwrap();
    let moves = simulation.moves(workload).unwrap();
    let replayed = replay(protocol, shape, &moves);
    assert!(
        replayed.is_ok(),
        "{}: {replayed:?} in {moves:#?}",
        protocol.name
    );
    // The replay can fail: an operation does not happen at the home.
    let mut wrong = moves.clone();
    wrong[0].controller = 2;
    assert!(replay(protocol, shape, &wrong).is_err());
    moves
}

/// Tests every built-in protocol on `cases` values of its own.
fn for_every_protocol<S: Strategy>(cases: u32, values: S, test: impl Fn(&Protocol, S::Value)) {
    for (seed, protocol) in (1..).zip(Source::built_in().map(protocol)) {
        let rng_seed = RngSeed::Fixed(seed);
        let mut runner = TestRunner::new(ProptestConfig {
            rng_seed,
            ..config(cases)
        });
        let result = runner.run(&values, |value| {
            test(&protocol, value);
            Ok(())
        });
        result.unwrap_or_else(|error| panic!("{}: {error}", protocol.name));
    }
}

#[test]
fn a_timed_run_is_a_path_of_the_checker() {
    for_every_protocol(
        5,
        (programs(3, 4), 1..3u32),
        |protocol, (programs, mshrs)| {
            // The checker lets a warp have two operations unfinished.
            let length = if protocol.issue == Issue::InOrder {
                usize::MAX
            } else {
                2
            };
            assert_replays(
                protocol,
                &script(&rows(&programs, length), "window=4").0,
                mshrs,
            );
        },
    );
}

#[test]
fn so_is_a_timed_run_with_barriers() {
    let one = (select(&["LDG", "STG"][..]), 0..3u64, 0..2u64);
    let one = one.prop_map(|(opcode, line, word)| access(opcode, 16 * line + 4 * word));
    let warp = uniform2(one).prop_map(|[before, after]| vec![before, BARRIER.into(), after]);
    for_every_protocol(
        3,
        (uniform2(uniform2(warp)), 1..3u32),
        |protocol, (blocks, mshrs)| {
            let moves = assert_replays(protocol, &block_trace(&blocks).0, mshrs);
            let classes = moves.iter().filter_map(|step| Some(step.op?.1));
            // Each of the four warps has a fence on each side of the barrier.
            assert!(classes.filter(|&it| it == Issue::BARRIER_FENCE).count() >= 8);
        },
    );
}

#[test]
fn a_replay_holds_a_run_to_the_physical_clock() {
    let (protocol, system) = (protocol("tc-strong"), tiny(1, 1));
    // The store waits out the lease of the load.
    let (workload, _file) = script("0,0,0,0,load,0 1,1,0,400,store,0", "");
    let simulation = Simulation::unverified(&protocol, &system).unwrap();
    let mut moves = simulation.moves(&workload).unwrap();
    let shape = Shape::default().resized(Gpus, 2).resized(Warps, 2);
    replay(&protocol, shape, &moves).unwrap();
    moves.iter_mut().for_each(|step| step.now /= 2);
    assert!(replay(&protocol, shape, &moves).is_err());
}

#[test]
fn memory_does_not_grow_with_the_length_of_a_run() {
    for name in ["msi", "halcone", "software"] {
        let peak = |size| run(name, &fixture("gpus=2 cus=4"), &workload("lock", size)).peak_objects;
        let (short, long) = (peak("size=32"), peak("size=320"));
        assert!(long < 2 * short, "{name}: {short}, then {long}");
    }
}
