//! A Parquet file that is written a row at a time.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use parquet::basic::{Compression, ZstdLevel};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, Int64Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::base::destination::Destination;

const ROWS_IN_A_GROUP: usize = 1 << 17;

/// Integers are signed, because Spark reads unsigned ones as decimals.
#[derive(Clone, Copy)]
pub(super) enum Type {
    Int,
    Text,
    Bool,
}

pub(super) type Columns = [(&'static str, Type)];

pub(super) enum Cell {
    Null,
    Int(i64),
    Text(ByteArray),
    Bool(bool),
}

impl From<u64> for Cell {
    /// A handle above 2^63 keeps its bits.
    fn from(value: u64) -> Self {
        Self::Int(value.cast_signed())
    }
}

impl From<u32> for Cell {
    fn from(value: u32) -> Self {
        Self::Int(value.into())
    }
}

impl From<bool> for Cell {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<&ByteArray> for Cell {
    fn from(text: &ByteArray) -> Self {
        Self::Text(text.clone())
    }
}

impl<T: Into<Self>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, T::into)
    }
}

/// The cells of a row, from values of mixed types.
macro_rules! cells {
    ($($value:expr),* $(,)?) => { [$($crate::render::export::parquet::table::Cell::from($value)),*] };
}
pub(super) use cells;

enum Values {
    Int(Vec<i64>),
    Text(Vec<ByteArray>),
    Bool(Vec<bool>),
}

struct Column {
    values: Values,
    /// For each row, 1 if it has a value.
    present: Vec<i16>,
}

pub(super) struct Table {
    writer: SerializedFileWriter<Destination>,
    columns: Vec<Column>,
    rows: usize,
}

impl Table {
    pub fn create(path: &Path, groups: &[&Columns]) -> Result<Self> {
        let (mut fields, mut columns) = (String::new(), Vec::new());
        for (name, kind) in groups.concat() {
            let (field, values) = match kind {
                Type::Int => (format!("int64 {name}"), Values::Int(Vec::new())),
                Type::Text => (format!("binary {name} (STRING)"), Values::Text(Vec::new())),
                Type::Bool => (format!("boolean {name}"), Values::Bool(Vec::new())),
            };
            fields += &format!("optional {field}; ");
            columns.push(Column { values, present: Vec::new() });
        }
        let schema = Arc::new(parse_message_type(&format!("message memtrace {{ {fields}}}"))?);
        let zstd = Compression::ZSTD(ZstdLevel::default());
        let properties = Arc::new(WriterProperties::builder().set_compression(zstd).build());
        let writer = SerializedFileWriter::new(Destination::create(path)?, schema, properties)?;
        Ok(Self { writer, columns, rows: 0 })
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = Cell>) -> Result<()> {
        let mut row = row.into_iter();
        for Column { values, present } in &mut self.columns {
            let cell = row.next();
            present.push((!matches!(cell, Some(Cell::Null))).into());
            match (values, cell) {
                (_, Some(Cell::Null)) => {}
                (Values::Int(values), Some(Cell::Int(value))) => values.push(value),
                (Values::Text(values), Some(Cell::Text(value))) => values.push(value),
                (Values::Bool(values), Some(Cell::Bool(value))) => values.push(value),
                _ => bail!("a row does not match its table's columns"),
            }
        }
        self.rows += 1;
        if self.rows == ROWS_IN_A_GROUP { self.write_group() } else { Ok(()) }
    }

    fn write_group(&mut self) -> Result<()> {
        let mut group = self.writer.next_row_group()?;
        for Column { values, present } in &mut self.columns {
            let Some(mut column) = group.next_column()? else { break };
            let present = Some(std::mem::take(present));
            let present = present.as_deref();
            match values {
                Values::Int(values) => {
                    column.typed::<Int64Type>().write_batch(&std::mem::take(values), present, None)
                }
                Values::Text(values) => {
                    let values = std::mem::take(values);
                    column.typed::<ByteArrayType>().write_batch(&values, present, None)
                }
                Values::Bool(values) => {
                    column.typed::<BoolType>().write_batch(&std::mem::take(values), present, None)
                }
            }?;
            column.close()?;
        }
        group.close()?;
        self.rows = 0;
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        if self.rows > 0 {
            self.write_group()?;
        }
        self.writer.into_inner()?.finish()
    }
}
