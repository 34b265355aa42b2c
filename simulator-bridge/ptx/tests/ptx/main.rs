//! The tests of the parser and the interpreter, on ideal memory.

mod compilers;
mod execution;
mod instructions;
mod refusals;
mod support;
