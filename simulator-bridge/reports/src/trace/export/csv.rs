//! Export of requests as CSV.

use std::fmt::Write;
use std::io;

use cohesim_timing::Completed;

use super::rows::{Cell, Columns, Output, RowWriter};
use crate::labels::csv_text;

pub struct CsvWriter<'a, 'o> {
    columns: Columns<'a>,
    writer: csv::Writer<Output<'o>>,
    field: String,
}

/// Unwraps an I/O error, so that the caller can recognise a closed pipe by its kind.
fn io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(cause) => cause,
        other => io::Error::other(format!("{other:?}")),
    }
}

impl<'a, 'o> CsvWriter<'a, 'o> {
    pub fn new(columns: Columns<'a>, output: Output<'o>) -> io::Result<Self> {
        let mut writer = csv::Writer::from_writer(output);
        let heading = columns.heading().into_iter().map(|(name, _)| name);
        writer.write_record(heading).map_err(io_error)?;
        Ok(Self {
            columns,
            writer,
            field: String::new(),
        })
    }
}

impl RowWriter for CsvWriter<'_, '_> {
    fn write_row(&mut self, launch: usize, request: &Completed) -> io::Result<()> {
        for cell in self.columns.row(launch, request) {
            self.field.clear();
            match cell {
                Cell::Integer(Some(number)) => write!(self.field, "{number}"),
                Cell::Real(number) => write!(self.field, "{number}"),
                Cell::Text(Some(text)) => self.field.write_str(&csv_text(text)),
                Cell::Integer(None) | Cell::Text(None) => Ok(()),
            }
            .map_err(io::Error::other)?;
            self.writer.write_field(&self.field).map_err(io_error)?;
        }
        self.writer.write_record(None::<&[u8]>).map_err(io_error)
    }

    fn finish(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}
