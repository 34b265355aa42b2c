//! One row of a CSV: one memory instruction of one warp, or of one core.

use cohesim_protocols::{OpKind, Order, Scope};

use super::columns::{COLUMNS, Column, Columns};
use crate::input::tokens::{ADDRESS_LIMIT, decimal, integer, is_one_of};
use crate::input::{LineError, quoted};
use crate::stream::Target;
use crate::traces::recording::Value;

const KERNEL_LIMIT: u64 = 1 << 16;
const SIZE_LIMIT: u64 = 4096;

const WAIT: &str = "wait";
/// What the `gpu` cell holds in a row of the CPU, whose `warp` cell then names a core.
const CPU: &[&str] = &["cpu", "core"];
const KINDS: &[(OpKind, &[&str])] = &[
    (OpKind::Load, &["load", "ld", "read", "r"]),
    (OpKind::Store, &["store", "st", "write", "w"]),
    (OpKind::Atomic, &["atomic", "atom", "rmw"]),
    (OpKind::Fence, &["fence", "membar"]),
    (OpKind::Load, &[WAIT]),
];
const ORDERS: &[(Order, &[&str])] = &[
    (Order::Weak, &["weak"]),
    (Order::Relaxed, &["relaxed", "rlx"]),
    (Order::Acquire, &["acquire", "acq"]),
    (Order::Release, &["release", "rel"]),
    (Order::AcqRel, &["acq_rel", "acqrel"]),
    (Order::Sc, &["sc", "seq_cst"]),
];
const SCOPES: &[(Scope, &[&str])] = &[
    (Scope::Cta, &["cta", "block"]),
    (Scope::Gpu, &["gpu", "device"]),
    (Scope::Sys, &["sys", "system"]),
];

pub(super) struct Row {
    pub kernel: u32,
    /// `None` for the CPU.
    pub gpu: Option<u32>,
    pub warp: u32,
    pub kind: OpKind,
    pub address: u64,
    /// The size of the access, which is zero for a fence.
    pub bytes: u64,
    pub order: Order,
    pub scope: Scope,
    pub delay: u32,
    pub is_wait: bool,
    /// A fault here counts only in a table that has a `wait`. In others the column is the user's own.
    pub value: Result<Option<Value>, LineError>,
}

impl Row {
    pub fn is_row<'a>(mut cells: impl Iterator<Item = &'a [u8]>) -> bool {
        let is_device = |cell| decimal(cell).is_some() || is_one_of(cell, CPU);
        let numbered =
            cells.next().is_some_and(is_device) && cells.next().and_then(decimal).is_some();
        numbered && cells.next().and_then(|cell| look_up(KINDS, cell)).is_some()
    }

    /// Parses a row, or returns `None` if all its cells are empty.
    pub fn parse<'a>(
        columns: &Columns,
        cells: impl Iterator<Item = &'a [u8]>,
        target: &Target,
    ) -> Result<Option<Self>, LineError> {
        let mut values = Values([&[]; COLUMNS]);
        let (mut count, mut blank) = (0, true);
        for cell in cells {
            match columns.layout.get(count) {
                Some(&Some(column)) => values.0[column as usize] = cell,
                None if !cell.is_empty() => {
                    let cause = format!("the cell {} is past the last column", quoted(cell));
                    return Err(LineError::new(
                        cause,
                        "write numbers without separators, and name every column",
                    ));
                }
                _ => {}
            }
            count += 1;
            blank &= cell.is_empty();
        }
        if blank {
            return Ok(None);
        }
        let kind = values.word(Column::Operation, KINDS);
        if count < columns.least && !matches!(kind, Ok(Some(OpKind::Fence))) {
            let cause = format!(
                "the row has {count} of the {} cells that it needs",
                columns.least
            );
            return Err(LineError::new(
                cause,
                "complete or remove the row; if it is the last, the file may be cut",
            ));
        }
        let any = 0..=u64::from(u32::MAX);
        let index =
            |column| required(column, values.number(column, any.clone())?).map(|it| it as u32);
        let gpu = (!is_one_of(values.0[Column::Gpu as usize], CPU))
            .then(|| index(Column::Gpu))
            .transpose()?;
        let (what, number, count, key) = match gpu {
            Some(gpu) => ("GPU", gpu, target.gpus, "gpus"),
            None => ("core", index(Column::Warp)?, target.cores, "core.count"),
        };
        if number >= count {
            return Err(LineError::new(
                format!(
                    "the row names {what} {number}, but the system has {count}, numbered from 0"
                ),
                format!(
                    "renumber the {what}s, or use --set {key}={}",
                    u64::from(number) + 1
                ),
            ));
        }
        let kind = required(Column::Operation, kind?)?;
        let (address, bytes) = match kind {
            OpKind::Fence => (0, 0),
            OpKind::Load | OpKind::Store | OpKind::Atomic => (
                values.address()?,
                values.number(Column::Size, 1..=SIZE_LIMIT)?.unwrap_or(4),
            ),
        };
        let kernel = values.number(Column::Kernel, 0..=KERNEL_LIMIT - 1)?;
        let is_wait = is_one_of(values.0[Column::Operation as usize], &[WAIT]);
        Ok(Some(Self {
            kernel: kernel.unwrap_or(0) as u32,
            gpu,
            warp: index(Column::Warp)?,
            kind,
            address,
            bytes,
            order: values.order(kind, is_wait)?,
            scope: values.word(Column::Scope, SCOPES)?.unwrap_or(Scope::Sys),
            delay: values.number(Column::Delay, any.clone())?.unwrap_or(0) as u32,
            is_wait,
            value: values.value((kind, is_wait), address, bytes),
        }))
    }
}

