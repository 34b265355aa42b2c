//! Filtering the requests of a trace.

use std::ops::RangeInclusive;

use cohesim_protocols::OpKind;
use cohesim_text::name::{nearest, printable};
use cohesim_timing::{Completed, Options};
use itertools::Itertools;

use super::columns::latency;
use super::reader::Trace;
use crate::error::Error;

/// A request must meet every field, and any entry of a list. An empty list lets all requests pass.
#[derive(Default, PartialEq)]
pub struct Filter {
    /// The request was issued at or after this many nanoseconds.
    pub from: Option<f64>,
    /// The request was issued before this many nanoseconds.
    pub until: Option<f64>,
    /// The request took at least this many nanoseconds.
    pub min_latency: Option<f64>,
    /// The GPU that issued the request.
    pub gpus: Vec<u16>,
    /// The name of the request's buffer.
    pub buffers: Vec<String>,
    /// The request's cache line has one of these bytes.
    pub addresses: Vec<RangeInclusive<u64>>,
    /// The name of the request's kernel, or the number of its launch, from 0.
    pub kernels: Vec<String>,
    /// The request's kind of operation.
    pub kinds: Vec<OpKind>,
}

/// The requests of a trace that pass a filter.
pub struct Selection<'a> {
    pub(crate) trace: &'a Trace,
    filter: Filter,
    /// For each buffer of the trace, whether it is selected.
    buffers: Vec<bool>,
    /// For each launch of the trace, whether it is selected.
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
            return Err(Error::Invalid(cause));
        }
        Ok(Selection {
            trace: self,
            buffers: self.resolve("buffer", &buffers, &filter.buffers, |_| None)?,
            launches: self.resolve("kernel", &launches, &filter.kernels, |it| it.parse().ok())?,
            filter,
        })
    }

    pub(crate) fn select_all(&self) -> Selection<'_> {
        let all = self.select(Filter::default());
        all.expect("the empty filter names nothing")
    }

    /// For each of `names`, whether it is `wanted`, by its name or by the index that `number` reads.
    fn resolve(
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
                return Err(Error::Invalid(printable(&cause)));
            }
            found.into_iter().for_each(|index| chosen[index] = true);
        }
        Ok(chosen)
    }
}

type BatchVisitor<'a> = dyn FnMut(usize, &[Completed]) -> Result<(), Error> + 'a;

impl Selection<'_> {
    /// Whether there is no filter.
    pub(crate) fn is_whole(&self) -> bool {
        self.filter == Filter::default()
    }

    fn passes_filter(&self, request: &Completed) -> bool {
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

    /// Whether a request of this launch is selected.
    pub(crate) fn contains(&self, launch: usize, request: &Completed) -> bool {
        self.launches[launch] && self.passes_filter(request)
    }

    /// Gives `visit` the selected requests of each batch, with the number of their launch.
    pub(crate) fn for_each_batch(
        &self,
        options: &Options<'_>,
        visit: &mut BatchVisitor<'_>,
    ) -> Result<(), Error> {
        let mut batches = self.trace.batches(options)?;
        while batches.advance()? {
            if self.launches[batches.launch] {
                batches
                    .requests
                    .retain(|request| self.passes_filter(request));
                visit(batches.launch, &batches.requests)?;
            }
        }
        Ok(())
    }
}
