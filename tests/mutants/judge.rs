//! Edits of a protocol, each with the failure that the checker must report.

use std::path::{Path, PathBuf};

use cohesim_checker::{Options, Report, Verdict, check};
use cohesim_protocols::{Protocol, Source};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mutants {
    /// Look for starvation too.
    #[serde(default)]
    fair: bool,
    /// Check the first `verify` line alone, as shape flags would.
    #[serde(skip)]
    pub one_shape: bool,
    mutant: Vec<Mutant>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Mutant {
    name: String,
    /// Each replaces every occurrence of a text.
    edits: Vec<[String; 2]>,
    /// A `verify` line to use in place of the protocol's own.
    verify: Option<String>,
    kind: String,
    /// What the reader of the trace must be told.
    shows: Vec<String>,
    /// The length of a shortest trace.
    steps: Option<usize>,
}

/// The files of mutants in a folder of `tests/`, or only the one that `$MUTANTS` names.
pub fn files(folder: &str) -> Vec<PathBuf> {
    let only = std::env::var_os("MUTANTS");
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests")
        .join(folder);
    let paths = folder.read_dir().unwrap().map(|file| file.unwrap().path());
    let files: Vec<PathBuf> = paths
        .filter(|path| path.extension().unwrap() == "toml")
        .filter(|path| only.is_none() || only.as_deref() == path.file_stem())
        .collect();
    assert!(!files.is_empty(), "no mutants in {}", folder.display());
    files
}

impl Mutants {
    pub fn read(file: &Path) -> Self {
        toml::from_str(&std::fs::read_to_string(file).unwrap()).unwrap()
    }

    /// What went wrong with each one that does not fail as it should.
    pub fn missed(&self, original: &Source) -> Vec<String> {
        let miss = |mutant: &Mutant| {
            let shown = self.judge(original.standalone(), mutant).err()?;
            Some(format!("{}\n{shown}", mutant.name))
        };
        self.mutant.iter().filter_map(miss).collect()
    }

    /// Checks a protocol without touching the user's certificates.
    pub fn report(&self, text: &str) -> Result<Report, String> {
        let protocol = Protocol::parse(text).map_err(|error| error.to_string())?;
        let mut options = Options::default();
        options.cache = None;
        options.fair = self.fair;
        options.shape = protocol.shapes.first().copied().filter(|_| self.one_shape);
        check(&protocol, &options).map_err(|error| error.to_string())
    }

    fn judge(&self, mut text: String, mutant: &Mutant) -> Result<(), String> {
        for [old, new] in &mutant.edits {
            if !text.contains(old) {
                return Err(format!("the protocol has no `{old}`"));
            }
            text = text.replace(old, new);
        }
        if let Some(shape) = &mutant.verify {
            text = format!("{}\nverify {shape}", text.replace("\nverify ", "\n// "));
        }
        let report = self.report(&text)?;
        let shown = report.to_string();
        let caught = report.violation.is_some_and(|violation| {
            violation.kind.to_string() == mutant.kind
                && mutant
                    .steps
                    .is_none_or(|steps| steps == violation.steps.len())
        });
        let is_explained = mutant.shows.iter().all(|part| shown.contains(part));
        if report.verdict == Verdict::Violated && !report.certified && caught && is_explained {
            Ok(())
        } else {
            Err(shown)
        }
    }
}
