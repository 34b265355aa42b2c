//! The built-in workloads, against their algorithms and against measurements.

use std::collections::{BTreeMap, BTreeSet};

use cohesim_protocols::OpKind;
use cohesim_workloads::{Buffer, Census, Error, Instruction, Step, Target, Warp, Workload};

use crate::support::*;

const SHARING: [&str; 4] = ["lock", "producer-consumer", "work-queue", "false-sharing"];

fn buffers(workload: &Workload, target: Target) -> Vec<Buffer> {
    let buffer = |step: Result<_, _>| match step.unwrap() {
        Step::Allocate(buffer) => Some(buffer),
        _ => None,
    };
    workload.open(&target).unwrap().map_while(buffer).collect()
}

#[test]
fn requests_are_close_to_mgpusims() {
    // MGPUSim v3.0.3 on its R9 Nano, at the vector L1s.
    for (name, size, measured) in [
        ("aes", 65536, 60288),
        ("atax", 128, 19984),
        ("fir", 16384, 21248),
        ("mm", 128, 9232),
        ("pr", 1024, 43346),
        ("relu", 256, 32),
        ("relu", 65536, 8192),
        ("relu", 131072, 16384),
        ("conv", 126, 12105),
    ] {
        for gpus in [1, 4] {
            let found = census(
                &workload(name, &format!("size={size}")),
                target(gpus, 64, 64),
            )
            .requests;
            assert!(
                found.abs_diff(measured) * 10 <= measured,
                "{name}: {found}, not {measured}"
            );
        }
    }
}

#[test]
fn counts_follow_from_the_algorithms() {
    let count = |name, settings| census(&workload(name, settings), target(4, 64, 64));
    let sort = count("bs", "size=1024");
    assert_eq!(
        (sort.kernels, sort.loads, sort.stores),
        (55, 55 * 8 * 2, 55 * 8 * 2)
    );
    assert_eq!(count("bs", "size=1024 passes=3").kernels, 3);
    // Levels of 1, 3, 9, 27 and 24 vertices.
    assert_eq!(count("bfs", "size=64").kernels, 5);
    let paths = count("fws", "size=16");
    assert_eq!((paths.kernels, paths.loads), (16, 16 * 4 * 3));
    assert!(
        (1..2 * 16 * 4).contains(&paths.stores),
        "stores depend on the data"
    );
    assert_eq!(count("bicg", "size=128").requests, 19984);
    assert_eq!(count("mp", "size=128").requests, 64 * (4 * 8 + 4));
    assert_eq!(count("xtreme1", "size=48K").requests, 20 * 3 * 3072);
    assert_eq!(
        count("xtreme3", "size=48K").requests,
        2 * 3 * 3072 + 10 * 3 * 24
    );
    assert_eq!(count("chase", "size=16KiB laps=3").loads, 3 * 128);
    assert_eq!(count("l2-stream", "size=1M span=4K").requests, 1 << 16);
    assert_eq!(count("strided", "size=4096 stride=32").requests, 4096 + 256);
    assert_eq!(count("copy-to-host", "size=4097").copied_out, 4097);
}

#[test]
fn the_quick_suite_is_small_but_not_a_toy() {
    let names: Vec<_> = Workload::quick_suite()
        .map(|workload| workload.name().to_owned())
        .collect();
    assert_eq!(
        names,
        [
            "bs",
            "fir",
            "relu",
            "xtreme1",
            "xtreme2",
            "xtreme3",
            "all-reduce",
            "halo"
        ]
    );
    // The last two poll, so their requests depend on the protocol.
    for workload in Workload::quick_suite().take(6) {
        for lanes in [32, 64] {
            let requests = census(&workload, target(4, lanes, 64)).requests;
            assert!(
                (100_000..300_000).contains(&requests),
                "{}: {requests}",
                workload.name()
            );
        }
    }
}

#[test]
fn default_sizes_follow_one_rule() {
    let target = target(4, 64, 64);
    let footprint = |workload: &Workload| {
        buffers(workload, target)
            .iter()
            .map(|b| b.bytes)
            .sum::<u64>()
    };
    for mut workload in Workload::benchmarks() {
        let size: u64 = workload.settings().next().unwrap().1.parse().unwrap();
        assert!(
            size.is_power_of_two() && footprint(&workload) >= 8 << 20,
            "{}",
            workload.name()
        );
        workload.set("size", &(size / 2).to_string()).unwrap();
        assert!(footprint(&workload) < 8 << 20, "{}", workload.name());
    }
}

