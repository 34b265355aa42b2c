//! The abstract syntax tree.

use super::source_map::Span;
use crate::ir::{Quantifier, Reach};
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
    Table(Name, Vec<Expr>),
    Verify(Verify),
    /// With the number of lines in a region.
    Region(Expr),
    Seed(Expr),
    /// With the cycles after `every`.
    Spontaneous(Name, Option<Expr>),
    Invariant(Property),
    Reachable(Property),
    Network(Name, Delivery),
    Message(Message),
    Machine(Machine),
}

#[derive(Clone, Debug)]
pub struct Verify {
    pub sizes: Vec<(Name, i64)>,
    /// The parameters after `with`, and their values.
    pub values: Vec<(Name, Expr)>,
}

#[derive(Clone, Debug)]
pub struct Property {
    pub name: Name,
    pub condition: Expr,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: Name,
    pub ty: Type,
}

#[derive(Clone, Debug)]
pub enum Type {
    Named(Name),
    Range(Box<Range>),
}

/// The numbers from `low` to `high`, with both.
#[derive(Clone, Debug)]
pub struct Range {
    pub low: Expr,
    pub high: Expr,
}

impl Range {
    pub fn span(&self) -> Span {
        self.low.span.to(self.high.span)
    }
}

impl Type {
    pub fn span(&self) -> Span {
        match self {
            Self::Named(name) => name.span,
            Self::Range(range) => range.span(),
        }
    }

    pub fn is(&self, keyword: &str) -> bool {
        matches!(self, Self::Named(name) if name.text == keyword)
    }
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
    /// The span of `by region`.
    pub by_region: Option<Span>,
    /// The protocol and the machine after `extends`.
    pub base: Option<(Name, Name)>,
    pub members: Vec<Spanned<Member>>,
}

#[derive(Clone, Debug)]
pub enum Member {
    Variable {
        field: Field,
        per: Option<Name>,
    },
    /// The rule of issue of a machine `per core`.
    Issue(Name),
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
    /// A new local name, with its type if that is written.
    Let(Name, Option<Type>, Value),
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
    Either(Vec<Alternative>),
    /// A choice, with the block that is the scope of its name if it has one.
    Choose(Name, Candidates, Option<Vec<Stmt>>),
    Each(Vec<Name>, Reach, Vec<Stmt>),
    /// `each line in region`.
    EachLine(Vec<Stmt>),
    Assert(Expr, Option<String>),
    Call(Call),
    /// A stall, with the time after `until`.
    Stall(Option<Expr>),
    Requeue,
    Park(Name),
    Retry(Name),
}

/// One block of an `either`.
#[derive(Clone, Debug)]
pub struct Alternative {
    /// The span of its `either` or its `or`.
    pub keyword: Span,
    pub weight: Option<Expr>,
    pub body: Vec<Stmt>,
}

/// What follows `choose NAME in`.
#[derive(Clone, Debug)]
pub enum Candidates {
    /// A set, or the name of a table.
    Members(Expr),
    Range(Range),
}

/// A condition on the instances of a machine, each of which the names stand for in turn.
#[derive(Clone, Debug)]
pub struct Quantified {
    pub quantifier: Quantifier,
    pub names: Vec<Name>,
    pub machine: Name,
    pub body: Expr,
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
    Quantified(Box<Quantified>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Implies,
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
    Over,
}

impl Operator {
    /// Each spelling with its binding power.
    pub const SPELLINGS: [(&str, Self, u8); 16] = [
        ("implies", Self::Implies, 1),
        ("or", Self::Or, 2),
        ("||", Self::Or, 2),
        ("and", Self::And, 3),
        ("&&", Self::And, 3),
        ("==", Self::Equal, 5),
        ("!=", Self::NotEqual, 5),
        ("<", Self::Less, 5),
        ("<=", Self::AtMost, 5),
        (">", Self::Greater, 5),
        (">=", Self::AtLeast, 5),
        ("in", Self::In, 5),
        ("+", Self::Plus, 6),
        ("-", Self::Minus, 6),
        ("*", Self::Times, 7),
        ("/", Self::Over, 7),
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
            Self::Param(name, _)
            | Self::Table(name, _)
            | Self::Network(name, _)
            | Self::Spontaneous(name, _)
            | Self::Message(Message { name, .. }) => Some(&name.text),
            // No name has a space.
            Self::Region(_) => Some("the region"),
            Self::Protocol(_)
            | Self::Promises(..)
            | Self::Assumes(_)
            | Self::Issue(_)
            | Self::Verify(_)
            | Self::Seed(_)
            | Self::Invariant(_)
            | Self::Reachable(_)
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
            Self::Issue(_) | Self::Handler(_) => None,
        }
    }
}
