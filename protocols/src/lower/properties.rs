//! Lowering of `invariant`s and `reachable` queries.
//!
//! A field may be read only where the tests before it show that the line's state has it. That is flow
//! typing, and it means that no property can fail to have a value.

use std::collections::HashMap;

use itertools::Itertools;

use super::context::{Lowered, Lowering};
use super::functions;
use super::names::{RESERVED, require_unique, resolve};
use super::operators::apply_operator;
use super::typed::{Typed, binary, convert, number, unary};
use crate::ir::{
    Binary, Expr, Machine, MachineId, Property, Quantifier, SourceText, State, StateSet, Subject,
    Term, Type, Unary,
};
use crate::syntax::ast::{self, ExprKind, Item, Name, Operator, Quantified};
use crate::syntax::problem::Problem;
use crate::syntax::source_map::Span;

/// The most quantifiers around one condition. Each multiplies the cost of every state.
const MAX_QUANTIFIERS: usize = 4;

impl Lowering<'_> {
    pub fn property(&mut self, item: &Item) -> Lowered<()> {
        let (Item::Invariant(written) | Item::Reachable(written)) = item else {
            return Ok(());
        };
        let is_invariant = matches!(item, Item::Invariant(_));
        let known = self
            .protocol
            .invariants
            .iter()
            .chain(&self.protocol.queries);
        require_unique(&written.name, known.map(|it| it.name.as_str()))?;
        let mut scope = Scope {
            lowering: self,
            bound: Vec::new(),
            possible: HashMap::new(),
            terms: Vec::new(),
            data_tests: Vec::new(),
        };
        let condition = scope.condition(&written.condition)?;
        if is_invariant {
            scope.needed_data_test(&written.condition, true)?;
        }
        let property = Property {
            terms: scope.terms,
            name: written.name.text.clone(),
            origin: self.sources.origin(written.name.span),
            text: SourceText(self.sources.one_line(written.condition.span)),
            condition,
        };
        match is_invariant {
            true => self.protocol.invariants.push(property),
            false => self.protocol.queries.push(property),
        }
        Ok(())
    }
}

/// The states that the line may be in, at each subject of which something is known.
type Possible = HashMap<Subject, StateSet>;

struct Scope<'a, 'b> {
    lowering: &'a mut Lowering<'b>,
    /// The name and the machine of each enclosing quantifier, outermost first.
    bound: Vec<(String, MachineId)>,
    possible: Possible,
    terms: Vec<Term>,
    /// The comparisons of data.
    data_tests: Vec<Span>,
}

fn refuse<T>(at: Span, message: impl Into<String>, hint: impl Into<String>) -> Lowered<T> {
    Err(Problem::new(at, message).hint(hint))
}

impl Scope<'_, '_> {
    fn machines(&self) -> &[Machine] {
        &self.lowering.protocol.machines
    }

    fn term(&mut self, term: Term, ty: Type) -> Typed {
        self.terms.push(term);
        (Expr::Local(self.terms.len() - 1), ty)
    }

    fn condition(&mut self, expr: &ast::Expr) -> Lowered<Expr> {
        convert(self.expr(expr)?, Type::Bool, expr.span)
    }

    fn expr(&mut self, expr: &ast::Expr) -> Lowered<Typed> {
        let at = expr.span;
        if let Some(subject) = self.subject(expr) {
            return Ok(self.term(Term::Node(subject), Type::Node));
        }
        match &expr.kind {
            ExprKind::Number(value) => Ok(number(*value)),
            ExprKind::Name(name) => self.name(name, at),
            ExprKind::Set(members) => functions::set(members, at, &mut |it| self.expr(it)),
            ExprKind::Call(call) if !matches!(call.name.text.as_str(), "merge" | "only") => {
                functions::call(call, &mut |it| self.expr(it))
            }
            ExprKind::Attribute(owner, name) => self.attribute(owner, name),
            ExprKind::Is(owner, name) => {
                let (subject, states) = self.state_test(owner, name)?;
                Ok(self.term(Term::InState(subject, states), Type::Bool))
            }
            ExprKind::Not(operand) => Ok((unary(Unary::Not, self.condition(operand)?), Type::Bool)),
            ExprKind::Binary(operator, left, right) => self.infix(*operator, left, right, at),
            ExprKind::Quantified(quantified) => self.quantified(quantified, &quantified.names),
            ExprKind::Call(_) | ExprKind::Index(..) | ExprKind::Any(_) => refuse(
                at,
                "only a handler can use this",
                "a property reads one line's states and fields, as in `c is S` and `c.d`, and variables",
            ),
        }
    }

