//! Self-checks of workloads whose values flow through the protocol.

use cohesim_protocols::{OpKind, Order, Scope};

use crate::stream::{Error, Flow, Kernel, Operation, Target, Update, WarpState};

pub(crate) const LOAD: Operation = (OpKind::Load, Order::Weak, Scope::Sys);
pub(crate) const ATOMIC: Operation = (OpKind::Atomic, Order::Relaxed, Scope::Sys);

/// Returns `flow` if the warp's last result is `expected`, and otherwise fails the run.
pub(crate) fn expect(state: &WarpState, what: &'static str, expected: u64, flow: Flow) -> Flow {
    match (state.results[0], expected as u32) {
        (found, expected) if found == expected => flow,
        (found, expected) => Flow::Failed(Box::new(Error::WrongValue {
            what,
            expected,
            found,
        })),
    }
}

/// A last kernel that reads `count` words; `word` gives each one's address and right value.
pub(crate) fn verify(
    target: &Target,
    what: &'static str,
    count: u64,
    word: Box<dyn Fn(u64) -> (u64, u64) + Send + Sync>,
) -> Kernel {
    Kernel::new("verify", target, count, 1, move |state, out| {
        let (address, expected) = word(state.block);
        if state.iteration > 0 {
            return expect(state, what, expected, Flow::Done);
        }
        out.tracked(LOAD, address, Update::Keep);
        Flow::More
    })
}

/// A last kernel that checks the one word at `address`.
pub(crate) fn verify_word(
    target: &Target,
    what: &'static str,
    address: u64,
    expected: u64,
) -> Kernel {
    verify(target, what, 1, Box::new(move |_| (address, expected)))
}
