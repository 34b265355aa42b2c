//! Remapped kernels, judged by the addresses that they touch and the permutations that they report.

use std::collections::{BTreeMap, BTreeSet};

use cohesim_protocols::OpKind;
use cohesim_workloads::{Instruction, Overlap, Step, Target, Workload, divergence};

use crate::support::*;

fn machine() -> Target {
    target(2, 16, 64)
}

fn counts(workload: &Workload) -> BTreeMap<String, u64> {
    let steps = workload.open(&machine()).unwrap();
    let counts = steps.counts();
    cohesim_workloads::Census::of(steps).unwrap();
    counts.read()
}

/// For each warp of the first launch, the elements that it touches in the buffers of these names.
fn touched(workload: &Workload, kind: OpKind, names: &[&str]) -> Vec<BTreeSet<(usize, usize)>> {
    let (mut buffers, mut warps) = (Vec::new(), BTreeMap::<_, BTreeSet<_>>::new());
    for step in workload.open(&machine()).unwrap() {
        match step.unwrap() {
            Step::Allocate(buffer) => buffers.push(buffer),
            Step::Kernel(kernel) => {
                walk(&kernel, |block, index, instruction, warp| {
                    let elements = warps.entry((block, index)).or_default();
                    if matches!(instruction, Instruction::Memory(access) if access.kind == kind) {
                        elements.extend(words(warp).filter_map(|word| {
                            let buffer = buffers.iter().rfind(|it| it.address <= word).unwrap();
                            assert!(word < buffer.address + buffer.bytes, "{}", buffer.name);
                            let which = names.iter().position(|&name| name == buffer.name)?;
                            Some((which, (word - buffer.address) as usize / 4))
                        }));
                    }
                });
                break;
            }
            _ => {}
        }
    }
    warps.into_values().collect()
}

#[test]
fn each_warp_gathers_what_its_jobs_did_and_writes_their_results() {
    let rows = |row: usize| (0..1 + row * row % 9).map(move |nth| (row * 37 + nth * 61) % 200);
    let edges = (0..200).flat_map(|row| rows(row).map(move |column| format!("{row},{column}\n")));
    let graph = file(edges.collect::<String>());
    let original = census(&workload(&graph, "team=1"), machine());
    for method in [
        "none",
        "duplication",
        "relocation",
        "swapping",
        "redirection",
        "hybrid",
        "hybrid-duplication",
        "label-assign-move",
        "renumbering",
    ] {
        let rank = workload(&graph, &format!("team=1 remap={method}"));
        let order = rank.permutations(&machine()).unwrap().remove(0);
        let original_of = |(buffer, index): (usize, usize)| match buffer {
            0 => order.elements.get(index).map_or(index, |&it| it as usize),
            _ => order.copies[index].unwrap() as usize,
        };
        let loads = touched(&rank, OpKind::Load, &["rank0", "duplicate"]);
        let stores = touched(&rank, OpKind::Store, &["rank1"]);
        assert_eq!(loads.len(), order.jobs.chunks(16).len());
        for ((jobs, loads), stores) in order.jobs.chunks(16).zip(loads).zip(stores) {
            let jobs = BTreeSet::from_iter(jobs.iter().map(|&job| job as usize));
            let gathered = BTreeSet::from_iter(jobs.iter().flat_map(|&job| rows(job)));
            assert_eq!(
                BTreeSet::from_iter(loads.into_iter().map(original_of)),
                gathered,
                "{method}"
            );
            assert_eq!(
                BTreeSet::from_iter(stores.into_iter().map(original_of)),
                jobs,
                "{method}"
            );
        }
        assert_eq!(
            census(&rank, machine()) == original,
            method == "none",
            "{method}"
        );
    }
}

#[test]
fn a_remapped_search_reaches_the_same_vertices() {
    let edges = (0..300).map(|edge| format!("{},{}\n", edge * edge % 97, edge * 7 % 101));
    let graph = file(edges.collect::<String>());
    let reached = |method: &str| {
        let settings = format!("graph={} team=1 remap={method}", graph.path().display());
        let search = workload("bfs", &settings);
        let order = search.permutations(&machine()).unwrap().remove(0);
        let levels = kernels(&search, machine()).into_iter().map(|kernel| {
            let mut found = BTreeSet::new();
            walk(&kernel, |_, _, instruction, warp| {
                if matches!(instruction, Instruction::Memory(it) if it.kind == OpKind::Store) {
                    // The levels are the first buffer.
                    let slots = words(warp)
                        .map(|word| (word - (1 << 32)) as u32 / 4)
                        .filter(|&it| it < 101);
                    found.extend(slots.map(|it| *order.elements.get(it as usize).unwrap_or(&it)));
                }
            });
            found
        });
        levels.collect::<Vec<_>>()
    };
    let original = reached("none");
    assert!(original.len() > 3 && original.iter().map(BTreeSet::len).sum::<usize>() > 40);
    for method in [
        "relocation",
        "redirection",
        "hybrid",
        "label-assign-move",
        "renumbering",
    ] {
        assert_eq!(reached(method), original, "{method}");
    }
}

#[test]
fn remapping_removes_divergence_and_scatter() {
    let idle = |settings| divergence(&counts(&workload("divergent", settings))).unwrap();
    assert!(idle("size=4K batches=1") > 0.8);
    assert!(idle("size=4K batches=1 remap=swapping") < 0.05);
    assert!(idle("size=4K batches=1 remap=label-assign-move") < 0.05);
    let requests = |settings| census(&workload("cfd", settings), machine()).requests;
    assert!(3 * requests("size=1K steps=1 remap=duplication") < requests("size=1K steps=1"));
    assert!(3 * requests("size=1K steps=1 remap=renumbering") < 2 * requests("size=1K steps=1"));
}

