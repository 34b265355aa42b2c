//! The evidence that a protocol passed a full check, and its cache.

use std::hash::Hash;
use std::io::Write;
use std::path::{Path, PathBuf};

use cohesim_protocols::{Protocol, Shape};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::distributed::checkpoint::SEARCHES;
use crate::litmus::suite_files;
use crate::report::{Consistency, Report, Timestamps};
use crate::settings::Options;

/// The version of the cached file. One of another version is ignored, and the check is run again.
const FORMAT: u32 = 1;
/// Rises whenever a check comes to mean more within one version of the crate.
const REVISION: u32 = 5;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Certificate {
    format: u32,
    pub hash: String,
    protocol: String,
    pub shapes: Vec<String>,
    pub consistency: Consistency,
    pub timestamps: Timestamps,
    pub covered: Vec<bool>,
}

impl Certificate {
    /// Makes a certificate. It is cached only if the protocol's own `verify` lines were checked, so
    /// that [`certify`](crate::certify) gives one answer whatever ran before. A cache that cannot
    /// be written costs only time.
    pub fn issue(
        protocol: &Protocol,
        report: &Report,
        covered: Vec<bool>,
        options: &Options,
    ) -> Self {
        let certificate = Self {
            format: FORMAT,
            hash: hash(protocol),
            protocol: protocol.name.clone(),
            shapes: report
                .shapes
                .iter()
                .map(|run| run.shape.to_string())
                .collect(),
            consistency: report.consistency,
            timestamps: report.timestamps,
            covered,
        };
        let was_checked = |shape: &Shape| report.shapes.iter().any(|run| run.shape == *shape);
        if let Some(folder) = &options.cache
            && protocol.shapes.iter().all(was_checked)
            && let Err(error) = certificate.store(folder)
        {
            tracing::warn!(%error, "the certificate was not cached");
        }
        certificate
    }

    fn store(&self, folder: &Path) -> std::io::Result<()> {
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&serde_json::to_vec(self)?)?;
        file.persist(path(folder, &self.hash))?;
        Ok(())
    }

    pub fn cached(protocol: &Protocol, options: &Options) -> Option<Self> {
        let hash = hash(protocol);
        let bytes = std::fs::read(path(options.cache.as_deref()?, &hash)).ok()?;
        let found: Self = serde_json::from_slice(&bytes).ok()?;
        Some(found).filter(|found| {
            found.format == FORMAT
                && found.hash == hash
                && found.covered.len() == protocol.handlers.len()
        })
    }
}

/// Forgets the certificate of a protocol that a larger check has refuted.
pub(crate) fn revoke(protocol: &Protocol, options: &Options) {
    if let Some(folder) = &options.cache {
        let _ = std::fs::remove_file(path(folder, &hash(protocol)));
    }
}

fn path(folder: &Path, hash: &str) -> PathBuf {
    folder.join(format!("{hash}.json"))
}

pub(crate) fn hash(protocol: &Protocol) -> String {
    let mut hasher = Xxh3::new();
    (checker(), protocol).hash(&mut hasher);
    format!("{:032x}", hasher.digest128())
}

/// Names this version of the checker and its litmus suite.
pub(crate) fn checker() -> String {
    let mut suite = Xxh3::new();
    let (tests, _) = suite_files();
    (tests.iter()).for_each(|test| test.text().ok().hash(&mut suite));
    format!(
        "{}.{REVISION}.{SEARCHES} #{:016x}",
        env!("CARGO_PKG_VERSION"),
        suite.digest()
    )
}
