//! Reading a trace: one pass to verify it and index its launches, and then streaming passes over its
//! requests.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use cohesim_protocols::OpKind;
use cohesim_timing::{Completed, Options, Run, WarpSpan};
use indexmap::IndexSet;

use super::columns::{self, Legend};
use super::frames::{self, FrameReader};
use super::header::Header;
use super::records::{BufferFrame, HeaderFrame, KernelEnd, KernelStart};
use crate::error::{Error, check_interrupt};
use crate::prose::Prose;

/// A latency trace whose checksums have all been verified. Its requests stay in the file.
pub struct Trace {
    path: PathBuf,
    header: Header,
    run: Run,
    legend: Legend,
    /// The workload's buffers, sorted by address.
    pub(crate) buffers: Vec<BufferFrame>,
    /// The source lines that made the requests, if the workload executes code.
    pub(crate) sources: Vec<String>,
    pub(crate) kernel_names: IndexSet<String>,
    pub(crate) launches: Vec<Launch>,
    /// The checksum of the last frame, which shows whether the file has changed since.
    checksum: u64,
}

pub(crate) struct Launch {
    /// An index into the trace's kernel names.
    pub kernel: usize,
    pub start: u64,
    pub end: u64,
    /// When its warps ran. A kernel with no blocks has none, and nor has any in version 1.
    pub span: Option<WarpSpan>,
}

impl Trace {
    /// Verifies the whole file, so that no report is ever made from a part of a trace.
    pub fn open(path: &Path, options: &Options<'_>) -> Result<Self, Error> {
        let mut frames = FrameReader::open(path)?;
        if frames.next()? != frames::HEADER {
            return Err(frames.corrupt("the first frame is not a header"));
        }
        let HeaderFrame { header, mut legend } = frames.json()?;
        legend.has_dependences = frames.version >= 2;
        if !(1e-9..=1e9).contains(&header.system.gigahertz) {
            return Err(frames.corrupt("the header has an impossible clock"));
        } else if !header.protocol.status.is_possible() {
            return Err(frames.corrupt("the header has a verdict that no check gives"));
        }
        let (mut buffers, mut launches) = (Vec::<BufferFrame>::new(), Vec::<Launch>::new());
        let (mut kernel_names, mut running, mut sources) = (IndexSet::new(), None, Vec::new());
        let mut span = None::<WarpSpan>;
        let mut run: Run = loop {
            check_interrupt(options)?;
            match (frames.next()?, running) {
                (frames::BUFFER, None) => buffers.push(frames.json()?),
                (frames::SOURCES, None) => sources = frames.json()?,
                (frames::KERNEL_START, None) => {
                    let KernelStart { name, cycle } = frames.json()?;
                    running = Some((kernel_names.insert_full(name).0, cycle));
                }
                (frames::REQUESTS, Some(_)) if span.is_none() => {}
                (frames::WARP_SPAN, Some(_)) => span = Some(frames.json()?),
                (frames::KERNEL_END, Some((kernel, start))) => {
                    let KernelEnd { cycle: end } = frames.json()?;
                    let span = span.take();
                    if end < start
                        || launches.last().is_some_and(|it| start < it.end)
                        || span.is_some_and(|it| ![start, it.start, it.end, end].is_sorted())
                    {
                        return Err(frames.corrupt("the kernels' times are out of order"));
                    }
                    launches.push(Launch {
                        kernel,
                        start,
                        end,
                        span,
                    });
                    running = None;
                }
                (frames::RUN, None) => break frames.json()?,
                _ => return Err(frames.corrupt("no such frame can stand here")),
            }
        };
        if !header.protocol.status.agrees_with(&run) {
            return Err(frames.corrupt("the run does not match the header's verdict"));
        }
        frames.require_end()?;
        // Version 1 has these only in its header and its buffers.
        let (design, protocol) = (&mut run.design, &header.protocol);
        (design.promises, design.issue) = (Some(protocol.status.promises), Some(protocol.issue));
        design.protocol_parameters.clone_from(&protocol.parameters);
        run.acts_on_values |= !legend.has_dependences && buffers.iter().any(|it| it.tracked);
        buffers.sort_by_key(|buffer| buffer.address);
        Ok(Self {
            path: path.to_owned(),
            header,
            run,
            legend,
            buffers,
            sources,
            kernel_names,
            launches,
            checksum: frames.checksum,
        })
    }

