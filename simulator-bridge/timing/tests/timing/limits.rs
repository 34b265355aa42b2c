//! No controller has more ways, MSHRs or requests in flight than the system gives it.

use cohesim_protocols::Protocol;
use cohesim_timing::{Error, Run};

use crate::fixture::{L1_HIT, LAUNCH, MISS, fixture};
use crate::{edited, protocol, run, run_script, script, try_run};

fn attempt(protocol: &Protocol, settings: &str, rows: &str) -> Result<Run, Error> {
    try_run(protocol, &fixture(settings), &script(rows, "window=64").0)
}

/// One warp's accesses to so many consecutive lines.
fn lines(operation: &str, count: u64) -> String {
    let row = |line| format!("0,0,0,0,{operation},{} ", 64 * line);
    (0..count).map(row).collect()
}

#[track_caller]
fn assert_stuck(result: Result<Run, Error>, expected: &str) {
    let error = result.unwrap_err();
    assert!(matches!(error, Error::Stuck { .. }), "{error}");
    assert!(error.to_string().contains(expected), "{error}");
}

/// Four lines that one step makes transient go in one wave, in two or in four, by the MSHRs that there are.
#[track_caller]
fn assert_waves(protocol: &Protocol, rows: &str) {
    let time = |mshrs| {
        attempt(protocol, &format!("l1.mshrs={mshrs}"), rows)
            .unwrap()
            .nanoseconds
    };
    let [one, two, four] = [4, 2, 1].map(time);
    assert!(
        two > one && four - one > 2.5 * (two - one),
        "{one} {two} {four}"
    );
    assert_eq!(time(8), one);
}

/// A protocol whose home performs every access that reaches it, with these handlers in its L1.
fn with_l1(handlers: &str) -> Protocol {
    Protocol::parse(&format!(
        "protocol own\npromises none\nissue relaxed\nnetwork net unordered\n\
         message Ask(o: op) on net\nmessage Done(o: op) on net\n\
         message Ping on net\nmessage Pong on net\n\
         machine l1 per cu {{\n{handlers}\n on fence(f) {{ complete f }}\n}}\n\
         machine home per system {{\n state I\n on Ping {{ send Pong to sender }}\n\
           on Ask(o) {{ perform o on memory; send Done(o) to sender }}\n}}\n"
    ))
    .unwrap()
}

#[test]
fn a_protocol_that_needs_more_mshrs_than_there_are_is_stuck() {
    // The home answers only once it has two requests.
    let pairs = Protocol::parse(
        "protocol pairs\npromises none\nissue in_order\nnetwork net unordered\n\
         message Ask(o: op) on net\nmessage Done(o: op) on net\n\
         machine l1 per cu {\n state I\n transient Asking\n\
           I on load(o), store(o), atomic(o) { send Ask(o) to parent; goto Asking }\n\
           Asking on Done(o) { complete o; goto I }\n on fence(f) { complete f }\n}\n\
         machine home per system {\n state I\n transient Held(o: op, who: node)\n\
           I on Ask(p) when any Held {\n perform p on memory\n send Done(p) to sender\n\
             each Held { perform o on memory; send Done(o) to who; goto I }\n }\n\
           I on Ask(o) { goto Held(o, sender) }\n}\n",
    )
    .unwrap();
    let both = "0,0,0,0,load,0,128";
    assert!(attempt(&pairs, "l1.mshrs=2", both).is_ok());
    let holder = "for MSHRs, of the 1 that there are; it has 0x0 in Asking";
    assert_stuck(attempt(&pairs, "l1.mshrs=1", both), holder);
}

#[test]
fn each_takes_an_mshr_for_every_line() {
    let flushing = with_l1(
        "state I\n state Seen\n transient Flushing\n\
         on load(o), store(o), atomic(o) { send Ask(o) to parent }\n\
         on Done(o) { complete o; goto Seen }\n Seen on evict { goto I }\n\
         on finish when any Seen { each Seen { send Ping to parent; goto Flushing }; requeue }\n\
         on finish when any Flushing { stall }\n on Pong { goto I }",
    );
    let rows = lines("store", 4) + "0,0,1,0,load,1024";
    assert_waves(&flushing, &rows);
}