/// The words that each launch reads and writes, having checked every request and the split.
fn checked_words(workload: &Workload, target: Target) -> Vec<BTreeSet<(OpKind, u64)>> {
    let (name, buffers) = (workload.name(), buffers(workload, target));
    let launches = kernels(workload, target).into_iter().map(|kernel| {
        let mut blocks = BTreeSet::new();
        for gpu in 0..target.gpus {
            for block in (0..).map_while(|nth| kernel.block_of(gpu, nth)) {
                assert!(
                    kernel.gpu_of(block) == gpu && blocks.insert(block),
                    "{name}"
                );
            }
        }
        assert!(blocks.into_iter().eq(0..kernel.blocks()), "{name}");
        let mut touched = BTreeSet::new();
        walk(&kernel, |_, _, instruction, warp| {
            let Instruction::Memory(access) = instruction else {
                return;
            };
            let lines: BTreeSet<_> = warp
                .requests()
                .iter()
                .map(|request| request.address)
                .collect();
            assert_eq!(lines.len(), warp.requests().len(), "{name} repeats a line");
            for request in warp.requests() {
                assert!(
                    request.address % u64::from(target.line_bytes) == 0,
                    "{name}"
                );
                assert!(request.words.ilog2() < target.line_bytes / 4, "{name}");
            }
            touched.extend(words(warp).map(|word| (access.kind, word)));
        });
        for (_, word) in &touched {
            let inside =
                |buffer: &Buffer| (buffer.address..buffer.address + buffer.bytes).contains(word);
            assert!(buffers.iter().any(inside), "{name} touches {word:#x}");
        }
        touched
    });
    launches.collect()
}

fn generators() -> impl Iterator<Item = Workload> {
    Workload::catalogue().filter_map(|it| Workload::generator_of(it.name(), &Default::default()))
}

#[test]
#[ignore = "takes about ten seconds"]
fn small_sizes_touch_the_same_words_on_every_machine_or_are_refused() {
    let needs_values = |it: &Workload| {
        let others = [
            "cliques",
            "gpu-lock",
            "ping-pong",
            "counter-barrier",
            "cpu-queue",
        ];
        SHARING.contains(&it.name()) || others.contains(&it.name()) || it.takes("algorithm")
    };
    for mut workload in generators().filter(|workload| !needs_values(workload)) {
        let mut worked = false;
        for size in ["1", "2", "7", "24", "66", "128"] {
            if worked && size == "128" && workload.name() == "fws" {
                continue;
            }
            workload.set("size", size).unwrap();
            if let Err(error) = workload.open(&target(3, 64, 64)) {
                assert!(
                    matches!(&error, Error::BadValue { cause, .. } if cause.contains("such as")),
                    "{error}"
                );
                continue;
            }
            worked = true;
            let machines = [(64, 64), (32, 256), (4, 16)]
                .map(|(lanes, line)| Target::new(3, 2, lanes, line, 4096));
            let [first, others @ ..] =
                machines.map(|target| checked_words(&workload, target.unwrap()));
            // These workloads cut their slices at line boundaries, so their words depend on the
            // line size. The last has an access for each lane.
            if !["xtreme2", "xtreme3", "throughput"].contains(&workload.name()) {
                assert!(
                    others.iter().all(|other| *other == first),
                    "{} at {size}",
                    workload.name()
                );
            }
        }
        assert!(worked, "{}", workload.name());
    }
}

#[test]
fn breadth_first_search_reaches_every_vertex_once() {
    for children in [2, 40] {
        let search = workload("bfs", &format!("size=1000 children={children}"));
        let level = buffers(&search, target(4, 64, 64)).remove(0);
        let stores = checked_words(&search, target(4, 64, 64))
            .into_iter()
            .flatten();
        let stores = stores
            .filter(|&(kind, word)| kind == OpKind::Store && word < level.address + level.bytes);
        assert!(
            stores
                .map(|(_, word)| (word - level.address) / 4)
                .eq(1..1000)
        );
    }
}

