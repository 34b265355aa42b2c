//! The CPU's cores, under a protocol that has a cache for them.

use cohesim_checker::replay;
use cohesim_protocols::{Dimension, Shape};
use cohesim_timing::{Error, Simulation, System};

use crate::fixture::{HOME, LAUNCH, fixture};
use crate::{edited, protocol, run, run_script, script, system, try_run, workload};

const CORES: &str = "core.count=2 core.instruction=1cycle core.store_buffer=4 core.cache.size=1KiB \
    core.cache.ways=2 core.cache.mshrs=2 core.cache.latency=3cycles core.cache.return_latency=1cycle \
    core.cache.rate=1/cycle";
const SMALL: &str = "gpus=2 cus=4 core.cache.size=1KiB l1.size=1KiB home.entries=256";

fn with_cores(settings: &str) -> System {
    fixture(&format!("{CORES} {settings}"))
}

fn cycles(system: &System, rows: &str) -> f64 {
    run_script("spandex", system, rows).kernel_nanoseconds - LAUNCH
}

#[test]
fn a_core_hits_in_its_own_cache_at_its_own_latency() {
    let (once, twice) = ("cpu,0,0,0,load,0", "cpu,0,0,0,load,0 cpu,0,0,0,load,4");
    for latency in [3.0, 7.0] {
        let system = with_cores(&format!("core.cache.latency={latency}cycles"));
        assert_eq!(cycles(&system, twice) - cycles(&system, once), latency);
        assert!(cycles(&system, once) > latency + HOME);
    }
}

#[test]
fn a_core_makes_one_access_for_each_line() {
    let run = run_script("spandex", &with_cores(""), "cpu,1,0,0,store,60,72");
    assert_eq!(
        (run.memory_instructions, run.messages["ReqO"].count),
        (3, 3)
    );
}

#[test]
fn a_load_passes_a_store_only_with_a_store_buffer() {
    let (rows, _file) = script("cpu,0,0,0,store,0 cpu,0,0,0,load,4096", "");
    let in_order = edited("spandex", "issue store_buffer", "issue in_order");
    let [passing, waiting] = [protocol("spandex"), in_order].map(|it| {
        try_run(&it, &with_cores(""), &rows)
            .unwrap()
            .kernel_nanoseconds
            - LAUNCH
    });
    assert!(passing < 0.7 * waiting, "{passing} and {waiting}");
}

#[test]
fn a_gpu_reads_from_the_core_that_owns_the_line() {
    let run = run_script(
        "spandex",
        &with_cores(""),
        "cpu,0,0,0,store,0 1,0,1,0,load,0",
    );
    assert_eq!(
        (run.messages["FwdRead"].count, run.messages["RvkO"].count),
        (1, 0)
    );
}

#[test]
fn a_timed_run_with_cores_is_a_path_of_the_checker() {
    let (spandex, system) = (
        protocol("spandex"),
        with_cores("gpus=1 cus=1 line=16B page=16B l2.banks=1"),
    );
    let rows = "cpu,0,0,0,store,0 cpu,0,0,0,load,16 cpu,0,0,0,fence cpu,1,0,0,atomic,16 cpu,1,0,0,load,0 \
                0,0,0,0,load,0 0,0,0,0,store,16 cpu,0,1,0,load,16";
    let moves = Simulation::unverified(&spandex, &system)
        .unwrap()
        .moves(&script(rows, "").0);
    let shape = Shape::default()
        .resized(Dimension::Cores, 2)
        .resized(Dimension::Lines, 2);
    replay(&spandex, shape, &moves.unwrap()).unwrap();
}

#[test]
fn the_queue_gives_every_item_its_result() {
    for name in ["tsm", "rdma", "mcm", "zerocopy", "um"] {
        let run = run(
            "spandex",
            &system(name, SMALL),
            &workload("cpu-queue", "size=48 workers=2"),
        );
        assert!(
            run.messages["ReqWB"].count > 0 && run.latency.atomic.count == 48 + 4,
            "{name}"
        );
    }
}

#[test]
fn the_queue_notices_a_gpu_that_reads_past_the_owner() {
    let broken = edited("spandex", "V, S on Read {", "V, S, O on Read {");
    let failure = try_run(
        &broken,
        &system("tsm", "gpus=2 cus=4"),
        &workload("cpu-queue", "size=8"),
    );
    assert!(failure.unwrap_err().to_string().contains("an item's stamp"));
}

#[test]
fn a_core_that_cannot_run_is_refused_with_the_fix() {
    let queue = workload("cpu-queue", "size=4");
    for (name, system, fix) in [
        ("msi", system("tsm", SMALL), "such as spandex"),
        ("spandex", fixture(""), "add a section [core]"),
        ("spandex", with_cores(""), "raise `core.count`"),
        ("spandex", system("memcpy", SMALL), "another `residence`"),
    ] {
        let error = try_run(&protocol(name), &system, &queue).unwrap_err();
        assert!(
            matches!(&error, Error::Unfit(cause) if cause.contains(fix)),
            "{error}"
        );
    }
    let (rows, _file) = script("cpu,2,0,0,load,0", "");
    let error = try_run(&protocol("spandex"), &with_cores(""), &rows)
        .unwrap_err()
        .to_string();
    assert!(
        error.contains(":2: the row names core 2") && error.contains("core.count=3"),
        "{error}"
    );
}

/// Such a run is large and busy enough to be prefetched, and a core has no TLB to load.
#[test]
fn cores_run_beside_cus_that_have_tlbs() {
    let run = run(
        "spandex",
        &System::open("um").unwrap(),
        &workload("cpu-queue", ""),
    );
    assert!(run.tlb_misses.is_some_and(|it| it.l1 > 0));
}
