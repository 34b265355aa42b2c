//! Lowering expressions, apart from their operators.

use super::scope::Scope;
use super::{Lowered, keyword, position};
use crate::diagnostic::{Problem, Span};
use crate::ir::{Binary, Expr, Place, Trigger, Type, Unary};
use crate::op::{self, ClassSet, OpClass, OpKind, Order};
use crate::step::Word;
use crate::syntax::ast::{self, Call, ExprKind, Name, Operator};

pub type Typed = (Expr, Type);

pub fn unary(function: Unary, operand: Expr) -> Expr {
    Expr::Unary(function, Box::new(operand))
}

pub fn binary(function: Binary, left: Expr, right: Expr) -> Expr {
    Expr::Binary(function, Box::new([left, right]))
}

pub fn number(value: i64) -> Typed {
    (Expr::Const(value as Word, Type::Count), Type::Count)
}

pub fn read(place: &Place) -> Expr {
    match place {
        Place::Local(slot) | Place::Field(slot, _) => Expr::Local(*slot),
        Place::Variable(id, op) => Expr::Variable(*id, op.clone()),
        Place::Memory => Expr::Memory,
    }
}

/// `0` also stands for the first time, and `{}` for the empty mask.
pub fn convert((expr, found): Typed, wanted: Type, at: Span) -> Lowered<Expr> {
    match (expr, wanted) {
        (expr, _) if found == wanted => Ok(expr),
        (Expr::Const(0, Type::Count), Type::Time) | (Expr::Const(0, Type::Set), Type::Mask) => {
            Ok(Expr::Const(0, wanted))
        }
        _ => {
            let problem = Problem::new(
                at,
                format!("expected {}, found {}", wanted.name(), found.name()),
            );
            Err(match (found, wanted) {
                (Type::Count, Type::Time) => {
                    problem.hint("the only constant time is `0`; add to a time, as in `t + 1`")
                }
                (Type::Node, Type::Set) => problem.hint("put it in braces to make a set"),
                _ => problem,
            })
        }
    }
}

fn operation_kind(name: &Name) -> Lowered<OpKind> {
    let kinds = OpKind::ALL.map(|kind| (kind.name(), kind));
    keyword(name, "kind of operation", &kinds)
}

impl Scope<'_, '_> {
    pub fn typed(&mut self, expr: &ast::Expr, wanted: Type) -> Lowered<Expr> {
        convert(self.expr(expr)?, wanted, expr.span)
    }

    pub fn expr(&mut self, expr: &ast::Expr) -> Lowered<Typed> {
        let at = expr.span;
        self.counted(at, |scope| match &expr.kind {
            ExprKind::Number(value) => Ok(number(*value)),
            ExprKind::Name(name) => scope.name(name, at),
            ExprKind::Set(members) => scope.set(members, at),
            ExprKind::Call(call) => scope.function(call),
            ExprKind::Index(name, op) => scope.per_warp(name, op),
            ExprKind::Attribute(subject, name) => scope.attribute(subject, name),
            ExprKind::Is(op, kind) => {
                let kind = operation_kind(kind)?;
                scope.op_test(op, |class| class.kind == kind)
            }
            ExprKind::Any(state) => {
                // Within `each`, it sees what has become of the lines before.
                scope.lowering.protocol.uses.line_order |= scope.in_each;
                Ok((Expr::Any(1 << scope.present_state(state)?), Type::Bool))
            }
            ExprKind::Not(operand) => Ok((
                unary(Unary::Not, scope.typed(operand, Type::Bool)?),
                Type::Bool,
            )),
            ExprKind::Binary(operator, left, right) => match &left.kind {
                ExprKind::Attribute(op, name) if name.text == "scope" => {
                    scope.scope_test(op, *operator, right)
                }
                ExprKind::Is(op, kind) if *operator == Operator::And => {
                    let left = scope.expr(left)?;
                    let right = scope.knowing_kind(op, operation_kind(kind)?, right)?;
                    scope.operate(*operator, left, right, at)
                }
                _ => {
                    let (left, right) = (scope.expr(left)?, scope.expr(right)?);
                    scope.operate(*operator, left, right, at)
                }
            },
        })
    }

    /// Lowers `expr`, which is evaluated only if `op` is of this kind.
    fn knowing_kind(&mut self, op: &ast::Expr, kind: OpKind, expr: &ast::Expr) -> Lowered<Typed> {
        let outer = self.bindings.clone();
        for binding in &mut self.bindings {
            if matches!(&op.kind, ExprKind::Name(name) if *name == binding.name) {
                binding.kind = Some(kind);
            }
        }
        let lowered = self.expr(expr);
        self.bindings = outer;
        lowered
    }

