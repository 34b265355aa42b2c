//! Dependence analysis by names, to tell whether the order of two statements may matter.
//!
//! A handler is atomic, so most of its neighbouring statements commute, and swapping them would only
//! make mutants that no check can catch.

use std::collections::HashSet;

use crate::syntax::ast::{
    Call, Candidates, Expr, ExprKind, File, Item, Procedure, Send, Stmt, StmtKind, Value,
};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Resource<'a> {
    /// A variable, a field or a local.
    Name(&'a str),
    /// The states of the lines.
    Lines,
    /// The order of the messages in a network.
    Network(&'a str),
}

/// Whether one of two statements writes what the other uses.
pub fn are_dependent(pair: [&Stmt; 2], items: &File, procedures: &[Procedure]) -> bool {
    let [first, second] = pair.map(|stmt| {
        let mut footprint = Footprint {
            items,
            procedures,
            called: HashSet::new(),
            uses: HashSet::new(),
            writes: HashSet::new(),
        };
        footprint.block(std::slice::from_ref(stmt));
        footprint
    });
    !first.writes.is_disjoint(&second.uses) || !second.writes.is_disjoint(&first.uses)
}

struct Footprint<'a> {
    items: &'a File,
    procedures: &'a [Procedure],
    called: HashSet<&'a str>,
    /// What is read or written.
    uses: HashSet<Resource<'a>>,
    writes: HashSet<Resource<'a>>,
}

impl<'a> Footprint<'a> {
    fn write(&mut self, resource: Resource<'a>) {
        self.uses.insert(resource);
        self.writes.insert(resource);
    }

    fn write_place(&mut self, place: &'a Expr) {
        match &place.kind {
            ExprKind::Name(name) => self.write(Resource::Name(name)),
            ExprKind::Index(name, _) => self.write(Resource::Name(&name.text)),
            // Nothing else can be assigned to.
            _ => {}
        }
    }

    fn read(&mut self, expressions: impl IntoIterator<Item = &'a Expr>) {
        let mut rest = Vec::from_iter(expressions);
        while let Some(expr) = rest.pop() {
            match &expr.kind {
                ExprKind::Number(_) | ExprKind::Quantified(_) => {}
                ExprKind::Name(name) => _ = self.uses.insert(Resource::Name(name)),
                ExprKind::Index(name, index) => {
                    self.uses.insert(Resource::Name(&name.text));
                    rest.push(index);
                }
                ExprKind::Any(_) => _ = self.uses.insert(Resource::Lines),
                ExprKind::Set(args) | ExprKind::Call(Call { args, .. }) => rest.extend(args),
                ExprKind::Attribute(it, _) | ExprKind::Is(it, _) | ExprKind::Not(it) => {
                    rest.push(it)
                }
                ExprKind::Binary(_, left, right) => rest.extend([&**left, right]),
            }
        }
    }

    fn value(&mut self, value: &'a Value) {
        match value {
            Value::Expr(expr) => self.read([expr]),
            Value::Send(send) => self.send(send),
        }
    }

    fn send(&mut self, Send { message, to }: &'a Send) {
        self.read(message.args.iter().chain([to]));
        let mut items = self.items.iter().map(|spanned| &spanned.item);
        let network = items.clone().find_map(|item| match item {
            Item::Message(it) if it.name.text == message.name.text => Some(&it.network.text),
            _ => None,
        });
        if let Some(network) = network
            && !items.any(|it| matches!(it, Item::Network(name, order) if name.text == *network && !order.keeps_order()))
        {
            self.write(Resource::Network(network));
        }
    }

    fn call(&mut self, Call { name, args }: &'a Call) {
        self.read(args);
        let Some(procedure) = self.procedures.iter().find(|it| it.name.text == name.text) else {
            return;
        };
        if self.called.insert(&name.text) {
            self.block(&procedure.body);
        }
        // Data is passed by reference.
        for (param, arg) in procedure.params.iter().zip(args) {
            if self.writes.contains(&Resource::Name(&param.name.text)) {
                self.write_place(arg);
            }
        }
    }

    fn block(&mut self, block: &'a [Stmt]) {
        for stmt in block {
            match &stmt.kind {
                // A use that came before its `let` would not compile.
                StmtKind::Let(.., value) => self.value(value),
                StmtKind::Assign(place, _, value) => {
                    self.write_place(place);
                    self.value(value);
                }
                StmtKind::Send(send) => self.send(send),
                StmtKind::Perform { op, on, at } => {
                    self.write_place(on);
                    self.read(at.iter().chain([op]));
                }
                StmtKind::Patch { place, op } => {
                    self.write_place(place);
                    self.read([op]);
                }
                StmtKind::Complete(expr) | StmtKind::Assert(expr, _) => self.read([expr]),
                StmtKind::Goto(state) => {
                    self.write(Resource::Lines);
                    self.read(&state.args);
                }
                StmtKind::If(condition, then, otherwise) => {
                    self.read([condition]);
                    self.block(then);
                    self.block(otherwise);
                }
                StmtKind::Either(alternatives) => {
                    alternatives.iter().for_each(|it| self.block(&it.body))
                }
                StmtKind::Choose(_, candidates, scope) => {
                    if let Candidates::Members(members) = candidates {
                        self.read([members]);
                    }
                    scope.iter().for_each(|body| self.block(body));
                }
                StmtKind::EachLine(body) => self.block(body),
                StmtKind::Each(.., body) => {
                    self.uses.insert(Resource::Lines);
                    self.block(body);
                }
                StmtKind::Call(call) => self.call(call),
                StmtKind::Stall(time) => self.read(time),
                // A retry comes once the handler has ended, wherever it is written.
                StmtKind::Requeue | StmtKind::Park(_) | StmtKind::Retry(_) => {}
            }
        }
    }
}
