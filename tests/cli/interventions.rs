//! Explanations, tested by intervention: taking away the cause that is named first must recover more of
//! the gap than taking away any other.

use crate::support::folder::{Folder, number};

const SMALL: &str = "--set gpus=2 --set cus=4";

/// A change to both runs that takes one cause away.
#[derive(Clone, Copy)]
enum Remedy {
    /// Settings. One of a protocol is given only to the run whose protocol is named before the key.
    Set(&'static str),
    /// An edit of the protocols' text.
    Edit(&'static str, &'static str),
}

use Remedy::{Edit, Set};

const RELAXED: (&str, Remedy) = ("overlap", Edit("issue in_order", "issue relaxed"));
const LONG_LEASES: (&str, Remedy) = ("lease_expiry", Set("halcone.read_lease=10000"));

/// These are tried on every pair, beside its own.
const COMMON: [(&str, Remedy); 3] = [
    ("translation", Set("translation=free")),
    ("rollovers", Set("messages.timestamp=4B")),
    (
        "queueing",
        Set("l1.mshrs=256 l2.mshrs=1024 home.mshrs=1024 links.dram.bandwidth=3200GB/s"),
    ),
];

/// Each of `sides` is a protocol, followed by any arguments of its own.
fn assert_first_cause_matters_most(workload: &str, sides: [&str; 2], remedies: &[(&str, Remedy)]) {
    let folder = Folder::new();
    let gap = |remedy: Remedy| {
        let [baseline, run] = [0, 1].map(|side| {
            let (protocol, own) = sides[side].split_once(' ').unwrap_or((sides[side], ""));
            let mut source = folder.text(&format!("export {protocol} --to source"), 0);
            let mut words = format!("{workload} --protocol @own.coh {own}");
            match remedy {
                Edit(old, new) => source = source.replace(old, new),
                Set(settings) => words.extend(settings.split_whitespace().filter_map(|setting| {
                    let is_for_other = |it: &&str| {
                        it.split(' ').next().is_some_and(|name| {
                            name != protocol && setting.starts_with(&format!("{name}."))
                        })
                    };
                    (!sides.iter().any(is_for_other)).then(|| format!(" --set {setting}"))
                })),
            }
            folder.write("own.coh", source);
            number(&folder.record(&side.to_string(), &words)["nanoseconds"])
        });
        run - baseline
    };
    let whole = gap(Set(""));
    let explained = folder.json("compare @0.trace @1.trace", 0);
    let named = &explained["differences"][0]["time_by_cause"][0]["name"];
    let recovered = remedies.iter().chain(&COMMON);
    let recovered =
        Vec::from_iter(recovered.map(|&(cause, remedy)| (cause, 1.0 - gap(remedy) / whole)));
    let (cause, share) = recovered.iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
    assert!(
        named == cause && *share > 0.33,
        "{workload}, {sides:?}: {named}, but {recovered:?}"
    );
}

#[test]
#[ignore = "slow"]
fn a_lock_waits_for_its_holders_fences_and_not_for_the_polls() {
    let remedies = [
        ("fences", Set("tc-weak.lease=2")),
        (
            "pipeline_and_l1",
            Set("cu.pipeline=2cycles l1.latency=2cycles"),
        ),
        RELAXED,
    ];
    assert_first_cause_matters_most("lock --set size=256", ["g-tsc", "tc-weak"], &remedies);
}

#[test]
#[ignore = "slow"]
fn on_xtreme3_the_lease_matters_more_than_the_rule_of_issue() {
    let sides = ["software", "halcone"];
    assert_first_cause_matters_most("xtreme3 --set size=288K", sides, &[LONG_LEASES, RELAXED]);
}

#[test]
#[ignore = "slow"]
fn differences_between_protocols_have_the_cause_that_is_named() {
    let short_leases = ("lease_expiry", Set("halcone.read_lease=2"));
    let no_wait = ("coherence_wait", Set("tc-strong.lease=2"));
    let kept = (
        "self_invalidation",
        Edit("on launch { each Valid { goto Invalid } }", ""),
    );
    let cases: [(_, _, &[_]); 8] = [
        (
            "mm --set size=64",
            ["software", "halcone"],
            &[LONG_LEASES, RELAXED, kept],
        ),
        (
            "bs --set size=2K",
            ["software", "halcone"],
            &[LONG_LEASES, RELAXED, kept],
        ),
        (
            "conv --set size=64",
            ["software", "halcone"],
            &[LONG_LEASES, RELAXED, kept],
        ),
        (
            "xtreme3 --set size=4K",
            ["mesi", "halcone"],
            &[LONG_LEASES, kept, ("local_access", Set("dram.latency=1ns"))],
        ),
        ("relu --set size=32K", ["software", "mesi"], &[RELAXED]),
        (
            "work-queue --set size=256",
            ["software", "mesi"],
            &[RELAXED],
        ),
        (
            "ping-pong --set size=32",
            ["software", "halcone"],
            &[short_leases, RELAXED],
        ),
        ("lock --set size=64", ["mesi", "tc-strong"], &[no_wait]),
    ];
    for (workload, sides, remedies) in cases {
        assert_first_cause_matters_most(&format!("{workload} {SMALL}"), sides, remedies);
    }
}

/// Each slower run has two handicaps, and each handicap is the larger in one of them.
#[test]
#[ignore = "slow"]
fn the_larger_of_two_handicaps_is_named_first() {
    let workload = format!("bs --set size=1K {SMALL} --set placement=first_touch");
    let remedies = [
        ("launch", Set("host.launch=1600cycles")),
        ("pipeline_and_l1", Set("cu.pipeline=66cycles")),
    ];
    for handicaps in [
        "host.launch=9000cycles --set cu.pipeline=300cycles",
        "host.launch=2000cycles --set cu.pipeline=900cycles",
        "host.launch=2000cycles --set tlb.walk.latency=90000cycles",
    ] {
        let sides = ["halcone", &format!("halcone --set {handicaps}")];
        assert_first_cause_matters_most(&workload, sides, &remedies);
    }
    let narrow = "tc-weak --set messages.timestamp=1B --set lease=100";
    let sides = ["tc-weak --set lease=100", narrow];
    assert_first_cause_matters_most(&format!("mm --set size=64 {SMALL}"), sides, &[]);
}
