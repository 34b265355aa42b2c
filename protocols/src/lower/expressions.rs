//! Type checking and lowering of expressions, apart from their operators.

use std::cmp::Ordering;

use super::context::Lowered;
use super::functions;
use super::names::{resolve, resolve_keyword};
use super::operators::apply_operator;
use super::rule_context::RuleContext;
use super::typed::{Typed, convert, number, read, unary};
use crate::ir::{Expr, Level, Trigger, Type, Unary};
use crate::semantics::operation::{ClassSet, OpClass, OpKind, Order, Scope};
use crate::syntax::ast::{self, ExprKind, Name, Operator};
use crate::syntax::problem::{Problem, error};
use crate::syntax::source_map::Span;

fn operation_kind(name: &Name) -> Lowered<OpKind> {
    let kinds = OpKind::ALL.map(|kind| (kind.name(), kind));
    resolve_keyword(name, "kind of operation", &kinds)
}

impl RuleContext<'_, '_> {
    pub fn expr_of_type(&mut self, expr: &ast::Expr, wanted: Type) -> Lowered<Expr> {
        convert(self.expr(expr)?, wanted, expr.span)
    }

    pub fn optional_expr(&mut self, expr: &Option<ast::Expr>, ty: Type) -> Lowered<Option<Expr>> {
        (expr.as_ref().map(|expr| self.expr_of_type(expr, ty))).transpose()
    }

    pub fn expr(&mut self, expr: &ast::Expr) -> Lowered<Typed> {
        let at = expr.span;
        self.within_budget(at, |context| match &expr.kind {
            ExprKind::Number(value) => Ok(number(*value)),
            ExprKind::Name(name) => context.name(name, at),
            ExprKind::Set(members) => functions::set(members, at, &mut |it| context.expr(it)),
            ExprKind::Call(call) => functions::call(call, &mut |it| context.expr(it)),
            ExprKind::Index(name, index) => match context.lowering.table_named(&name.text) {
                Some(table) => {
                    let lowered = context.expr(index)?;
                    context.lowering.table_entry(table, lowered, index.span)
                }
                None => context.per_warp(name, index),
            },
            ExprKind::Quantified(_) => Err(Problem::new(
                at,
                "a handler sees only its own controller",
            )
            .hint(
                "`forall`, `exists` and `count` belong in an `invariant` or a `reachable` query",
            )),
            ExprKind::Attribute(subject, name) => context.attribute(subject, name),
            ExprKind::Is(op, kind) => {
                let kind = operation_kind(kind)?;
                context.op_test(op, |class| class.kind == kind)
            }
            ExprKind::Any(state) => {
                // Within `each`, `any` sees the new states of the lines that were visited earlier.
                context.use_line_order();
                Ok((Expr::Any(1 << context.listable_state(state)?), Type::Bool))
            }
            ExprKind::Not(operand) => Ok((
                unary(Unary::Not, context.expr_of_type(operand, Type::Bool)?),
                Type::Bool,
            )),
            ExprKind::Binary(operator, left, right) => context.infix(*operator, left, right, at),
        })
    }

    fn infix(
        &mut self,
        operator: Operator,
        left: &ast::Expr,
        right: &ast::Expr,
        at: Span,
    ) -> Lowered<Typed> {
        if let ExprKind::Attribute(op, name) = &left.kind
            && name.text == "scope"
        {
            return self.scope_test(op, operator, right);
        }
        let lowered_left = self.expr(left)?;
        let lowered_right = if let (ExprKind::Is(op, kind), Operator::And) = (&left.kind, operator)
        {
            self.expr_given_kind(op, operation_kind(kind)?, right)?
        } else {
            self.expr(right)?
        };
        apply_operator(self.lowering, operator, lowered_left, lowered_right, at)
    }