    /// The instance that an expression names, if it names one.
    fn subject(&self, expr: &ast::Expr) -> Option<Subject> {
        let home = self.machines().len() - 1;
        let at_home = Subject {
            machine: home,
            quantifier: None,
        };
        if let ExprKind::Attribute(child, name) = &expr.kind {
            let child = self.subject(child).filter(|_| name.text == "parent")?;
            let machine = self.lowering.protocol.parent_of(child.machine)?;
            return Some(if machine == home {
                at_home
            } else {
                Subject { machine, ..child }
            });
        }
        let ExprKind::Name(name) = &expr.kind else {
            return None;
        };
        match self.bound.iter().position(|it| it.0 == *name) {
            Some(depth) => Some(Subject {
                machine: self.bound[depth].1,
                quantifier: Some(depth),
            }),
            None => (self.machines()[home].name == *name).then_some(at_home),
        }
    }

    fn name(&mut self, name: &str, at: Span) -> Lowered<Typed> {
        if let Some(value) = self.lowering.param(name) {
            return Ok(number(value));
        }
        let constant = |value: bool, ty| Ok((Expr::Const(value.into(), ty), ty));
        match name {
            "true" | "false" => constant(name == "true", Type::Bool),
            "none" => constant(false, Type::Node),
            "every_word" => Ok((Expr::EveryWord, Type::Mask)),
            "memory" => Ok(self.term(Term::Memory, Type::Data)),
            "latest" => refuse(
                at,
                "`latest` can only be compared with data",
                "write `c.d == latest`",
            ),
            _ if self.machines().iter().any(|it| it.name == name) => refuse(
                at,
                format!("there are several of `{name}`"),
                format!("say which, as in `forall c in {name}: …`"),
            ),
            _ => {
                let home = self.machines().last().map(|it| it.name.as_str());
                let known = (self.bound.iter().map(|it| it.0.as_str()).chain(home))
                    .chain(self.lowering.param_names())
                    .chain(["memory", "latest"]);
                Err(Problem::unknown(at, "name", name, known))
            }
        }
    }

    fn quantified(&mut self, quantified: &Quantified, names: &[Name]) -> Lowered<Typed> {
        let Some((name, rest)) = names.split_first() else {
            return Ok((self.condition(&quantified.body)?, Type::Bool));
        };
        if self.bound.len() == MAX_QUANTIFIERS {
            let message = format!("more than {MAX_QUANTIFIERS} quantifiers are nested");
            return refuse(name.span, message, "split the property, or use `count`");
        }
        let machines = self.machines().iter().map(|it| it.name.as_str());
        let machine = resolve(&quantified.machine, "machine", machines.clone())?;
        let taken = (self.bound.iter().map(|it| it.0.as_str()).chain(machines))
            .chain(self.lowering.constant_names())
            .chain(RESERVED);
        require_unique(name, taken.chain(["latest"]))?;
        self.bound.push((name.text.clone(), machine));
        let body = self.quantified(quantified, rest);
        self.bound.pop();
        let (quantifier, name, body) = (quantified.quantifier, name.text.clone(), body?.0);
        let ty = if quantifier == Quantifier::Count {
            Type::Count
        } else {
            Type::Bool
        };
        Ok(self.term(
            Term::Quantified {
                quantifier,
                name,
                machine,
                body,
            },
            ty,
        ))
    }

    fn state_test(&self, owner: &ast::Expr, name: &Name) -> Lowered<(Subject, StateSet)> {
        let Some(subject) = self.subject(owner) else {
            let hint = "name the home, or a cache as in `forall c in cache: c is I`; for a field that is a node, add `c == home.owner`";
            return refuse(owner.span, "this is no instance of a machine", hint);
        };
        let states = &self.machines()[subject.machine].states;
        let marked =
            |test: fn(&State) -> bool| states.iter().positions(test).map(|it| 1 << it).sum();
        let named = resolve(name, "state", states.iter().map(|it| it.name.as_str()));
        let states = match (named, name.text.as_str()) {
            (Ok(state), _) => 1 << state,
            (_, "readable") => marked(|it| it.readable),
            (_, "writable") => marked(|it| it.writable),
            (_, "transient") => marked(|it| it.transient),
            (Err(unknown), _) => return Err(unknown),
        };
        Ok((subject, states))
    }

