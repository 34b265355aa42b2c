//! Columnar encoding of a batch of requests, with a byte-plane shuffle.
//!
//! Each column is cut into planes of one byte for each request, as many planes as its largest value
//! needs. That takes no branch, and leaves long runs of equal bytes for the compressor.

use std::ops::{BitOr, Shr};

use cohesim_protocols::{OpClass, OpKind};
use cohesim_timing::{Cause as Stage, Completed, Delay, Dependence, Miss, Served};
use serde::{Deserialize, Serialize};

/// The most requests in a frame.
const MAX_BATCH: usize = 1 << 16;
/// The requests that are transposed together, which stay in the processor's nearest cache meanwhile.
const TILE: usize = 192;
/// Times and addresses stay below this, so that no sum of them overflows.
const MAX_NUMBER: u64 = 1 << 62;

/// What the numbers in a trace's columns stand for. These lists may grow between versions.
#[derive(Serialize, Deserialize)]
pub(super) struct Legend {
    #[serde(rename = "causes")]
    stages: Vec<Stage>,
    served: Vec<Served>,
    misses: Vec<Miss>,
    /// Whether the batches have the columns that version 2 adds.
    #[serde(skip)]
    pub has_dependences: bool,
}

impl Default for Legend {
    fn default() -> Self {
        Self {
            stages: Stage::ALL.into(),
            served: Served::ALL.into(),
            misses: Miss::ALL.into(),
            has_dependences: true,
        }
    }
}

/// The request's latency in cycles.
pub(crate) fn latency(request: &Completed) -> u64 {
    request.parts.iter().map(|&part| u64::from(part)).sum()
}

/// Zigzag encoding, which puts the sign in the lowest bit.
fn zigzag(value: i64) -> u64 {
    (value << 1 ^ value >> 63) as u64
}

fn unzigzag(value: u64) -> i64 {
    (value >> 1 ^ (value & 1).wrapping_neg()) as i64
}

fn delta_decode(values: &mut [u64]) {
    let mut sum = 0u64;
    for value in values {
        sum = sum.wrapping_add_signed(unzigzag(*value));
        *value = sum;
    }
}

/// The byte planes of one column, from the least significant up to the last that any value needs.
#[derive(Default)]
struct Column {
    planes: [Vec<u8>; 8],
    used: usize,
}

impl Column {
    /// Adds the values of at most a tile of requests to so many `rows`.
    #[inline(always)]
    fn extend<T>(&mut self, rows: usize, values: impl ExactSizeIterator<Item = T>)
    where
        T: Copy + Default + Into<u64> + BitOr<Output = T> + Shr<u32, Output = T>,
    {
        let (mut tile, mut bits) = ([T::default(); TILE], T::default());
        let tile = &mut tile[..values.len()];
        for (place, value) in tile.iter_mut().zip(values) {
            (*place, bits) = (value, bits | value);
        }
        self.append(rows, tile, bits.into());
    }

    /// Cuts values, which have only these `bits`, into the planes.
    #[inline(never)]
    fn append<T>(&mut self, rows: usize, values: &[T], bits: u64)
    where
        T: Copy + Into<u64> + Shr<u32, Output = T>,
    {
        let needed = (u64::BITS - bits.leading_zeros()).div_ceil(8);
        self.used = self.used.max(needed as usize);
        for (number, plane) in (0..needed).zip(&mut self.planes) {
            // The tiles that did not need a plane have left it short.
            plane.resize(rows, 0);
            plane.extend(values.iter().map(|&it| (it >> (8 * number)).into() as u8));
        }
    }

    /// Writes the planes of so many `rows`, and empties them.
    fn drain_into(&mut self, rows: usize, bytes: &mut Vec<u8>) {
        bytes.push(self.used as u8);
        for plane in &mut self.planes[..std::mem::take(&mut self.used)] {
            plane.resize(rows, 0);
            bytes.append(plane);
        }
    }
}

/// Encodes batches under the default [`Legend`]. It keeps only its buffers from one to the next.
#[derive(Default)]
pub(super) struct Encoder {
    columns: Vec<Column>,
    bytes: Vec<u8>,
    rows: usize,
    /// When the batch's latest request completed. The first column holds the steps from one to the next.
    completed: u64,
}

impl Encoder {
    /// The number of requests in the batch so far.
    pub fn len(&self) -> usize {
        self.rows
    }

    pub fn extend(&mut self, requests: &[Completed]) {
        for tile in requests.chunks(TILE) {
            self.transpose(tile);
            self.rows += tile.len();
        }
    }

