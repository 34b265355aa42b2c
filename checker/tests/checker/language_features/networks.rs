//! Networks that are `fifo on arrival`.

use cohesim_checker::Kind;

use super::{Edits, UNCACHED, agreed, assert_holds, assert_shows, outcomes, with_edits};
use crate::litmus::{built_in, kinds, run};

/// The home answers with two messages, and the port takes them in one order only.
const TWO_ANSWERS: Edits<'_> = &[
    (
        "message Done(o: op) on wire",
        "network back ORDER\nmessage Ready on back\nmessage Done(o: op) on back",
    ),
    (
        "state Idle",
        "state Idle\n state Told\n Idle on Done { stall }\n Idle on Ready { goto Told }\n Told on Ready { stall }",
    ),
    (
        "on Done(o) { complete o }",
        "on Done(o) { complete o; goto Idle }",
    ),
    (
        "send Done(o) to sender",
        "send Ready to sender; send Done(o) to sender",
    ),
];

#[test]
fn a_stalled_head_blocks_a_message_that_was_sent_before_it() {
    let on = |order| with_edits(UNCACHED, &[TWO_ANSWERS, &[("ORDER", order)]]);
    for order in ["unordered", "fifo per receiver"] {
        assert_eq!(
            crate::check_on(&on(order), "gpus 2", |_| {})
                .verdict
                .to_string(),
            "holds"
        );
    }
    let shown = [
        "joins the `back` queue",
        "Done stalls",
        "Ready is queued behind",
    ];
    assert_shows(
        agreed(&on("fifo on arrival"), "gpus 2"),
        Kind::Deadlock,
        &shown,
    );
    let report = run(&on("fifo on arrival"), &built_in("SB"), [0, 0, 0]);
    assert_eq!(kinds(&report), [Kind::Deadlock]);
}

#[test]
fn messages_that_never_stall_pass_through_the_queue() {
    let protocol = with_edits(UNCACHED, &[&[("wire unordered", "wire fifo on arrival")]]);
    assert_holds(&protocol, "gpus 2, lines 2, banks 2");
    assert_holds(&protocol, "warps 2, queue 2");
    assert_eq!(outcomes(&protocol, &built_in("SB"), 0), 3);
}
