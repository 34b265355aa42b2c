//! What atomics and fences cost.

use cohesim_timing::Run;

use crate::fixture::{L1_HIT, L2_HIT, LAUNCH, PIPELINE, fixture};
use crate::{run, run_script, script, workload};

const UNIT: &str = "gpus=1 atomics.width=32B atomics.pass=4cycles atomics.latency=9cycles";

#[test]
fn an_atomic_takes_its_passes_wherever_it_is_performed() {
    // One protocol performs it at the home, and the other in the L1.
    for name in ["software-flat", "msi"] {
        for (bytes, extra) in [(4, 9.0), (32, 9.0), (64, 4.0 + 9.0)] {
            let rows = format!("0,0,0,0,atomic,0,{bytes}");
            let [with, without] = [UNIT, "gpus=1"].map(|settings| {
                run_script(name, &fixture(settings), &rows)
                    .latency
                    .atomic
                    .mean
            });
            assert_eq!(with - without, extra, "{bytes} B under {name}");
        }
    }
}

#[test]
fn lanes_that_share_a_word_take_a_pass_each() {
    let passes = |bins: u32| {
        let histogram = workload("histogram", &format!("size=16K bins={bins}"));
        (run("software-flat", &fixture(UNIT), &histogram).nanoseconds - LAUNCH) / 4.0
    };
    assert!((16384.0..16384.0 * 1.02).contains(&passes(1)));
    // Eight words of one sector share each pass, as far as the hash fills them evenly.
    assert!((2048.0..2048.0 * 1.5).contains(&passes(8)));
}

#[test]
fn a_warp_does_not_wait_for_a_reduction() {
    let time = |op| {
        let steps = workload("step", &format!("op={op} size=16 laps=8 pause=0"));
        run("software-flat", &fixture(UNIT), &steps).nanoseconds - LAUNCH
    };
    assert!(time("reduction") < time("atomic") / 2.0);
}

/// The cycles of each step of a `step` under `software-posted`, whose banks are slow to answer a fence.
fn step_cycles(settings: &str) -> f64 {
    let system = fixture(&format!("{UNIT} home.fence_latency=400cycles"));
    let time = |laps| {
        let steps = workload(
            "step",
            &format!("size=8 order=acq_rel laps={laps} {settings}"),
        );
        run("software-posted", &system, &steps).nanoseconds
    };
    (time(5) - time(1)) / 32.0
}

#[test]
fn a_release_does_not_wait_for_the_answer_to_a_posted_reduction() {
    let [store, reduction] = ["op=store", "op=reduction"].map(step_cycles);
    assert!(
        (reduction / store - 1.0).abs() < 0.02,
        "{reduction} {store}"
    );
}

#[test]
fn a_release_does_not_wait_for_the_later_writes_of_other_cus() {
    let [alone, together] = ["op=store-fence", "op=store-fence blocks=4"].map(step_cycles);
    assert!(together < 1.02 * alone, "{together} {alone}");
}

#[test]
fn the_releases_of_one_cu_take_two_rounds_however_many_they_are() {
    let [one, two, four] = [1, 2, 4].map(|n| step_cycles(&format!("op=fence occupancy={n}")));
    // A lone release also takes its lookups, which otherwise overlap the other round.
    assert!((1.4..2.0).contains(&(two / one)), "{one} {two}");
    assert!((four / two - 1.0).abs() < 0.02, "{two} {four}");
}

#[test]
fn a_free_loop_hides_the_store_before_a_fence() {
    let [free, serial] = ["free", "serial"]
        .map(|form| step_cycles(&format!("op=store-fence scope=cta pause=200 loop={form}")));
    assert!((serial - free - L1_HIT).abs() <= 2.0, "{free} {serial}");
}

/// Rows of `operation,address,order,scope` by one warp, under `software-posted`.
fn posted(settings: &str, rows: &str) -> Run {
    let (_, file) = script("0,0,0,0,load,0", "");
    let rows = rows.split_whitespace().map(|row| format!("0,0,{row}\n"));
    let heading = "gpu,warp,operation,address,order,scope\n";
    std::fs::write(&file, heading.to_owned() + &rows.collect::<String>()).unwrap();
    let trace = workload(file.path().to_str().unwrap(), "");
    run(
        "software-posted",
        &fixture(&format!("gpus=1 {settings}")),
        &trace,
    )
}

#[test]
fn a_fence_costs_by_its_scope_with_nothing_outstanding() {
    let [cta, gpu, sys] = ["cta", "gpu", "sys"].map(|scope| {
        let run = posted("", &format!("fence,0,acq_rel,{scope}"));
        run.latency.fence.mean
    });
    assert_eq!(cta, L1_HIT);
    // A round trip to the banks is nearly a hit there.
    let trip = gpu - cta;
    assert!((trip - (L2_HIT - L1_HIT)).abs() < 10.0, "{trip}");
    assert_eq!(sys, cta + 2.0 * trip);
}

#[test]
fn only_a_wide_release_waits_for_the_stores_before_it() {
    let fence = |scope| {
        let run = posted("", &format!("store,0,weak,cta fence,0,release,{scope}"));
        assert_eq!(run.latency.store.mean, L1_HIT);
        run.latency.fence.mean
    };
    assert_eq!(fence("cta"), L1_HIT);
    // The store of one word must fetch its line from DRAM, and the bank answers only then.
    let alone = posted("", "fence,0,release,gpu").latency.fence.mean;
    assert!(fence("gpu") > alone + 30.0);
}

#[test]
fn a_release_takes_its_latency_for_each_step_of_scope() {
    for (fence, steps) in [
        ("release,cta", 0.0),
        ("acquire,sys", 0.0),
        ("release,gpu", 1.0),
        ("sc,sys", 2.0),
    ] {
        let [with, without] = ["l1.release_latency=50cycles", ""]
            .map(|it| posted(it, &format!("fence,0,{fence}")).latency.fence.mean);
        assert_eq!(with - without, steps * 50.0, "{fence}");
    }
}

#[test]
fn an_atomic_carries_its_operand_and_a_store_its_sector() {
    let sent = |settings, operation, message: &str| {
        posted(settings, &format!("{operation},0,relaxed,gpu")).messages[message].bytes
    };
    let growth =
        |operation, message| sent("sector=32B", operation, message) - sent("", operation, message);
    assert_eq!(growth("atomic", "Access"), 0);
    assert!(growth("store", "Write") > 0);
}

#[test]
fn a_fence_has_its_own_lookup_and_an_acquire_visits_every_line() {
    let settings = "l1.fence_latency=7cycles l1.flush_latency=20cycles";
    let fence = |scope| {
        posted(settings, &format!("fence,0,acquire,{scope}"))
            .latency
            .fence
            .mean
    };
    assert_eq!(fence("cta"), PIPELINE + 7.0);
    assert_eq!(fence("gpu"), PIPELINE + 7.0 + 20.0);
}