/// A row's cells, by column.
struct Values<'a>([&'a [u8]; COLUMNS]);

impl Values<'_> {
    fn number(
        &self,
        column: Column,
        range: std::ops::RangeInclusive<u64>,
    ) -> Result<Option<u64>, LineError> {
        let cell = self.0[column as usize];
        // Data frames write 3 as `3.0`. `3.000` is refused, since it may mean three thousand.
        let whole = cell
            .strip_suffix(b".0")
            .or(cell.strip_suffix(b".00"))
            .unwrap_or(cell);
        match integer(whole) {
            _ if cell.is_empty() => Ok(None),
            Some(number) if range.contains(&number) => Ok(Some(number)),
            _ => Err(LineError::new(
                format!(
                    "the {} {} is not a whole number from {} to {}",
                    column.name(),
                    quoted(cell),
                    range.start(),
                    range.end()
                ),
                "write plain digits, or hexadecimal after 0x; in a spreadsheet, format the column as text, so that it is not rounded",
            )),
        }
    }

    fn address(&self) -> Result<u64, LineError> {
        if let cell @ [b'0', b'0'..=b'9', ..] = self.0[Column::Address as usize] {
            let cause = format!(
                "the address {} could be decimal or hexadecimal",
                quoted(cell)
            );
            return Err(LineError::new(
                cause,
                "put 0x before it, or drop the leading zeros",
            ));
        }
        let address = self.number(Column::Address, 0..=ADDRESS_LIMIT - 1)?;
        required(Column::Address, address)
    }

    fn word<T: Copy>(
        &self,
        column: Column,
        table: &[(T, &[&str])],
    ) -> Result<Option<T>, LineError> {
        match self.0[column as usize] {
            [] => Ok(None),
            cell => look_up(table, cell).map(Some).ok_or_else(|| {
                let known: Vec<_> = table.iter().map(|(_, names)| names[0]).collect();
                let cause = format!("the {} {} is not known", column.name(), quoted(cell));
                LineError::new(cause, format!("use one of {}", known.join(", ")))
            }),
        }
    }

    fn value(
        &self,
        (kind, is_awaited): (OpKind, bool),
        address: u64,
        bytes: u64,
    ) -> Result<Option<Value>, LineError> {
        let (cause, fix) = match self.number(Column::Value, 0..=u32::MAX.into())? {
            None | Some(0) if is_awaited => (
                "the `wait` has no value above 0",
                "add a `value` column, with the least value that ends the wait",
            ),
            None => return Ok(None),
            Some(_) if kind == OpKind::Fence => ("a fence has no value", "empty the cell"),
            Some(_) if !(address | bytes).is_multiple_of(4) => (
                "an access with a value is not of whole words",
                "make its address and its size multiples of 4",
            ),
            Some(_) if bytes > 4 && (is_awaited || kind == OpKind::Atomic) => (
                "a `wait`, or an atomic with a value, is of one word",
                "make its size 4",
            ),
            Some(number) => {
                return Ok(Some(Value {
                    number: number as u32,
                    is_awaited,
                }));
            }
        };
        Err(LineError::new(cause, fix))
    }

    fn order(&self, kind: OpKind, is_wait: bool) -> Result<Order, LineError> {
        use Order::{AcqRel, Acquire, Relaxed, Release, Sc, Weak};
        // The default comes first.
        let allowed: &[Order] = match kind {
            OpKind::Load if is_wait => &[Acquire, Relaxed, Weak],
            OpKind::Load => &[Weak, Relaxed, Acquire],
            OpKind::Store => &[Weak, Relaxed, Release],
            OpKind::Atomic => &[Relaxed, Acquire, Release, AcqRel],
            OpKind::Fence => &[Sc, AcqRel, Acquire, Release],
        };
        let order = self.word(Column::Order, ORDERS)?.unwrap_or(allowed[0]);
        if allowed.contains(&order) {
            return Ok(order);
        }
        let known = ORDERS.iter().filter(|(order, _)| allowed.contains(order));
        let known: Vec<_> = known.map(|(_, names)| names[0]).collect();
        let [order, kind] = [Column::Order, Column::Operation].map(|c| quoted(self.0[c as usize]));
        let cause = format!("the order {order} does not go with the operation {kind}");
        Err(LineError::new(
            cause,
            format!("use one of {}", known.join(", ")),
        ))
    }
}

fn look_up<T: Copy>(table: &[(T, &[&str])], cell: &[u8]) -> Option<T> {
    let entry = table.iter().find(|(_, names)| is_one_of(cell, names));
    entry.map(|entry| entry.0)
}

fn required<T>(column: Column, value: Option<T>) -> Result<T, LineError> {
    let fix = "fill in the cell, or remove the row";
    value.ok_or_else(|| LineError::new(format!("the row has no {}", column.name()), fix))
}
