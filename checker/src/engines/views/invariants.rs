//! How many nodes a view needs to show that a user's invariant is broken.
//!
//! Some nodes are *witnesses* of a condition's value in a real state if every view that has them gives it the
//! same value. Views prove an invariant only if each state that breaks it has witnesses that fit in one.

use cohesim_protocols::Protocol;
use cohesim_protocols::ir::{Binary, Expr, Property, Quantifier, Term, Type, Unary};

/// A number of witnesses, or `None` if no number is known to be enough.
type Witnesses = Option<usize>;

pub fn witnesses_of_breach(protocol: &Protocol, property: &Property) -> Witnesses {
    Counter { protocol, property }.of_truth(&property.condition, false)
}

struct Counter<'a> {
    protocol: &'a Protocol,
    property: &'a Property,
}

fn both(a: Witnesses, b: Witnesses) -> Witnesses {
    a?.checked_add(b?)
}

fn whichever(a: Witnesses, b: Witnesses) -> Witnesses {
    Some(a?.max(b?))
}

impl Counter<'_> {
    fn term(&self, expr: &Expr) -> Option<&Term> {
        let &Expr::Local(term) = expr else {
            return None;
        };
        Some(&self.property.terms[term])
    }

    /// Whether a term reads a field or a variable of this type.
    fn reads(&self, term: &Term, ty: Type) -> bool {
        let machines = &self.protocol.machines;
        match term {
            Term::Field(subject, indices) => (machines[subject.machine].states.iter().zip(indices))
                .any(|(state, index)| index.is_some_and(|it| state.fields[it].ty == ty)),
            Term::Variable(subject, id) => machines[subject.machine].variables[*id].ty == ty,
            Term::Quantified { .. }
            | Term::Node(_)
            | Term::InState(..)
            | Term::Memory
            | Term::IsLatest(_) => false,
        }
    }

    /// The witnesses that a condition is `wanted`.
    fn of_truth(&self, expr: &Expr, wanted: bool) -> Witnesses {
        if let Expr::Unary(Unary::Not, operand) = expr {
            return self.of_truth(operand, !wanted);
        } else if let Some(Term::Quantified {
            quantifier, body, ..
        }) = self.term(expr)
        {
            let of_body = self.of_truth(body, wanted);
            return match (*quantifier == Quantifier::Some) == wanted {
                true => both(Some(1), of_body),
                // What holds of every instance holds of the visible ones, if it needs no others.
                false => of_body.filter(|&it| it == 0),
            };
        }
        let Expr::Binary(function, operands) = expr else {
            return self.of_value(expr);
        };
        let [left, right] = &**operands;
        if let Binary::And | Binary::Or = function {
            let combine = if (*function == Binary::And) == wanted {
                both
            } else {
                whichever
            };
            return combine(self.of_truth(left, wanted), self.of_truth(right, wanted));
        }
        let compared = |a, b, is_left| self.of_comparison(*function, (a, b), is_left, wanted);
        (compared(left, right, true).or_else(|| compared(right, left, false)))
            .or_else(|| self.of_value(expr))
    }

    /// The witnesses of comparing a stored name with a visible one, or a number of nodes with a constant.
    fn of_comparison(
        &self,
        function: Binary,
        (own, other): (&Expr, &Expr),
        is_left: bool,
        wanted: bool,
    ) -> Witnesses {
        let is_visible =
            matches!(other, Expr::Const(..)) || matches!(self.term(other), Some(Term::Node(_)));
        if function == Binary::Equal
            && is_visible
            && self.term(own).is_some_and(|it| self.reads(it, Type::Node))
        {
            return Some(0);
        }
        let &Expr::Const(constant, Type::Count) = other else {
            return None;
        };
        // The witnesses that the number is at most its real value, and those of each node that it counts.
        let (at_most, each) = if let Expr::Unary(Unary::Size, set) = own {
            (Some(self.of_value(set)?), Some(1))
        } else if let Some(Term::Quantified { body, .. }) = self.term(own) {
            (
                self.of_truth(body, false).filter(|&it| it == 0),
                both(Some(1), self.of_truth(body, true)),
            )
        } else {
            return None;
        };
        let at_least = |more: i64| {
            let nodes = usize::try_from((constant as i64 + more).max(0)).ok()?;
            both(at_most.or(Some(0)), nodes.checked_mul(each?))
        };
        match (function == Binary::Equal, function == Binary::AtMost) {
            (true, _) => whichever(at_most, at_least(i64::from(!wanted))),
            (_, true) if is_left == wanted => at_most,
            (_, true) => at_least(i64::from(is_left)),
            (false, false) => None,
        }
    }

    /// The witnesses of a value. Those of a set fix only its visible members.
    fn of_value(&self, expr: &Expr) -> Witnesses {
        match expr {
            Expr::Const(..) | Expr::EveryWord => Some(0),
            Expr::Local(term) => match &self.property.terms[*term] {
                Term::Quantified {
                    quantifier: Quantifier::Count,
                    ..
                } => None,
                Term::Quantified { .. } => {
                    whichever(self.of_truth(expr, true), self.of_truth(expr, false))
                }
                Term::IsLatest(data) => self.of_value(data),
                // A view keeps a count only in part.
                term @ (Term::Field(..) | Term::Variable(..)) => {
                    (!self.reads(term, Type::Count)).then(|| self.reads(term, Type::Node).into())
                }
                Term::Node(_) | Term::InState(..) | Term::Memory => Some(0),
            },
            Expr::Unary(Unary::Size, _) => None,
            Expr::Unary(_, operand) => self.of_value(operand),
            Expr::Binary(_, operands) => {
                both(self.of_value(&operands[0]), self.of_value(&operands[1]))
            }
            Expr::Variable(..)
            | Expr::Memory
            | Expr::Sender
            | Expr::Here
            | Expr::Parent
            | Expr::Children
            | Expr::Now
            | Expr::IsLocal
            | Expr::Any(_)
            | Expr::Choice(_) => None,
        }
    }
}
