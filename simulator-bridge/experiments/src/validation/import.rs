//! Turns the CSV that the CUDA programs print into measurements.

use std::path::Path;

use cohesim_reports::error::Error as ReportError;
use cohesim_text::file::{LINE_BREAK, read_text};
use cohesim_text::name::printable;
use csv::{ReaderBuilder, StringRecord, Trim};
use serde::Deserialize;

use super::measurements::{LARGEST_FILE_MIB, Measurement, Measurements};
use crate::error::Error;

const COLUMNS: [&str; 7] = ["peer", "group", "run", "us", "cycles", "steps", "less"];
/// A new file gets the targets that the built-in GPU is held to.
const TARGET: f64 = 0.10;
const WORST_TARGET: f64 = 0.25;
const KERNEL_TARGET: (&str, f64) = ("whole kernels", 0.20);

#[derive(Deserialize)]
struct Row {
    peer: String,
    group: Option<String>,
    run: String,
    us: Option<f64>,
    cycles: Option<f64>,
    steps: Option<u64>,
    less: Option<String>,
}

impl Measurements {
    /// Reads the output of a CUDA program, or several outputs joined end to end.
    pub fn import(path: &Path) -> Result<Self, Error> {
        let text = read_text(path, LARGEST_FILE_MIB);
        let text = text.map_err(|it| ReportError::unreadable(path, it))?;
        let text = text.replace("\r\n", "\n");
        let invalid = |line: usize, cause: &str| {
            Error::Invalid(printable(&format!("{}:{line}: {cause}", path.display())))
        };
        let heading = COLUMNS.join(",");
        let (mut columns, mut peer, mut rows) = (None, None, Vec::new());
        for (number, line) in (1..).zip(text.split(LINE_BREAK)) {
            let mut reader = ReaderBuilder::new();
            let mut reader =
                (reader.has_headers(false).trim(Trim::All)).from_reader(line.as_bytes());
            let record = reader.records().flatten().next().unwrap_or_default();
            let names = StringRecord::from_iter(record.iter().map(str::to_lowercase));
            if record.iter().all(str::is_empty) {
                continue;
            } else if COLUMNS
                .iter()
                .all(|&it| names.iter().any(|name| name == it))
            {
                columns = Some(names);
                continue;
            }
            let Some(columns) = &columns else {
                let cause =
                    format!("expected the heading `{heading}`, with commas between its names");
                return Err(invalid(number, &cause));
            };
            if record.len() != columns.len() {
                let (found, expected) = (record.len(), columns.len());
                let cause = format!("the row has {found} cells, and its heading {expected}");
                return Err(invalid(number, &cause));
            }
            let row: Row = record.deserialize(Some(columns)).map_err(|_| {
                invalid(
                    number,
                    "`us` and `cycles` are numbers, and `steps` is a whole number",
                )
            })?;
            if *peer.get_or_insert_with(|| row.peer.clone()) != row.peer {
                return Err(invalid(number, "this row is of another GPU than the first"));
            }
            let measurement = Measurement {
                run: row.run,
                group: row.group,
                us: row.us,
                cycles: row.cycles,
                steps: row.steps,
                less: row.less,
                ..Measurement::default()
            };
            measurement
                .verify()
                .map_err(|cause| invalid(number, &cause))?;
            rows.push(measurement);
        }
        Ok(Self {
            peer: peer.ok_or_else(|| invalid(1, "the file has no measurement"))?,
            target: TARGET,
            worst_target: Some(WORST_TARGET),
            request_target: None,
            group_targets: [(KERNEL_TARGET.0.to_owned(), KERNEL_TARGET.1)].into(),
            rows,
        })
    }
}
