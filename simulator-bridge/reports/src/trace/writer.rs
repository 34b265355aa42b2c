//! Writing a trace as a stream, while its run goes on.

use std::io::{self, Write};

use cohesim_timing::{Completed, Observer, Run, WarpSpan};
use cohesim_workloads::Buffer;

use super::columns::{Encoder, Legend};
use super::frames::{self, FrameWriter};
use super::header::Header;
use super::records::{BufferFrame, HeaderFrame, KernelEnd, KernelStart};

/// A frame is written once it has this many requests, so that it stays in the processor's cache.
const BATCH_REQUESTS: usize = 2000;

/// The observer of a run that writes its trace. The trace is complete only after [`Self::finish`].
pub struct TraceWriter<'a> {
    frames: FrameWriter<io::BufWriter<&'a mut dyn Write>>,
    batch: Encoder,
}

impl<'a> TraceWriter<'a> {
    /// Begins a trace by writing its header.
    pub fn new(header: Header, output: &'a mut dyn Write) -> io::Result<Self> {
        let mut frames = FrameWriter::new(io::BufWriter::with_capacity(1 << 17, output))?;
        let legend = Legend::default();
        frames.write_json(frames::HEADER, &HeaderFrame { header, legend })?;
        Ok(Self {
            frames,
            batch: Encoder::default(),
        })
    }

    /// Ends the trace with the figures of its run.
    pub fn finish(mut self, run: &Run) -> io::Result<()> {
        self.frames.write_json(frames::RUN, run)?;
        self.frames.flush()
    }

    fn write_batch(&mut self) -> io::Result<()> {
        if self.batch.len() == 0 {
            return Ok(());
        }
        self.frames.write(frames::REQUESTS, self.batch.finish())
    }
}

impl Observer for TraceWriter<'_> {
    fn buffer(&mut self, buffer: &Buffer) -> io::Result<()> {
        let record = BufferFrame {
            name: buffer.name.clone(),
            address: buffer.address,
            bytes: buffer.bytes,
            tracked: buffer.tracked,
        };
        self.frames.write_json(frames::BUFFER, &record)
    }

    fn sources(&mut self, lines: &[String]) -> io::Result<()> {
        self.frames.write_json(frames::SOURCES, &lines)
    }

    fn kernel_began(&mut self, name: &str, cycle: u64) -> io::Result<()> {
        let name = name.to_owned();
        self.frames
            .write_json(frames::KERNEL_START, &KernelStart { name, cycle })
    }

    fn requests(&mut self, requests: &[Completed]) -> io::Result<()> {
        for chunk in requests.chunks(BATCH_REQUESTS) {
            self.batch.extend(chunk);
            if self.batch.len() >= BATCH_REQUESTS {
                self.write_batch()?;
            }
        }
        Ok(())
    }

    fn warps_ended(&mut self, span: &WarpSpan) -> io::Result<()> {
        self.write_batch()?;
        self.frames.write_json(frames::WARP_SPAN, span)
    }

    fn kernel_ended(&mut self, cycle: u64) -> io::Result<()> {
        self.write_batch()?;
        self.frames
            .write_json(frames::KERNEL_END, &KernelEnd { cycle })
    }
}
