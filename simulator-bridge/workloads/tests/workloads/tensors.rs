//! The manager of growing tensors, and the cliques that are counted through it.

use std::collections::{BTreeMap, BTreeSet};

use cohesim_workloads::tensors::{Hierarchy, Level, Manager, Owner, Row};
use cohesim_workloads::{Census, Error, Target, Workload};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::properties::seeded;
use crate::support::*;

const CHUNK: usize = 2;

/// A hierarchy with `chunks[level]` chunks in each arena of a level.
fn hierarchy([gpus, blocks, warps]: [usize; 3], chunks: [u64; 4]) -> Hierarchy {
    let mut hierarchy = Hierarchy::new(gpus, blocks, warps);
    (hierarchy.chunk_words, hierarchy.bytes) = (CHUNK, chunks.map(|it| it * 4 * CHUNK as u64));
    hierarchy
}

/// Four rows of warps, two of blocks, and then three of the system.
fn nine_rows(chunks: [u64; 4]) -> (Manager, Vec<Row>) {
    let mut manager = Manager::new(hierarchy([2, 1, 2], chunks));
    let [own, shared] = [Owner::Warp, Owner::Block].map(|owner| manager.tensor(&[], owner));
    let global = manager.tensor(&[3, 1], Owner::System);
    let mut rows = Vec::from_iter((0..4).map(|warp| manager.row(own, warp, &[])));
    rows.extend([1, 2].map(|warp| manager.row(shared, warp, &[])));
    rows.extend((0..3).map(|row| manager.row(global, 3, &[row, 0])));
    (manager, rows)
}

/// Three rows of a warp and three of the system, each of one chunk with so many accesses.
fn six_chunks(chunks: [u64; 4], access_counts: &[u64]) -> (Manager, Vec<Row>) {
    let mut manager = Manager::new(hierarchy([1, 1, 1], chunks));
    let tensors = [Owner::Warp, Owner::System].map(|owner| manager.tensor(&[3], owner));
    let rows = Vec::from_iter((0..6).map(|row| manager.row(tensors[row / 3], 0, &[row % 3])));
    for (&row, &accesses) in rows.iter().zip(access_counts) {
        manager.push(row, 0).unwrap();
        (1..accesses).for_each(|_| manager.set(row, 0, 1));
    }
    (manager, rows)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn rows_behave_as_vectors_and_never_overlap(
        chunks in [0..4u64, 0..6u64, 0..4u64, 0..12u64],
        profiled in vec(0..9usize, 0..40),
        operations in vec((0..9usize, 0..14u8, any::<u32>()), 0..150),
    ) {
        // The profile is of other work altogether.
        let (mut sample, rows) = nine_rows([0, 0, 0, 100]);
        profiled.iter().for_each(|&row| _ = sample.push(rows[row], 0).unwrap());
        let (mut manager, rows) = nine_rows(chunks);
        manager.preallocate(&sample.profile(), 100, 25);
        let mut plain = vec![Vec::new(); 9];
        for (row, operation, value) in operations {
            let index = value as usize % plain[row].len().max(1);
            match operation {
                0 => {
                    manager.clear(rows[row]);
                    plain[row].clear();
                }
                1 => _ = manager.rebalance(),
                2..5 if !plain[row].is_empty() => {
                    (0..50).for_each(|_| manager.set(rows[row], index, value));
                    plain[row][index] = value;
                }
                _ => match manager.push(rows[row], value) {
                    Ok(_) => plain[row].push(value),
                    Err(error) => {
                        prop_assert!(matches!(error, Error::Exhausted));
                        prop_assert_eq!(manager.peak_bytes(Level::Host), 8 * chunks[3]);
                    }
                },
            }
            let mut used = BTreeSet::new();
            for (number, (&row, plain)) in rows.iter().zip(&plain).enumerate() {
                prop_assert_eq!(manager.len(row), plain.len());
                for (index, &value) in plain.iter().enumerate() {
                    let place = manager.place(row, index);
                    prop_assert_eq!(manager.get(row, index), value);
                    prop_assert!(used.insert((place.level, place.arena, place.word)));
                    prop_assert!(place.word < CHUNK * chunks[place.level as usize] as usize);
                    prop_assert!(place.level != Level::Shared || number < 6);
                }
            }
        }
    }

    #[test]
    fn the_plan_costs_what_brute_force_finds(room in [0..4u64, 0..4u64, 0..4u64], access_counts in vec(1..40u64, 6)) {
        let chunks = [room[0], room[1], room[2], 6];
        let costs = hierarchy([1, 1, 1], chunks).costs;
        let cost = |levels: &[usize]| levels.iter().zip(&access_counts).map(|(&at, accesses)| costs[at] * accesses).sum::<u64>();
        let (mut manager, rows) = six_chunks(chunks, &[]);
        manager.preallocate(&six_chunks([0, 0, 0, 6], &access_counts).0.profile(), 100, 0);
        rows.iter().for_each(|&row| assert!(!manager.push(row, 0).unwrap(), "it was reserved"));
        let planned = Vec::from_iter(rows.iter().map(|&row| manager.place(row, 0).level as usize));
        let every = (0..4096).map(|code| [0, 2, 4, 6, 8, 10].map(|shift| code >> shift & 3));
        let legal = every.filter(|levels| {
            let fits = |level: usize| levels.iter().filter(|&&at| at == level).count() as u64 <= chunks[level];
            (0..4).all(fits) && !levels[3..].contains(&0)
        });
        prop_assert_eq!(Some(cost(&planned)), legal.map(|levels| cost(&levels)).min());
    }
}