#[test]
fn the_host_is_charged_for_each_element() {
    let waited = |settings| counts(&workload("divergent", settings))["host_wait_ns"];
    // It labels each job, and writes the index by which a thread finds it.
    assert_eq!(
        waited("size=1K batches=3 remap=redirection host_cost=1000"),
        3 * 2 * 1024
    );
    // It looks at each reference, and copies its element.
    assert_eq!(
        waited("size=1K batches=1 remap=duplication host_cost=3000"),
        3 * 2 * 1024
    );
}

#[test]
fn an_endlessly_slow_host_leaves_the_original_program() {
    let steps = |name, settings: &str| {
        let text = listing(&workload(name, settings)).unwrap();
        let lines = text.lines().filter(|line| !line.starts_with("buffer"));
        lines.map(str::to_owned).collect::<Vec<_>>()
    };
    for name in ["cfd", "divergent", "pr"] {
        let original = steps(name, "size=200");
        for method in ["duplication", "hybrid", "label-assign-move"] {
            let slow = format!("size=200 remap={method} overlap=1000000 host_cost=1024G");
            assert!(steps(name, &slow) == original, "{name} {method}");
        }
    }
}

#[test]
fn a_late_host_is_shut_down_and_then_does_less() {
    // Duplicating a share s of 1600 jobs takes 1600 + 1600 s nanoseconds.
    let shares = |more: &str| {
        let settings = format!("size=1600 batches=5 remap=duplication host_cost=1000 {more}");
        let (mut shares, program) = ([0; 5], workload("divergent", &settings));
        for order in program.permutations(&machine()).unwrap() {
            shares[order.round as usize..].fill(order.copies.len() / 16);
        }
        (shares, counts(&program).get("shutdowns").copied())
    };
    assert_eq!(shares("overlap=3200"), ([0, 100, 100, 100, 100], Some(0)));
    assert_eq!(shares("overlap=2600"), ([0, 0, 50, 60, 0], Some(2)));
    // With two batches of notice it finishes the first, but cannot keep up.
    assert_eq!(shares("overlap=1700 depth=2"), ([0, 0, 100, 0, 0], Some(2)));
}

#[test]
fn a_kernel_that_depends_on_the_last_is_split() {
    let launches = |overlap| {
        let settings =
            format!("size=1K steps=2 remap=duplication host_cost=1000 overlap={overlap}");
        let program = workload("cfd", &settings);
        (
            census(&program, machine()).kernels,
            counts(&program)["remapped_rounds"],
        )
    };
    // The first round hides the survey. In the second, 512 cells need up to 20 copies each.
    assert_eq!(launches("5000,0,10240"), (5, 1));
    assert_eq!(launches("5000,0,5000"), (5, 0));
}

#[test]
fn a_run_that_is_told_its_launches_can_be_repeated() {
    let (program, overlap) = (
        workload("cfd", "size=512 remap=renumbering"),
        Overlap::default(),
    );
    let mut live = Vec::new();
    for step in program.overlapped(&overlap).open(&machine()).unwrap() {
        live.push(format!("{step:?}"));
        if let Ok(Step::Kernel(_)) = step {
            overlap.launch_ended(100 * live.len() as u64);
        }
    }
    assert_eq!(overlap.value(), "1100,1200,1300,1400");
    let again = workload(
        "cfd",
        &format!("size=512 remap=renumbering overlap={}", overlap.value()),
    );
    assert!(
        again
            .open(&machine())
            .unwrap()
            .map(|step| format!("{step:?}"))
            .eq(live)
    );
}

#[test]
fn a_traces_divergence_comes_from_its_lane_masks() {
    let idle = |path: &std::path::Path| {
        workload(path, "")
            .recorded_divergence(&Default::default())
            .unwrap()
    };
    assert_eq!(idle(&sample("kernel-2.trace")), Some(31.0 / 32.0));
    assert_eq!(idle(&sample("handoff.csv")), None);
    let grouped = file(
        "-grid dim = (1,1,1)\n-block dim = (32,1,1)\n-accelsim tracer version = 4\n#BEGIN_TB\n\
         thread block = 0,0,0\nwarp = 0\ninsts = 3\n0000 0000ffff 1 R1 MOV 0 0\n\
         0010 00000000 1 R1 MOV 0 0\n0020 ffffffff 0 EXIT 0 0\n#END_TB\n",
    );
    assert_eq!(idle(grouped.path()), Some(0.25));
    assert!(idle(&sample("kernelslist.g")) < idle(&sample("kernel-2.trace")));
}

#[test]
fn an_ideal_layout_has_the_fewest_requests_and_the_same_instructions() {
    let [recorded, ideal] = ["", "layout=ideal"].map(|settings| {
        let lanes: String = (0..32)
            .map(|lane| format!("{:#018x} ", 4096 + 256 * lane))
            .collect();
        let line = format!(
            "MEMTRACE: CTX 0x1 - grid_launch_id 0 - CTA 0,0,0 - warp 0 - LDG.E - {lanes}\n"
        );
        census(&workload(&file(line.repeat(3)), settings), machine())
    });
    assert_eq!(
        (recorded.loads, recorded.requests, recorded.fewest_requests),
        (3, 96, 6)
    );
    assert_eq!(
        (ideal.loads, ideal.requests, ideal.fewest_requests),
        (3, 6, 6)
    );
}