    /// Adds a tile of requests to the columns. A narrow type is less work to cut into planes.
    fn transpose(&mut self, requests: &[Completed]) {
        let (columns, mut count) = (&mut self.columns, 0);
        macro_rules! column {
            ($value:expr) => {
                count += 1;
                columns.resize_with(columns.len().max(count), Column::default);
                columns[count - 1].extend(self.rows, requests.iter().map($value));
            };
        }
        column!(|it| {
            let completed = it.issued + latency(it);
            zigzag(completed.wrapping_sub(std::mem::replace(&mut self.completed, completed)) as i64)
        });
        column!(|it| it.address);
        column!(|it| it.block);
        column!(|it| it.warp);
        column!(|it| it.instruction);
        column!(|it| it.words);
        column!(|it| it.gpu);
        column!(|it| it.cu);
        column!(|it| it.owner.map_or(0, |gpu| u32::from(gpu) + 1));
        column!(|it| it.class.index());
        column!(|it| it.served as u8);
        column!(|it| it.miss as u8);
        for stage in 0..Stage::ALL.len() {
            column!(|it| it.parts[stage]);
        }
        column!(|it| it.shared_miss as u8);
        column!(|it| u64::from(it.dependence.distance) << 1 | u64::from(it.dependence.is_by_rule));
        for delay in 0..Delay::ALL.len() {
            column!(|it| it.dependence.delays[delay]);
        }
        column!(|it| zigzag(it.hand_off.into()) << 1 | u64::from(it.is_poll));
        column!(|it| it.source);
    }

    /// Ends a batch that is not empty, and gives its encoding.
    pub fn finish(&mut self) -> &[u8] {
        let (rows, count) = (std::mem::take(&mut self.rows), self.columns.len());
        self.completed = 0;
        self.bytes.clear();
        self.bytes.extend((rows as u32).to_le_bytes());
        // The last column is there only for a workload that executes code.
        let has_sources = self.columns[count - 1].used != 0;
        for column in &mut self.columns[..count - usize::from(!has_sources)] {
            column.drain_into(rows, &mut self.bytes);
        }
        &self.bytes
    }
}

fn read_planes<'a>(bytes: &'a [u8], values: &mut [u64]) -> Option<&'a [u8]> {
    let (&planes, mut rest) = bytes.split_first().filter(|it| *it.0 <= 8)?;
    values.fill(0);
    for plane in 0..planes {
        let (bytes, later) = rest.split_at_checked(values.len())?;
        for (value, &byte) in values.iter_mut().zip(bytes) {
            *value |= u64::from(byte) << (8 * plane);
        }
        rest = later;
    }
    Some(rest)
}

/// How many requests the batch in `bytes` has.
pub(super) fn count(bytes: &[u8]) -> u64 {
    (bytes.first_chunk()).map_or(0, |count| u32::from_le_bytes(*count).into())
}

/// Replaces `batch` by the requests in `bytes`. Gives `None` if the bytes do not encode a batch.
pub(super) fn decode(bytes: &[u8], legend: &Legend, batch: &mut Vec<Completed>) -> Option<()> {
    let (count, mut rest) = bytes.split_first_chunk()?;
    let count = Some(u32::from_le_bytes(*count) as usize).filter(|&it| it <= MAX_BATCH)?;
    let blank = Completed {
        issued: 0,
        address: 0,
        block: 0,
        warp: 0,
        instruction: 0,
        source: 0,
        words: 0,
        gpu: 0,
        cu: 0,
        owner: None,
        class: OpClass::weak(OpKind::Load),
        served: Served::L1,
        miss: Miss::None,
        shared_miss: Miss::None,
        parts: Default::default(),
        dependence: Dependence::default(),
        is_poll: false,
        hand_off: 0,
    };
    batch.clear();
    batch.resize(count, blank);
    let values = &mut vec![0; count];
    macro_rules! column {
        ($($field:ident).+ $([$index:expr])? = $value:expr $(, $transform:ident)?) => {
            rest = read_planes(rest, values)?;
            $($transform(values);)?
            for (request, &value) in batch.iter_mut().zip(values.iter()) {
                request.$($field).+$([$index])? = $value(value)?;
            }
        };
    }
    fn narrow<T: TryFrom<u64>>(value: u64) -> Option<T> {
        value.try_into().ok()
    }
    let bounded = |value| (value < MAX_NUMBER).then_some(value);
    column!(issued = bounded, delta_decode);
    column!(address = bounded);
    column!(block = bounded);
    column!(warp = narrow);
    column!(instruction = narrow);
    column!(words = narrow);
    column!(gpu = narrow);
    column!(cu = narrow);
    column!(
        owner = |it: u64| it
            .checked_sub(1)
            .map_or(Some(None), |it| narrow(it).map(Some))
    );
    column!(class = |it| (it < 72).then(|| OpClass::from_index(it as u8)));
    column!(served = |it| legend.served.get(narrow::<usize>(it)?).copied());
    column!(miss = |it| legend.misses.get(narrow::<usize>(it)?).copied());
    for &stage in &legend.stages {
        column!(parts[stage as usize] = narrow);
    }
    if legend.has_dependences {
        column!(shared_miss = |it| legend.misses.get(narrow::<usize>(it)?).copied());
        column!(
            dependence = |it: u64| Some(Dependence {
                distance: narrow(it >> 1)?,
                is_by_rule: it & 1 == 1,
                ..Dependence::default()
            })
        );
        for delay in 0..Delay::ALL.len() {
            column!(dependence.delays[delay] = narrow);
        }
        column!(hand_off = |it: u64| i32::try_from(unzigzag(it >> 1)).ok());
        for (request, value) in batch.iter_mut().zip(values.iter()) {
            request.is_poll = value & 1 == 1;
        }
    }
    if !rest.is_empty() {
        column!(source = narrow);
    }
    // The first column holds the time of completion, whose deltas are small.
    for request in batch {
        request.issued = request.issued.checked_sub(latency(request))?;
    }
    rest.is_empty().then_some(())
}
