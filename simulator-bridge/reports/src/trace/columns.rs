//! Columnar encoding of a batch of requests, with a byte-plane shuffle.
//!
//! Each column is cut into planes of one byte for each request, as many planes as its largest value
//! needs. That takes no branch, and leaves long runs of equal bytes for the compressor.

use cohesim_protocols::{OpClass, OpKind};
use cohesim_timing::{Cause as Stage, Completed, Delay, Dependence, Miss, Served};
use serde::{Deserialize, Serialize};

/// The most requests in a frame.
const MAX_BATCH: usize = 1 << 16;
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

/// Replaces values by their deltas, in zigzag encoding.
fn delta_encode(values: &mut [u64]) {
    let mut previous = 0;
    for value in values {
        let step = value.wrapping_sub(previous) as i64;
        (previous, *value) = (*value, zigzag(step));
    }
}

fn delta_decode(values: &mut [u64]) {
    let mut sum = 0u64;
    for value in values {
        sum = sum.wrapping_add_signed(unzigzag(*value));
        *value = sum;
    }
}

fn write_planes(values: &[u64], bytes: &mut Vec<u8>) {
    let bits = values.iter().fold(0, |bits, value| bits | value);
    let planes = (u64::BITS - bits.leading_zeros()).div_ceil(8);
    bytes.push(planes as u8);
    for plane in 0..planes {
        bytes.extend(values.iter().map(|value| (value >> (8 * plane)) as u8));
    }
}

/// Replaces `bytes` by the encoding of `batch`, under the default [`Legend`].
pub(super) fn encode(batch: &[Completed], bytes: &mut Vec<u8>) {
    let values = &mut Vec::with_capacity(batch.len());
    bytes.clear();
    bytes.extend((batch.len() as u32).to_le_bytes());
    macro_rules! column {
        ($value:expr $(, $transform:ident)?) => {
            values.clear();
            values.extend(batch.iter().map($value));
            $($transform(values);)?
            write_planes(values, bytes);
        };
    }
    column!(|it| it.issued + latency(it), delta_encode);
    column!(|it| it.address);
    column!(|it| it.block);
    column!(|it| u64::from(it.warp));
    column!(|it| u64::from(it.instruction));
    column!(|it| u64::from(it.words));
    column!(|it| u64::from(it.gpu));
    column!(|it| u64::from(it.cu));
    column!(|it| it.owner.map_or(0, |gpu| u64::from(gpu) + 1));
    column!(|it| u64::from(it.class.index()));
    column!(|it| it.served as u64);
    column!(|it| it.miss as u64);
    for stage in 0..Stage::ALL.len() {
        column!(|it| u64::from(it.parts[stage]));
    }
    column!(|it| it.shared_miss as u64);
    column!(|it| u64::from(it.dependence.distance) << 1 | u64::from(it.dependence.is_by_rule));
    for delay in 0..Delay::ALL.len() {
        column!(|it| u64::from(it.dependence.delays[delay]));
    }
    column!(|it| zigzag(it.hand_off.into()) << 1 | u64::from(it.is_poll));
    // The last column is there only for a workload that executes code.
    if batch.iter().any(|it| it.source != 0) {
        column!(|it| u64::from(it.source));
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
