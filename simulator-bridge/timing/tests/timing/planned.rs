//! Planned transitions against the interpreter, which runs every step of an audited run.

use cohesim_protocols::{Protocol, Source};
use cohesim_timing::{Error, Options, Run, Simulation, System};
use cohesim_workloads::Workload;

use crate::fixture::fixture;
use crate::{edited, protocol, script, try_run, workload};

/// The figures or the error of a run that takes planned paths, and of one that is interpreted.
fn both(protocol: &Protocol, system: &System, workload: &Workload) -> [Result<Run, String>; 2] {
    let simulation = Simulation::unverified(protocol, system).unwrap();
    let planned = simulation.run(workload, &Options::default());
    [planned, try_run(protocol, system, workload)].map(|run: Result<Run, Error>| {
        let mut run = run.map_err(|error| error.to_string())?;
        (run.seconds, run.audited, run.peak_objects) = (0.0, None, 0);
        Ok(run)
    })
}

#[test]
fn every_protocol_gives_the_same_figures_either_way() {
    // The caches are so small that lines wait for ways and MSHRs, and are evicted at each level.
    let system =
        fixture("gpus=2 cus=2 l1.size=512B l1.mshrs=4 l2.size=1KiB l2.banks=2 home.entries=256");
    let workloads = [
        workload("bs", "size=1K passes=4"),
        workload("fir", "size=1K"),
    ];
    for name in Source::built_in() {
        for workload in &workloads {
            let [planned, interpreted] = both(&protocol(name), &system, workload);
            assert!(planned.is_ok(), "{name}: {planned:?}");
            assert_eq!(planned, interpreted, "{name} on {}", workload.name());
        }
    }
}

#[test]
fn victims_that_are_reserved_or_in_wide_sets_give_the_same_figures_either_way() {
    let system = fixture(
        "gpus=2 cus=2 l1.size=512B l1.fill_latency=40cycles l2.size=2KiB l2.ways=32 l2.banks=1 \
         l2.fill_latency=40cycles",
    );
    let columns = workload("atax", "size=64");
    for name in ["halcone", "halcone-rc", "software-flat"] {
        let [planned, interpreted] = both(&protocol(name), &system, &columns);
        assert!(planned.is_ok(), "{name}: {planned:?}");
        assert_eq!(planned, interpreted, "{name}");
    }
}

#[test]
fn a_fault_on_a_planned_path_is_still_reported() {
    let (system, (accesses, _file)) = (
        fixture("gpus=1 cus=1"),
        script("0,0,0,0,load,0 0,0,0,0,store,0", ""),
    );
    let (perform, granted) = (
        "perform r on d at max(asked, wts)",
        "send Fill(d, wts, rts) to who",
    );
    for (old, new, cause) in [
        (perform, "", "completed before it is performed"),
        (perform, "assert rts <= wts", "assertion failed"),
        (
            "complete w",
            "perform w on d at wts; complete w",
            "performed twice",
        ),
        (
            "complete w",
            "cts = rts; cts = wts; complete w",
            "a clock is set back",
        ),
        (
            granted,
            "who = none; send Fill(d, wts, rts) to who",
            "sent to `none`",
        ),
    ] {
        let [planned, interpreted] = both(&edited("halcone", old, new), &system, &accesses);
        assert!(
            planned.as_ref().is_err_and(|it| it.contains(cause)),
            "{new}: {planned:?}"
        );
        assert_eq!(planned, interpreted);
    }
}
