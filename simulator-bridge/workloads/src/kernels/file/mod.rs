//! A launch file that has been read: its names are resolved, and its kernels are lowered. What
//! depends on the system or on the parameters is left as formulas.

mod arrays;
mod launch;
mod reader;

use std::fmt;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cohesim_ptx::{BuiltIn, Module, Program, Type};
use cohesim_text::file::read_text;

use super::expression::{Environment, Expression};
use super::number::Number;
use crate::parameters::Parameter;
use crate::stream::Error;

/// The limits on a launch file and on its PTX, in MiB.
const MOST_FILE_MIB: u64 = 1;
const MOST_PTX_MIB: u64 = 64;

const FIX: &str = "docs/kernels.md describes launch files, and the PTX that is supported";

/// An expression, with its line in the file.
pub(super) struct Formula {
    pub expression: Expression,
    pub line: u64,
}

/// Where the elements of an array come from.
pub(super) enum Data {
    Formula(Formula),
    Npy(PathBuf),
}

pub(super) enum Placement {
    Split,
    Host,
    /// One copy on each GPU.
    Each,
    Gpu(Formula),
}

pub(super) enum Storage {
    Buffer {
        bytes: Formula,
        placement: Placement,
    },
    /// A variable of the PTX, by its index among the symbols.
    Variable(usize),
}

/// A buffer or a variable.
pub(super) struct Array {
    pub name: String,
    pub line: u64,
    pub storage: Storage,
    pub ty: Type,
    pub init: Option<Data>,
    pub expect: Option<Data>,
    pub tolerance: f64,
    pub save: Option<PathBuf>,
}

pub(super) enum Gpus {
    /// One grid, spread over all.
    All,
    /// A grid on each.
    Each,
    One(Formula),
}

/// A kernel's program, with the number that a latency trace gives each of its sites.
pub(super) struct Code {
    pub name: String,
    pub program: Arc<Program>,
    pub sources: Arc<[u32]>,
}

pub(super) struct Launch {
    pub line: u64,
    pub code: Arc<Code>,
    pub grid: Vec<Formula>,
    pub block: Vec<Formula>,
    /// Each number among the arguments, with its offset and its type.
    pub arguments: Vec<(usize, Type, Formula)>,
    pub shared: Option<Formula>,
    pub registers: Option<Formula>,
    pub gpus: Gpus,
    pub repeat: Option<Formula>,
    pub with_previous: bool,
    pub keeps_scopes: bool,
}

pub(crate) struct LaunchFile {
    path: PathBuf,
    pub summary: &'static str,
    pub parameters: &'static [Parameter],
    /// The files that a run reads. A built-in kernel has none.
    pub inputs: Vec<PathBuf>,
    pub(super) ptx_name: String,
    pub(super) module: Module,
    pub(super) values: Vec<Formula>,
    /// The buffers, and then the variables that the file mentions.
    pub(super) arrays: Vec<Array>,
    pub(super) launches: Vec<Launch>,
    pub(super) repeat: Option<Formula>,
    /// The source lines that make accesses.
    pub(super) sources: Vec<String>,
}

fn mistake(path: &Path, line: u64, cause: impl Into<String>) -> Error {
    Error::BadTrace {
        path: path.to_owned(),
        line,
        cause: cause.into(),
        fix: FIX.to_owned(),
    }
}

impl LaunchFile {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let text = read_text(path, MOST_FILE_MIB);
        let text = text.map_err(|cause| Error::Unreadable {
            path: path.to_owned(),
            cause,
        })?;
        reader::read(path, &text, &|ptx| read_text(ptx, MOST_PTX_MIB))
    }

    pub(super) fn built_in(kernel: &BuiltIn) -> Result<Self, Error> {
        let path = format!("{}.toml", kernel.name);
        let file = reader::read(path.as_ref(), kernel.launch_file, &|_| {
            Ok(kernel.ptx.to_owned())
        })?;
        Ok(Self {
            inputs: Vec::new(),
            ..file
        })
    }

    pub(super) fn mistake(&self, line: u64, cause: impl Into<String>) -> Error {
        mistake(&self.path, line, cause)
    }

    /// A line of the file, as messages begin.
    pub(super) fn place(&self, line: u64) -> String {
        format!("{}:{line}", self.path.display())
    }

    pub(super) fn evaluate(
        &self,
        formula: &Formula,
        environment: &Environment,
    ) -> Result<Number, Error> {
        formula
            .expression
            .evaluate(environment)
            .map_err(|cause| self.mistake(formula.line, cause))
    }

    /// The value of a formula for `what`, which must be a whole number in `range`.
    pub(super) fn count(
        &self,
        what: &str,
        formula: &Formula,
        environment: &Environment,
        range: RangeInclusive<u64>,
    ) -> Result<u64, Error> {
        let number = self.evaluate(formula, environment)?;
        let count = number
            .whole()
            .ok()
            .and_then(|it| it.try_into().ok())
            .filter(|it| range.contains(it));
        count.ok_or_else(|| {
            let (least, most) = range.into_inner();
            self.mistake(
                formula.line,
                format!("{what} is {number}, but must be a whole number from {least} to {most}"),
            )
        })
    }
}

impl fmt::Debug for LaunchFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LaunchFile")
            .field("path", &self.path)
            .finish_non_exhaustive()
    }
}