#[test]
fn spills_take_the_fastest_pool_and_return_to_it() {
    let (mut manager, rows) = six_chunks([1, 1, 0, 1], &[]);
    for _ in 0..2 {
        let spills = [(); 6].map(|()| manager.push(rows[0], 7).unwrap());
        assert_eq!(spills, [true, false, true, false, true, false]);
        assert!(matches!(manager.push(rows[0], 7), Err(Error::Exhausted)));
        let returned = manager.clear(rows[0]).into_iter().map(|place| place.level);
        assert!(returned.eq([Level::Shared, Level::Gpu, Level::Host]));
    }
}

#[test]
fn a_chunk_moves_only_if_the_saving_beats_the_copy() {
    // Each access saves 730, and the two copies cost 2 * 2 * 1270, so it takes seven.
    for (lead, level) in [(6, Level::Host), (7, Level::Gpu)] {
        let (mut manager, rows) = six_chunks([0, 1, 0, 1], &[]);
        for (value, &row) in (0..).zip(&rows[3..5]) {
            manager.reserve(row, 1).unwrap();
            manager.push(row, value).unwrap();
        }
        (0..lead).for_each(|_| _ = manager.get(rows[4], 0));
        manager.rebalance();
        assert_eq!(
            (manager.place(rows[4], 0).level, manager.get(rows[4], 0)),
            (level, 1)
        );
    }
}

fn counted(workload: &Workload) -> Result<BTreeMap<String, u64>, Error> {
    let steps = workload.open(&Target::new(2, 1, 8, 64, 4096)?)?;
    let counts = steps.counts();
    Census::of(steps).map(|_| counts.read())
}

/// A complete graph of 14 vertices, with loops and with each edge twice.
fn complete_graph() -> tempfile::NamedTempFile {
    let edges = (0..14).flat_map(|a| (0..14).map(move |b| format!("{a},{b}\n")));
    file(edges.collect::<String>())
}

#[test]
fn a_complete_graph_has_n_choose_k_cliques_under_every_placement() {
    let graph = complete_graph();
    // Each placement comes with a count that shows that it took effect. A sample of nothing is a
    // wrong profile.
    for (placement, witness) in [
        ("sample=50", "shared_bytes"),
        ("sample=0", "spills"),
        (
            "sample=0 shared=0 gpu_memory=96 peer_memory=96",
            "moved_chunks",
        ),
        ("sample=5 shared=32 gpu_memory=0", "peer_bytes"),
        (
            "shared=0 gpu_memory=0 peer_memory=0 pool=100 launches=3 grab=1",
            "host_bytes",
        ),
        ("memory=worst-case", "gpu_bytes"),
        ("memory=host", "host_bytes"),
        ("memory=unified", "gpu_bytes"),
    ] {
        for (k, expected) in [(3, 364), (4, 1001), (6, 3003), (15, 0)] {
            if k == 15 && witness != "spills" {
                continue;
            }
            let settings = format!(
                "graph={} k={k} chunk=12 {placement}",
                graph.path().display()
            );
            let counts = counted(&workload("cliques", &settings)).unwrap();
            assert_eq!(counts["cliques"], expected, "{settings}");
            assert!(counts[witness] > 0 || k == 3, "{settings}");
        }
    }
}

#[test]
fn exhausted_pools_are_an_error() {
    let graph = complete_graph();
    let program = |more| {
        let none = "k=6 sample=0 shared=0 peer_memory=0 host_memory=0";
        workload(
            "cliques",
            &format!("graph={} {none} {more}", graph.path().display()),
        )
    };
    assert_eq!(counted(&program("gpu_memory=8K")).unwrap()["cliques"], 3003);
    // The graph takes seven chunks on GPU 0. These are too little for it, for the sets as they
    // grow, and for their worst case.
    for (more, opens) in [
        ("gpu_memory=768", false),
        ("gpu_memory=1K", true),
        ("gpu_memory=4K memory=worst-case", false),
    ] {
        assert_eq!(
            program(more)
                .open(&Target::new(2, 1, 8, 64, 4096).unwrap())
                .is_ok(),
            opens,
            "{more}"
        );
        assert!(
            matches!(counted(&program(more)), Err(Error::Exhausted)),
            "{more}"
        );
    }
}
