//! Export of requests as a Parquet table, one row group at a time.

use std::io;
use std::sync::Arc;

use cohesim_timing::Completed;
use foldhash::HashMap;
use itertools::Itertools;
use parquet::basic::Compression;
use parquet::data_type::{ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use super::rows::{Cell, Columns, Output, RowWriter};

const ROW_GROUP_ROWS: usize = 1 << 17;

pub struct ParquetWriter<'a, 'o> {
    columns: Columns<'a>,
    writer: SerializedFileWriter<Output<'o>>,
    group: Vec<Column>,
    /// One copy of each text, which its rows share.
    texts: HashMap<String, ByteArray>,
}

struct Column {
    values: Values,
    /// Parquet's definition levels: for each row, 1 if it has a value and 0 if not.
    present: Vec<i16>,
}

enum Values {
    Integers(Vec<i64>),
    Reals(Vec<f64>),
    Texts(Vec<ByteArray>),
}

impl<'a, 'o> ParquetWriter<'a, 'o> {
    pub fn new(columns: Columns<'a>, output: Output<'o>) -> io::Result<Self> {
        let column = |(name, cell): (String, Cell)| {
            let (field, values) = match cell {
                Cell::Integer(_) => (format!("int64 {name}"), Values::Integers(Vec::new())),
                Cell::Real(_) => (format!("double {name}"), Values::Reals(Vec::new())),
                Cell::Text(_) => (format!("binary {name} (STRING)"), Values::Texts(Vec::new())),
            };
            let present = Vec::new();
            (format!("optional {field};"), Column { values, present })
        };
        let (fields, group): (Vec<_>, _) = columns.heading().into_iter().map(column).unzip();
        let schema = parse_message_type(&format!("message requests {{ {} }}", fields.join(" ")))?;
        let header = serde_json::to_string(columns.trace.header())?;
        let properties = WriterProperties::builder()
            .set_compression(Compression::LZ4_RAW)
            .set_key_value_metadata(Some(vec![KeyValue::new("cohesim".to_owned(), header)]));
        let properties = Arc::new(properties.build());
        Ok(Self {
            columns,
            writer: SerializedFileWriter::new(output, Arc::new(schema), properties)?,
            group,
            texts: HashMap::default(),
        })
    }

    fn write_row_group(&mut self) -> parquet::errors::Result<()> {
        let mut group = self.writer.next_row_group()?;
        for Column { values, present } in &mut self.group {
            let mut writer = group.next_column()?.expect("the schema has every column");
            macro_rules! write_column {
                ($kind:ty, $values:expr) => {{
                    (writer.typed::<$kind>()).write_batch($values, Some(present), None)?;
                    $values.clear();
                }};
            }
            match values {
                Values::Integers(values) => write_column!(Int64Type, values),
                Values::Reals(values) => write_column!(DoubleType, values),
                Values::Texts(values) => write_column!(ByteArrayType, values),
            }
            present.clear();
            writer.close()?;
        }
        group.close().map(drop)
    }
}

impl RowWriter for ParquetWriter<'_, '_> {
    fn write_row(&mut self, launch: usize, request: &Completed) -> io::Result<()> {
        if self.group[0].present.len() == ROW_GROUP_ROWS {
            self.write_row_group()?;
        }
        let row = self.columns.row(launch, request);
        for (column, cell) in self.group.iter_mut().zip_eq(row) {
            let is_absent = matches!(cell, Cell::Integer(None) | Cell::Text(None));
            column.present.push((!is_absent).into());
            match (&mut column.values, cell) {
                (Values::Integers(values), Cell::Integer(Some(it))) => values.push(it as i64),
                (Values::Reals(values), Cell::Real(it)) => values.push(it),
                (Values::Texts(values), Cell::Text(Some(it))) => {
                    if !self.texts.contains_key(it) {
                        self.texts.insert(it.to_owned(), it.into());
                    }
                    values.push(self.texts[it].clone());
                }
                _ => debug_assert!(is_absent),
            }
        }
        Ok(())
    }

    fn finish(&mut self) -> io::Result<()> {
        self.write_row_group()?;
        self.writer.finish()?;
        self.writer.flush()
    }
}
