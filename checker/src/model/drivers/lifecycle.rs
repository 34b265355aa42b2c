//! The life of an operation: after its issue it is performed once and completed once.

use cohesim_protocols::OpKind;

use crate::report::{Failure, Kind};

/// How far an issued operation has come. It retires once both flags are set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lifecycle {
    /// It has read or written its data. A fence has none, so this is set from the start.
    pub performed: bool,
    /// Its warp has been told that it may go on.
    pub completed: bool,
}

impl Lifecycle {
    pub const RETIRED: Self = Self {
        performed: true,
        completed: true,
    };

    pub fn new(is_fence: bool) -> Self {
        Self {
            performed: is_fence,
            completed: false,
        }
    }

    pub fn perform(&mut self, kind: OpKind) -> Result<(), Failure> {
        match std::mem::replace(&mut self.performed, true) {
            true => Err(misuse(kind, "is performed a second time")),
            false => Ok(()),
        }
    }

    /// An operation may complete before it is performed only if it `may_be_posted`.
    pub fn complete(&mut self, kind: OpKind, may_be_posted: bool) -> Result<(), Failure> {
        if std::mem::replace(&mut self.completed, true) {
            Err(misuse(kind, "is completed a second time"))
        } else if self.performed || may_be_posted {
            Ok(())
        } else {
            Err(misuse(kind, "is completed before it is performed"))
        }
    }
}

fn misuse(kind: OpKind, what: &str) -> Failure {
    Failure::new(Kind::Misuse, format!("the {} {what}", kind.name()))
}

/// The rule of a kernel boundary for one warp: all of its operations have retired.
pub fn check_launch(has_operations_left: bool) -> Result<(), Failure> {
    let message = "a kernel starts while a store of the last one has not been performed";
    match has_operations_left {
        true => Err(Failure::new(Kind::Launch, message)),
        false => Ok(()),
    }
}
