//! The tests of the parser and the interpreter, on ideal memory.

mod compilers;
mod costs;
mod execution;
mod instructions;
mod refusals;
mod support;