#[test]
fn rodinias_programs_write_what_their_algorithms_do() {
    let machine = target(2, 32, 64);
    // The stores to the second buffer, in each launch.
    let stores = |name, settings| {
        let program = workload(name, settings);
        let buffer = buffers(&program, machine).remove(1);
        let launches = checked_words(&program, machine).into_iter().flatten();
        let own = launches.filter(|&(kind, word)| {
            kind == OpKind::Store && (buffer.address..buffer.address + buffer.bytes).contains(&word)
        });
        own.map(|(_, word)| (word - buffer.address) / 4)
            .collect::<Vec<_>>()
    };
    for (settings, n) in [("size=16", 16), ("size=21", 21)] {
        assert_eq!(stores("gaussian", settings).len(), (n * n * n - n) / 3);
    }
    // Every cell but those of the first row and column, once.
    let mut scores = stores("nw", "size=48");
    scores.sort_unstable();
    assert!(
        scores
            .into_iter()
            .eq((49..49 * 49).filter(|cell| cell % 49 != 0))
    );
    assert_eq!(census(&workload("nw", "size=48"), machine).kernels, 5);
    // Every weight twice, and each bias once.
    assert_eq!(stores("backprop", "size=32").len(), 2 * 32 * 16 + 16);
}

#[test]
fn the_unified_memory_programs_touch_what_their_names_say() {
    let touched = |name, settings, kind| {
        let all = checked_words(&workload(name, settings), target(2, 32, 64)).remove(0);
        all.iter().filter(|word| word.0 == kind).count()
    };
    for (name, stored) in [
        ("um-all", 1600),
        ("um-all-subset", 1600),
        ("um-sor", 1600),
        ("um-subset", 3),
    ] {
        assert_eq!(touched(name, "size=40", OpKind::Store), stored, "{name}");
    }
    assert_eq!(touched("um-subset", "size=40", OpKind::Load), 3);
    assert_eq!(touched("um-rand", "size=40 threshold=0", OpKind::Store), 0);
    assert!((320..480).contains(&touched("um-rand", "size=40 threshold=25", OpKind::Store)));
}

#[test]
fn the_intruder_writes_the_slice_of_another_cu() {
    for (name, victim) in [("xtreme2", 1), ("xtreme3", 33)] {
        let launches = kernels(&workload(name, "size=8K"), target(4, 64, 64));
        let (mut written, mut read) = (BTreeSet::new(), BTreeMap::new());
        assert_eq!(
            (
                launches[1].blocks(),
                launches[1].gpu_of(0),
                launches[1].cu_of(0)
            ),
            (1, 0, Some(0))
        );
        walk(&launches[1], |_, _, instruction, warp| {
            if matches!(instruction, Instruction::Memory(access) if access.kind == OpKind::Store) {
                written.extend(words(warp));
            }
        });
        walk(&launches[2], |block, _, _, warp| {
            read.extend(words(warp).map(|word| (word, block)))
        });
        assert_eq!(
            written.iter().map(|word| read[word]).collect::<Vec<_>>(),
            [victim; 64]
        );
    }
}

fn remote_bytes(name: &str, settings: &str) -> u64 {
    let (workload, target) = (workload(name, settings), target(2, 32, 128));
    let (buffers, mut bytes) = (buffers(&workload, target), 0);
    for kernel in kernels(&workload, target) {
        walk(&kernel, |block, _, _, warp| {
            for request in warp.requests() {
                let buffer = buffers
                    .iter()
                    .rfind(|buffer| buffer.address <= request.address)
                    .unwrap();
                let remote = buffer.gpu_of(request.address, &target) != Some(kernel.gpu_of(block));
                bytes += u64::from(remote) * 4 * u64::from(request.words.count_ones());
            }
        });
    }
    bytes
}

#[test]
fn remote_traffic_is_what_the_placement_implies() {
    let (result, operand) = (4 * 256 * 256, 4 * 256 * 256 * 256 / 128);
    for (remote, bytes) in [
        ("none", 0),
        ("c", result),
        ("bc", result + operand),
        ("abc", result + 2 * operand),
    ] {
        assert_eq!(
            remote_bytes("sgemm", &format!("size=256 remote={remote}")),
            bytes
        );
    }
    for (update, vectors) in [("memcpy", 5), ("peer", 3)] {
        let settings = format!("size=1000 steps=3 update={update}");
        assert_eq!(remote_bytes("dnn", &settings), 3 * 2 * 4000);
        assert_eq!(
            census(&workload("dnn", &settings), target(2, 32, 64)).footprint,
            vectors * 4000
        );
    }
}

