//! Recording a run.

use std::io::{self, Write};

use cohesim_timing::{Completed, Observer, Options, Run, Simulation};
use cohesim_workloads::{Buffer, Workload};

use super::columns::{self, Legend};
use super::frames::{self, Framer};
use super::{Began, Ended, Header, Opening, ProtocolRecord, Region};
use crate::Error;

/// How many requests go in a frame, or a few more. They should stay in the processor's cache.
const BATCH: usize = 2000;

/// Makes a run, and writes its trace to `output` as it goes. After an error that is incomplete.
pub fn record(
    simulation: &Simulation<'_>,
    protocol: &ProtocolRecord,
    workload: &Workload,
    options: &Options<'_>,
    output: &mut dyn Write,
) -> Result<Run, Error> {
    let header = Header::new(workload, simulation.system(), protocol, options)?;
    let mut writer = Writer::new(header, output).map_err(Error::Unwritable)?;
    let run = match simulation.observe(workload, options, &mut writer) {
        Err(cohesim_timing::Error::Observer(cause)) => return Err(Error::Unwritable(cause)),
        run => run?,
    };
    writer.finish(&run).map_err(Error::Unwritable)?;
    Ok(run)
}

pub(super) struct Writer<'a> {
    framer: Framer<io::BufWriter<&'a mut dyn Write>>,
    batch: Vec<Completed>,
    bytes: Vec<u8>,
}

impl<'a> Writer<'a> {
    pub fn new(header: Header, output: &'a mut dyn Write) -> io::Result<Self> {
        let mut framer = Framer::new(io::BufWriter::with_capacity(1 << 17, output))?;
        let legend = Legend::default();
        framer.put_json(frames::HEADER, &Opening { header, legend })?;
        Ok(Self {
            framer,
            batch: Vec::new(),
            bytes: Vec::new(),
        })
    }

    pub fn finish(mut self, run: &Run) -> io::Result<()> {
        self.framer.put_json(frames::RUN, run)?;
        self.framer.flush()
    }

    fn put_batch(&mut self) -> io::Result<()> {
        if self.batch.is_empty() {
            return Ok(());
        }
        columns::encode(&self.batch, &mut self.bytes);
        self.batch.clear();
        self.framer.put(frames::REQUESTS, &self.bytes)
    }
}

impl Observer for Writer<'_> {
    fn buffer(&mut self, buffer: &Buffer) -> io::Result<()> {
        let region = Region {
            name: buffer.name.clone(),
            address: buffer.address,
            bytes: buffer.bytes,
            tracked: buffer.tracked,
        };
        self.framer.put_json(frames::BUFFER, &region)
    }

    fn kernel_began(&mut self, name: &str, cycle: u64) -> io::Result<()> {
        let name = name.to_owned();
        self.framer.put_json(frames::BEGAN, &Began { name, cycle })
    }

    fn requests(&mut self, requests: &[Completed]) -> io::Result<()> {
        for some in requests.chunks(BATCH) {
            self.batch.extend_from_slice(some);
            if self.batch.len() >= BATCH {
                self.put_batch()?;
            }
        }
        Ok(())
    }

    fn kernel_ended(&mut self, cycle: u64) -> io::Result<()> {
        self.put_batch()?;
        self.framer.put_json(frames::ENDED, &Ended { cycle })
    }
}
