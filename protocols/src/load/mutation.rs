//! Mutation testing: single edits of a protocol, which show what in it is needless or unchecked.

use crate::ir::{Origin, Protocol};
use crate::lower;
use crate::semantics::network::Delivery;
use crate::syntax::ast::{Expr, ExprKind, File, Item, Member, Operator, Stmt, StmtKind};
use crate::syntax::source_map::{SourceMap, Span};

/// One edit of a protocol. It is compiled on demand, since a large protocol has too many to keep.
#[derive(Debug)]
pub struct Mutant<'a> {
    /// Where the edit is.
    pub origin: Origin,
    /// What the edit is, such as ``drop `send Ack to sender` ``.
    pub edit: String,
    number: usize,
    sources: &'a SourceMap,
    items: &'a File,
    settings: &'a [(String, i64)],
}

impl Mutant<'_> {
    /// The edited protocol, if it still compiles.
    pub fn compile(&self) -> Option<Protocol> {
        let (items, _) = Mutator::run(self.items, Some(self.number));
        Some(lower::protocol(self.sources, &items, self.settings).ok()?.0)
    }
}

/// Every single edit, in the order of the text.
pub(crate) fn mutants<'a>(
    sources: &'a SourceMap,
    items: &'a File,
    settings: &'a [(String, i64)],
) -> Vec<Mutant<'a>> {
    let (_, edits) = Mutator::run(items, None);

    let mutant = |(number, (verb, span))| {
        let words: Vec<_> = sources.text(span).split_whitespace().collect();
        Mutant {
            origin: sources.origin(span),
            edit: format!("{verb} `{}`", words.join(" ")),
            number,
            sources,
            items,
            settings,
        }
    };
    edits.into_iter().enumerate().map(mutant).collect()
}

/// Lists the possible edits, and makes the one with the `chosen` number.
struct Mutator {
    chosen: Option<usize>,
    edits: Vec<(&'static str, Span)>,
}

impl Mutator {
    fn run(items: &File, chosen: Option<usize>) -> (File, Vec<(&'static str, Span)>) {
        let (mut items, edits) = (items.clone(), Vec::new());
        let mut mutator = Self { chosen, edits };
        for spanned in &mut items {
            mutator.item(&mut spanned.item);
        }
        (items, mutator.edits)
    }

    fn is_chosen(&mut self, verb: &'static str, span: Span) -> bool {
        self.edits.push((verb, span));
        self.chosen == Some(self.edits.len() - 1)
    }

    fn item(&mut self, item: &mut Item) {
        match item {
            Item::Network(name, delivery)
                if *delivery != Delivery::Unordered && self.is_chosen("unorder", name.span) =>
            {
                *delivery = Delivery::Unordered;
            }
            Item::Machine(machine) => {
                for member in &mut machine.members {
                    match &mut member.item {
                        Member::Procedure(procedure) => self.block(&mut procedure.body),
                        Member::Handler(handler) => {
                            handler.guard.iter_mut().for_each(|guard| self.guard(guard));
                            self.block(&mut handler.body);
                        }
                        Member::Variable { .. } | Member::State(_) => {}
                    }
                }
            }
            _ => {}
        }
    }

    /// Each conjunct of a guard is dropped on its own.
    fn guard(&mut self, guard: &mut Expr) {
        if let ExprKind::Binary(Operator::And, left, right) = &mut guard.kind {
            self.guard(left);
            self.guard(right);
        } else if self.is_chosen("drop the condition", guard.span) {
            guard.kind = ExprKind::Name("true".to_owned());
        }
    }

    fn block(&mut self, block: &mut Vec<Stmt>) {
        block.retain_mut(|stmt| {
            match &mut stmt.kind {
                StmtKind::Send(_)
                | StmtKind::Perform { .. }
                | StmtKind::Patch { .. }
                | StmtKind::Assign(..) => return !self.is_chosen("drop", stmt.span),
                StmtKind::If(condition, then, otherwise) => {
                    self.guard(condition);
                    self.block(then);
                    self.block(otherwise);
                }
                StmtKind::Each(_, body) => self.block(body),
                StmtKind::Let(..)
                | StmtKind::Complete(_)
                | StmtKind::Goto(_)
                | StmtKind::Assert(..)
                | StmtKind::Call(_)
                | StmtKind::Stall(_)
                | StmtKind::Requeue
                | StmtKind::Park(_)
                | StmtKind::Retry(_) => {}
            }
            true
        });
    }
}
