//! The evidence that a protocol passed a full check, kept in a content-addressed cache or shipped.

use std::path::Path;

use cohesim_protocols::ir::{BranchId, Promise};
use cohesim_protocols::{Protocol, Shape};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use crate::cache::Cache;
use crate::distributed::checkpoint::SEARCHES;
use crate::litmus::suite_files;
use crate::report::{Caches, Consistency, Report, ShapeReport, Timestamps, ViewProof};
use crate::settings::Options;

/// The version of the cached file. One of another version is ignored, and the check is run again.
const FORMAT: u32 = 2;
/// Rises whenever a check comes to mean more within one version of the crate.
const REVISION: u32 = 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Certificate {
    format: u32,
    protocol: String,
    /// One of the protocol's [`keys`].
    pub hash: String,
    pub consistency: Consistency,
    pub timestamps: Timestamps,
    #[serde(default)]
    pub caches: Caches,
    #[serde(default)]
    pub caches_proofs: Vec<ViewProof>,
    pub untaken: Vec<BranchId>,
    /// Whether some search had a cap on the operations in flight.
    pub is_capped: bool,
    pub shapes: Vec<String>,
    /// The subject and the configuration of each search that the checker chose.
    pub searches: Vec<String>,
}

impl Certificate {
    /// Makes a certificate. It is cached only if the protocol's own `verify` lines were checked, so
    /// that [`certify`](crate::certify) gives one answer whatever ran before. A cache that cannot
    /// be written costs only time.
    pub fn issue(
        protocol: &Protocol,
        report: &Report,
        taken: Vec<bool>,
        options: &Options,
    ) -> Self {
        let [for_any_leases, for_these_leases] = keys(protocol);
        // A promise that is only tested rests on runs with the protocol's own leases.
        let is_tested =
            report.consistency != Consistency::Proved && protocol.promise != Promise::None;
        let searches = report.searches.iter();
        let certificate = Self {
            format: FORMAT,
            protocol: protocol.name.clone(),
            hash: if is_tested {
                for_these_leases
            } else {
                for_any_leases
            },
            consistency: report.consistency,
            timestamps: report.timestamps,
            caches: report.caches,
            caches_proofs: report.caches_proofs.clone(),
            untaken: taken.into_iter().positions(|it| !it).collect(),
            is_capped: searches.clone().any(|it| it.is_capped()),
            shapes: report.shapes.iter().map(ShapeReport::line).collect(),
            searches: searches.map(|it| format!("{}: {it}", it.subject)).collect(),
        };
        let was_checked = |shape: &Shape| report.shapes.iter().any(|run| run.shape == *shape);
        if let Some(folder) = &options.cache
            && protocol.shapes.iter().all(was_checked)
            && (options.shape.is_none() || protocol.valuations.is_empty())
        {
            certificate.store(Cache(folder));
        }
        certificate
    }

    fn store(&self, cache: Cache<'_>) {
        match cache.store(&file_name(&self.hash), self) {
            Ok(()) => (cache.kept(&revocation_name(&self.hash)))
                .for_each(|it| _ = std::fs::remove_file(it)),
            Err(error) => tracing::warn!(
                "the cache {} cannot be written: {error}; the certificate is not kept, so set COHESIM_CACHE to a folder that can",
                cache.0.display()
            ),
        }
    }

    pub fn cached(protocol: &Protocol, options: &Options) -> Option<Self> {
        let folder = options.cache.as_deref()?;
        keys(protocol)
            .iter()
            .filter(|key| Cache(folder).kept(&revocation_name(key)).next().is_none())
            .find_map(|key| Self::parse(&std::fs::read(folder.join(file_name(key))).ok()?, key))
    }

    /// The certificate that is built in for this protocol and this checker, if there is one.
    pub fn shipped(protocol: &Protocol) -> Option<Self> {
        let keys = keys(protocol);
        let mut lines = cohesim_specs::CERTIFICATES.lines().cartesian_product(&keys);
        lines.find_map(|(line, key)| Self::parse(line.as_bytes(), key))
    }

    fn parse(json: &[u8], key: &str) -> Option<Self> {
        let found: Self = serde_json::from_slice(json).ok()?;
        Some(found).filter(|found| found.format == FORMAT && found.hash == key)
    }
}

/// Forgets the cached certificates of a protocol. One that cannot be removed is marked as revoked.
pub(crate) fn revoke(protocol: &Protocol, folder: Option<&Path>) {
    for (folder, key) in folder.into_iter().cartesian_product(keys(protocol)) {
        let file = folder.join(file_name(&key));
        if std::fs::remove_file(&file).is_err() && file.exists() {
            Cache(folder).keep(
                "the revocation of a certificate",
                &revocation_name(&key),
                &(),
            );
        }
    }
}

fn revocation_name(key: &str) -> String {
    format!("{key}.revoked")
}

fn file_name(key: &str) -> String {
    format!("{key}.json")
}

/// The key of a certificate that holds for any leases above 1, and of one that holds only for the
/// protocol's own. No check looks at the period of a tick.
///
/// A protocol with valuations is checked only at those. Its own values count only in that they decide
/// which branches it has.
fn keys(protocol: &Protocol) -> [String; 2] {
    if !protocol.valuations.is_empty() {
        let branches = |it: &Protocol| it.branches().map(|branch| branch.key).collect_vec();
        return [0, 1].map(|kind| {
            let each = protocol.valuations.iter();
            let each = each.map(|it| {
                (
                    &it.values,
                    keys(&it.protocol)[kind].clone(),
                    branches(&it.protocol),
                )
            });
            digest(&(each.collect_vec(), branches(protocol)))
        });
    }
    let for_any_leases = digest(&(checker(), protocol.meaning()));
    let for_these_leases = digest(&(&for_any_leases, protocol.leases()));
    [for_any_leases, for_these_leases]
}

/// The hash of a protocol with all its constants, and of this checker.
pub(crate) fn hash(protocol: &Protocol) -> String {
    let periods = protocol.machines.iter().map(|it| it.tick_period);
    digest(&(keys(protocol), periods.collect_vec()))
}

/// Names this version of the checker and its litmus suite.
pub(crate) fn checker() -> String {
    let (tests, _) = suite_files();
    // A checkout may have other line endings.
    let texts = tests.iter().flat_map(|test| test.text());
    let suite = digest(&texts.map(|text| text.lines().join("\n")).collect_vec());
    let version = env!("CARGO_PKG_VERSION");
    format!("{version}.{REVISION}.{SEARCHES} #{}", &suite[..16])
}

/// Both postcard's encoding and XXH3 are specified, whatever the word size, byte order or compiler.
fn digest(value: &impl Serialize) -> String {
    let bytes = postcard::to_allocvec(value).expect("numbers, texts and lists always encode");
    format!("{:032x}", xxh3_128(&bytes))
}
