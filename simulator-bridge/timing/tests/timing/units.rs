//! What launches, barriers, slow units and a CU's distance cost.

use crate::fixture::{LAUNCH, fixture};
use crate::{BARRIER, block_trace, run, workload};

fn time(system: &str, name: &str, settings: &str) -> f64 {
    let system = fixture(&format!("gpus=1 {system}"));
    run("software-flat", &system, &workload(name, settings)).kernel_nanoseconds
}

#[test]
fn only_a_launch_behind_another_kernel_is_queued() {
    let saved = |launches| {
        let settings = format!("size=0 launches={launches}");
        let [plain, queued] = ["", "host.queued_launch=600cycles"];
        time(plain, "instructions", &settings) - time(queued, "instructions", &settings)
    };
    assert_eq!([saved(1), saved(3)], [0.0, 2.0 * (LAUNCH - 600.0)]);
}

#[test]
fn warps_take_turns_at_a_barrier() {
    let (trace, _folder) = block_trace(&[[(); 2].map(|()| vec![BARRIER.to_owned(); 10])]);
    let time = |settings| run("software-flat", &fixture(settings), &trace).nanoseconds;
    let [short, long] = ["cu.barrier_latency=30cycles", "cu.barrier_latency=60cycles"].map(time);
    assert_eq!(long - short, 10.0 * 30.0);
    let slow = time("cu.barrier_rate=0.01/cycle") - time("");
    assert!(
        (19.0 * 100.0 - 100.0..=19.0 * 100.0).contains(&slow),
        "{slow}"
    );
}

#[test]
fn the_warps_of_a_simd_share_its_slow_units() {
    // Each lap has 16 instructions, and each SIMD has two warps.
    let lap = |op| {
        let [short, long] = [2, 3].map(|laps| {
            let settings = format!("op={op} occupancy=8 size={laps}");
            time("cu.special_alu=100cycles", "instructions", &settings)
        });
        long - short
    };
    assert_eq!(lap("special"), 2.0 * 16.0 * 100.0);
    assert!(lap("fma") < 200.0);
}

#[test]
fn links_spread_from_the_latency_of_the_first() {
    let added = |name, settings| {
        let [plain, spread] = ["cus=4", "cus=4 links.cu.spread=1000cycles"];
        time(spread, name, settings) - time(plain, name, settings)
    };
    assert_eq!(added("chase", "size=1K"), 0.0);
    // Each CU makes one load, and the farthest ends last.
    let farthest = added("stream", "size=256 occupancy=1");
    assert!((1500.0..=2000.0).contains(&farthest), "{farthest}");
}