    fn name(&mut self, name: &str, at: Span) -> Lowered<Typed> {
        if let Some(binding) = self.binding(name) {
            return binding
                .ty
                .map(|ty| (read(&binding.place), ty))
                .ok_or_else(|| Problem::new(at, ""));
        }
        if let Some(id) = self
            .machine()
            .variables
            .iter()
            .position(|variable| variable.name == name)
        {
            self.mark_used(name);
            let variable = &self.machine().variables[id];
            if variable.per_warp {
                let problem = Problem::new(at, format!("each warp has its own `{name}`"));
                return Err(problem.hint(format!("say whose with an operation, as in `{name}[r]`")));
            }
            return Ok((Expr::Variable(id, None), variable.ty));
        }
        if let Some(value) = self.lowering.param(name) {
            return Ok(number(value));
        }
        let is_home = self.machine + 1 == self.lowering.protocol.machines.len();
        let refuse = |why: &str| Err(Problem::new(at, why));
        match (name, self.trigger) {
            ("true" | "false", _) => {
                Ok((Expr::Const((name == "true").into(), Type::Bool), Type::Bool))
            }
            ("none", _) => Ok((Expr::Const(0, Type::Node), Type::Node)),
            ("nothing", _) => Ok((Expr::Const(0, Type::Data), Type::Data)),
            ("every_word", _) => Ok((Expr::EveryWord, Type::Mask)),
            ("now", _) => {
                self.use_now();
                Ok((Expr::Now, Type::Time))
            }
            ("local", _) if is_home => refuse("every line's home is the `per system` machine"),
            ("local", _) => {
                self.lowering.protocol.uses.local = true;
                self.need_line(at, "`local`")
                    .map(|()| (Expr::IsLocal, Type::Bool))
            }
            ("self", _) => Ok((Expr::Here, Type::Node)),
            ("sender", Trigger::Message(id)) => {
                self.lowering.protocol.messages[id].sender_is_read = true;
                Ok((Expr::Sender, Type::Node))
            }
            ("sender", _) => refuse("only a message has a sender"),
            ("parent", _) if is_home => refuse("the `per system` machine has no parent"),
            ("parent", _) => Ok((Expr::Parent, Type::Node)),
            ("children", _) if self.machine == 0 => refuse("the `per cu` machine has no children"),
            ("children", _) => Ok((Expr::Children, Type::Set)),
            ("memory", _) if is_home => self
                .need_line(at, "`memory`")
                .map(|()| (Expr::Memory, Type::Data)),
            ("memory", _) => refuse("only the `per system` machine sees memory"),
            _ if self.names().any(|known| known == name) => {
                refuse(&format!("`{name}` is not a value"))
            }
            _ => Err(self.unknown_name(name, at)),
        }
    }

    fn unknown_name(&self, name: &str, at: Span) -> Problem {
        let problem = Problem::unknown(at, "name", name, self.names());
        match self
            .machine()
            .states
            .iter()
            .find(|state| state.fields.iter().any(|field| field.name == name))
        {
            Some(state) => problem.hint(format!(
                "`{}` has such a field, but not every state of this handler does",
                state.name
            )),
            None => problem,
        }
    }

    fn set(&mut self, members: &[ast::Expr], at: Span) -> Lowered<Typed> {
        if members.len() > super::FIELD_LIMIT {
            return Err(Problem::new(
                at,
                format!("more than {} members are listed", super::FIELD_LIMIT),
            ));
        }
        let singletons = members
            .iter()
            .map(|member| Ok(unary(Unary::Singleton, self.typed(member, Type::Node)?)));
        let singletons: Vec<Expr> = singletons.collect::<Lowered<_>>()?;
        let union = singletons
            .into_iter()
            .reduce(|left, right| binary(Binary::Union, left, right));
        Ok((union.unwrap_or(Expr::Const(0, Type::Set)), Type::Set))
    }

