//! Mutation testing: single edits of a protocol, which show what in it is needless or unchecked.

use super::dependence::are_dependent;
use crate::ir::{Origin, Protocol};
use crate::lower;
use crate::semantics::network::Delivery;
use crate::semantics::operation::Scope;
use crate::syntax::ast::{
    Call, Candidates, Expr, ExprKind, File, Item, Member, Operator, Procedure, Send, Stmt,
    StmtKind, Value,
};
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

    let quoted = |words: &str, span| format!("{words} `{}`", sources.one_line(span));
    let mutant = |(number, edit): (usize, Edit)| {
        let context = edit.context.map(|(words, span)| quoted(words, span));
        Mutant {
            origin: sources.origin(edit.span),
            edit: quoted(edit.verb, edit.span) + &context.unwrap_or_default(),
            number,
            sources,
            items,
            settings,
        }
    };
    edits.into_iter().enumerate().map(mutant).collect()
}

/// The words for an edit: a verb and its object, and maybe a preposition and a second object.
struct Edit {
    verb: &'static str,
    span: Span,
    context: Option<(&'static str, Span)>,
}

/// Lists the possible edits, and makes the one with the `chosen` number.
struct Mutator<'a> {
    original: &'a File,
    /// The procedures of the machine that is being edited.
    procedures: Vec<Procedure>,
    chosen: Option<usize>,
    edits: Vec<Edit>,
}

impl<'a> Mutator<'a> {
    fn run(original: &'a File, chosen: Option<usize>) -> (File, Vec<Edit>) {
        let mut items = original.clone();
        let mut mutator = Self {
            original,
            procedures: Vec::new(),
            chosen,
            edits: Vec::new(),
        };
        for spanned in &mut items {
            mutator.item(&mut spanned.item);
        }
        (items, mutator.edits)
    }

