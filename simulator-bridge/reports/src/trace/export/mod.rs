//! Export of a trace's requests to other tools' formats.

mod csv;
mod parquet;
mod perfetto;
mod rows;

use std::io::{self, Write};

use cohesim_timing::Options;

use self::{csv::CsvWriter, parquet::ParquetWriter, perfetto::PerfettoWriter};
use super::filter::Selection;
use crate::error::Error;
use rows::{Columns, RowWriter};

/// What a trace can be converted to.
#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    /// A heading, and a row for each request.
    Csv,
    /// The same table, typed and compressed.
    Parquet,
    /// Chrome's trace events, which Perfetto opens.
    Perfetto,
}

impl Selection<'_> {
    /// Writes the requests as a stream, and gives their number.
    pub fn export(
        &self,
        format: Format,
        options: &Options<'_>,
        output: &mut (dyn Write + Send),
    ) -> Result<u64, Error> {
        let output = io::BufWriter::with_capacity(1 << 16, output);
        let columns = Columns::new(self.trace);
        let writer: io::Result<Box<dyn RowWriter>> = match format {
            Format::Csv => CsvWriter::new(columns, output).map(|it| Box::new(it) as _),
            Format::Parquet => ParquetWriter::new(columns, output).map(|it| Box::new(it) as _),
            Format::Perfetto => PerfettoWriter::new(columns, output).map(|it| Box::new(it) as _),
        };
        let (mut writer, mut count) = (writer.map_err(Error::Unwritable)?, 0);
        self.for_each_batch(options, &mut |launch, requests| {
            count += requests.len() as u64;
            let mut requests = requests.iter();
            (requests.try_for_each(|it| writer.write_row(launch, it))).map_err(Error::Unwritable)
        })?;
        writer.finish().map_err(Error::Unwritable)?;
        Ok(count)
    }
}
