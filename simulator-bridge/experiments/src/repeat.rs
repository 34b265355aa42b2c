//! Deterministic replay: making a trace's run again from its header alone, and comparing the two
//! request by request.

use std::{fmt, io};

use cohesim_protocols::{Protocol, Source};
use cohesim_reports::error::Error as ReportError;
use cohesim_reports::results::Repetition;
use cohesim_reports::trace::reader::{Batches, Trace};
use cohesim_timing::{Completed, Observer, Options, Run, Simulation, System};
use cohesim_workloads::{Buffer, Workload};

use crate::error::Error;
use crate::record::workload_record;

/// The inputs of a recorded run, rebuilt from the header of its trace.
pub struct RecordedInputs {
    /// The protocol, compiled from the source in the trace.
    pub protocol: Protocol,
    /// The system, read from the source in the trace.
    pub system: System,
    /// The workload, found by its name or path, with the parameters in the trace.
    pub workload: Workload,
}

impl RecordedInputs {
    /// Fails if the workload is a file that is gone or has changed.
    pub fn of(trace: &Trace, options: &Options<'_>) -> Result<Self, Error> {
        let (header, path) = (trace.header(), trace.path().display());
        let invalid = |cause: &dyn fmt::Display| {
            Error::Invalid(format!("the run of {path} cannot be repeated: {cause}"))
        };
        let workload = Workload::restore(&header.workload.name, &header.workload.parameters)
            .map_err(|it| invalid(&it))?;
        let current = workload_record(&workload, options)?;
        if current.content != header.workload.content {
            return Err(invalid(&current.content_mismatch()));
        }
        let source = Source::from_text("recorded.coh", &header.protocol.source);
        let compiled = source.and_then(|source| source.compile(&[]));
        let system = System::from_text(&header.system.name, &header.system.source);
        Ok(Self {
            protocol: compiled.map_err(|it| invalid(&it))?.protocol,
            system: system.map_err(|it| invalid(&it))?,
            workload,
        })
    }
}

/// Runs the [`RecordedInputs`] of `trace`, and compares the new run with it.
pub fn repeat(
    trace: &Trace,
    simulation: &Simulation<'_>,
    workload: &Workload,
    options: &Options<'_>,
) -> Result<Repetition, Error> {
    let (mut running, mut reading) = (*options, *options);
    (running.audit, reading.requests) = (trace.header().audit, None);
    running.seed = trace.run().seed;
    let mut comparator = Comparator {
        recorded: trace.batches(&reading)?,
        has_dependences: trace.has_dependences(),
        position: 0,
        same_requests: 0,
        has_diverged: false,
        read_error: None,
    };
    let run = simulation.observe(workload, &running, &mut comparator);
    if let Some(error) = comparator.read_error {
        return Err(error.into());
    }
    let mut run = run?;
    // The recorded system is a file, in which the settings are already written.
    (run.design.system_settings).clone_from(&trace.run().design.system_settings);
    let different_figures = different_figures(trace.run(), &run);
    Ok(Repetition {
        // The figures include the counts of requests, so if they agree, the trace has none left over.
        identical: !comparator.has_diverged && different_figures.is_empty(),
        same_requests: comparator.same_requests,
        different_figures,
        recorded_revision: trace.header().model_revision,
        run,
    })
}

/// The names of the fields that differ in JSON.
fn different_figures(recorded: &Run, repeated: &Run) -> Vec<String> {
    /// These fields describe the simulator, or the protocol's check.
    const UNSIMULATED: [&str; 5] = [
        "model_revision",
        "seconds",
        "peak_objects",
        "verified",
        "unchecked_handlers",
    ];
    let [recorded, repeated] = [recorded, repeated].map(|run| serde_json::json!(run));
    // Only the recorded fields are compared, so a figure that a later version adds is no difference.
    let keys = recorded.as_object().into_iter().flat_map(|it| it.keys());
    let differs = |key: &&String| !UNSIMULATED.contains(&&***key) && recorded[key] != repeated[key];
    keys.filter(differs).cloned().collect()
}

/// The observer that compares each request of a run with the next one of a trace.
struct Comparator<'a> {
    recorded: Batches<'a>,
    has_dependences: bool,
    /// The index of the next request in the trace's current batch.
    position: usize,
    same_requests: u64,
    has_diverged: bool,
    read_error: Option<ReportError>,
}

impl Comparator<'_> {
    fn matches_next(&mut self, request: &Completed) -> Result<bool, ReportError> {
        while self.position == self.recorded.requests.len() {
            if !self.recorded.advance()? {
                return Ok(false);
            }
            self.position = 0;
        }
        self.position += 1;
        let recorded = self.recorded.requests[self.position - 1];
        Ok(*request
            == match self.has_dependences {
                true => recorded,
                false => Completed {
                    shared_miss: request.shared_miss,
                    dependence: request.dependence,
                    is_poll: request.is_poll,
                    hand_off: request.hand_off,
                    ..recorded
                },
            })
    }
}

impl Observer for Comparator<'_> {
    fn buffer(&mut self, _: &Buffer) -> io::Result<()> {
        Ok(())
    }

    fn kernel_began(&mut self, _: &str, _: u64) -> io::Result<()> {
        Ok(())
    }

    fn requests(&mut self, requests: &[Completed]) -> io::Result<()> {
        for request in requests {
            match (!self.has_diverged).then(|| self.matches_next(request)) {
                Some(Ok(true)) => self.same_requests += 1,
                Some(Ok(false)) | None => self.has_diverged = true,
                Some(Err(error)) => {
                    self.read_error = Some(error);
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
