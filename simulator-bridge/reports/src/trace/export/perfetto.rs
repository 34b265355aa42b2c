//! Export of requests as Chrome's trace events, with one track group for kernels and one for each GPU.
//!
//! The requests of a CU overlap without nesting, so each is a pair of asynchronous events.

use std::collections::BTreeSet;
use std::io::{self, Write};

use cohesim_protocols::OpKind;
use cohesim_timing::Completed;
use serde_json::json;

use super::rows::{Cell, Columns, Output, RowWriter};
use crate::trace::columns::latency;

pub struct PerfettoWriter<'a, 'o> {
    columns: Columns<'a>,
    /// For each column, its name if it becomes an argument of a request's event.
    names: Vec<Option<String>>,
    output: Output<'o>,
    gpus: BTreeSet<u16>,
    count: u64,
}

/// The columns that an event already shows in another form.
const IMPLIED: [&str; 8] = [
    "launch",
    "kernel",
    "gpu",
    "cu",
    "kind",
    "address",
    "issued_ns",
    "latency_ns",
];

fn name_process(id: u32, name: &str) -> serde_json::Value {
    json!({"ph": "M", "name": "process_name", "pid": id, "tid": id, "args": {"name": name}})
}

/// Process 0 is special to viewers, and number 1 holds the kernels.
fn process_id(gpu: u16) -> u32 {
    u32::from(gpu) + 2
}

impl<'a, 'o> PerfettoWriter<'a, 'o> {
    pub fn new(columns: Columns<'a>, mut output: Output<'o>) -> io::Result<Self> {
        let trace = columns.trace;
        let first = name_process(1, "kernels");
        write!(
            output,
            "{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{first}"
        )?;
        for (index, launch) in trace.launches.iter().enumerate() {
            // Perfetto rounds a start and a duration to nanoseconds separately, and drops a slice
            // that then overlaps the one before. So both ends are rounded here first.
            let [start, end] = [launch.start, launch.end].map(|it| trace.nanoseconds(it).round());
            let event = json!({
                "ph": "X", "cat": "kernel", "name": trace.kernel_name(index), "pid": 1, "tid": 1,
                "ts": start / 1e3,
                "dur": (end - start) / 1e3,
                "args": {"launch": index},
            });
            write!(output, ",\n{event}")?;
        }
        let names = columns.heading().into_iter().map(|column| column.0);
        let names = names.map(|name| (!IMPLIED.contains(&name.as_str())).then_some(name));
        Ok(Self {
            columns,
            names: names.collect(),
            output,
            gpus: BTreeSet::new(),
            count: 0,
        })
    }
}

impl RowWriter for PerfettoWriter<'_, '_> {
    fn write_row(&mut self, launch: usize, request: &Completed) -> io::Result<()> {
        let (output, trace) = (&mut self.output, self.columns.trace);
        let (pid, cu, kind) = (process_id(request.gpu), request.cu, request.class.kind);
        if self.gpus.insert(request.gpu) {
            write!(
                output,
                ",\n{}",
                name_process(pid, &format!("GPU {}", request.gpu))
            )?;
        }
        self.count += 1;
        let common = format!(
            r#""cat":"request","name":"CU {cu} {}","id":{},"pid":{pid},"tid":{pid}"#,
            kind.name(),
            self.count
        );
        let [start, end] = [0, latency(request)].map(|it| trace.nanoseconds(request.issued + it));
        let start = start / 1e3;
        write!(output, ",\n{{\"ph\":\"b\",{common},\"ts\":{start},")?;
        write!(output, r#""args":{{"launch":{launch}"#)?;
        if kind != OpKind::Fence {
            // The address is text, since a viewer would round a large number.
            write!(output, r#","address":"{:#x}""#, request.address)?;
        }
        for (name, cell) in self.names.iter().zip(self.columns.row(launch, request)) {
            match (name, cell) {
                (Some(name), Cell::Integer(Some(it))) => write!(output, ",\"{name}\":{it}")?,
                (Some(name), Cell::Real(it)) if it > 0.0 => write!(output, ",\"{name}\":{it}")?,
                (Some(name), Cell::Text(Some(it))) => write!(output, ",\"{name}\":{}", json!(it))?,
                _ => {}
            }
        }
        write!(
            output,
            "}}}},\n{{\"ph\":\"e\",{common},\"ts\":{}}}",
            end / 1e3
        )
    }

    fn finish(&mut self) -> io::Result<()> {
        self.output.write_all(b"\n]}\n")?;
        self.output.flush()
    }
}
