//! Random access to a trace's requests, by their positions in the order of completion.

use std::ops::Range;

use cohesim_timing::{Completed, Options};

use super::columns;
use super::frames::{self, Bookmark, FrameReader};
use super::reader::Trace;
use crate::error::{Error, check_interrupt};

/// How many decoded batches are kept. A walk that follows hand-offs may cross a boundary to and fro.
const CACHED_BATCHES: usize = 4;

pub(crate) struct RequestIndex<'a> {
    trace: &'a Trace,
    options: Options<'a>,
    frames: FrameReader<'a>,
    /// For each batch, the position of its first request and the place of its frame.
    batches: Vec<(u64, Bookmark)>,
    /// The positions of each launch's requests.
    pub launches: Vec<Range<u64>>,
    /// The batches that were decoded last, each with its number, the latest at the end.
    cache: Vec<(usize, Vec<Completed>)>,
}

impl<'a> RequestIndex<'a> {
    pub fn new(trace: &'a Trace, options: &Options<'a>) -> Result<Self, Error> {
        let mut frames = FrameReader::open(trace.path())?;
        let (mut batches, mut launches, mut positions) = (Vec::new(), Vec::new(), 0..0);
        while launches.len() < trace.launches.len() {
            check_interrupt(options)?;
            let bookmark = frames.bookmark();
            match frames.next()? {
                frames::REQUESTS => {
                    batches.push((positions.end, bookmark));
                    positions.end += columns::count(frames.payload()?);
                }
                frames::KERNEL_END => {
                    launches.push(positions.clone());
                    positions.start = positions.end;
                }
                _ => {}
            }
        }
        Ok(Self {
            trace,
            options: *options,
            frames,
            batches,
            launches,
            cache: Vec::new(),
        })
    }

    /// The request at a position that lies in one of [`Self::launches`].
    pub fn get(&mut self, position: u64) -> Result<Completed, Error> {
        let number = self.batches.partition_point(|it| it.0 <= position) - 1;
        let (first, bookmark) = self.batches[number];
        let slot = match self.cache.iter().position(|it| it.0 == number) {
            Some(slot) => slot,
            None => {
                check_interrupt(&self.options)?;
                let mut requests = match self.cache.len() {
                    CACHED_BATCHES => self.cache.remove(0).1,
                    _ => Vec::new(),
                };
                self.frames.return_to(bookmark)?;
                self.frames.next()?;
                self.trace.decode(&mut self.frames, &mut requests)?;
                self.cache.push((number, requests));
                self.cache.len() - 1
            }
        };
        let request = self.cache[slot].1.get((position - first) as usize).copied();
        request.ok_or_else(|| self.corrupt("the trace has changed since it was opened"))
    }

    /// The error for a fault in the batch that was read last.
    pub fn corrupt(&self, cause: &str) -> Error {
        self.frames.corrupt(cause)
    }
}
