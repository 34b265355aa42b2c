//! Branch coverage: the branches of a protocol are its handlers, and then the arms of its `if`s
//! and `either`s.

use std::fmt;

use super::handler::Origin;
use super::ids::{BranchId, MachineId};
use super::protocol::Protocol;
use super::rule::{Expr, Rule, Stmt};

/// One arm of an `if` or an `either` as it was written, however often lowering has copied it.
#[derive(Clone, Debug)]
pub(crate) struct Arm {
    pub machine: MachineId,
    pub heading: String,
    pub origin: Origin,
    pub is_chosen: bool,
    /// Its position among the arms that are written, dead ones included.
    pub written: usize,
}

/// The text of an arm adds nothing to a protocol's hash.
impl std::hash::Hash for Arm {
    fn hash<H: std::hash::Hasher>(&self, _: &mut H) {}
}

/// A handler, or an arm of an `if` or an `either`. It displays as its place and its heading.
#[derive(Clone, Copy, Debug)]
pub struct Branch<'a> {
    /// The machine that has the branch.
    pub machine: MachineId,
    /// A handler's states and events, or `if CONDITION`, or `else of if CONDITION`, or
    /// `alternative N of either`.
    pub heading: &'a str,
    /// Where the handler, the `if` or the alternative begins.
    pub origin: &'a Origin,
    /// Whether it is an alternative of an `either`.
    pub is_chosen: bool,
    /// A number that the branch has whatever the parameters are, unlike its [`BranchId`].
    pub key: usize,
}

impl fmt::Display for Branch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.origin, self.heading)
    }
}

impl Protocol {
    /// The handlers, and then every arm of an `if` that constant folding leaves alive.
    #[doc(hidden)]
    pub fn branches(&self) -> impl Iterator<Item = Branch<'_>> {
        let handlers = (self.handlers.iter().enumerate()).map(|(key, it)| Branch {
            machine: it.machine,
            heading: &it.heading,
            origin: &it.origin,
            is_chosen: false,
            key,
        });
        handlers.chain(self.arms.iter().map(|it| Branch {
            machine: it.machine,
            heading: &it.heading,
            origin: &it.origin,
            is_chosen: it.is_chosen,
            key: self.handlers.len() + it.written,
        }))
    }

    /// The length of a coverage vector.
    #[doc(hidden)]
    pub fn branch_count(&self) -> usize {
        self.handlers.len() + self.arms.len()
    }

    /// The guard or the condition that decides a branch, in one of its copies.
    #[doc(hidden)]
    pub fn condition_of(&self, branch: BranchId) -> Option<&Expr> {
        self.rules().find_map(|rule| {
            if rule.handler == branch {
                return rule.guard.as_ref();
            }
            rule.statements().into_iter().find_map(|stmt| {
                let Stmt::If(condition, _, _, arms) = stmt else {
                    return None;
                };
                arms.contains(&Some(branch)).then_some(condition)
            })
        })
    }

    #[doc(hidden)]
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.machines.iter().flat_map(|it| it.every_rule())
    }
}
