//! Property tests of the coalescer, and of the readers on damaged traces.

use std::collections::BTreeSet;

use cohesim_workloads::{Error, Instruction};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::support::*;

pub fn seeded() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Every format that can hold one load of `width` bytes at each of `addresses`.
fn spellings(addresses: &[u64], stride: Option<i64>, width: u64) -> Vec<String> {
    let (opcode, mask) = (
        format!("LDG.E.U{}", 8 * width),
        u32::MAX >> (32 - addresses.len()),
    );
    let listed: String = addresses
        .iter()
        .map(|address| format!("{address:#018x} "))
        .collect();
    let deltas = addresses
        .windows(2)
        .map(|pair| format!(" {}", pair[1] as i64 - pair[0] as i64));
    let mut modes = vec![
        format!("0 {listed}"),
        format!("2 {:#x}{}", addresses[0], deltas.collect::<String>()),
    ];
    modes.extend(stride.map(|stride| format!("1 {:#x} {stride}", addresses[0])));
    let accel_sim = modes.iter().map(|mode| {
        format!(
            "-grid dim = (1,1,1)\n-block dim = (32,1,1)\n\
             0 0 0 0 0000 {mask:08x} 1 R2 {opcode} 0 {width} {mode}\n0 0 0 0 0010 ffffffff 0 EXIT 0 0\n"
        )
    });
    let idle = "0x0000000000000000 ".repeat(32 - addresses.len());
    let nvbit = format!(
        "MEMTRACE: CTX 0x1 - grid_launch_id 0 - CTA 0,0,0 - warp 0 - {opcode} - {listed}{idle}\n"
    );
    accel_sim.chain([nvbit]).collect()
}

/// The words that a trace touches, and the number of its requests.
fn touched(text: &str, line_bytes: u32) -> (BTreeSet<u64>, usize) {
    let mut touched = (BTreeSet::new(), 0);
    walk(
        &kernels(&workload(&file(text), ""), target(1, 32, line_bytes))[0],
        |_, _, instruction, warp| {
            if let Instruction::Memory(_) = instruction {
                touched.0.extend(words(warp));
                touched.1 += warp.requests().len();
            }
        },
    );
    touched
}

/// The words and the number of lines that the addresses touch, counted byte by byte.
fn reference(addresses: &[u64], width: u64, line_bytes: u32) -> (BTreeSet<u64>, usize) {
    let bytes = || {
        addresses
            .iter()
            .flat_map(|&address| address..address + width)
    };
    let lines: BTreeSet<_> = bytes().map(|byte| byte / u64::from(line_bytes)).collect();
    (bytes().map(|byte| byte & !3).collect(), lines.len())
}

fn samples() -> Vec<String> {
    let files = [
        "kernel-1.traceg",
        "kernel-2.trace",
        "kernel-3.traceg",
        "kernelslist.g",
        "handoff.csv",
        "mem_trace.txt",
    ];
    let dram = [
        "0x10 R\n0x20 W\n",
        "3 4096 8192\n1 0x40\n",
        "LD 64\nST 0x80\n",
        "0x40 READ 3\n0x80 WRITE 9\n",
    ];
    files
        .map(sample_text)
        .into_iter()
        .chain(dram.map(String::from))
        .collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn coalescing_matches_a_count_of_bytes(
        base in prop_oneof![1u64 << 20..1 << 21, (1u64 << 18..1 << 19).prop_map(|word| 4 * word)],
        stride in prop_oneof![-40i64..40, (2..8).prop_map(|bit| 1i64 << bit), (-8i64..8).prop_map(|lines| 64 * lines), -600i64..600],
        jitter in prop::option::weighted(0.25, prop::collection::vec(0u64..700, 32)),
        lanes in 1usize..=32,
        width in select(vec![1u64, 2, 4, 8, 16, 32]),
        line_bytes in select(vec![4u32, 32, 64, 128, 256]),
    ) {
        let address = |lane: usize| {
            base.wrapping_add_signed(stride * lane as i64) + jitter.as_ref().map_or(0, |all| all[lane])
        };
        let addresses: Vec<_> = (0..lanes).map(address).collect();
        for text in spellings(&addresses, jitter.is_none().then_some(stride), width) {
            prop_assert_eq!(touched(&text, line_bytes), reference(&addresses, width, line_bytes), "{}", text);
        }
        let csv = format!("0,0,load,{base},{}\n", 100 * lanes);
        prop_assert_eq!(touched(&csv, line_bytes), reference(&[base], 100 * lanes as u64, line_bytes));
    }

    #[test]
    fn a_damaged_trace_is_read_or_placed_but_never_panics(
        edits in prop::collection::vec(
            (any::<Index>(), 0usize..6, "[0-9a-fxR ,=#\"\n-]{0,3}|18446744073709551615|f{16}|\\PC"),
            1..4,
        ),
    ) {
        for text in samples() {
            let is_numeric = text.starts_with("3 ");
            let mut bytes = text.into_bytes();
            for (place, removed, inserted) in &edits {
                let start = place.index(bytes.len() + 1);
                bytes.splice(start..bytes.len().min(start + removed), inserted.bytes());
            }
            let lines = 1 + bytes.iter().filter(|&&byte| byte == b'\n').count() as u64;
            match read(&bytes) {
                Ok(listing) => prop_assert!(listing.contains("kernel ")),
                Err(Error::BadTrace { line, .. }) => prop_assert!((1..=lines).contains(&line)),
                Err(Error::GraphOrTrace(_)) => prop_assert!(is_numeric),
                Err(other) => prop_assert!(false, "{other}"),
            }
        }
    }
}
