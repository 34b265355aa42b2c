//! Pairing each request of a run with the same request in its baseline.
//!
//! The two traces are read side by side, so only the requests that one has reached and the other
//! has not are held. Fences are left out, since a protocol's `issue` decides which there are.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use cohesim_protocols::OpKind;
use cohesim_timing::{Completed, Miss, Options, Served};
use foldhash::HashMap;
use itertools::Itertools;
use serde::Serialize;
use smallvec::SmallVec;

use crate::trace::{Batches, latency};
use crate::{Error, Trace};

/// The most requests that wait for their partners. Past this, those are given up.
const MOST_WAITING: usize = 3 << 19;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Matching {
    pub matched: u64,
    /// The requests that found no partner.
    pub unmatched: u64,
    pub baseline_unmatched: u64,
    /// Than their partners in the baseline.
    pub slower: u64,
    pub faster: u64,
    /// The pairs by where each side was served, the largest change first.
    pub shifts: Vec<Shift>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Shift {
    pub kind: &'static str,
    pub baseline_served: Served,
    pub served: Served,
    /// That of the side which went farther, if one did.
    pub miss: Option<Miss>,
    pub count: u64,
    /// In summed latency.
    pub change_nanoseconds: f64,
}

/// What names a request within a launch: block, address, warp, instruction, words and kind.
type Name = (u64, u64, u32, u32, u32, OpKind);

/// The fields of a [`Shift`] that tell it from the others.
type ShiftName = (OpKind, Served, Served, Option<Miss>);

#[derive(Clone, Copy)]
struct Outcome {
    nanoseconds: f64,
    side: u8,
    served: Served,
    miss: Miss,
}

#[derive(Default)]
struct Matcher {
    /// Lanes may repeat a request. Those that wait under one name are all of one side.
    waiting: HashMap<Name, SmallVec<[Outcome; 1]>>,
    shifts: BTreeMap<ShiftName, (u64, f64)>,
    slower: u64,
    faster: u64,
}

impl Matcher {
    fn add(&mut self, side: u8, trace: &Trace, it: &Completed) {
        let kind = it.class.kind;
        let outcome = Outcome {
            nanoseconds: trace.nanoseconds(latency(it)),
            side,
            served: it.served,
            miss: it.miss,
        };
        let name = (
            it.block,
            it.address,
            it.warp,
            it.instruction,
            it.words,
            kind,
        );
        let partner = match self.waiting.entry(name) {
            Entry::Occupied(mut entry) if entry.get()[0].side != side => match entry.get().len() {
                1 => entry.remove()[0],
                _ => entry.get_mut().swap_remove(0),
            },
            entry => return entry.or_default().push(outcome),
        };
        let [old, new] = [[outcome, partner], [partner, outcome]][usize::from(side)];
        let change = new.nanoseconds - old.nanoseconds;
        self.slower += u64::from(change > 0.0);
        self.faster += u64::from(change < 0.0);
        let miss = match old.served.cmp(&new.served) {
            Ordering::Less => Some(new.miss),
            Ordering::Equal => None,
            Ordering::Greater => Some(old.miss),
        };
        let shift = (kind, old.served, new.served, miss);
        let (count, sum) = self.shifts.entry(shift).or_default();
        (*count, *sum) = (*count + 1, *sum + change);
    }
}

struct Stream<'a> {
    batches: Batches<'a>,
    has_ended: bool,
    accesses: u64,
    /// Of those, the ones before its present launch.
    earlier: u64,
}

impl Stream<'_> {
    fn advance(&mut self) -> Result<(), Error> {
        let launch = self.batches.launch;
        self.has_ended = !self.batches.advance()?;
        if self.batches.launch != launch {
            self.earlier = self.accesses;
        }
        Ok(())
    }

    fn position(&self) -> (bool, usize, u64) {
        (
            self.has_ended,
            self.batches.launch,
            self.accesses - self.earlier,
        )
    }
}

/// The baseline comes first.
pub fn of(traces: [&Trace; 2], options: &Options<'_>) -> Result<Matching, Error> {
    let stream = |trace| -> Result<_, Error> {
        let mut stream = Stream {
            batches: Trace::batches(trace, options)?,
            has_ended: false,
            accesses: 0,
            earlier: 0,
        };
        stream.advance()?;
        Ok(stream)
    };
    let mut streams = [stream(traces[0])?, stream(traces[1])?];
    let (mut matcher, mut launch) = (Matcher::default(), 0);
    while !streams.iter().all(|stream| stream.has_ended) {
        let side = streams[0].position().cmp(&streams[1].position()) == Ordering::Greater;
        let (stream, trace) = (&mut streams[usize::from(side)], traces[usize::from(side)]);
        let is_full = matcher.waiting.len() > MOST_WAITING;
        if std::mem::replace(&mut launch, stream.batches.launch) != launch || is_full {
            matcher.waiting.clear();
        }
        let requests = stream.batches.requests.iter();
        for request in requests.filter(|it| it.class.kind != OpKind::Fence) {
            matcher.add(side.into(), trace, request);
            stream.accesses += 1;
        }
        stream.advance()?;
    }
    let shifts = matcher.shifts.into_iter();
    let shifts = shifts.map(
        |((kind, baseline_served, served, miss), (count, change))| Shift {
            kind: kind.name(),
            baseline_served,
            served,
            miss,
            count,
            change_nanoseconds: change,
        },
    );
    let size = |shift: &Shift| shift.change_nanoseconds.abs();
    let shifts = shifts
        .sorted_by(|a, b| size(b).total_cmp(&size(a)))
        .collect_vec();
    let matched = shifts.iter().map(|shift| shift.count).sum();
    Ok(Matching {
        matched,
        unmatched: streams[1].accesses - matched,
        baseline_unmatched: streams[0].accesses - matched,
        slower: matcher.slower,
        faster: matcher.faster,
        shifts,
    })
}
