//! Deadlock with finite queues: the graph of queues, the trace and the assignment of networks.

use cohesim_checker::{Kind, finite_queues};
use cohesim_protocols::{Protocol, Source};

use super::{check_on, edited, options};

#[test]
fn acks_among_requests_deadlock_and_get_a_network_of_their_own() {
    let protocol = edited("gpu-vi", &[("InvAck on response", "InvAck on request")]);
    let report = finite_queues(&protocol, &options()).unwrap();
    assert!(!report.is_deadlock_free());
    assert!(
        report.cycle[0].contains("may stall until InvAck"),
        "{report}"
    );
    let deadlock = report.deadlock.unwrap();
    assert_eq!(deadlock.kind, Kind::Deadlock);
    assert!(
        deadlock
            .waiting
            .iter()
            .any(|it| it.contains("`request` queue of l2 is full")),
        "{deadlock}"
    );
    let network_of = |name: &str| {
        report
            .assignment
            .iter()
            .position(|it| it.messages.iter().any(|it| it == name))
    };
    assert_eq!(report.assignment.len(), 2);
    assert_ne!(network_of("InvAck"), network_of("Write"));
    assert_eq!(network_of("Inv"), network_of("Data"));
}

#[test]
fn an_assignment_splits_an_ordered_network_only_where_that_is_safe() {
    let protocol = edited("gpu-vi", &[("WriteAck on response", "WriteAck on down")]);
    let report = finite_queues(&protocol, &options()).unwrap();
    assert_eq!(report.deadlock.unwrap().shape.lines, 2);
    let network_of = |name: &str| {
        report
            .assignment
            .iter()
            .position(|it| it.messages.iter().any(|it| it == name))
    };
    assert_ne!(network_of("Inv"), network_of("WriteAck"));
    assert_eq!(network_of("Inv"), network_of("Data"));
}

#[test]
fn a_handler_may_send_two_messages_to_one_queue() {
    let protocol = edited(
        "software-flat",
        &[
            (
                "message Read on up",
                "message Read on up\nmessage Note on down",
            ),
            (
                "{ send Fill(memory)",
                "{ send Note to sender; send Fill(memory)",
            ),
            ("on Done(a)", "on Note {}\n  on Done(a)"),
        ],
    );
    let report = finite_queues(&protocol, &options()).unwrap();
    assert!(report.is_deadlock_free(), "{report}");
    assert_eq!(report.capacity, 2);
}

#[test]
fn a_check_of_one_shape_does_not_ask() {
    let report = check_on(&Protocol::load("gpu-vi").unwrap(), "gpus 2", |_| {});
    assert_eq!(report.finite_queues, None);
}

#[test]
#[ignore = "slow"]
fn the_library_is_free_of_deadlock() {
    let failures = Source::built_in().filter_map(|name| {
        let report = finite_queues(&Protocol::load(name).unwrap(), &options()).unwrap();
        // A flush sends for both lines of a search in one step.
        let capacity = 1 + usize::from(name == "software-wb");
        (!report.is_deadlock_free() || report.capacity != capacity)
            .then(|| format!("{name}: {report}"))
    });
    let failures: String = failures.collect();
    assert!(failures.is_empty(), "{failures}");
}
