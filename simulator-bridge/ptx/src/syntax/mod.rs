//! The syntax of PTX: declarations and instructions, with no meaning attached.

mod lexer;
mod operands;
mod parser;

use foldhash::HashMap;

use crate::error::Error;
use crate::types::Type;
pub(crate) use parser::parse;

#[derive(Default)]
pub(crate) struct Source {
    pub variables: Vec<Variable>,
    /// The functions that have a body.
    pub functions: Vec<Function>,
    /// The name of each source file, by its number.
    pub files: HashMap<u32, String>,
    /// Other names of functions.
    pub aliases: Vec<(String, String)>,
}

/// A state space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Register,
    Global,
    Shared,
    Local,
    Constant,
    Parameter,
}

impl Space {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "reg" => Self::Register,
            "global" => Self::Global,
            // Every cluster here is one block.
            "shared" | "shared::cta" | "shared::cluster" => Self::Shared,
            "local" => Self::Local,
            "const" => Self::Constant,
            "param" | "param::entry" | "param::func" => Self::Parameter,
            _ => return None,
        })
    }
}

#[derive(Clone)]
pub(crate) struct Variable {
    pub name: String,
    pub line: u32,
    pub space: Space,
    pub ty: Type,
    pub alignment: u32,
    /// The size, which is 0 for an array of unknown length.
    pub bytes: u32,
    pub is_array: bool,
    pub is_extern: bool,
    /// How many registers `name<count>` declares.
    pub count: Option<u32>,
    pub initial: Vec<Initial>,
}

/// One element of an initialiser.
#[derive(Clone)]
pub(crate) struct Initial {
    pub value: Operand,
    /// Whether an address is generic, rather than within its state space.
    pub is_generic: bool,
    /// The low bits to drop, where a mask picks one byte of an address.
    pub shift: u32,
}

#[derive(Default)]
pub(crate) struct Function {
    pub name: String,
    pub line: u32,
    pub is_entry: bool,
    pub parameters: Vec<Variable>,
    pub results: Vec<Variable>,
    /// The most threads that a block may have.
    pub most_threads: Option<u64>,
    pub body: Vec<Statement>,
}

pub(crate) enum Statement {
    Open,
    Close,
    Declare(Variable),
    Label(String, u32),
    /// A named list of labels, for an indexed branch.
    Targets(String, Vec<String>),
    Instruction(Instruction),
}

pub(crate) struct Instruction {
    pub line: u32,
    /// The number of the source file and the line in it.
    pub origin: Option<(u32, u32)>,
    /// The guard's predicate, and whether it is negated.
    pub guard: Option<(String, bool)>,
    /// The opcode and its modifiers, joined by dots.
    pub name: String,
    /// An error here counts only if the instruction is lowered, so that a kernel can run although
    /// another in its file has operands of a form that is not supported.
    pub operands: Result<Vec<Operand>, Error>,
}

#[derive(Clone, Debug)]
pub(crate) enum Operand {
    /// A register, a label or a variable, with an offset.
    Name(String, u64),
    Integer(u64),
    /// The exact bits of a single-precision number.
    Single(u32),
    Double(f64),
    Not(Box<Operand>),
    /// `a|b`.
    Both(Box<[Operand; 2]>),
    /// `{a, b}`.
    Vector(Vec<Operand>),
    /// `(a, b)`.
    List(Vec<Operand>),
    /// `[a]`.
    Address(Box<Operand>),
}

impl Operand {
    /// The bits of a constant that is used as this type.
    pub fn bits(&self, ty: Type) -> Option<u64> {
        Some(match *self {
            Self::Integer(bits) => bits,
            Self::Single(bits) if ty.bits == 32 => bits.into(),
            Self::Single(bits) => ty.encode(f32::from_bits(bits).into())?,
            Self::Double(value) if ty.bits == 64 => value.to_bits(),
            Self::Double(value) => ty.encode(value)?,
            _ => return None,
        })
    }
}
