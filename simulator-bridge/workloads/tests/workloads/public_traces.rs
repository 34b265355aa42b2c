//! Other people's traces, against counts from an independent script.

use std::path::{Path, PathBuf};

use crate::support::*;

fn folder() -> PathBuf {
    let corpora = std::env::var_os("COHESIM_CORPORA").expect("COHESIM_CORPORA is set");
    Path::new(&corpora).join("traces")
}

/// The rows of the tables of counts that have this many numbers.
fn expected<const N: usize>() -> Vec<(String, [u64; N])> {
    let readme = std::fs::read_to_string(folder().join("README.md")).unwrap();
    let row = |line: &str| {
        let mut cells = line
            .strip_prefix('|')?
            .strip_suffix('|')?
            .split('|')
            .map(str::trim);
        let name = cells.next()?.split(',').next()?.to_owned();
        let numbers: Option<Vec<u64>> = cells.map(|cell| cell.parse().ok()).collect();
        Some((name, numbers?.try_into().ok()?))
    };
    readme.lines().filter_map(row).collect()
}

#[test]
#[ignore = "reads the traces under COHESIM_CORPORA"]
fn accel_sim_counts_are_exact() {
    let rows = expected::<10>();
    assert_eq!(rows.len(), 25);
    for (name, counts) in rows {
        let [
            blocks,
            warps,
            lines,
            loads,
            stores,
            global,
            _,
            requests @ ..,
        ] = counts;
        let trace = workload(&folder().join(&name), "");
        for (line_bytes, requests) in [128, 64, 32].into_iter().zip(requests) {
            let found = census(&trace, target(4, 64, line_bytes));
            let all = found.compute + found.synchronisations + found.memory_instructions();
            assert_eq!(
                [
                    found.blocks,
                    found.warps,
                    all,
                    found.loads,
                    found.stores,
                    found.memory_instructions(),
                    found.requests
                ],
                [blocks, warps, lines, loads, stores, global, requests],
                "{name} at {line_bytes} B"
            );
        }
    }
}

#[test]
#[ignore = "reads the traces under COHESIM_CORPORA"]
fn every_kernel_list_opens() {
    for (name, global) in [
        ("bfs-v3", 30_949),
        ("btree-v5", 17_024),
        ("matrixmul-v4", 96),
        ("vecadd-raw-v3", 9375),
        ("vecadd-raw-v5-lineinfo", 9375),
        ("vecadd-v1.2", 9375),
        ("vectoradd-v5", 4689),
    ] {
        let trace = workload(&folder().join(name), "");
        let steps = trace.open(&target(4, 32, 64)).unwrap();
        let counts = steps.counts();
        let found = cohesim_workloads::Census::of(steps).unwrap();
        assert!(counts.read().is_empty(), "{name} has unknown opcodes");
        assert_eq!(found.memory_instructions(), global, "{name}");
    }
}

#[test]
#[ignore = "reads the traces under COHESIM_CORPORA"]
fn dram_counts_are_exact() {
    let rows = expected::<4>();
    assert_eq!(rows.len(), 3);
    for (name, [_, reads, writes, distinct]) in rows {
        let trace = workload(&folder().join(&name), "");
        let found = census(&trace, target(4, 32, 64));
        let mut lines = std::collections::BTreeSet::new();
        walk(&kernels(&trace, target(4, 32, 64))[0], |_, _, _, warp| {
            lines.extend(warp.requests().iter().map(|request| request.address));
        });
        assert_eq!(
            [
                found.loads,
                found.stores,
                found.requests,
                lines.len() as u64
            ],
            [reads, writes, reads + writes, distinct],
            "{name}"
        );
    }
}
