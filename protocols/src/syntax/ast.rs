//! The abstract syntax tree.

use super::source_map::Span;
use crate::semantics::network::Delivery;

#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

/// A declaration, with the span of its lines and of the comments above them.
#[derive(Clone, Debug)]
pub struct Spanned<T> {
    pub item: T,
    pub span: Span,
}

pub type File = Vec<Spanned<Item>>;

#[derive(Clone, Debug)]
pub enum Item {
    Protocol(Name),
    /// With whether the promise is marked `tested`.
    Promises(Name, bool),
    Assumes(Name),
    Issue(Name),
    Param(Name, Expr),
    Verify(Vec<(Name, i64)>),
    Network(Name, Delivery),
    Message(Message),
    Machine(Machine),
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: Name,
    pub ty: Name,
}

#[derive(Clone, Debug)]
pub struct Message {
    pub name: Name,
    pub fields: Vec<Field>,
    pub network: Name,
    pub has_line: bool,
}

#[derive(Clone, Debug)]
pub struct Machine {
    pub name: Name,
    pub level: Option<Name>,
    pub banked: bool,
    /// The protocol and the machine after `extends`.
    pub base: Option<(Name, Name)>,
    pub members: Vec<Spanned<Member>>,
}

#[derive(Clone, Debug)]
pub enum Member {
    Variable { field: Field, per: Option<Name> },
    State(State),
    Procedure(Procedure),
    Handler(Handler),
}

#[derive(Clone, Debug)]
pub struct State {
    pub name: Name,
    pub fields: Vec<Field>,
    pub transient: bool,
    pub readable: bool,
    pub writable: bool,
}

#[derive(Clone, Debug)]
pub struct Procedure {
    pub name: Name,
    pub params: Vec<Field>,
    pub body: Vec<Stmt>,
}

#[derive(Clone, Debug)]
pub struct Handler {
    /// No state is listed if the handler applies in all of them.
    pub states: Vec<Name>,
    pub events: Vec<Pattern>,
    pub period: Option<Expr>,
    pub guard: Option<Expr>,
    pub body: Vec<Stmt>,
    /// The span from the handler's first word to the end of its guard.
    pub heading: Span,
}

#[derive(Clone, Debug)]
pub struct Pattern {
    pub event: Name,
    pub bindings: Option<Vec<Name>>,
}

/// A state, message or procedure with its arguments.
#[derive(Clone, Debug)]
pub struct Call {
    pub name: Name,
    pub args: Vec<Expr>,
}

#[derive(Clone, Debug)]
pub struct Send {
    pub message: Call,
    pub to: Expr,
}

/// The right side of an assignment: `send` has an effect, so it is not an expression.
#[derive(Clone, Debug)]
pub enum Value {
    Expr(Expr),
    Send(Box<Send>),
}

#[derive(Clone, Debug)]
pub struct Stmt {
    pub kind: StmtKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum StmtKind {
    Let(Name, Value),
    /// An assignment, with the operator of `+=` or `-=`.
    Assign(Expr, Option<Operator>, Value),
    Send(Send),
    Perform {
        op: Expr,
        on: Expr,
        at: Option<Expr>,
    },
    Patch {
        place: Expr,
        op: Expr,
    },
    Complete(Expr),
    Goto(Call),
    If(Expr, Vec<Stmt>, Vec<Stmt>),
    Each(Vec<Name>, Vec<Stmt>),
    Assert(Expr, Option<String>),
    Call(Call),
    /// A stall, with the time after `until`.
    Stall(Option<Expr>),
    Requeue,
    Park(Name),
    Retry(Name),
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Number(i64),
    Name(String),
    Set(Vec<Expr>),
    Call(Call),
    Index(Name, Box<Expr>),
    Attribute(Box<Expr>, Name),
    Is(Box<Expr>, Name),
    Any(Name),
    Not(Box<Expr>),
    Binary(Operator, Box<Expr>, Box<Expr>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
    In,
    Plus,
    Minus,
    Times,
}

impl Operator {
    /// Each spelling with its binding power.
    pub const SPELLINGS: [(&str, Self, u8); 14] = [
        ("or", Self::Or, 1),
        ("||", Self::Or, 1),
        ("and", Self::And, 2),
        ("&&", Self::And, 2),
        ("==", Self::Equal, 4),
        ("!=", Self::NotEqual, 4),
        ("<", Self::Less, 4),
        ("<=", Self::AtMost, 4),
        (">", Self::Greater, 4),
        (">=", Self::AtLeast, 4),
        ("in", Self::In, 4),
        ("+", Self::Plus, 5),
        ("-", Self::Minus, 5),
        ("*", Self::Times, 6),
    ];

    pub fn spelling(self) -> &'static str {
        Self::SPELLINGS
            .iter()
            .find(|entry| entry.1 == self)
            .map_or("", |entry| entry.0)
    }
}

impl Item {
    /// The name of a declaration that `extends` brings along.
    pub fn inherited_name(&self) -> Option<&str> {
        match self {
            Self::Param(name, _) | Self::Network(name, _) | Self::Message(Message { name, .. }) => {
                Some(&name.text)
            }
            Self::Protocol(_)
            | Self::Promises(..)
            | Self::Assumes(_)
            | Self::Issue(_)
            | Self::Verify(_)
            | Self::Machine(_) => None,
        }
    }
}

/// The machines of a file, in the order of its text.
pub fn machines(file: &File) -> impl Iterator<Item = &Machine> + Clone {
    file.iter().filter_map(|spanned| match &spanned.item {
        Item::Machine(machine) => Some(machine),
        _ => None,
    })
}

impl Member {
    pub fn name(&self) -> Option<&Name> {
        match self {
            Self::Variable { field, .. } => Some(&field.name),
            Self::State(state) => Some(&state.name),
            Self::Procedure(procedure) => Some(&procedure.name),
            Self::Handler(_) => None,
        }
    }
}