    /// The trace's file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// How the run was made.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The figures that the run gave.
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// Whether the requests say what they waited for, which those of version 1 do not.
    pub fn has_dependences(&self) -> bool {
        self.legend.has_dependences
    }

    /// How `other` is the trace of another workload, if it is.
    pub(crate) fn workload_mismatch(&self, other: &Self) -> Option<Prose> {
        self.header.workload.mismatch(&other.header.workload)
    }

    pub(crate) fn nanoseconds(&self, cycles: u64) -> f64 {
        cycles as f64 / self.header.system.gigahertz
    }

    pub(crate) fn kernel_name(&self, launch: usize) -> &str {
        &self.kernel_names[self.launches[launch].kernel]
    }

    pub(crate) fn source_of(&self, request: &Completed) -> Option<&str> {
        let index = (request.source as usize).checked_sub(1)?;
        self.sources.get(index).map(String::as_str)
    }

    /// The index of the buffer that has a byte of the request's first word.
    pub(crate) fn buffer_of(&self, request: &Completed) -> Option<usize> {
        if request.class.kind == OpKind::Fence {
            return None;
        }
        let word = request.address + 4 * u64::from(request.words.trailing_zeros());
        let index = self.buffers.partition_point(|it| it.address < word + 4);
        let buffer = &self.buffers[index.checked_sub(1)?];
        (word < buffer.address.saturating_add(buffer.bytes)).then(|| index - 1)
    }

    /// Replaces `requests` by those of the current frame.
    pub(super) fn decode(
        &self,
        frames: &mut FrameReader<'_>,
        requests: &mut Vec<Completed>,
    ) -> Result<(), Error> {
        let decoded = columns::decode(frames.payload()?, &self.legend, requests);
        decoded
            .ok_or_else(|| frames.corrupt("the frame that begins here holds impossible requests"))
    }

    /// Begins a pass over the trace's requests.
    pub fn batches<'a>(&'a self, options: &Options<'a>) -> Result<Batches<'a>, Error> {
        Ok(Batches {
            trace: self,
            options: *options,
            frames: FrameReader::open(&self.path)?,
            count: 0,
            launch: 0,
            requests: Vec::new(),
        })
    }
}

/// One pass over a trace's requests, in order of completion.
pub struct Batches<'a> {
    trace: &'a Trace,
    options: Options<'a>,
    frames: FrameReader<'a>,
    /// How many requests have been read so far.
    count: u64,
    /// The launch that the current batch belongs to.
    pub launch: usize,
    /// The current batch.
    pub requests: Vec<Completed>,
}

impl Batches<'_> {
    /// Moves to the next batch, and gives whether there is one. It must not be called after a `false`.
    pub fn advance(&mut self) -> Result<bool, Error> {
        const CHANGED: &str = "the trace has changed since it was opened";
        let (trace, frames) = (self.trace, &mut self.frames);
        check_interrupt(&self.options)?;
        loop {
            match frames.next()? {
                frames::REQUESTS if self.launch < trace.launches.len() => break,
                frames::KERNEL_END => self.launch += 1,
                frames::RUN if frames.checksum == trace.checksum => {
                    let all = &trace.run.latency;
                    let kinds = [&all.load, &all.store, &all.atomic, &all.fence];
                    let claimed: u128 = kinds.iter().map(|it| u128::from(it.count)).sum();
                    return match claimed == self.count.into() {
                        true => Ok(false),
                        false => Err(frames.corrupt("the run has another number of requests")),
                    };
                }
                frames::RUN | frames::REQUESTS => return Err(frames.corrupt(CHANGED)),
                _ => {}
            }
        }
        trace.decode(frames, &mut self.requests)?;
        self.count += self.requests.len() as u64;
        if let Some(counter) = self.options.requests {
            counter.fetch_add(self.requests.len() as u64, Ordering::Relaxed);
        }
        Ok(true)
    }
}
