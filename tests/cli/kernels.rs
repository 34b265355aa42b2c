//! CUDA kernels in the timing model: their values, their failures and their traces.

use std::process::Command;

use crate::support::faults::edited;
use crate::support::folder::{Folder, number};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const BUILT_IN: [(&str, &str); 5] = [
    ("all-reduce", "2K"),
    ("halo", "160"),
    ("barrier", "3"),
    ("scan", "2500"),
    ("work-stealing", "100"),
];
const SMALL: &str = "--unverified --set gpus=3 --set cus=2";

fn with_ring() -> Folder {
    let folder = Folder::new();
    for name in ["ring.ptx", "ring.toml"] {
        folder.write(
            name,
            std::fs::read(format!("{ROOT}/examples/ring/{name}")).unwrap(),
        );
    }
    folder
}

fn compare_built_in_kernels(flags: &str) {
    for (name, size) in BUILT_IN {
        Folder::new().json(
            &format!("compare --workloads {name} --set size={size} {flags}"),
            0,
        );
    }
}

#[test]
fn the_built_in_kernels_are_right_under_each_rule_of_issue() {
    compare_built_in_kernels(&format!(
        "--protocols halcone,mesi-tso,software,denovo {SMALL} --audit"
    ));
}

#[test]
#[ignore = "slow"]
fn the_built_in_kernels_are_right_under_every_protocol_and_on_every_system() {
    let list = Folder::new().json("list", 0);
    let names = |section: &str| {
        Vec::from_iter(
            list[section]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["name"].as_str().unwrap()),
        )
        .join(",")
    };
    compare_built_in_kernels(&format!("--protocols {} {SMALL}", names("protocols")));
    compare_built_in_kernels(&format!("--systems {} --unverified", names("systems")));
}

#[test]
fn the_kernels_for_validation_are_right_when_spread_over_gpus() {
    for (size, names) in [
        (2, "bitonic softmax instructions"),
        (33, "tiled-matmul plain-matmul tiled-transpose jacobi nbody"),
        (
            700,
            "saxpy tree-sum shared-histogram spmv convolution gcd compaction",
        ),
    ] {
        for name in names.split(' ') {
            Folder::new().json(&format!("sim {name} --set size={size} {SMALL}"), 0);
        }
    }
}

#[test]
#[ignore = "needs clang++"]
fn the_built_in_kernels_are_right_when_clang_compiles_them() {
    let folder = Folder::new();
    for (name, size) in BUILT_IN {
        let source = format!("{ROOT}/simulator-bridge/ptx/kernels/{name}");
        folder.write(
            "launch.toml",
            std::fs::read(format!("{source}.toml")).unwrap(),
        );
        for level in ["-O0", "-O2 -g"] {
            let flags = format!(
                "-x cuda --cuda-device-only -nocudainc -nocudalib --cuda-gpu-arch=sm_70 -Xclang -target-feature -Xclang +ptx63 {level} -S"
            );
            let mut clang = Command::new("clang++");
            clang
                .args(flags.split(' '))
                .arg(format!("{source}.cu"))
                .arg("-o")
                .arg(folder.path(&format!("{name}.ptx")));
            assert!(clang.status().expect("clang++ must be installed").success());
            folder.json(&format!("sim @launch.toml --set size={size} {SMALL}"), 0);
        }
    }
}

#[test]
fn ordinary_cuda_passes_its_own_checks_when_spread_over_gpus() {
    let folder = Folder::new();
    let kernels = [
        "lock_in_every_lane",
        "lanes_wait_for_higher_lanes",
        "grid_and_tiles",
        "named_barriers",
        "copies_and_split_barriers",
        "atomics",
        "bytes_and_vectors",
        "calls_and_spaces",
    ];
    let entries = kernels.map(|name| {
        format!("[buffers.{name}]\nsize = '8K'\n[[launch]]\nkernel = '{name}'\ngrid = 4\nblock = 64\nargs = ['{name}']\n")
    });
    folder.write(
        "all.toml",
        format!(
            "version = 1\nptx = '{ROOT}/simulator-bridge/ptx/tests/cuda/features.ptx'\n{}",
            entries.concat()
        ),
    );
    folder.json(
        &format!("compare --workloads @all.toml --protocols hmg,mesi-tso,software {SMALL}"),
        0,
    );
}

