//! Single edits of a protocol, which show what in it is needless or unchecked.

use crate::diagnostic::{Sources, Span};
use crate::ir::{Origin, Protocol};
use crate::lower;
use crate::network::Delivery;
use crate::syntax::ast::{Expr, ExprKind, File, Item, Member, Operator, Stmt, StmtKind};

/// A protocol with one edit.
#[derive(Debug)]
#[non_exhaustive]
pub struct Mutant {
    /// Where the edit is.
    pub origin: Origin,
    /// What it is, such as ``drop `send Ack to sender` ``.
    pub edit: String,
    /// The result.
    pub protocol: Protocol,
}

/// Every single edit that still compiles, in the order of the text.
pub(crate) fn mutants(sources: &Sources, items: &File, settings: &[(String, i64)]) -> Vec<Mutant> {
    let edited = (0..).map_while(|skip| {
        let (mut items, mut editor) = (items.clone(), Editor { skip, made: None });
        items
            .iter_mut()
            .for_each(|written| editor.item(&mut written.item));
        Some((editor.made?, items))
    });
    let compile = |((verb, span), items): ((&str, Span), File)| {
        let text = sources
            .text(span)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        let (protocol, _) = lower::protocol(sources, &items, settings).ok()?;
        Some(Mutant {
            origin: sources.origin(span),
            edit: format!("{verb} `{text}`"),
            protocol,
        })
    };
    edited.filter_map(compile).collect()
}

/// Passes over `skip` possible edits, and makes the next.
struct Editor {
    skip: usize,
    made: Option<(&'static str, Span)>,
}

impl Editor {
    fn is_next(&mut self, verb: &'static str, span: Span) -> bool {
        let is_next = self.made.is_none() && self.skip == 0;
        self.skip = self.skip.saturating_sub(1);
        if is_next {
            self.made = Some((verb, span));
        }
        is_next
    }

    fn item(&mut self, item: &mut Item) {
        match item {
            Item::Network(name, delivery)
                if *delivery != Delivery::Unordered && self.is_next("unorder", name.span) =>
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
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }

    /// Each condition of a conjunction goes on its own.
    fn guard(&mut self, guard: &mut Expr) {
        if let ExprKind::Binary(Operator::And, left, right) = &mut guard.kind {
            self.guard(left);
            self.guard(right);
        } else if self.is_next("drop the condition", guard.span) {
            guard.kind = ExprKind::Name("true".to_owned());
        }
    }

    fn block(&mut self, block: &mut Vec<Stmt>) {
        block.retain_mut(|stmt| {
            match &mut stmt.kind {
                StmtKind::Send(_)
                | StmtKind::Perform { .. }
                | StmtKind::Patch { .. }
                | StmtKind::Assign(..) => return !self.is_next("drop", stmt.span),
                StmtKind::If(condition, then, otherwise) => {
                    self.guard(condition);
                    self.block(then);
                    self.block(otherwise);
                }
                StmtKind::Each(_, body) => self.block(body),
                _ => {}
            }
            true
        });
    }
}
