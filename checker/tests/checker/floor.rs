//! Faults that the `verify` lines miss, and that the checker's own configurations must find.

use std::path::Path;

use cohesim_checker::{Consistency, Kind, Report, Subject, Verdict, Violation, check};
use cohesim_protocols::Protocol;

use crate::litmus::load;
use crate::{edited, options};

fn full_check(protocol: &Protocol) -> Report {
    check(protocol, &options()).unwrap()
}

/// The violation of an edited protocol whose `verify` lines are taken away.
#[track_caller]
fn violation(name: &str, edit: (&str, &str)) -> Violation {
    let report = full_check(&edited(name, &[edit, ("\nverify ", "\n// ")]));
    let shown = report.to_string();
    report.violation.expect(&shown)
}

#[test]
fn a_third_sharer_is_always_tried() {
    let two_pointers = (
        "sharers += sender }",
        "if size(sharers) < 2 { sharers += sender } }",
    );
    let shape = violation("gpu-vi", two_pointers).shape;
    assert!(shape.gpus * shape.cus >= 3, "{shape}");
}

#[test]
fn caches_are_added_until_every_handler_has_run() {
    let four_pointers = (
        "  V on GetV {",
        "  V on GetV when size(sharers - sender) == 4 { send Data(memory) to sender }\n  V on GetV {",
    );
    let violation = violation("gpu-vi", four_pointers);
    assert_eq!(
        (violation.kind, violation.shape.gpus),
        (Kind::Consistency, 5)
    );
}

#[test]
fn a_cache_must_be_able_to_make_room() {
    let only_expired = ("Valid on evict {", "Valid on evict when until < cts {");
    let violation = violation("lease", only_expired);
    assert_eq!((violation.kind, violation.shape.ways), (Kind::Deadlock, 1));
}

#[test]
fn a_spin_is_tried_beside_another_line() {
    let no_tick_while_owner = (
        "on tick every tick {",
        "on tick every tick when any E {}\n  on tick every tick {",
    );
    let violation = violation("tardis", no_tick_while_owner);
    assert_eq!(violation.kind, Kind::Livelock, "{violation}");
}

#[test]
fn a_spin_does_not_pile_up_what_a_finite_queue_holds_back() {
    let text = "protocol noted
promises sc
verify gpus 2, queue 2
verify warps 2, lines 2, words 2, queue 2
network up unordered
network down unordered
network notes unordered
message Access(a: op) on up
message Done(a: op) on down
message Note on notes
machine l1 per cu {
  state Invalid
  on load(a), store(a), atomic(a) { send Access(a) to parent }
  on Done(a) { complete a }
  on fence(f) { complete f }
  on Note {}
}
machine home per system {
  state Ready
  on Access(a) { perform a on memory; send Done(a) to sender; if a is store { send Note to sender } }
}";
    let report = full_check(&Protocol::parse(text).unwrap());
    assert_eq!(report.verdict, Verdict::Holds, "{report}");
}

#[test]
fn a_report_says_what_was_covered() {
    let report = full_check(&load("software-flat"));
    assert_eq!(report.consistency, Consistency::Proved);
    let proofs = report
        .searches
        .iter()
        .filter(|it| it.subject == Subject::Safety);
    assert!(
        proofs
            .into_iter()
            .any(|it| it.shape.gpus * it.shape.cus == 2 && it.shape.lines == 2)
    );
    assert!(report.random_programs > 0 && report.too_large.is_empty());
}

#[test]
fn a_report_names_what_was_too_large() {
    let mut options = options();
    options.quick = true;
    let shown = check(&load("nhcc"), &options).unwrap().to_string();
    let row = "too large    safety: modules 2, lines 2, traffic 1";
    assert!(shown.contains(row), "{shown}");
}

#[test]
#[ignore = "takes ten seconds"]
fn a_report_names_an_alarm_that_it_leaves_open() {
    let mut options = options();
    options.quick = true;
    let report = check(&load("tc-weak"), &options).unwrap();
    let is_open = |it: &String| it.ends_with("is neither traced nor dismissed");
    assert!(report.too_large.iter().any(is_open), "{report}");
}

#[test]
fn masks_that_overlap_in_part_are_tried() {
    let only_nested_masks = (
        "machine l1 extends software-flat.l1 {",
        "machine l1 extends software-flat.l1 {
  Valid on store(a) when not (a.words in d.words) && not (d.words in a.words) && a.words - d.words != a.words {
    send Access(a) to parent
  }",
    );
    let text = cohesim_specs::PROTOCOLS.get("software-sectored").unwrap();
    assert!(text.contains(only_nested_masks.0));
    let protocol =
        Protocol::parse(&text.replace(only_nested_masks.0, only_nested_masks.1)).unwrap();
    let report = full_check(&protocol);
    assert_eq!(report.verdict, Verdict::Violated, "{report}");
    assert!(report.violation.unwrap().shape.words >= 3);
}

#[test]
fn what_is_covered_does_not_depend_on_the_threads() {
    let searches = |threads| {
        let mut options = options();
        options.threads = threads;
        let report = check(&load("gpu-vi"), &options).unwrap();
        serde_json::to_string(&report.searches).unwrap()
    };
    assert_eq!(searches(1), searches(3));
}

#[test]
fn each_stage_is_announced_as_it_ends() {
    let (mut options, (sender, stages)) = (options(), std::sync::mpsc::channel());
    options.stage_listener = Some(std::sync::Arc::new(move |it| {
        sender.send(it.to_owned()).unwrap()
    }));
    check(&load("gpu-vi"), &options).unwrap();
    let stages: Vec<String> = stages.try_iter().collect();
    let place = |text| stages.iter().position(|it| it.contains(text)).expect(text);
    let order = [
        "gpus 3: ",
        "litmus tests",
        "traffic 1",
        "1 in flight",
        "finite queues",
    ];
    assert!(order.map(place).is_sorted(), "{stages:?}");
}

#[test]
fn a_quick_check_finds_a_plain_fault_and_never_certifies() {
    let mut options = options();
    options.quick = true;
    let report = check(&load("software-flat"), &options).unwrap();
    assert_eq!((report.verdict, report.certified), (Verdict::Holds, false));
    assert_ne!(report.consistency, Consistency::Proved);
    let broken = edited("software-flat", &[crate::litmus::ACQUIRE_KEEPS_THE_L1]);
    assert_eq!(check(&broken, &options).unwrap().verdict, Verdict::Violated);
}

#[test]
#[ignore = "needs the corpus of faulty protocols, and takes minutes"]
fn every_faulty_protocol_of_the_corpus_is_refuted() {
    let folder = Path::new(env!("COHESIM_CORPORA")).join("cases/protocols");
    let table = std::fs::read_to_string(folder.join("faulty.tsv")).unwrap();
    let files = table
        .lines()
        .skip(1)
        .filter_map(|row| row.split('\t').next());
    let mut survivors = Vec::new();
    for file in files {
        let protocol = Protocol::load(folder.join(file).to_str().unwrap()).unwrap();
        let mut options = options();
        (options.threads, options.walks, options.views) = (2, true, true);
        let report = check(&protocol, &options).unwrap();
        if report.verdict != Verdict::Violated {
            survivors.push((file, report.finite_queues));
        }
    }
    // These two are right with the unbounded queues that they declare.
    let shared_networks = ["gpuvi-one-vnet.coh", "msi-one-vnet.coh"];
    assert_eq!(survivors, shared_networks.map(|it| (it, Some(false))));
}
