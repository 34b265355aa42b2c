//! Failures as a component reports them. The engine, which sees all state, then words them.

use cohesim_checker::Kind;
use cohesim_protocols::Line;
use cohesim_protocols::ir::Trigger;

use crate::audit::Violation;
use crate::error::Error;
use crate::operation::OpId;

/// The failure is boxed to keep results small on the hot path.
pub(crate) type Fallible<T = ()> = Result<T, Box<Failure>>;

pub(crate) enum Failure {
    /// An error that needs no more context.
    Error(Error),
    /// A handler did something that no protocol may do.
    Fault {
        kind: Kind,
        controller: u32,
        trigger: Trigger,
        line: Option<Line>,
        cause: String,
    },
    Audit {
        controller: u32,
        op: OpId,
        violation: Violation,
    },
    Deadlock,
    /// This many handlers have run without progress.
    Livelock(u64),
    /// Every warp executes a loop that nothing can end, or waits for one that does.
    Spin,
}

impl From<Error> for Box<Failure> {
    #[cold]
    fn from(error: Error) -> Self {
        Box::new(Failure::Error(error))
    }
}