    fn function(&mut self, Call { name, args }: &Call) -> Lowered<Typed> {
        const FUNCTIONS: [(&str, &str); 4] = [
            ("max", "max(time, time)"),
            ("size", "size(set)"),
            ("merge", "merge(data, data)"),
            ("only", "only(data, mask)"),
        ];
        let usage = keyword(name, "function", &FUNCTIONS)?;
        Ok(match (name.text.as_str(), args.as_slice()) {
            ("max", [first, rest @ ..]) if (1..super::FIELD_LIMIT).contains(&rest.len()) => {
                let mut latest = self.typed(first, Type::Time)?;
                for next in rest {
                    latest = binary(Binary::Max, latest, self.typed(next, Type::Time)?);
                }
                (latest, Type::Time)
            }
            ("size", [set]) => (unary(Unary::Size, self.typed(set, Type::Set)?), Type::Count),
            ("merge", [under, over]) => (
                binary(
                    Binary::Merge,
                    self.typed(under, Type::Data)?,
                    self.typed(over, Type::Data)?,
                ),
                Type::Data,
            ),
            ("only", [data, mask]) => (
                binary(
                    Binary::Only,
                    self.typed(data, Type::Data)?,
                    self.typed(mask, Type::Mask)?,
                ),
                Type::Data,
            ),
            _ => {
                let problem = Problem::new(
                    name.span,
                    format!("`{}` cannot take {} values", name.text, args.len()),
                );
                return Err(problem.hint(format!("write `{usage}`")));
            }
        })
    }

    fn per_warp(&mut self, name: &Name, op: &ast::Expr) -> Lowered<Typed> {
        let id = position(
            name,
            "variable",
            self.machine()
                .variables
                .iter()
                .map(|variable| variable.name.as_str()),
        )?;
        self.mark_used(&name.text);
        let variable = self.machine().variables[id].clone();
        if !variable.per_warp {
            return Err(Problem::new(
                op.span,
                format!("`{}` is not declared `per warp`", name.text),
            ));
        }
        Ok((
            Expr::Variable(id, Some(Box::new(self.typed(op, Type::Op)?))),
            variable.ty,
        ))
    }

    fn attribute(&mut self, subject: &ast::Expr, name: &Name) -> Lowered<Typed> {
        match name.text.as_str() {
            "strong" => self.op_test(subject, |class| class.order != Order::Weak),
            "acquires" => self.op_test(subject, |class| class.order.acquires()),
            "releases" => self.op_test(subject, |class| class.order.releases()),
            "sc" => self.op_test(subject, |class| class.order == Order::Sc),
            "scope" => Err(Problem::new(name.span, "a scope can only be compared")
                .hint("write `r.scope >= gpu`")),
            "words" => {
                self.lowering.protocol.uses.masks = true;
                match self.expr(subject)? {
                    (data, Type::Data) => Ok((unary(Unary::DataWords, data), Type::Mask)),
                    op => Ok((
                        unary(Unary::OpWords, convert(op, Type::Op, subject.span)?),
                        Type::Mask,
                    )),
                }
            }
            other => {
                let known = ["strong", "acquires", "releases", "sc", "scope", "words"];
                Err(Problem::unknown(name.span, "attribute", other, known))
            }
        }
    }

    fn scope_test(
        &mut self,
        op: &ast::Expr,
        operator: Operator,
        scope: &ast::Expr,
    ) -> Lowered<Typed> {
        let name = Name {
            text: self.lowering.sources.text(scope.span).to_owned(),
            span: scope.span,
        };
        let wanted = keyword(
            &name,
            "scope",
            &op::Scope::ALL.map(|scope| (scope.name(), scope)),
        )?;
        let holds: fn(std::cmp::Ordering) -> bool = match operator {
            Operator::Equal => std::cmp::Ordering::is_eq,
            Operator::NotEqual => std::cmp::Ordering::is_ne,
            Operator::Less => std::cmp::Ordering::is_lt,
            Operator::AtMost => std::cmp::Ordering::is_le,
            Operator::Greater => std::cmp::Ordering::is_gt,
            Operator::AtLeast => std::cmp::Ordering::is_ge,
            _ => {
                return Err(Problem::new(
                    op.span.to(scope.span),
                    "a scope can only be compared",
                ));
            }
        };
        self.op_test(op, |class| holds(class.scope.cmp(&wanted)))
    }

    /// A question about a fence says nothing of loads, so the event's kind narrows the classes and
    /// keeps the checker from telling apart what the protocol cannot.
    fn op_test(&mut self, op: &ast::Expr, test: impl Fn(OpClass) -> bool) -> Lowered<Typed> {
        let lowered = self.typed(op, Type::Op)?;
        let kind = if let ExprKind::Name(name) = &op.kind {
            self.binding(name).and_then(|b| b.kind)
        } else {
            None
        };
        let classes =
            ClassSet::matching(|class| kind.is_none_or(|kind| class.kind == kind) && test(class));
        let tests = &mut self.lowering.protocol.uses.op_tests;
        let index = tests
            .iter()
            .position(|&known| known == classes)
            .unwrap_or_else(|| {
                tests.push(classes);
                tests.len() - 1
            });
        Ok((unary(Unary::OpTest(index), lowered), Type::Bool))
    }
}
