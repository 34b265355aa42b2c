//! The lines that cost the most, and how each is shared.

use std::collections::BTreeMap;

use cohesim_protocols::OpKind;
use cohesim_timing::{Completed, Options};
use foldhash::HashMap;
use itertools::Itertools;
use serde::Serialize;

use crate::format::{counted, key};
use crate::trace::latency;
use crate::{Error, Selection};

/// How many lines are followed. This many fill a table of 136 MiB.
pub const MOST_LINES: usize = 7 << 20;
const WORST: usize = 5;

/// The summed latency of each line, in cycles.
#[derive(Default)]
pub struct Costs {
    cycles: HashMap<u64, u64>,
    has_left_out: bool,
}

impl Costs {
    pub fn add(&mut self, address: u64, cycles: u64) {
        if self.cycles.len() < MOST_LINES {
            *self.cycles.entry(address).or_default() += cycles;
        } else if let Some(sum) = self.cycles.get_mut(&address) {
            *sum += cycles;
        } else {
            self.has_left_out = true;
        }
    }

    pub fn is_whole(&self) -> bool {
        !self.has_left_out
    }

    /// Nothing if the line may have been left out.
    pub fn of(&self, address: u64) -> Option<u64> {
        let cycles = self.cycles.get(&address).copied();
        cycles.or(self.is_whole().then_some(0))
    }

    /// The addresses with the highest scores above zero.
    pub fn worst(&self, score: impl Fn(u64, u64) -> Option<f64>) -> Vec<u64> {
        let scored = self.cycles.iter().filter_map(|(&address, &cycles)| {
            Some((score(address, cycles).filter(|&it| it > 0.0)?, address))
        });
        let worst = scored.k_smallest_by(WORST, |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        worst.map(|it| it.1).collect()
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Line {
    pub address: u64,
    pub buffer: Option<String>,
    pub requests: u64,
    /// Their summed latency.
    pub nanoseconds: f64,
    /// The same in the baseline of a difference.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline_nanoseconds: Option<f64>,
    pub pattern: Pattern,
    /// These two count CUs.
    pub readers: u64,
    pub writers: u64,
    pub gpus: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Pattern {
    /// One CU uses it.
    #[default]
    Private,
    /// Several read it, and none writes.
    ReadOnly,
    /// It is written, but no CU touches a word that another writes.
    FalseSharing,
    /// A word that has atomics passes between CUs.
    Synchronisation,
    /// One CU writes what others read.
    ProducerConsumer,
    /// Several write, and use each other's words.
    ManyWriters,
}

impl Line {
    /// Such as `false sharing: 4 CUs read and 4 write, on 2 GPUs`.
    pub fn sharing(&self) -> String {
        let name = match self.pattern {
            Pattern::ReadOnly => "read-only".to_owned(),
            Pattern::ProducerConsumer => "producer-consumer".to_owned(),
            pattern => key(pattern).replace('_', " "),
        };
        let users = [(self.readers, "reader"), (self.writers, "writer")].into_iter();
        let users = users.filter(|it| it.0 > 0).map(|it| counted(it.0, it.1));
        match self.pattern {
            Pattern::Private => "private to one CU".to_owned(),
            _ => format!(
                "{name}, {} on {}",
                users.format(" and "),
                counted(self.gpus, "GPU")
            ),
        }
    }
}

/// The words that one CU has touched.
#[derive(Clone, Copy, Default)]
struct Use {
    read: u32,
    written: u32,
    atomic: u32,
}

#[derive(Default)]
struct Sharing {
    /// By GPU and CU.
    users: BTreeMap<(u16, u16), Use>,
    buffer: Option<usize>,
    requests: u64,
    cycles: u64,
}

impl Sharing {
    fn add_user(&mut self, request: &Completed) {
        let (kind, words) = (request.class.kind, |is: bool| u32::from(is) * request.words);
        let user = self.users.entry((request.gpu, request.cu)).or_default();
        user.read |= words(kind.reads());
        user.written |= words(kind.writes());
        user.atomic |= words(kind == OpKind::Atomic);
    }

    fn count(&self, words: fn(&Use) -> u32) -> u64 {
        self.users.values().filter(|it| words(it) != 0).count() as u64
    }

    fn pattern(&self) -> Pattern {
        let (mut touched, mut shared, mut all) = (0, 0, Use::default());
        for user in self.users.values() {
            shared |= touched & (user.read | user.written);
            touched |= user.read | user.written;
            (all.written, all.atomic) = (all.written | user.written, all.atomic | user.atomic);
        }
        match self.count(|it| it.written) {
            _ if self.users.len() < 2 => Pattern::Private,
            0 => Pattern::ReadOnly,
            _ if shared & all.written == 0 => Pattern::FalseSharing,
            _ if shared & all.atomic != 0 => Pattern::Synchronisation,
            1 => Pattern::ProducerConsumer,
            _ => Pattern::ManyWriters,
        }
    }
}

/// Reads the requests again for these few lines, which is cheaper than knowing the users of all.
/// The cost is that of the chosen requests, but the users are those of the whole run.
pub fn describe(
    selection: &Selection<'_>,
    addresses: &[u64],
    options: &Options<'_>,
) -> Result<Vec<Line>, Error> {
    let trace = selection.trace;
    let mut lines = addresses.iter().map(|_| Sharing::default()).collect_vec();
    trace.all().each(options, &mut |launch, requests| {
        for request in requests.iter().filter(|it| it.class.kind != OpKind::Fence) {
            if let Some(index) = addresses.iter().position(|&it| it == request.address) {
                let line = &mut lines[index];
                line.add_user(request);
                if selection.has(launch, request) {
                    line.requests += 1;
                    line.cycles += latency(request);
                    line.buffer = line.buffer.or(trace.buffer_of(request));
                }
            }
        }
        Ok(())
    })?;
    let line = |(&address, sharing): (&u64, Sharing)| Line {
        address,
        buffer: sharing.buffer.map(|it| trace.buffers[it].name.clone()),
        requests: sharing.requests,
        nanoseconds: trace.nanoseconds(sharing.cycles),
        baseline_nanoseconds: None,
        pattern: sharing.pattern(),
        readers: sharing.count(|it| it.read),
        writers: sharing.count(|it| it.written),
        gpus: sharing.users.keys().map(|it| it.0).dedup().count() as u64,
    };
    Ok(addresses.iter().zip(lines).map(line).collect())
}
