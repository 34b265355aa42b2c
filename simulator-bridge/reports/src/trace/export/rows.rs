//! The table that every export writes: its columns, and a row for each request.

use std::io::{self, Write};

use cohesim_protocols::{OpKind, Order};
use cohesim_timing::{Cause as Stage, Completed, Miss, Served};

use crate::labels::json_name;
use crate::trace::columns::latency;
use crate::trace::reader::Trace;

pub type Output<'a> = io::BufWriter<&'a mut (dyn Write + Send)>;

/// The writer of one format.
pub trait RowWriter {
    fn write_row(&mut self, launch: usize, request: &Completed) -> io::Result<()>;

    fn finish(&mut self) -> io::Result<()>;
}

#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Integer(Option<u64>),
    Real(f64),
    Text(Option<&'a str>),
}

pub struct Columns<'a> {
    pub trace: &'a Trace,
    served: [String; Served::ALL.len()],
    misses: [String; Miss::ALL.len()],
}

const INTEGER: Cell = Cell::Integer(None);
const REAL: Cell = Cell::Real(0.0);
const TEXT: Cell = Cell::Text(None);

/// The fixed columns. A column for each stage of the latency follows them, and then `source`
/// if the workload executes code.
const HEADING: [(&str, Cell); 18] = [
    ("launch", INTEGER),
    ("kernel", TEXT),
    ("block", INTEGER),
    ("warp", INTEGER),
    ("instruction", INTEGER),
    ("gpu", INTEGER),
    ("cu", INTEGER),
    ("kind", TEXT),
    ("order", TEXT),
    ("scope", TEXT),
    ("address", INTEGER),
    ("words", INTEGER),
    ("buffer", TEXT),
    ("owner", INTEGER),
    ("served", TEXT),
    ("miss", TEXT),
    ("issued_ns", REAL),
    ("latency_ns", REAL),
];

impl<'a> Columns<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        Self {
            trace,
            served: Served::ALL.map(json_name),
            misses: Miss::ALL.map(json_name),
        }
    }

    /// The name of each column, with a cell that shows its type.
    pub fn heading(&self) -> Vec<(String, Cell<'static>)> {
        let fixed = HEADING.map(|(name, cell)| (name.to_owned(), cell));
        let stages = Stage::ALL.map(|stage| (json_name(stage) + "_ns", REAL));
        let source = (!self.trace.sources.is_empty()).then(|| ("source".to_owned(), TEXT));
        fixed.into_iter().chain(stages).chain(source).collect()
    }

    pub fn row(&self, launch: usize, request: &Completed) -> impl Iterator<Item = Cell<'_>> {
        let (trace, class) = (self.trace, request.class);
        let integer = |number: u64| Cell::Integer(Some(number));
        let text = |text| Cell::Text(Some(text));
        let time = move |cycles: u64| Cell::Real(trace.nanoseconds(cycles));
        let of_access = |number| Cell::Integer((class.kind != OpKind::Fence).then_some(number));
        let buffer = trace.buffer_of(request).map(|it| &trace.buffers[it]);
        let fixed: [_; HEADING.len()] = [
            integer(launch as u64),
            text(trace.kernel_name(launch)),
            integer(request.block),
            integer(request.warp.into()),
            integer(request.instruction.into()),
            integer(request.gpu.into()),
            integer(request.cu.into()),
            text(class.kind.name()),
            text(class.order.name()),
            Cell::Text((class.order != Order::Weak).then(|| class.scope.name())),
            of_access(request.address),
            of_access(request.words.into()),
            Cell::Text(buffer.map(|it| it.name.as_str())),
            Cell::Integer(request.owner.map(u64::from)),
            text(&self.served[request.served as usize]),
            text(&self.misses[request.miss as usize]),
            time(request.issued),
            time(latency(request)),
        ];
        let stages = request.parts.map(|part| time(part.into()));
        let source = (!trace.sources.is_empty()).then(|| Cell::Text(trace.source_of(request)));
        fixed.into_iter().chain(stages).chain(source)
    }
}
