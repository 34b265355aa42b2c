//! Runs that a seed perturbs.

use cohesim_protocols::{Protocol, Source};
use cohesim_timing::{Options, Run, Simulation};
use cohesim_workloads::Workload;

use crate::fixture::{MISS, fixture};
use crate::{protocol, script, workload};

/// An audited run, without its real time.
fn seeded(protocol: &Protocol, workload: &Workload, seed: u64) -> Run {
    let (system, mut options) = (fixture("gpus=2 cus=4"), Options::default());
    (options.audit, options.seed) = (true, seed);
    let simulation = Simulation::unverified(protocol, &system).unwrap();
    let mut run = simulation.run(workload, &options).unwrap();
    run.seconds = 0.0;
    run
}

#[test]
fn a_seed_gives_one_run_and_breaks_no_protocol() {
    let lock = workload("lock", "size=16");
    for protocol in ["msi", "software", "halcone"].map(protocol) {
        let [plain, first, again, second] = [0, 1, 1, 2].map(|it| seeded(&protocol, &lock, it));
        assert_eq!(first, again);
        assert_eq!((plain.seed, second.seed), (0, 2));
        assert_ne!(first.latency, plain.latency);
        assert_ne!(first.latency, second.latency);
    }
}

#[test]
fn each_message_moves_by_at_most_a_cycle_and_the_mean_stays() {
    let (halcone, (load, _file)) = (protocol("halcone"), script("0,0,0,0,load,0", ""));
    let shift = |seed| seeded(&halcone, &load, seed).latency.load.mean - MISS;
    assert_eq!(shift(0), 0.0);
    let shifts = Vec::from_iter((1..=24).map(shift));
    assert!(shifts.iter().all(|it| it.abs() <= 4.0), "{shifts:?}");
    assert!(shifts.iter().any(|it| it.abs() >= 2.0), "{shifts:?}");
    assert!(shifts.iter().sum::<f64>().abs() < 24.0, "{shifts:?}");
}

#[test]
fn a_seed_varies_the_choices_of_a_protocol() {
    let fill = "send Fill(memory) to sender";
    let choice = format!("either {{ {fill} }} or {{ {fill}; {fill} }}");
    let mut protocol = Source::open("software-flat").unwrap().standalone();
    protocol = protocol.replacen(fill, &choice, 1);
    let ignored = "Invalid, Valid on Fill { }\n  Valid on evict";
    let protocol = Protocol::parse(&protocol.replacen("Valid on evict", ignored, 1)).unwrap();
    let (load, _file) = script("0,0,0,0,load,0", "");
    let fills =
        Vec::from_iter((0..12).map(|it| seeded(&protocol, &load, it).messages["Fill"].count));
    assert!(fills.contains(&1) && fills.contains(&2), "{fills:?}");
}
