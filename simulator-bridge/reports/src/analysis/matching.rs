//! A symmetric hash join, which pairs each request of a run with the same request in its baseline.
//!
//! The two traces are read side by side, so only the requests that one has reached and the other
//! has not are held. Fences are left out, since a protocol's `issue` decides which there are.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use cohesim_protocols::OpKind;
use cohesim_timing::{Completed, Miss, Options, Served};
use foldhash::HashMap;
use serde::{Serialize, Serializer};
use smallvec::SmallVec;

use crate::error::Error;
use crate::statistics::largest_first;
use crate::trace::columns::latency;
use crate::trace::reader::{Batches, Trace};

/// The most requests that may wait for their partners. Past this, they all count as unmatched.
const MAX_UNPAIRED: usize = 3 << 19;

#[derive(Serialize)]
pub struct Matching {
    pub matched: u64,
    /// The requests that found no partner.
    pub unmatched: u64,
    pub baseline_unmatched: u64,
    /// How many requests are slower than their partners in the baseline.
    pub slower: u64,
    pub faster: u64,
    /// The groups of pairs, with the largest change first.
    pub shifts: Vec<Shift>,
}

/// The pairs of one kind of operation that each run served at the same level of the hierarchy.
#[derive(Serialize)]
pub struct Shift {
    #[serde(serialize_with = "kind_name")]
    pub kind: OpKind,
    pub baseline_served: Served,
    pub served: Served,
    /// Why the request that was served farther away missed, if the levels differ.
    pub miss: Option<Miss>,
    pub count: u64,
    /// The change in summed latency.
    pub change_nanoseconds: f64,
}

fn kind_name<S: Serializer>(kind: &OpKind, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(kind.name())
}

impl Shift {
    /// Where the run and the baseline were served, such as `DRAM instead of the L1`.
    pub fn describe_levels(&self) -> String {
        let [old, new] = [self.baseline_served, self.served].map(|served| match served {
            Served::L1 => "the L1",
            Served::Merged => "the L1 after a wait",
            Served::L2 => "a shared cache",
            Served::Peer => "another L1",
            Served::Dram => "DRAM",
            Served::Host => "host memory",
            _ => "elsewhere",
        });
        let why = match self.miss {
            Some(Miss::Expired) => " (lease expired)",
            Some(Miss::Invalidated) => " (copy invalidated)",
            Some(Miss::Flushed) => " (copy self-invalidated)",
            Some(Miss::Displaced) => " (copy dropped by an earlier access)",
            Some(Miss::Insufficient) => " (copy not enough)",
            _ => "",
        };
        match self.baseline_served.cmp(&self.served) {
            Ordering::Equal => format!("{new} in both"),
            Ordering::Greater => format!("{new} instead of {old}{why}"),
            Ordering::Less => format!("{new}{why} instead of {old}"),
        }
    }
}

/// What identifies a request within a launch: block, address, warp, instruction, words and kind.
type RequestKey = (u64, u64, u32, u32, u32, OpKind);

/// The fields of a [`Shift`] that tell it from the others.
type ShiftKey = (OpKind, Served, Served, Option<Miss>);

/// A request that waits for its partner.
#[derive(Clone, Copy)]
struct Unpaired {
    nanoseconds: f64,
    /// 0 for the baseline's trace, and 1 for the run's.
    side: u8,
    served: Served,
    miss: Miss,
}

#[derive(Default)]
struct Matcher {
    /// Lanes may repeat a request. Those that wait under one key all come from one trace.
    waiting: HashMap<RequestKey, SmallVec<[Unpaired; 1]>>,
    shifts: BTreeMap<ShiftKey, (u64, f64)>,
    slower: u64,
    faster: u64,
}

impl Matcher {
    fn add(&mut self, side: u8, trace: &Trace, it: &Completed) {
        let kind = it.class.kind;
        let unpaired = Unpaired {
            nanoseconds: trace.nanoseconds(latency(it)),
            side,
            served: it.served,
            miss: it.miss,
        };
        let key = (
            it.block,
            it.address,
            it.warp,
            it.instruction,
            it.words,
            kind,
        );
        let partner = match self.waiting.entry(key) {
            Entry::Occupied(mut entry) if entry.get()[0].side != side => match entry.get().len() {
                1 => entry.remove()[0],
                _ => entry.get_mut().swap_remove(0),
            },
            entry => return entry.or_default().push(unpaired),
        };
        let [old, new] = [[unpaired, partner], [partner, unpaired]][usize::from(side)];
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

/// One trace, and how far it has been read.
struct Stream<'a> {
    batches: Batches<'a>,
    has_ended: bool,
    accesses: u64,
    /// How many of the accesses came before the current launch.
    earlier_accesses: u64,
}

impl Stream<'_> {
    fn advance(&mut self) -> Result<(), Error> {
        let launch = self.batches.launch;
        self.has_ended = !self.batches.advance()?;
        if self.batches.launch != launch {
            self.earlier_accesses = self.accesses;
        }
        Ok(())
    }

    fn position(&self) -> (bool, usize, u64) {
        (
            self.has_ended,
            self.batches.launch,
            self.accesses - self.earlier_accesses,
        )
    }
}

/// `traces` has the baseline's first. The join always reads from the trace that is behind.
pub fn join(traces: [&Trace; 2], options: &Options<'_>) -> Result<Matching, Error> {
    let stream = |trace| -> Result<_, Error> {
        let mut stream = Stream {
            batches: Trace::batches(trace, options)?,
            has_ended: false,
            accesses: 0,
            earlier_accesses: 0,
        };
        stream.advance()?;
        Ok(stream)
    };
    let mut streams = [stream(traces[0])?, stream(traces[1])?];
    let (mut matcher, mut launch) = (Matcher::default(), 0);
    while !streams.iter().all(|stream| stream.has_ended) {
        let side = streams[0].position().cmp(&streams[1].position()) == Ordering::Greater;
        let (stream, trace) = (&mut streams[usize::from(side)], traces[usize::from(side)]);
        let is_full = matcher.waiting.len() > MAX_UNPAIRED;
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
            kind,
            baseline_served,
            served,
            miss,
            count,
            change_nanoseconds: change,
        },
    );
    let shifts = largest_first(shifts.collect(), |it| it.change_nanoseconds.abs());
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