    fn attribute(&mut self, owner: &ast::Expr, name: &Name) -> Lowered<Typed> {
        let Some(subject) = self.subject(owner) else {
            return match self.expr(owner)? {
                (data, Type::Data) if name.text == "words" => {
                    self.lowering.protocol.uses.masks = true;
                    Ok((unary(Unary::DataWords, data), Type::Mask))
                }
                (_, ty) => refuse(
                    name.span,
                    format!("{ty} has no `{}`", name.text),
                    "fields belong to the home, or to a cache as in `forall c in cache: …`",
                ),
            };
        };
        let machine = &self.machines()[subject.machine];
        let Some(id) = machine.variables.iter().position(|it| it.name == name.text) else {
            return self.field(subject, owner.span, name);
        };
        if machine.variables[id].per_warp {
            let message = format!("each warp has its own `{}`", name.text);
            return refuse(name.span, message, "test it with `assert` in a handler");
        }
        Ok(self.term(Term::Variable(subject, id), machine.variables[id].ty))
    }

    fn field(&mut self, subject: Subject, owner: Span, name: &Name) -> Lowered<Typed> {
        let machine = &self.machines()[subject.machine];
        let possible = self
            .possible
            .get(&subject)
            .copied()
            .unwrap_or(StateSet::MAX);
        let index_in = |state: &State| state.fields.iter().position(|it| it.name == name.text);
        let holders = machine
            .states
            .iter()
            .filter(|it| index_in(it).is_some())
            .collect_vec();
        if holders.is_empty() {
            let fields = machine
                .states
                .iter()
                .flat_map(|it| &it.fields)
                .map(|it| &it.name);
            let known = fields
                .chain(machine.variables.iter().map(|it| &it.name))
                .unique();
            let known = known.map(String::as_str);
            return Err(Problem::unknown(
                name.span,
                "field or variable",
                &name.text,
                known,
            ));
        }
        let (mut indices, mut types) = (Vec::new(), Vec::new());
        for (id, state) in machine.states.iter().enumerate() {
            let is_possible = possible >> id & 1 == 1;
            let index = index_in(state).filter(|_| is_possible);
            if is_possible && index.is_none() {
                let owner = self.lowering.sources.one_line(owner);
                let message = format!(
                    "`{owner}` may be in `{}`, which has no `{}`",
                    state.name, name.text
                );
                let states = holders.iter().map(|it| &it.name).join(", ");
                let hint =
                    format!("test the state first, as in `{owner} is {{{states}}} implies …`");
                return refuse(name.span, message, hint);
            }
            types.extend(index.map(|it| state.fields[it].ty));
            indices.push(index);
        }
        match types.into_iter().all_equal_value() {
            Ok(Type::Op) => refuse(
                name.span,
                "a property cannot read an operation",
                "test it with `assert` in a handler",
            ),
            Ok(ty) => Ok(self.term(Term::Field(subject, indices), ty)),
            Err(Some(_)) => refuse(
                name.span,
                "this field has another type in another state",
                "test for one state first",
            ),
            Err(None) => refuse(
                name.span,
                "the tests before this leave no state",
                "join tests of one instance with `or`",
            ),
        }
    }

    fn infix(
        &mut self,
        operator: Operator,
        left: &ast::Expr,
        right: &ast::Expr,
        at: Span,
    ) -> Lowered<Typed> {
        let compares = matches!(operator, Operator::Equal | Operator::NotEqual);
        let is_latest =
            |it: &ast::Expr| matches!(&it.kind, ExprKind::Name(name) if name == "latest");
        if compares && (is_latest(left) || is_latest(right)) {
            let data = if is_latest(right) { left } else { right };
            let data = convert(self.expr(data)?, Type::Data, data.span)?;
            let test = self.term(Term::IsLatest(data), Type::Bool).0;
            return Ok(self.data_test(test, operator, at));
        }
        let (a, outer) = (self.expr(left)?, self.possible.clone());
        if matches!(operator, Operator::And | Operator::Or | Operator::Implies) {
            self.possible = self.given(left, operator != Operator::Or, outer.clone());
        }
        let b = self.expr(right)?;
        self.possible = outer;
        match (a.1, b.1) {
            (Type::Data, Type::Data) if compares => {
                Ok(self.data_test(binary(Binary::Equal, a.0, b.0), operator, at))
            }
            (Type::Time, _) | (_, Type::Time) if operator == Operator::Plus => refuse(
                at,
                "a property cannot add to a time, since a proof knows only the order of times",
                "compare the times themselves",
            ),
            _ => apply_operator(self.lowering, operator, a, b, at),
        }
    }

