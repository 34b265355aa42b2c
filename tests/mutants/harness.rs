//! Mutation testing: edits of a protocol, each with the violation that the checker must report.

use std::path::Path;

use cohesim_checker::{Options, Report, Verdict, any_caches, check};
use cohesim_protocols::{Protocol, Source};
use serde::Deserialize;

/// The kinds of violation that no proof of safety rules out.
const OF_PROGRESS: [&str; 4] = ["deadlock", "livelock", "spin", "starvation"];

/// The contents of one file of mutants.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mutants {
    /// Whether to check for starvation too.
    #[serde(default)]
    fair: bool,
    /// Whether to check the first `verify` line alone, as shape flags would.
    #[serde(skip)]
    pub one_shape: bool,
    mutant: Vec<Mutant>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Mutant {
    name: String,
    /// Pairs of old and new text. Every occurrence of the old text is replaced.
    edits: Vec<[String; 2]>,
    /// A `verify` line to use in place of the protocol's own.
    verify: Option<String>,
    /// The kind of violation that is expected.
    kind: String,
    /// Phrases that the printed counterexample must contain.
    shows: Vec<String>,
    /// The length of a shortest counterexample.
    steps: Option<usize>,
}

/// Runs `test` on each file of mutants in a folder of `tests/`, or only on the one that `$MUTANTS`
/// names, each on a thread of its own. Fails with all the problems that the runs give.
pub fn test_each_file(folder: &str, test: fn(&Path, Mutants) -> Vec<String>) {
    let only = std::env::var_os("MUTANTS");
    let folder = Path::new("tests").join(folder);
    let paths = folder.read_dir().unwrap().map(|file| file.unwrap().path());
    let runs: Vec<_> = paths
        .filter(|path| path.extension().unwrap() == "toml")
        .filter(|path| only.is_none() || only.as_deref() == path.file_stem())
        .map(|path| {
            let mutants = toml::from_str(&std::fs::read_to_string(&path).unwrap()).unwrap();
            std::thread::spawn(move || test(&path, mutants))
        })
        .collect();
    assert!(!runs.is_empty(), "no mutants in {}", folder.display());
    let problems = runs.into_iter().flat_map(|run| run.join().unwrap());
    let problems: Vec<_> = problems.collect();
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

impl Mutant {
    fn edited(&self, mut text: String) -> Result<String, String> {
        for [old, new] in &self.edits {
            if !text.contains(old) {
                return Err(format!("the protocol has no `{old}`"));
            }
            text = text.replace(old, new);
        }
        if let Some(shape) = &self.verify {
            text = format!("{}\nverify {shape}", text.replace("\nverify ", "\n// "));
        }
        Ok(text)
    }
}

impl Mutants {
    /// Describes each mutant that survives, or that fails in another way than expected.
    pub fn survivors(&self, original: &Source) -> Vec<String> {
        let survivor = |mutant: &Mutant| {
            let shown = self.kill(original.standalone(), mutant).err()?;
            Some(format!("{}\n{shown}", mutant.name))
        };
        self.mutant.iter().filter_map(survivor).collect()
    }

    /// Checks a protocol without touching the user's certificates.
    pub fn report(&self, text: &str) -> Result<Report, String> {
        let protocol = Protocol::parse(text).map_err(|error| error.to_string())?;
        let mut options = Options::default();
        options.cache = None;
        // Most of these searches are small, and a second thread would mostly spin at the barriers.
        options.threads = 1;
        options.fair = self.fair;
        // A walk would find many of these faults first, with another trace than the one that is expected.
        (options.walks, options.views) = (false, false);
        options.shape = protocol.shapes.first().copied().filter(|_| self.one_shape);
        check(&protocol, &options).map_err(|error| error.to_string())
    }

    /// Names each mutant that is proved safe for any number of caches, on a shape on which it is not.
    pub fn falsely_proved(&self, original: &Source) -> Vec<String> {
        let is_falsely_proved = |mutant: &&Mutant| {
            let text = mutant.edited(original.standalone()).unwrap();
            let proofs = any_caches(&Protocol::parse(&text).unwrap(), &Options::default())
                .unwrap()
                .proofs;
            !proofs.is_empty() && {
                let shape = self.report(&text).unwrap().violation.unwrap().shape;
                proofs.iter().any(|it| it.covers(shape))
            }
        };
        let unsafe_ones = self
            .mutant
            .iter()
            .filter(|it| !OF_PROGRESS.contains(&&*it.kind));
        unsafe_ones
            .filter(is_falsely_proved)
            .map(|it| it.name.clone())
            .collect()
    }

    /// Fails with the printed report unless the checker finds the expected violation.
    fn kill(&self, text: String, mutant: &Mutant) -> Result<(), String> {
        let report = self.report(&mutant.edited(text)?)?;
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