    fn offer(
        &mut self,
        verb: &'static str,
        span: Span,
        context: Option<(&'static str, Span)>,
    ) -> bool {
        self.edits.push(Edit {
            verb,
            span,
            context,
        });
        self.chosen == Some(self.edits.len() - 1)
    }

    fn is_chosen(&mut self, verb: &'static str, span: Span) -> bool {
        self.offer(verb, span, None)
    }

    fn is_dropped_from(&mut self, part: Span, whole: Span) -> bool {
        self.offer("drop", part, Some((" from", whole)))
    }

    fn item(&mut self, item: &mut Item) {
        match item {
            Item::Network(name, delivery)
                if delivery.keeps_order() && self.is_chosen("unorder", name.span) =>
            {
                *delivery = Delivery::Unordered;
            }
            Item::Machine(machine) => {
                let procedures = machine
                    .members
                    .iter()
                    .filter_map(|member| match &member.item {
                        Member::Procedure(procedure) => Some(procedure.clone()),
                        _ => None,
                    });
                self.procedures = procedures.collect();
                for member in &mut machine.members {
                    match &mut member.item {
                        Member::Procedure(procedure) => self.block(&mut procedure.body),
                        Member::Handler(handler) => {
                            handler.guard.iter_mut().for_each(|guard| self.guard(guard));
                            self.block(&mut handler.body);
                        }
                        Member::Variable { .. } | Member::Issue(_) | Member::State(_) => {}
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
            guard.kind = truth(true);
        } else {
            self.expr(guard, None);
        }
    }

    fn block(&mut self, block: &mut Vec<Stmt>) {
        let mut swapped = None;
        for index in 0..block.len() {
            if let [first, second, ..] = &block[index..]
                && are_dependent([first, second], self.original, &self.procedures)
                && self.offer("swap", first.span, Some((" with", second.span)))
            {
                swapped = Some(index);
            }
            let stmt = &mut block[index];
            if self.statement(stmt) {
                block.remove(index);
                return;
            }
        }
        swapped.into_iter().for_each(|it| block.swap(it, it + 1));
    }

    /// Edits a statement, or says that it is to be dropped.
    fn statement(&mut self, Stmt { kind, span }: &mut Stmt) -> bool {
        match kind {
            StmtKind::Send(send) => self.send(send),
            StmtKind::Perform { at, .. } => self.each_expr(at),
            StmtKind::Assign(target, operator, value) => {
                if let (Some(Operator::Plus), Value::Expr(added)) = (&operator, &mut *value)
                    && self.is_chosen("lose the other members in", *span)
                {
                    (added.kind, *operator) = (ExprKind::Set(vec![added.clone()]), None);
                }
                self.value(value, Some(target));
            }
            StmtKind::Let(.., value) => self.value(value, None),
            StmtKind::If(condition, then, otherwise) => {
                self.guard(condition);
                self.block(then);
                self.block(otherwise);
            }
            StmtKind::Either(alternatives) => alternatives
                .iter_mut()
                .for_each(|it| self.block(&mut it.body)),
            StmtKind::Choose(_, candidates, scope) => {
                if let Candidates::Members(members) = candidates {
                    self.expr(members, None);
                }
                scope.iter_mut().for_each(|body| self.block(body));
            }
            StmtKind::Each(.., body) => self.block(body),
            StmtKind::EachLine(body) => {
                self.block(body);
                if self.is_chosen("visit only the event's own line in", *span) {
                    let always = Expr {
                        kind: truth(true),
                        span: *span,
                    };
                    *kind = StmtKind::If(always, std::mem::take(body), Vec::new());
                }
            }
            StmtKind::Goto(call) | StmtKind::Call(call) => self.each_expr(&mut call.args),
            StmtKind::Stall(time) => self.each_expr(time),
            StmtKind::Patch { .. }
            | StmtKind::Complete(_)
            | StmtKind::Assert(..)
            | StmtKind::Requeue
            | StmtKind::Park(_)
            | StmtKind::Retry(_) => {}
        }
        let may_be_dropped = matches!(
            kind,
            StmtKind::Send(_)
                | StmtKind::Perform { .. }
                | StmtKind::Patch { .. }
                | StmtKind::Assign(..)
        );
        may_be_dropped && self.is_chosen("drop", *span)
    }

    fn send(&mut self, send: &mut Send) {
        self.each_expr(send.message.args.iter_mut().chain([&mut send.to]));
    }

    fn value(&mut self, value: &mut Value, target: Option<&Expr>) {
        match value {
            Value::Expr(expr) => self.expr(expr, target),
            Value::Send(send) => self.send(send),
        }
    }

    fn each_expr<'e>(&mut self, all: impl IntoIterator<Item = &'e mut Expr>) {
        all.into_iter().for_each(|expr| self.expr(expr, None));
    }

    /// Edits an expression, which may be the value that is assigned to a `target`.
    fn expr(&mut self, Expr { kind, span }: &mut Expr, target: Option<&Expr>) {
        // To leave only `x = x` would be the same as to drop the statement.
        let is_target = |rest: &Expr| match (target.map(|it| &it.kind), &rest.kind) {
            (Some(ExprKind::Name(target)), ExprKind::Name(rest)) => target == rest,
            (Some(ExprKind::Index(target, _)), ExprKind::Index(rest, _)) => {
                target.text == rest.text
            }
            _ => false,
        };
        match kind {
            ExprKind::Call(Call { name, args }) if matches!(name.text.as_str(), "max" | "min") => {
                for index in 0..args.len() {
                    let other = (args.len() == 2).then(|| &args[1 - index]);
                    if !other.is_some_and(is_target)
                        && self.is_dropped_from(args[index].span, *span)
                    {
                        // The extreme of the rest is the same with one of them twice.
                        args[index] = args[(index + 1) % args.len()].clone();
                    }
                }
                self.each_expr(args);
            }
            ExprKind::Set(members) => members.retain(|it| !self.is_dropped_from(it.span, *span)),
            ExprKind::Binary(operator, left, bound) if matches!(&left.kind, ExprKind::Attribute(_, name) if name.text == "scope") => {
                if let Some(narrowed) = narrowed(*operator, left, bound)
                    && self.is_chosen("narrow the scope in", *span)
                {
                    *kind = narrowed;
                }
            }
            ExprKind::Binary(operator, left, right) => {
                if matches!(operator, Operator::Plus | Operator::Minus)
                    && !is_target(left)
                    && self.is_dropped_from(right.span, *span)
                {
                    *kind = left.kind.clone();
                } else {
                    self.each_expr([&mut **left, right]);
                }
            }
            ExprKind::Call(call) => self.each_expr(&mut call.args),
            ExprKind::Not(operand) => self.expr(operand, None),
            ExprKind::Number(_)
            | ExprKind::Name(_)
            | ExprKind::Index(..)
            | ExprKind::Attribute(..)
            | ExprKind::Is(..)
            | ExprKind::Quantified(_)
            | ExprKind::Any(_) => {}
        }
    }
}

fn truth(value: bool) -> ExprKind {
    ExprKind::Name(value.to_string())
}

/// The comparison of a `scope` with a `bound` that takes each operation for one of the next narrower
/// scope, unless that has the same answers.
fn narrowed(operator: Operator, scope: &Expr, bound: &Expr) -> Option<ExprKind> {
    let is_bound = |it: &Scope| matches!(&bound.kind, ExprKind::Name(name) if name == it.name());
    let index = Scope::ALL.iter().position(is_bound)?;
    let Some(wider) = Scope::ALL.get(index + 1) else {
        return match operator {
            Operator::Equal | Operator::AtLeast => Some(truth(false)),
            Operator::NotEqual | Operator::Less => Some(truth(true)),
            _ => None,
        };
    };
    // The narrowest scope stays as it is.
    let operator = match (index, operator) {
        (0, Operator::AtLeast | Operator::Less) => return None,
        (0, Operator::Equal) => Operator::AtMost,
        (0, Operator::NotEqual) => Operator::Greater,
        _ => operator,
    };
    let wider = Expr {
        kind: ExprKind::Name(wider.name().to_owned()),
        span: bound.span,
    };
    Some(ExprKind::Binary(
        operator,
        Box::new(scope.clone()),
        Box::new(wider),
    ))
}