#[test]
fn sharing_workloads_finish_on_ideal_memory() {
    for name in SHARING {
        for (gpus, cus, size) in [(1, 1, 9), (1, 3, 1), (4, 4, 150)] {
            let target = Target::new(gpus, cus, 32, 64, 4096).unwrap();
            let steps = workload(name, &format!("size={size}"))
                .open(&target)
                .unwrap();
            assert!(
                Census::of(steps).unwrap().memory_instructions() >= 2 * size,
                "{name}"
            );
        }
    }
}

/// Runs a workload on memory that loses weak stores, and additions of more than one.
fn run_on_faulty_memory(name: &str) -> Result<(), Error> {
    use cohesim_workloads::Update;
    let mut memory = BTreeMap::new();
    for kernel in kernels(&workload(name, "size=40"), Target::new(2, 1, 32, 64, 4096)?) {
        let mut warps = std::collections::VecDeque::new();
        for (block, index) in
            (0..kernel.blocks()).flat_map(|b| (0..kernel.warps_per_block()).map(move |w| (b, w)))
        {
            let mut warp = Warp::default();
            kernel.start(block, index, &mut warp);
            warps.push_back(warp);
        }
        while let Some(mut warp) = warps.pop_front() {
            let Some(instruction) = warp.advance()? else {
                continue;
            };
            if let Instruction::Memory(access) = instruction
                && access.tracked
            {
                let word = memory.entry(words(&warp).next()).or_insert(0);
                warp.deliver(0, *word);
                if access.order != cohesim_protocols::Order::Weak
                    && !matches!(warp.update(0), Update::Add(2..))
                {
                    *word = warp.update(0).apply(*word);
                }
            }
            warps.push_back(warp);
        }
    }
    Ok(())
}

#[test]
fn sharing_workloads_notice_lost_writes() {
    for name in SHARING {
        assert!(
            matches!(run_on_faulty_memory(name), Err(Error::WrongValue { .. })),
            "{name}"
        );
    }
}

#[test]
fn wrong_names_keys_and_values_say_what_would_do() {
    assert!(
        Workload::find("RELU")
            .unwrap_err()
            .to_string()
            .contains("did you mean `relu`")
    );
    for parameter in Workload::catalogue().flat_map(|it| it.parameters()) {
        assert!(!parameter.summary.is_empty(), "{}", parameter.key);
    }
    let mut relu = workload("relu", "size=2k");
    assert_eq!(
        relu.settings().collect::<Vec<_>>(),
        [("size", "2048".to_owned())]
    );
    assert!(
        !relu.takes("lease") && matches!(relu.set("lease", "1"), Err(Error::UnknownKey { .. }))
    );
    for value in ["0", "-1", "1.5", "big", "", "1e30"] {
        assert!(
            matches!(relu.set("size", value), Err(Error::BadValue { .. })),
            "{value}"
        );
    }
    assert!(
        workload("sgemm", "remote=c")
            .open(&target(1, 32, 64))
            .is_err()
    );
    assert!(Target::new(4, 32, 64, 96, 4096).is_err());
}

#[test]
fn polling_microbenchmarks_finish_on_ideal_memory() {
    for name in ["gpu-lock", "ping-pong", "counter-barrier", "cpu-queue"] {
        let accesses = census(&workload(name, "size=9"), target(2, 32, 64)).memory_instructions();
        assert!(accesses >= 2 * 9, "{name}");
    }
}

#[test]
fn a_transposition_and_a_scatter_touch_every_element_once() {
    for (name, settings, buffers) in [
        ("transpose", "size=24", 2),
        ("transpose-out", "size=24", 2),
        ("gather", "size=576 span=576", 3),
        ("scatter", "size=576 span=576", 3),
    ] {
        let touched = checked_words(&workload(name, settings), target(1, 32, 64));
        assert_eq!(touched[0].len(), buffers * 576, "{name}");
    }
}
