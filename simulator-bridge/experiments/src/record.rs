//! Recording a run as a latency trace, with all that is needed to repeat it.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;

use cohesim_protocols::{Protocol, Source};
use cohesim_reports::check_status::CheckStatus;
use cohesim_reports::error::{Error as ReportError, check_interrupt};
use cohesim_reports::trace::header::{Header, ProtocolRecord, SystemRecord, WorkloadRecord};
use cohesim_reports::trace::writer::TraceWriter;
use cohesim_timing::{MODEL_REVISION, Options, Run, Simulation};
use cohesim_workloads::Workload;
use xxhash_rust::xxh3::Xxh3;

use crate::error::Error;

/// Makes a run, and writes its trace to `output` as it goes. After an error the trace is incomplete.
pub fn record(
    simulation: &Simulation<'_>,
    protocol: &ProtocolRecord,
    workload: &Workload,
    options: &Options<'_>,
    output: &mut dyn Write,
) -> Result<Run, Error> {
    let system = simulation.system();
    let header = Header {
        cohesim: env!("CARGO_PKG_VERSION").to_owned(),
        model_revision: MODEL_REVISION,
        workload: workload_record(workload, options)?,
        system: SystemRecord {
            name: system.name().to_owned(),
            gigahertz: system.gigahertz(),
            line_bytes: system.line_bytes(),
            source: system.source(),
        },
        protocol: protocol.clone(),
        audit: options.audit,
    };
    let mut writer = TraceWriter::new(header, output).map_err(Error::unwritable)?;
    let run = match simulation.observe(workload, options, &mut writer) {
        Err(cohesim_timing::Error::Observer(cause)) => return Err(Error::unwritable(cause)),
        run => run?,
    };
    writer.finish(&run).map_err(Error::unwritable)?;
    Ok(run)
}

/// The record of `protocol`, which was compiled from `source`.
pub fn protocol_record(
    source: &Source,
    protocol: &Protocol,
    status: CheckStatus,
) -> ProtocolRecord {
    ProtocolRecord {
        status,
        issue: protocol.issue,
        parameters: protocol.params.iter().cloned().collect(),
        source: source.with_parameters(protocol),
    }
}

pub(crate) fn workload_record(
    workload: &Workload,
    options: &Options<'_>,
) -> Result<WorkloadRecord, Error> {
    let parameters = workload.settings();
    Ok(WorkloadRecord {
        name: workload.name().to_owned(),
        parameters: parameters.map(|(key, it)| (key.to_owned(), it)).collect(),
        content: content_hash(&workload.files()?, options)?,
    })
}

/// A hash of the bytes of a workload's files, if it has any.
pub(crate) fn content_hash(
    files: &[PathBuf],
    options: &Options<'_>,
) -> Result<Option<String>, Error> {
    let mut hasher = Xxh3::new();
    for path in files {
        let unreadable = |cause| ReportError::unreadable(path, cause);
        let mut file = BufReader::with_capacity(1 << 17, File::open(path).map_err(unreadable)?);
        while let bytes @ [_, ..] = file.fill_buf().map_err(unreadable)? {
            check_interrupt(options)?;
            hasher.update(bytes);
            let count = bytes.len();
            file.consume(count);
        }
    }
    Ok((!files.is_empty()).then(|| format!("{:032x}", hasher.digest128())))
}
