//! A handler's expressions in Murphi.

use cohesim_protocols::ir::{Binary, Choice, Expr, Type, Unary};
use itertools::Itertools;

use super::handlers::Compiler;
use super::names::zero;

impl Compiler<'_, '_> {
    pub fn expr(&mut self, expr: &Expr) -> String {
        self.term(expr).0
    }

    /// As `expr`, in brackets if it has an operator.
    pub fn operand(&mut self, expr: &Expr) -> String {
        match self.term(expr) {
            (text, true) => format!("({text})"),
            (text, false) => text,
        }
    }

    /// The text, and whether it has an operator outside any brackets.
    fn term(&mut self, expr: &Expr) -> (String, bool) {
        let machine = &self.model.protocol.machines[self.machine];
        let address = self.line()[1];
        let simple = match expr {
            Expr::Const(0, ty) => zero(*ty),
            Expr::Const(_, Type::Bool) => "true".to_owned(),
            Expr::Const(number, _) => return ((*number as i64).to_string(), (*number as i64) < 0),
            Expr::Local(slot) => {
                self.used.insert(*slot);
                self.frame[*slot].text.clone()
            }
            Expr::Variable(id, None) => {
                format!("{}.{}", self.this(), self.model.variable(self.machine, *id))
            }
            Expr::Variable(id, Some(op)) => {
                let reader = self
                    .model
                    .member(self.machine, "get", &machine.variables[*id].name);
                format!("{reader}(here, {})", self.expr(op))
            }
            Expr::Memory => format!("memory[{address}]"),
            Expr::Sender => "sender_of(event)".to_owned(),
            Expr::Here => return ("unit_of(here) + 1".to_owned(), true),
            Expr::Parent => "parent_of(here)".to_owned(),
            Expr::Children => "children_of(here)".to_owned(),
            Expr::Now => "now".to_owned(),
            Expr::IsLocal => return (format!("((local_lines(here) >> {address}) & 1) = 1"), true),
            Expr::EveryWord => "EVERY_WORD".to_owned(),
            Expr::Any(states) => {
                let states = (0..machine.states.len()).filter(|state| states >> state & 1 == 1);
                let mut tests = states.map(|state| {
                    format!(
                        "{}.line[other].state = {}",
                        self.this(),
                        self.model.state(self.machine, state)
                    )
                });
                return (
                    format!("exists other: line_t do {} end", tests.join(" | ")),
                    true,
                );
            }
            Expr::Choice(Choice::Alternative { .. }) => return ("pick(2) = 0".to_owned(), true),
            Expr::Choice(Choice::Number(range)) => {
                return (format!("pick({}) + ({})", range.size(), range.low), true);
            }
            Expr::Unary(Unary::Not, operand) => {
                return (format!("!{}", self.operand(operand)), true);
            }
            Expr::Unary(function, operand) => {
                format!("{}({})", self.unary(*function), self.expr(operand))
            }
            Expr::Binary(function, operands) => return self.binary(*function, operands),
        };
        (simple, false)
    }

    fn unary(&mut self, function: Unary) -> String {
        let name = match function {
            Unary::Not => "!",
            Unary::Later(_) => "later",
            Unary::Singleton => "singleton",
            Unary::Size => "size",
            Unary::OpTest(index) => return self.model.op_test(index),
            Unary::OpWords => "op_words",
            Unary::DataWords => "words_of",
            Unary::AnyMember => "any_member",
            Unary::Within(limit) => return self.model.limit_function(limit),
            Unary::Entry(table) => return self.model.table_function(table),
        };
        name.to_owned()
    }

    fn binary(&mut self, function: Binary, [left, right]: &[Expr; 2]) -> (String, bool) {
        let mut call = |name| {
            (
                format!("{name}({}, {})", self.expr(left), self.expr(right)),
                false,
            )
        };
        let operator = match function {
            Binary::Max => return call("max"),
            Binary::Greatest => return call("greatest"),
            Binary::Least | Binary::Min => return call("least"),
            Binary::Extend => return call("extended"),
            Binary::Merge => return call("merge"),
            Binary::Only => return call("only"),
            Binary::Member => return call("is_member"),
            Binary::Union | Binary::MaskUnion => return call("joined"),
            Binary::Without | Binary::MaskWithout => return call("without"),
            Binary::And => "&",
            Binary::Or => "|",
            Binary::Equal => "=",
            Binary::Add => "+",
            Binary::Subtract => "-",
            Binary::Multiply => "*",
            Binary::Divide => "/",
            Binary::AtMost | Binary::NotAfter => "<=",
        };
        (
            format!("{} {operator} {}", self.operand(left), self.operand(right)),
            true,
        )
    }
}
