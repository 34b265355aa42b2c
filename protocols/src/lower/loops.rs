//! Lowering of `each`, which visits the lines of a controller or of a region.

use super::context::Lowered;
use super::rule_context::{RuleContext, Visit};
use crate::ir::{Place, Reach, Stmt, Type};
use crate::syntax::ast::{self, Name};
use crate::syntax::problem::{Problem, error};
use crate::syntax::source_map::Span;

impl RuleContext<'_, '_> {
    pub fn each(
        &mut self,
        at: Span,
        (states, reach): (&[Name], Reach),
        body: &[ast::Stmt],
    ) -> Lowered<Stmt> {
        if reach == Reach::Region {
            self.require_region(at)?;
            if self.machine().by_region {
                let problem =
                    Problem::new(at, "the lines of a region have one state in this machine");
                return Err(problem.hint("write `each line in region { … }`"));
            }
        }
        let arms = self.visiting(at, Visit::States(reach), |context| {
            let arms = states.iter().map(|name| {
                context.nested(name.span, |context| {
                    let state = context.listable_state(name)?;
                    context.flow.left_state = false;
                    context.bind_fields(state, name.span, true)?;
                    Ok((state, context.block(at, body)?))
                })
            });
            arms.collect()
        });
        self.flow.left_state = true;
        Ok(Stmt::Each(self.next_slot, arms?, reach))
    }

    pub fn each_line(&mut self, at: Span, body: &[ast::Stmt]) -> Lowered<Stmt> {
        self.require_region(at)?;
        self.lowering.protocol.machines[self.machine].couples_lines = true;
        let body = self.visiting(at, Visit::EveryLineOfRegion, |context| {
            context.block(at, body)
        });
        body.map(Stmt::EachLine)
    }

    fn require_region(&self, at: Span) -> Lowered<()> {
        self.lowering.require_regions(at, "`in region`")?;
        self.require_line(at, "`in region`")
    }

    /// Lowers the inside of an `each`. The outer fields stay in scope only if all the lines share them.
    fn visiting<T>(
        &mut self,
        at: Span,
        visit: Visit,
        inside: impl FnOnce(&mut Self) -> Lowered<T>,
    ) -> Lowered<T> {
        if self.visit.is_some() {
            return error(at, "`each` cannot be inside another");
        }
        // One line's data must never reach another.
        let outer = self.bindings.clone();
        let share = visit == Visit::EveryLineOfRegion && self.machine().by_region;
        self.bindings.retain(|binding| {
            binding.ty != Some(Type::Data) && (share || matches!(binding.place, Place::Local(_)))
        });
        let had_line = std::mem::replace(&mut self.has_line, true);
        self.visit = Some(visit);
        let lowered = inside(self);
        (self.bindings, self.has_line) = (outer, had_line);
        (self.visit, self.flow.had_effect) = (None, true);
        lowered
    }
}
