//! The evidence that a protocol passed a full check, and its cache.

use std::hash::Hash;
use std::io::Write;
use std::path::{Path, PathBuf};

use cohesim_models::TestFile;
use cohesim_protocols::ir::HandlerId;
use cohesim_protocols::{Protocol, Shape};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::options::Options;
use crate::report::{CheckError, Consistency, Report, Timestamps};

/// The version of the cached file. One of another version is ignored, and the check is run again.
const FORMAT: u32 = 1;
/// Rises whenever a check comes to mean more within one version of the crate.
const REVISION: u32 = 4;
/// Rises whenever a search is found to have missed something. A checkpoint's results are then void.
pub(crate) const SEARCHES: u32 = 1;

/// A protocol that has passed a full check. Only [`certify`] makes one.
#[derive(Clone, Debug)]
pub struct Certified {
    protocol: Protocol,
    certificate: Certificate,
}

impl Certified {
    /// The protocol, with the parameters that were checked.
    pub fn protocol(&self) -> &Protocol {
        &self.protocol
    }

    /// Whether a handler fired in the check.
    pub fn covers(&self, handler: HandlerId) -> bool {
        self.certificate.covered.get(handler) == Some(&true)
    }

    /// How far the promise is established.
    pub fn consistency(&self) -> Consistency {
        self.certificate.consistency
    }

    /// Which timestamps the safety result covers.
    pub fn timestamps(&self) -> Timestamps {
        self.certificate.timestamps
    }

    /// The shapes that were checked, as on `verify` lines.
    pub fn shapes(&self) -> &[String] {
        &self.certificate.shapes
    }

    /// The hash of the lowered protocol, its parameters, the litmus suite and the checker's version.
    pub fn hash(&self) -> &str {
        &self.certificate.hash
    }
}

/// Why a protocol is not certified.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CertifyError {
    /// The check could not start.
    #[error(transparent)]
    Check(#[from] CheckError),
    /// The check failed, was cut short, or was too small to certify.
    #[error("{0}")]
    Refused(Box<Report>),
}

/// Takes the protocol's certificate from the cache, or else runs the check that earns one.
pub fn certify(protocol: &Protocol, options: &Options) -> Result<Certified, CertifyError> {
    let certificate = match Certificate::cached(protocol, options) {
        Some(certificate) => certificate,
        None => {
            let (report, certificate) = crate::check::run(protocol, options)?;
            certificate.ok_or_else(|| CertifyError::Refused(Box::new(report)))?
        }
    };
    Ok(Certified {
        protocol: protocol.clone(),
        certificate,
    })
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Certificate {
    format: u32,
    hash: String,
    protocol: String,
    shapes: Vec<String>,
    consistency: Consistency,
    timestamps: Timestamps,
    covered: Vec<bool>,
}

impl Certificate {
    /// It is cached only if the protocol's own `verify` lines were checked, so that [`certify`] gives
    /// one answer whatever ran before. A cache that cannot be written costs only time.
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

    fn cached(protocol: &Protocol, options: &Options) -> Option<Self> {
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
    let tests = [TestFile::suite(), TestFile::variants()].concat();
    (tests.iter()).for_each(|test| test.text().ok().hash(&mut suite));
    format!(
        "{}.{REVISION}.{SEARCHES} #{:016x}",
        env!("CARGO_PKG_VERSION"),
        suite.digest()
    )
}
