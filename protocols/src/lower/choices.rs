//! Lowering of free choices. An `either` becomes a chain of `if`s whose conditions are choices, and a
//! `choose` becomes a `let`, so every analysis of those covers these too.

use super::context::Lowered;
use super::rule_context::RuleContext;
use super::typed::{Typed, unary};
use crate::ir::{Choice, Expr, Place, Stmt, Type, Unary};
use crate::syntax::ast::{self, Alternative, Candidates, ExprKind, Name};
use crate::syntax::problem::Problem;
use crate::syntax::source_map::Span;

impl RuleContext<'_, '_> {
    pub fn either(&mut self, at: Span, alternatives: &[Alternative]) -> Lowered<Stmt> {
        let first_arm = self.arms(at, true, |_| {
            let numbered = alternatives.iter().zip(1..);
            (numbered.map(|(it, nth)| (format!("alternative {nth} of either"), it.keyword)))
                .collect()
        });
        self.flow.chose = true;
        let (before, mut after, mut lowered) = (self.flow, self.flow, Vec::new());
        for (alternative, arm) in alternatives.iter().zip(first_arm..) {
            self.flow = before;
            let (weight, body) = (
                self.weight(alternative)?,
                self.block(at, &alternative.body)?,
            );
            after.join(self.flow, body.last());
            lowered.push((weight, body, Some(arm)));
        }
        self.flow = after;
        let chain = lowered
            .into_iter()
            .rev()
            .reduce(|rest, (weight, body, arm)| {
                let total = weight + rest.0;
                let choice = Expr::Choice(Choice::Alternative { weight, total });
                (
                    total,
                    vec![Stmt::If(choice, body, rest.1, [arm, rest.2])],
                    None,
                )
            });
        let chain = chain.filter(|it| it.0 > 0).and_then(|mut it| it.1.pop());
        chain.ok_or_else(|| {
            Problem::new(at, "every alternative has weight 0")
                .hint("give a weight above 0 to those that the timing model is to take")
        })
    }

    fn weight(&mut self, alternative: &Alternative) -> Lowered<u64> {
        let Some(weight) = &alternative.weight else {
            return Ok(1);
        };
        u64::try_from(self.lowering.constant(weight)?).map_err(|_| {
            Problem::new(weight.span, "this weight is negative")
                .hint("0 means that the timing model never takes the alternative")
        })
    }

    pub fn choose(
        &mut self,
        at: Span,
        choice: (&Name, &Candidates),
        scope: Option<&[ast::Stmt]>,
        out: &mut Vec<Stmt>,
    ) -> Lowered<()> {
        let Some(body) = scope else {
            return self.bind_choice(choice, out);
        };
        self.nested(at, |context| {
            context.bind_choice(choice, out)?;
            out.extend(context.block(at, body)?);
            Ok(())
        })
    }

    fn bind_choice(
        &mut self,
        (name, candidates): (&Name, &Candidates),
        out: &mut Vec<Stmt>,
    ) -> Lowered<()> {
        let value = self.candidate(candidates);
        let place = Place::Local(self.new_slot(name.span)?);
        self.bind(
            name,
            value.as_ref().ok().map(|it| it.1),
            place.clone(),
            None,
        )?;
        let (value, ty) = value?;
        self.flow.chose = true;
        self.emit(Stmt::Assign(place, ty, value), out);
        Ok(())
    }

    /// Any one of the candidates.
    fn candidate(&mut self, candidates: &Candidates) -> Lowered<Typed> {
        let any_of = |range| (Expr::Choice(Choice::Number(range)), Type::Range(range));
        let members = match candidates {
            Candidates::Range(range) => return self.lowering.range(range).map(any_of),
            Candidates::Members(members) => members,
        };
        if let ExprKind::Name(name) = &members.kind
            && let Some(table) = self.lowering.table_named(name)
        {
            let index = any_of(self.lowering.protocol.tables[table].indices());
            return self.lowering.table_entry(table, index, members.span);
        }
        match self.expr(members)? {
            (set, Type::Set) => Ok((unary(Unary::AnyMember, set), Type::Node)),
            (_, ty) => Err(Problem::new(
                members.span,
                format!("there is nothing to choose in {ty}"),
            )
            .hint("give a set of nodes, a range such as `1..4`, or a table")),
        }
    }
}