#[test]
fn polls_are_the_protocols_doing() {
    let runs = with_ring().json(
        &format!("compare --workloads @ring.toml --protocols mesi,software {SMALL}"),
        0,
    );
    let [cached, uncached] =
        [0, 1].map(|index| number(&runs["runs"][index]["latency"]["load"]["count"]));
    assert!(cached > 1.2 * uncached, "{cached} and {uncached}");
}

#[test]
fn a_protocol_whose_acquire_keeps_stale_lines_computes_a_wrong_answer() {
    let folder = tempfile::tempdir().unwrap();
    let stale = edited(
        &folder,
        "software",
        &[[
            "proc acquire(f: op) {\n    each Valid { goto Invalid }",
            "proc acquire(f: op) {",
        ]],
    );
    let sim = |protocol: &str, status| {
        Folder::new().text(
            &format!("sim halo --set size=160 --protocol {protocol} {SMALL}"),
            status,
        )
    };
    sim("software", 0);
    assert!(sim(&stale, 1).contains("has a wrong result: element"));
}

#[test]
fn a_trace_names_source_lines_and_repeats() {
    let folder = with_ring();
    folder.record("ring", "@ring.toml --set laps=2");
    let rows = folder.rows("@ring.trace --buffer counter");
    assert!(rows.len() == 2 * 2 * 16 && rows.iter().all(|row| row["source"] == "ring.cu:10"));
    assert_eq!(
        folder.json("trace @ring.trace", 0)["profile"]["by_source"][0]["name"],
        "ring.cu:9"
    );
    assert!(
        folder
            .text("trace @ring.trace --repeat", 0)
            .contains("identical")
    );
}

#[test]
fn a_stray_access_names_its_thread_and_line() {
    let folder = with_ring();
    folder.write(
        "short.toml",
        folder
            .read("ring.toml")
            .replace("128 * blocks", "128 * blocks - 128"),
    );
    let report = folder.text("sim @short.toml --unverified", 1);
    assert!(
        report.contains("ring.cu:9 (ring.ptx:")
            && report.contains("thread 0 of block 15 reads 4 bytes at offset 1920 of `flags`"),
        "{report}"
    );
}

#[test]
fn a_grid_that_does_not_fit_says_who_waits_for_what() {
    let report = with_ring().text(
        "sim @ring.toml --unverified --protocol mesi --set cus=1 --set cu.warps=2",
        1,
    );
    assert!(
        report.contains("8 warps polling at ring.cu:9") && report.contains("8 blocks cannot start"),
        "{report}"
    );
}

#[test]
fn a_long_wait_for_a_lease_is_no_endless_spin() {
    let words = "sim @ring.toml --unverified --protocol tc-weak --set lease=100000 --set gpus=1 --set laps=1";
    assert!(number(&with_ring().json(words, 0)["nanoseconds"]) > 200_000.0);
}

#[test]
fn a_wait_in_a_table_polls_until_the_value_comes() {
    let folder = Folder::new();
    let polls = |delay: u32, read: u32, status| {
        let rows = format!(
            "0,0,store,0x1000,128,,7,{delay}\n0,0,store,0x2000,4,release,2,\n1,0,wait,0x2000,4,,1,\n1,0,load,0x1000,128,,{read},\n"
        );
        folder.write(
            "hand-off.csv",
            format!("gpu,warp,operation,address,size,order,value,delay\n{rows}"),
        );
        folder.json("sim @hand-off.csv --unverified --protocol software", status)
    };
    assert!(number(&polls(20_000, 7, 0)["requests"]) > number(&polls(0, 7, 0)["requests"]) + 10.0);
    assert!(
        polls(0, 8, 1)
            .to_string()
            .contains("read 7, where its row has the value 8")
    );
}
