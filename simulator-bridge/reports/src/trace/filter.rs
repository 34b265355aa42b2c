//! Choosing some of a trace's requests.

use std::ops::RangeInclusive;

use cohesim_protocols::{OpKind, nearest};
use cohesim_timing::{Completed, Options};
use itertools::Itertools;

use super::{Trace, latency};
use crate::Error;
use crate::format::printable;

/// A request must meet every field, and any entry of a list. An empty list lets all pass.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Filter {
    /// It was issued at or after this many nanoseconds.
    pub from: Option<f64>,
    /// It was issued before this many.
    pub until: Option<f64>,
    /// It took at least this many.
    pub min_latency: Option<f64>,
    /// Its GPU.
    pub gpus: Vec<u16>,
    /// The name of its buffer.
    pub buffers: Vec<String>,
    /// Its line has one of these bytes.
    pub addresses: Vec<RangeInclusive<u64>>,
    /// Its kernel's name, or the number of its launch, from 0.
    pub kernels: Vec<String>,
    /// Its kind.
    pub kinds: Vec<OpKind>,
}

/// The requests of a trace that pass a filter.
pub struct Selection<'a> {
    pub(crate) trace: &'a Trace,
    filter: Filter,
    /// Whether each is chosen.
    buffers: Vec<bool>,
    launches: Vec<bool>,
}

impl Trace {
    /// Fails if the filter names a buffer or a kernel that the trace lacks.
    pub fn select(&self, filter: Filter) -> Result<Selection<'_>, Error> {
        let buffers = self.buffers.iter().map(|it| it.name.as_str()).collect_vec();
        let launches = (0..self.launches.len()).map(|launch| self.kernel_name(launch));
        let launches = launches.collect_vec();
        if let Some((from, until)) = filter.from.zip(filter.until).filter(|it| it.0 >= it.1) {
            let cause = format!("no time lies from {from} ns until {until} ns");
            return Err(Error::Unfit(cause));
        }
        Ok(Selection {
            trace: self,
            buffers: self.chosen("buffer", &buffers, &filter.buffers, |_| None)?,
            launches: self.chosen("kernel", &launches, &filter.kernels, |it| it.parse().ok())?,
            filter,
        })
    }

    /// Every request.
    pub(crate) fn all(&self) -> Selection<'_> {
        let all = self.select(Filter::default());
        all.expect("the empty filter names nothing")
    }

    fn chosen(
        &self,
        what: &str,
        names: &[&str],
        wanted: &[String],
        number: fn(&str) -> Option<usize>,
    ) -> Result<Vec<bool>, Error> {
        let mut chosen = vec![wanted.is_empty(); names.len()];
        for name in wanted {
            let mut found = names.iter().positions(|it| it == name).collect_vec();
            if found.is_empty() {
                found.extend(number(name).filter(|&it| it < names.len()));
            }
            if found.is_empty() {
                let fix = match nearest(name, names.iter().copied()) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None if names.is_empty() => "it names none".to_owned(),
                    None => format!("it has {}", names.iter().unique().take(12).join(", ")),
                };
                let cause = format!("{} has no {what} `{name}`; {fix}", self.path().display());
                return Err(Error::Unfit(printable(&cause)));
            }
            found.into_iter().for_each(|index| chosen[index] = true);
        }
        Ok(chosen)
    }
}

impl Selection<'_> {
    fn admits(&self, request: &Completed) -> bool {
        let (trace, filter) = (self.trace, &self.filter);
        let issued = || trace.nanoseconds(request.issued);
        let in_line = |range: &RangeInclusive<u64>| {
            let below = range.start().saturating_sub(request.address);
            request.class.kind != OpKind::Fence
                && request.address <= *range.end()
                && below < trace.header().system.line_bytes
        };
        filter.from.is_none_or(|from| from <= issued())
            && filter.until.is_none_or(|until| issued() < until)
            && (filter.min_latency).is_none_or(|it| it <= trace.nanoseconds(latency(request)))
            && (filter.gpus.is_empty() || filter.gpus.contains(&request.gpu))
            && (filter.kinds.is_empty() || filter.kinds.contains(&request.class.kind))
            && (filter.addresses.is_empty() || filter.addresses.iter().any(in_line))
            && (filter.buffers.is_empty()
                || trace.buffer_of(request).is_some_and(|it| self.buffers[it]))
    }

    /// Whether a request of this launch is chosen.
    pub(crate) fn has(&self, launch: usize, request: &Completed) -> bool {
        self.launches[launch] && self.admits(request)
    }

    /// Gives `visit` some requests at a time, with the number of their launch.
    pub(crate) fn each(
        &self,
        options: &Options<'_>,
        visit: &mut impl FnMut(usize, &[Completed]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut batches = self.trace.batches(options)?;
        while batches.advance()? {
            if self.launches[batches.launch] {
                batches.requests.retain(|request| self.admits(request));
                visit(batches.launch, &batches.requests)?;
            }
        }
        Ok(())
    }
}
