//! A check with a checkpoint, or shared among the processes of a cluster.

use std::collections::BTreeMap;

use cohesim_cluster::{Cluster, ClusterError};
use cohesim_protocols::{Protocol, Source};
use itertools::Itertools;
use xxhash_rust::xxh3::xxh3_128;

use super::certificate;
use super::check::CheckPlan;
use super::stages::Stages;
use crate::distributed::checkpoint::{Checkpoint, OpenCheckpoint};
use crate::distributed::communicator::Communicator;
use crate::model::shapes;
use crate::report::{CheckError, CheckFailure, Report};
use crate::settings::{Engine, Options, most_of_free_memory};

/// The checkpoint and the cluster of a large check. The default is one run of one process.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Scale {
    /// Where to save, and to resume from. In a cluster, process 0 keeps it for all.
    pub checkpoint: Option<Checkpoint>,
    /// The processes that share the states. If one is lost, [`Options::interrupted`] is set.
    pub cluster: Option<Cluster>,
}

/// As [`check`](crate::check), with the same counts, verdict and trace. `protocol` must have been
/// compiled from `source`, by whose text a checkpoint knows it from one release to the next.
///
/// ```
/// use cohesim_checker::{Checkpoint, Options, Scale, check_at_scale};
/// use cohesim_protocols::{Shape, Source};
///
/// let source = Source::open("msi")?;
/// let protocol = source.compile(&[])?.protocol;
/// let mut options = Options::default();
/// options.shape = Shape::default().with("gpus", 2);
/// let folder = tempfile::tempdir()?;
/// for resumed in [false, true] {
///     let mut scale = Scale::default();
///     scale.checkpoint = Some(Checkpoint::new(folder.path()));
///     assert_eq!(check_at_scale(&source, &protocol, &options, scale)?.resumed, resumed);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn check_at_scale(
    source: &Source,
    protocol: &Protocol,
    options: &Options,
    Scale {
        checkpoint,
        cluster,
    }: Scale,
) -> Result<Report, CheckError> {
    let mut options = options.clone();
    if checkpoint.is_some() || cluster.is_some() {
        if options.quick {
            return Err(CheckError::Conflict(
                "a quick check",
                "a checkpoint or several processes",
            ));
        } else if options.engine != Engine::Native {
            return Err(CheckError::Conflict(
                "stateright",
                "a checkpoint or several processes",
            ));
        }
        let compiled = source.compile(&protocol.params).ok();
        if compiled.map(|it| certificate::hash(&it.protocol)) != Some(certificate::hash(protocol)) {
            return Err(CheckError::Conflict("a protocol", "the source of another"));
        }
    }
    if let Some(cluster) = &cluster {
        let share = || most_of_free_memory(cluster.on_this_host());
        options.max_memory = Some(options.max_memory.unwrap_or_else(share));
    }
    let plan = CheckPlan::new(protocol, &options)?;
    let work = work(source, protocol, &plan.options);
    let mut stages = Stages::default();
    if let Some(cluster) = cluster {
        // Processes must also hash and choose representatives alike.
        let build = format!("{} {}", std::env::consts::ARCH, certificate::checker());
        let work = (work.clone().into_iter()).chain([("version".to_owned(), build)]);
        match cohesim_cluster::join(cluster, work.collect(), &options.interrupted) {
            Ok(mesh) => stages.communicator = Communicator::from(mesh),
            Err(ClusterError::Missing(cause)) => {
                return Ok(plan.abandon(CheckFailure::Incomplete(cause)));
            }
            Err(error) => return Err(CheckError::Cluster(error)),
        }
    }
    if let Some(checkpoint) = checkpoint.filter(|_| stages.communicator.index() == 0) {
        let checkpoint =
            OpenCheckpoint::open(checkpoint, work).inspect_err(|_| stages.communicator.abort())?;
        stages.checkpoint = Some(checkpoint);
    }
    Ok(plan.run(stages).0)
}

/// All that decides what a check finds. Checkpoints hold these names and values.
fn work(source: &Source, protocol: &Protocol, options: &Options) -> BTreeMap<String, String> {
    let switch = |is_on: bool| if is_on { "on" } else { "off" }.to_owned();
    let parameters = (protocol.params.iter()).map(|(name, value)| format!("{name}={value}"));
    let shapes = shapes::chosen(protocol, options);
    let bounds = shapes.iter().map(|&shape| options.time_bound_for(shape));
    let entries = [
        (
            "protocol",
            format!("{} #{:032x}", protocol.name, digest(source)),
        ),
        ("protocol's parameters", parameters.format(", ").to_string()),
        ("shapes", shapes.iter().join("; ")),
        ("time bounds", bounds.format("; ").to_string()),
        ("use of --fair", switch(options.fair)),
        ("use of --only safety", switch(options.only_safety)),
        ("use of collapsing", switch(options.collapse)),
        ("use of --hash-compaction", switch(options.hash_compaction)),
        (
            "use of partial order reduction",
            switch(options.partial_order),
        ),
        ("use of symmetry", switch(options.symmetry)),
        ("use of zones", switch(options.zones)),
    ];
    BTreeMap::from(entries.map(|(key, value)| (key.to_owned(), value)))
}

/// A hash of the text without its comments, blank lines and indentation.
fn digest(source: &Source) -> u128 {
    let text = source.standalone();
    let mut lines = text.lines().filter_map(|line| {
        // Slashes between quotes start no comment.
        let is_outside = |&at: &usize| line[..at].matches('"').count() % 2 == 0;
        let comment = line.match_indices("//").map(|it| it.0).find(is_outside);
        let code = line[..comment.unwrap_or(line.len())]
            .split_whitespace()
            .join(" ");
        (!code.is_empty()).then_some(code)
    });
    xxh3_128(lines.join("\n").as_bytes())
}