    /// Lowers `expr`, which is evaluated only if `op` is of this kind.
    fn expr_given_kind(
        &mut self,
        op: &ast::Expr,
        kind: OpKind,
        expr: &ast::Expr,
    ) -> Lowered<Typed> {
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
        let variable = self.variable_names().position(|known| known == name);
        if let Some(id) = variable {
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
        let is_home = self.level() == Level::System;
        let refuse = |why: &str| error(at, why);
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
            ("local", _) if self.level() == Level::Core => {
                refuse("a core is in no GPU, so no line is `local` to it")
            }
            ("local", _) => {
                self.lowering.protocol.uses.local = true;
                self.require_line(at, "`local`")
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
            ("children", _) if self.level().is_first() => refuse(&format!(
                "the `per {}` machine has no children",
                self.level().name()
            )),
            ("children", _) => Ok((Expr::Children, Type::Set)),
            ("memory", _) if is_home => self
                .require_line(at, "`memory`")
                .map(|()| (Expr::Memory, Type::Data)),
            ("memory", _) => refuse("only the `per system` machine sees memory"),
            _ if self
                .lowering
                .protocol
                .tables
                .iter()
                .any(|it| it.name == name) =>
            {
                let hint = format!("write `{name}[index]`, or `choose entry in {name}`");
                Err(Problem::new(at, format!("`{name}` is a table")).hint(hint))
            }
            _ if self.names().any(|known| known == name) => {
                refuse(&format!("`{name}` is not a value"))
            }
            _ => Err(self.unknown_name(name, at)),
        }
    }

    fn unknown_name(&self, name: &str, at: Span) -> Problem {
        let problem = Problem::unknown(at, "name", name, self.names());
        let mut states = self.machine().states.iter();
        let mut machines = self.lowering.protocol.machines.iter();
        match states.find(|state| state.fields.iter().any(|field| field.name == name)) {
            Some(state) => problem.hint(format!(
                "`{}` has such a field, but not every state of this handler does",
                state.name
            )),
            None if machines.any(|machine| machine.name == name) => problem.hint(
                "a handler cannot name a machine; write `parent`, `sender`, `children` or `self`",
            ),
            None => problem,
        }
    }

    fn per_warp(&mut self, name: &Name, op: &ast::Expr) -> Lowered<Typed> {
        let tables = self
            .lowering
            .protocol
            .tables
            .iter()
            .map(|it| it.name.as_str());
        let id = resolve(
            name,
            "variable or table",
            self.variable_names().chain(tables),
        )?;
        self.mark_used(&name.text);
        let variable = self.machine().variables[id].clone();
        if !variable.per_warp {
            let message = format!("`{}` is not declared `per warp`", name.text);
            return error(op.span, message);
        }
        let op = Box::new(self.expr_of_type(op, Type::Op)?);
        Ok((Expr::Variable(id, Some(op)), variable.ty))
    }

    fn attribute(&mut self, subject: &ast::Expr, name: &Name) -> Lowered<Typed> {
        match name.text.as_str() {
            "strong" => self.op_test(subject, |class| class.order != Order::Weak),
            "acquires" => self.op_test(subject, |class| class.order.acquires()),
            "releases" => self.op_test(subject, |class| class.order.releases()),
            "sc" => self.op_test(subject, |class| class.order == Order::Sc),
            "returns" => self.op_test(subject, OpClass::returns),
            "scope" => Err(Problem::new(name.span, "a scope can only be compared")
                .hint("write `r.scope >= gpu`")),
            "words" => {
                self.lowering.protocol.uses.masks = true;
                let words = match self.expr(subject)? {
                    (data, Type::Data) => unary(Unary::DataWords, data),
                    op => unary(Unary::OpWords, convert(op, Type::Op, subject.span)?),
                };
                Ok((words, Type::Mask))
            }
            other => {
                let known = [
                    "strong", "acquires", "releases", "sc", "returns", "scope", "words",
                ];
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
        let text = match &scope.kind {
            ExprKind::Name(name) => name,
            _ => self.lowering.sources.text(scope.span),
        };
        let name = Name {
            text: text.to_owned(),
            span: scope.span,
        };
        let scopes = Scope::ALL.map(|scope| (scope.name(), scope));
        let wanted = resolve_keyword(&name, "scope", &scopes)?;
        let holds: fn(Ordering) -> bool = match operator {
            Operator::Equal => Ordering::is_eq,
            Operator::NotEqual => Ordering::is_ne,
            Operator::Less => Ordering::is_lt,
            Operator::AtMost => Ordering::is_le,
            Operator::Greater => Ordering::is_gt,
            Operator::AtLeast => Ordering::is_ge,
            _ => {
                return error(op.span.to(scope.span), "a scope can only be compared");
            }
        };
        self.op_test(op, |class| holds(class.scope.cmp(&wanted)))
    }

    /// Lowers a question about an operation to a set of classes. If the operation's kind is known,
    /// the set has only that kind, so that the checker does not tell apart classes that the
    /// protocol cannot.
    fn op_test(&mut self, op: &ast::Expr, test: impl Fn(OpClass) -> bool) -> Lowered<Typed> {
        let lowered = self.expr_of_type(op, Type::Op)?;
        let kind = self.binding_of(op).and_then(|binding| binding.kind);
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
