//! Making a trace's run again, from its header alone.

use std::{fmt, io};

use cohesim_protocols::{Protocol, Source};
use cohesim_timing::{Completed, Observer, Options, Run, Simulation, System};
use cohesim_workloads::{Buffer, Workload};
use serde::Serialize;
use serde_json::Value;

use super::{Batches, Trace, WorkloadRecord};
use crate::format::grouped;
use crate::{Error, Summary};

/// What a trace's header describes.
#[non_exhaustive]
pub struct Rebuilt {
    /// From the source in the trace.
    pub protocol: Protocol,
    /// From the source in the trace.
    pub system: System,
    /// Found by its name or path, with the parameters in the trace.
    pub workload: Workload,
}

/// A run that was made again, and how it agrees with its trace. It displays as text.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Repetition {
    /// Whether every request and every simulated figure is the same.
    pub identical: bool,
    /// How many requests and fences, from the first, are the same in every field.
    pub same_requests: u64,
    /// The fields of the run that differ.
    pub different_figures: Vec<String>,
    /// The new run.
    pub run: Run,
}

impl Trace {
    /// Fails if the workload is a file that is gone or has changed.
    pub fn rebuild(&self, options: &Options<'_>) -> Result<Rebuilt, Error> {
        let header = self.header();
        let unfit = |cause: &dyn fmt::Display| {
            let path = self.path().display();
            Error::Unfit(format!("the run of {path} cannot be repeated: {cause}"))
        };
        let mut workload = Workload::find(&header.workload.name).map_err(|it| unfit(&it))?;
        for (key, value) in &header.workload.parameters {
            workload.set(key, value).map_err(|it| unfit(&it))?;
        }
        let now = WorkloadRecord::new(&workload, options)?;
        if now.content != header.workload.content {
            return Err(unfit(&now.changed_content()));
        }
        let source = Source::from_text("recorded.coh", &header.protocol.source);
        let compiled = source.and_then(|source| source.compile(&[]));
        let system = System::from_text(&header.system.name, &header.system.source);
        Ok(Rebuilt {
            protocol: compiled.map_err(|it| unfit(&it))?.protocol,
            system: system.map_err(|it| unfit(&it))?,
            workload,
        })
    }

    /// Runs what [`Trace::rebuild`] gave, and holds it to the trace request by request.
    pub fn repeat(
        &self,
        simulation: &Simulation<'_>,
        workload: &Workload,
        options: &Options<'_>,
    ) -> Result<Repetition, Error> {
        let (mut running, mut reading) = (*options, *options);
        (running.audit, reading.requests) = (self.header().audit, None);
        let mut follower = Follower {
            recorded: self.batches(&reading)?,
            position: 0,
            same: 0,
            has_parted: false,
            fault: None,
        };
        let run = simulation.observe(workload, &running, &mut follower);
        if let Some(fault) = follower.fault {
            return Err(fault);
        }
        let run = run?;
        let different_figures = different_figures(self.run(), &run);
        Ok(Repetition {
            // Among the figures are the counts, so the trace has no requests left over.
            identical: !follower.has_parted && different_figures.is_empty(),
            same_requests: follower.same,
            different_figures,
            run,
        })
    }
}

/// A figure that a later version has added is no difference.
fn different_figures(recorded: &Run, repeated: &Run) -> Vec<String> {
    /// These tell of the simulator, or of where the protocol's files lay.
    const UNSIMULATED: [&str; 3] = ["seconds", "peak_objects", "unchecked_handlers"];
    let [recorded, repeated] = [recorded, repeated].map(|run| serde_json::json!(run));
    let fields = recorded.as_object().into_iter().flatten();
    let differs = |(key, value): &(&String, &Value)| {
        !UNSIMULATED.contains(&key.as_str()) && repeated[key] != **value
    };
    fields.filter(differs).map(|it| it.0.clone()).collect()
}

struct Follower<'a> {
    recorded: Batches<'a>,
    /// In the present batch.
    position: usize,
    same: u64,
    has_parted: bool,
    fault: Option<Error>,
}

impl Follower<'_> {
    fn is_next(&mut self, request: &Completed) -> Result<bool, Error> {
        while self.position == self.recorded.requests.len() {
            if !self.recorded.advance()? {
                return Ok(false);
            }
            self.position = 0;
        }
        self.position += 1;
        Ok(self.recorded.requests[self.position - 1] == *request)
    }
}

impl Observer for Follower<'_> {
    fn buffer(&mut self, _: &Buffer) -> io::Result<()> {
        Ok(())
    }

    fn kernel_began(&mut self, _: &str, _: u64) -> io::Result<()> {
        Ok(())
    }

    fn requests(&mut self, requests: &[Completed]) -> io::Result<()> {
        for request in requests {
            match (!self.has_parted).then(|| self.is_next(request)) {
                Some(Ok(true)) => self.same += 1,
                Some(Ok(false)) | None => self.has_parted = true,
                Some(Err(fault)) => {
                    self.fault = Some(fault);
                    return Err(io::ErrorKind::InvalidData.into());
                }
            }
        }
        Ok(())
    }

    fn kernel_ended(&mut self, _: u64) -> io::Result<()> {
        Ok(())
    }
}

impl fmt::Display for Repetition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let same = grouped(self.same_requests);
        writeln!(f, "{}", Summary(&self.run))?;
        if self.identical {
            return writeln!(
                f,
                "identical: all {same} requests and fences, and every figure"
            );
        }
        write!(f, "different: the first {same} requests and fences agree")?;
        match &self.different_figures[..] {
            [] => writeln!(f),
            figures => writeln!(f, ", and these figures do not: {}", figures.join(", ")),
        }
    }
}