#[test]
fn retry_takes_an_mshr_for_every_line() {
    // Loads are parked until a store has been answered, and then all leave in one step.
    let gated = with_l1(
        "var open: bool\n var gate: queue\n state I\n transient Asking\n\
         I on load(o) when !open { park in gate }\n\
         I on load(o) { send Ask(o) to parent; goto Asking }\n\
         on store(o), atomic(o) { send Ask(o) to parent }\n\
         Asking on Done(o) { complete o; goto I }\n\
         I on Done(o) { complete o; open = true; retry gate }",
    );
    let rows = lines("load", 4) + "0,0,0,0,store,1024";
    assert_waves(&gated, &rows);
}

#[test]
fn a_cache_of_data_that_cannot_evict_is_refused_once_it_is_full() {
    let hoarding = edited("software-flat", "Valid on evict { goto Invalid }", "");
    assert!(attempt(&hoarding, "l1.size=1KiB", &lines("load", 16)).is_ok());
    let error = attempt(&hoarding, "l1.size=1KiB", &lines("load", 17)).unwrap_err();
    let is_named = |cause: &str| cause.contains("cannot evict") && cause.contains("16 lines");
    assert!(
        matches!(&error, Error::Unfit(it) if is_named(it)),
        "{error}"
    );
}

#[test]
fn a_directory_evicts_or_says_how_many_entries_it_needed() {
    let small = "gpus=1 l2.banks=1 home.entries=16";
    let twice = lines("load", 40) + &lines("load", 40);
    for name in ["msi", "mesi", "moesi"] {
        let run = attempt(&protocol(name), small, &twice).unwrap();
        // Each line has been recalled from the L1 before its second load.
        assert_eq!(run.hit_rates.l1, Some(0.0), "{name}");
        assert!(run.unbounded.is_empty(), "{name}");
    }
    let keeping = edited("msi", "directory_evicts = 1", "directory_evicts = 0");
    let run = attempt(&keeping, small, &twice).unwrap();
    let entries = run.unbounded["directory"];
    assert_eq!((entries.needed, entries.provided), (40, 16));
    assert_eq!(run.hit_rates.l1, Some(0.5));
}

fn longest_load(settings: &str, rows: &str) -> f64 {
    let run = attempt(&protocol("software-flat"), settings, rows).unwrap();
    run.nanoseconds - LAUNCH
}

#[test]
fn an_l1_has_only_so_many_requests_in_flight() {
    let beyond_the_l1 = MISS - L1_HIT;
    let time = |requests| longest_load(&format!("l1.requests={requests}"), &lines("load", 4));
    assert_eq!(time(1), L1_HIT + 4.0 * beyond_the_l1);
    assert!(time(4) < L1_HIT + 1.1 * beyond_the_l1);
}

#[test]
fn a_way_stays_reserved_while_it_is_filled() {
    let time = |fill| {
        let settings = format!("l1.size=64B l1.ways=1 l1.fill_latency={fill}cycles");
        longest_load(&settings, &lines("load", 3))
    };
    assert_eq!(time(50) - time(0), 2.0 * 50.0);
}

#[test]
fn a_blocked_miss_holds_up_hits_only_if_lookups_are_in_order() {
    // Lines 1 and 3 want one way. Line 0 has the other, and is loaded again while line 3 waits.
    let rows = "0,0,0,0,load,0 0,1,0,1000,load,64 0,2,0,1000,load,192 0,3,0,1020,load,0";
    let hit = |lookups| {
        let settings = format!("gpus=1 cus=1 l1.size=128B l1.ways=1 l1.lookups={lookups}");
        let load = run_script("software-flat", &fixture(&settings), rows)
            .latency
            .load;
        4.0 * load.mean
    };
    assert!(hit("in_order") > hit("any_order") + (MISS - L1_HIT) / 2.0);
}

#[test]
fn only_a_hit_takes_the_hit_latency() {
    let twice = script("0,0,0,0,load,0 0,0,0,0,load,0", "");
    let system = fixture("l1.hit_latency=30cycles");
    let load = run("software-flat", &system, &twice.0).latency.load;
    assert_eq!((load.max, 2.0 * load.mean), (MISS, MISS + L1_HIT + 30.0));
}
