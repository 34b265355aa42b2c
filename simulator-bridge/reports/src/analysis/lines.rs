//! Hot cache lines, and the classification of their sharing patterns.

use cohesim_protocols::OpKind;
use cohesim_text::number::counted;
use cohesim_timing::{Completed, Options};
use foldhash::HashMap;
use itertools::Itertools;
use serde::Serialize;

use crate::error::Error;
use crate::trace::columns::latency;
use crate::trace::filter::Selection;

/// The most cache lines whose latency is summed. This many fill a table of 136 MiB.
pub const MAX_LINES: usize = 7 << 20;
/// How many of the costliest lines are reported.
const WORST_LINES: usize = 5;

/// The summed latency of each line, in cycles.
#[derive(Default)]
pub struct LineLatencies {
    cycles: HashMap<u64, u64>,
    has_overflowed: bool,
}

impl LineLatencies {
    pub fn add(&mut self, address: u64, cycles: u64) {
        if self.cycles.len() < MAX_LINES {
            *self.cycles.entry(address).or_default() += cycles;
        } else if let Some(sum) = self.cycles.get_mut(&address) {
            *sum += cycles;
        } else {
            self.has_overflowed = true;
        }
    }

    pub fn is_complete(&self) -> bool {
        !self.has_overflowed
    }

    /// Gives `None` if the line may have been touched after the table was full.
    pub fn cycles(&self, address: u64) -> Option<u64> {
        let cycles = self.cycles.get(&address).copied();
        cycles.or(self.is_complete().then_some(0))
    }

    /// The addresses with the highest positive scores. `score` takes an address and its cycles.
    pub fn worst(&self, score: &dyn Fn(u64, u64) -> Option<f64>) -> Vec<u64> {
        let scored = self.cycles.iter().filter_map(|(&address, &cycles)| {
            Some((score(address, cycles).filter(|&it| it > 0.0)?, address))
        });
        let worst =
            scored.k_smallest_by(WORST_LINES, |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        worst.map(|it| it.1).collect()
    }
}

/// The cost of one cache line, and how it is shared.
#[derive(Serialize)]
pub struct LineProfile {
    pub address: u64,
    pub buffer: Option<String>,
    pub requests: u64,
    /// The summed latency of those requests.
    pub nanoseconds: f64,
    /// The line's summed latency in the baseline, if the profile is part of a difference.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline_nanoseconds: Option<f64>,
    pub pattern: SharingPattern,
    /// Readers and writers are counted in CUs.
    pub readers: u64,
    pub writers: u64,
    pub gpus: u64,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SharingPattern {
    /// Only one CU uses the line.
    Private,
    /// Several CUs read the line, and none writes.
    ReadOnly,
    /// The line is written, but no CU touches a word that another writes.
    FalseSharing,
    /// A word that has atomics passes between CUs.
    Synchronisation,
    /// One CU writes what others read.
    ProducerConsumer,
    /// Several CUs write, and use each other's words.
    ManyWriters,
}

impl LineProfile {
    /// The pattern and its users, such as `false sharing, 4 readers and 4 writers on 2 GPUs`.
    pub fn describe_sharing(&self) -> String {
        let name = match self.pattern {
            SharingPattern::Private => return "private to one CU".to_owned(),
            SharingPattern::ReadOnly => "read-only",
            SharingPattern::FalseSharing => "false sharing",
            SharingPattern::Synchronisation => "synchronisation",
            SharingPattern::ProducerConsumer => "producer-consumer",
            SharingPattern::ManyWriters => "many writers",
        };
        let users = [(self.readers, "reader"), (self.writers, "writer")].into_iter();
        let mut users = users.filter(|it| it.0 > 0).map(|it| counted(it.0, it.1));
        let gpus = counted(self.gpus, "GPU");
        format!("{name}, {} on {gpus}", users.join(" and "))
    }
}

/// The words of a line that one CU has touched, with a bit for each word.
#[derive(Clone, Copy, Default)]
struct WordMasks {
    read: u32,
    written: u32,
    atomic: u32,
}

#[derive(Default)]
struct LineAccesses {
    /// The key is a GPU and a CU within it.
    users: HashMap<(u16, u16), WordMasks>,
    buffer: Option<usize>,
    requests: u64,
    cycles: u64,
}

impl LineAccesses {
    fn add_user(&mut self, request: &Completed) {
        let (kind, words) = (request.class.kind, |is: bool| u32::from(is) * request.words);
        let user = self.users.entry((request.gpu, request.cu)).or_default();
        user.read |= words(kind.reads());
        user.written |= words(kind.writes());
        user.atomic |= words(kind == OpKind::Atomic);
    }

    fn count(&self, words: fn(&WordMasks) -> u32) -> u64 {
        self.users.values().filter(|it| words(it) != 0).count() as u64
    }

    fn pattern(&self) -> SharingPattern {
        let (mut touched, mut shared, mut all) = (0, 0, WordMasks::default());
        for user in self.users.values() {
            shared |= touched & (user.read | user.written);
            touched |= user.read | user.written;
            (all.written, all.atomic) = (all.written | user.written, all.atomic | user.atomic);
        }
        match self.count(|it| it.written) {
            _ if self.users.len() < 2 => SharingPattern::Private,
            0 => SharingPattern::ReadOnly,
            _ if shared & all.written == 0 => SharingPattern::FalseSharing,
            _ if shared & all.atomic != 0 => SharingPattern::Synchronisation,
            1 => SharingPattern::ProducerConsumer,
            _ => SharingPattern::ManyWriters,
        }
    }
}

/// Profiles a few lines in a second pass over the trace, which is cheaper than tracking the users of
/// every line in the first. A line's cost counts the selected requests, but its users count them all.
pub fn profile(
    selection: &Selection<'_>,
    addresses: &[u64],
    options: &Options<'_>,
) -> Result<Vec<LineProfile>, Error> {
    let trace = selection.trace;
    let mut lines = addresses
        .iter()
        .map(|_| LineAccesses::default())
        .collect_vec();
    trace
        .select_all()
        .for_each_batch(options, &mut |launch, requests| {
            for request in requests.iter().filter(|it| it.class.kind != OpKind::Fence) {
                if let Some(index) = addresses.iter().position(|&it| it == request.address) {
                    let line = &mut lines[index];
                    line.add_user(request);
                    if selection.contains(launch, request) {
                        line.requests += 1;
                        line.cycles += latency(request);
                        line.buffer = line.buffer.or(trace.buffer_of(request));
                    }
                }
            }
            Ok(())
        })?;
    let line = |(&address, accesses): (&u64, LineAccesses)| LineProfile {
        address,
        buffer: accesses.buffer.map(|it| trace.buffers[it].name.clone()),
        requests: accesses.requests,
        nanoseconds: trace.nanoseconds(accesses.cycles),
        baseline_nanoseconds: None,
        pattern: accesses.pattern(),
        readers: accesses.count(|it| it.read),
        writers: accesses.count(|it| it.written),
        gpus: accesses.users.keys().map(|it| it.0).unique().count() as u64,
    };
    Ok(addresses.iter().zip(lines).map(line).collect())
}
