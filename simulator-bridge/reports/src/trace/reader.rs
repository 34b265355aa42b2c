//! Reading a trace.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use cohesim_protocols::OpKind;
use cohesim_timing::{Completed, Options, Run};
use indexmap::IndexSet;

use super::columns::{self, Legend};
use super::frames::{self, Frames};
use super::{Began, Ended, Header, Opening, Region};
use crate::Error;
use crate::error::go_on;

/// A latency trace whose every checksum has been found right. Its requests stay in the file.
pub struct Trace {
    path: PathBuf,
    header: Header,
    run: Run,
    legend: Legend,
    /// In order of address.
    pub(crate) buffers: Vec<Region>,
    pub(crate) kernel_names: IndexSet<String>,
    pub(crate) launches: Vec<Launch>,
    /// That of the last frame.
    checksum: u64,
}

pub(crate) struct Launch {
    /// An index into the kernels' names.
    pub name: usize,
    pub began: u64,
    pub ended: u64,
}

impl Trace {
    /// Reads the file through, so that nothing is ever made from a part of it.
    pub fn open(path: &Path, options: &Options<'_>) -> Result<Self, Error> {
        let mut frames = Frames::open(path)?;
        if frames.next()? != frames::HEADER {
            return Err(frames.damage("the first frame is not a header"));
        }
        let Opening { header, legend } = frames.json()?;
        if !(1e-9..=1e9).contains(&header.system.gigahertz) {
            return Err(frames.damage("the header has an impossible clock"));
        } else if !header.protocol.standing.is_possible() {
            return Err(frames.damage("the header has a verdict that no check gives"));
        }
        let (mut buffers, mut launches) = (Vec::<Region>::new(), Vec::<Launch>::new());
        let (mut kernel_names, mut running) = (IndexSet::new(), None);
        let run = loop {
            go_on(options)?;
            match (frames.next()?, running) {
                (frames::BUFFER, None) => buffers.push(frames.json()?),
                (frames::BEGAN, None) => {
                    let Began { name, cycle } = frames.json()?;
                    running = Some((kernel_names.insert_full(name).0, cycle));
                }
                (frames::REQUESTS, Some(_)) => {}
                (frames::ENDED, Some((name, began))) => {
                    let Ended { cycle: ended } = frames.json()?;
                    if ended < began || launches.last().is_some_and(|it| began < it.ended) {
                        return Err(frames.damage("the kernels' times are out of order"));
                    }
                    launches.push(Launch { name, began, ended });
                    running = None;
                }
                (frames::RUN, None) => break frames.json()?,
                _ => return Err(frames.damage("no such frame can stand here")),
            }
        };
        if !header.protocol.standing.allows(&run) {
            return Err(frames.damage("the run does not match the header's verdict"));
        }
        frames.require_end()?;
        buffers.sort_by_key(|buffer| buffer.address);
        Ok(Self {
            path: path.to_owned(),
            header,
            run,
            legend,
            buffers,
            kernel_names,
            launches,
            checksum: frames.checksum,
        })
    }

    /// Its file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// How its run was made.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The figures that its run gave.
    pub fn run(&self) -> &Run {
        &self.run
    }

    pub(crate) fn nanoseconds(&self, cycles: u64) -> f64 {
        cycles as f64 / self.header.system.gigahertz
    }

    pub(crate) fn kernel_name(&self, launch: usize) -> &str {
        &self.kernel_names[self.launches[launch].name]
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

    /// Begins a pass over its requests.
    pub(crate) fn batches<'a>(&'a self, options: &Options<'a>) -> Result<Batches<'a>, Error> {
        Ok(Batches {
            trace: self,
            options: *options,
            frames: Frames::open(&self.path)?,
            count: 0,
            launch: 0,
            requests: Vec::new(),
        })
    }
}

/// One pass over a trace's requests, in order of completion.
pub(crate) struct Batches<'a> {
    trace: &'a Trace,
    options: Options<'a>,
    frames: Frames<'a>,
    count: u64,
    /// The launch that the present requests belong to.
    pub launch: usize,
    pub requests: Vec<Completed>,
}

impl Batches<'_> {
    /// Moves to the next batch, if there is one. It must not be called after the last.
    pub fn advance(&mut self) -> Result<bool, Error> {
        const CHANGED: &str = "the trace has changed since it was opened";
        let (trace, frames) = (self.trace, &mut self.frames);
        go_on(&self.options)?;
        loop {
            match frames.next()? {
                frames::REQUESTS if self.launch < trace.launches.len() => break,
                frames::ENDED => self.launch += 1,
                frames::RUN if frames.checksum == trace.checksum => {
                    let all = &trace.run.latency;
                    let kinds = [&all.load, &all.store, &all.atomic, &all.fence];
                    let claimed: u128 = kinds.iter().map(|it| u128::from(it.count)).sum();
                    return match claimed == self.count.into() {
                        true => Ok(false),
                        false => Err(frames.damage("the run has another number of requests")),
                    };
                }
                frames::RUN | frames::REQUESTS => return Err(frames.damage(CHANGED)),
                _ => {}
            }
        }
        if columns::decode(frames.plain()?, &trace.legend, &mut self.requests).is_none() {
            return Err(frames.damage("the frame that begins here holds impossible requests"));
        }
        self.count += self.requests.len() as u64;
        if let Some(counter) = self.options.requests {
            counter.fetch_add(self.requests.len() as u64, Ordering::Relaxed);
        }
        Ok(true)
    }
}