    fn data_test(&mut self, equal: Expr, operator: Operator, at: Span) -> Typed {
        self.data_tests.push(at);
        let is_negated = operator == Operator::NotEqual;
        (
            if is_negated {
                unary(Unary::Not, equal)
            } else {
                equal
            },
            Type::Bool,
        )
    }

    /// What is still possible once a condition is known to have this `truth`.
    fn given(&self, condition: &ast::Expr, truth: bool, mut possible: Possible) -> Possible {
        if let ExprKind::Is(owner, name) = &condition.kind
            && let Ok((subject, states)) = self.state_test(owner, name)
        {
            *possible.entry(subject).or_insert(StateSet::MAX) &=
                if truth { states } else { !states };
        } else if let ExprKind::Not(operand) = &condition.kind {
            return self.given(operand, !truth, possible);
        } else if let Some(([left, right], needs_both)) = connective(condition, truth) {
            let first = self.given(left.0, left.1, possible.clone());
            if needs_both {
                return self.given(right.0, right.1, first);
            }
            possible = self.given(right.0, right.1, possible);
            for (subject, states) in &mut possible {
                *states |= first.get(subject).copied().unwrap_or(StateSet::MAX);
            }
        }
        possible
    }

    /// A comparison of data on which it depends whether `expr` has this `truth`, if there is one.
    ///
    /// Each run of a search tells the stores before one guessed store from the rest. That shows any two
    /// copies that differ, but not two differences at once, nor that copies are the same. So an
    /// invariant may only demand that data is equal, and not as one of several ways to hold.
    fn needed_data_test(&self, expr: &ast::Expr, truth: bool) -> Lowered<Option<Span>> {
        let is_inside = |it: &&Span| expr.span.start <= it.start && it.end <= expr.span.end;
        let Some(&inner) = self.data_tests.iter().find(is_inside) else {
            return Ok(None);
        };
        let is_safe = if let Some(([left, right], needs_both)) = connective(expr, truth) {
            let (left, right) = (
                self.needed_data_test(left.0, left.1)?,
                self.needed_data_test(right.0, right.1)?,
            );
            needs_both || left.and(right).is_none()
        } else if let ExprKind::Not(operand) = &expr.kind {
            return self.needed_data_test(operand, !truth);
        } else if let ExprKind::Quantified(it) = &expr.kind {
            self.needed_data_test(&it.body, truth)?;
            it.quantifier
                == if truth {
                    Quantifier::All
                } else {
                    Quantifier::Some
                }
        } else if let ExprKind::Binary(operator, left, right) = &expr.kind {
            let is_outermost = [left, right]
                .iter()
                .all(|it| it.span.end < inner.end || inner.start < it.span.start);
            is_outermost
                && *operator
                    == if truth {
                        Operator::Equal
                    } else {
                        Operator::NotEqual
                    }
        } else {
            false
        };
        match is_safe {
            true => Ok(Some(inner)),
            false => refuse(
                inner,
                "a search with two data values cannot decide this use of a comparison of data",
                "demand only that data is equal, as in `forall c in cache: c is S implies c.d == memory`",
            ),
        }
    }
}

/// If `expr` is an `and`, an `or` or an `implies`: the truth of each operand that gives it this `truth`,
/// and whether both are needed.
fn connective(expr: &ast::Expr, truth: bool) -> Option<([(&ast::Expr, bool); 2], bool)> {
    let ExprKind::Binary(
        operator @ (Operator::And | Operator::Or | Operator::Implies),
        left,
        right,
    ) = &expr.kind
    else {
        return None;
    };
    let operands = [
        (&**left, truth != (*operator == Operator::Implies)),
        (&**right, truth),
    ];
    Some((operands, truth == (*operator == Operator::And)))
}
