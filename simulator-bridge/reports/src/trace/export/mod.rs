//! A trace's requests in other tools' formats.

mod parquet;
mod perfetto;
mod rows;

use std::fmt::Write as _;
use std::io::{self, Write};

use cohesim_timing::{Completed, Options};

use super::Selection;
use crate::Error;
use crate::spreadsheet::as_text;
use rows::{Cell, Columns};

/// What a trace can be converted to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// A heading, and a row for each request.
    Csv,
    /// The same table, typed and compressed.
    Parquet,
    /// Chrome's trace events, which Perfetto opens.
    Perfetto,
}

type Output<'a> = io::BufWriter<&'a mut (dyn Write + Send)>;

/// The writer of one format.
trait Sink {
    fn put(&mut self, launch: usize, request: &Completed) -> io::Result<()>;

    fn finish(&mut self) -> io::Result<()>;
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
        let sink: io::Result<Box<dyn Sink>> = match format {
            Format::Csv => Csv::new(columns, output).map(|it| Box::new(it) as _),
            Format::Parquet => parquet::Table::new(columns, output).map(|it| Box::new(it) as _),
            Format::Perfetto => perfetto::Events::new(self, output).map(|it| Box::new(it) as _),
        };
        let (mut sink, mut count) = (sink.map_err(Error::Unwritable)?, 0);
        self.each(options, &mut |launch, requests| {
            count += requests.len() as u64;
            let mut requests = requests.iter();
            (requests.try_for_each(|it| sink.put(launch, it))).map_err(Error::Unwritable)
        })?;
        sink.finish().map_err(Error::Unwritable)?;
        Ok(count)
    }
}

struct Csv<'a, 'o> {
    columns: Columns<'a>,
    writer: csv::Writer<Output<'o>>,
    field: String,
}

/// Keeps the kind of error, by which a closed pipe is known.
fn plain(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(cause) => cause,
        other => io::Error::other(format!("{other:?}")),
    }
}

impl<'a, 'o> Csv<'a, 'o> {
    fn new(columns: Columns<'a>, output: Output<'o>) -> io::Result<Self> {
        let mut writer = csv::Writer::from_writer(output);
        let heading = columns.heading().into_iter().map(|column| column.0);
        writer.write_record(heading).map_err(plain)?;
        Ok(Self {
            columns,
            writer,
            field: String::new(),
        })
    }
}

impl Sink for Csv<'_, '_> {
    fn put(&mut self, launch: usize, request: &Completed) -> io::Result<()> {
        for cell in self.columns.row(launch, request) {
            self.field.clear();
            match cell {
                Cell::Integer(Some(number)) => write!(self.field, "{number}"),
                Cell::Real(number) => write!(self.field, "{number}"),
                Cell::Text(Some(text)) => self.field.write_str(&as_text(text)),
                Cell::Integer(None) | Cell::Text(None) => Ok(()),
            }
            .map_err(io::Error::other)?;
            self.writer.write_field(&self.field).map_err(plain)?;
        }
        self.writer.write_record(None::<&[u8]>).map_err(plain)
    }

    fn finish(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}
