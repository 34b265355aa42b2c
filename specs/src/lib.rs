//! The protocols, systems and litmus tests that ship with cohesim, as text.
//!
//! This crate is a part of `cohesim`. Only what that crate documents is stable.

use include_dir::{Dir, include_dir};

/// The built-in `.coh` files.
pub static PROTOCOLS: Collection =
    Collection::new(include_dir!("$CARGO_MANIFEST_DIR/protocols"), "coh");
/// Idealised baselines in `.coh` files, which protocols are compared with.
pub static YARDSTICKS: Collection =
    Collection::new(include_dir!("$CARGO_MANIFEST_DIR/yardsticks"), "coh");
/// The built-in system files.
pub static SYSTEMS: Collection =
    Collection::new(include_dir!("$CARGO_MANIFEST_DIR/systems"), "toml");
/// What was measured of the machines that some of those systems model, by their names.
pub static MEASUREMENTS: Collection =
    Collection::new(include_dir!("$CARGO_MANIFEST_DIR/measurements"), "toml");
/// The litmus suite.
pub static LITMUS: Collection =
    Collection::new(include_dir!("$CARGO_MANIFEST_DIR/litmus"), "litmus");
/// The macros that litmus tests may include: algorithms for transactions.
pub static MACROS: Collection =
    Collection::new(include_dir!("$CARGO_MANIFEST_DIR/macros"), "macros");
/// The litmus tests that such an algorithm is put through.
pub static TRANSACTIONS: Collection =
    Collection::new(include_dir!("$CARGO_MANIFEST_DIR/transactions"), "litmus");

/// The times that a paper gives for some of the systems, as TOML.
pub const PUBLISHED: &str = include_str!("../published.toml");

/// The certificates of the built-in protocols, one on each line, as JSON.
pub const CERTIFICATES: &str = include_str!("../certificates.jsonl");

/// The system that is timed when none is named.
pub const DEFAULT_SYSTEM: &str = "tsm";

/// The protocols that `compare` runs when none is named.
pub fn compared() -> impl Iterator<Item = &'static str> {
    let lines = include_str!("../compare.txt").lines();
    lines.filter(|line| !line.starts_with('#'))
}

/// The built-in files of one kind, each named by its file stem.
pub struct Collection {
    folder: Dir<'static>,
    extension: &'static str,
}

impl Collection {
    const fn new(folder: Dir<'static>, extension: &'static str) -> Self {
        Self { folder, extension }
    }

    /// Every name with its text, in file name order.
    pub fn iter(&'static self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.folder
            .files()
            .filter(|file| file.path().extension() == Some(self.extension.as_ref()))
            .filter_map(|file| Some((file.path().file_stem()?.to_str()?, file.contents_utf8()?)))
    }

    /// The text of the file called `name`, in any letter case.
    pub fn get(&'static self, name: &str) -> Option<&'static str> {
        self.iter()
            .find(|(stem, _)| stem.eq_ignore_ascii_case(name))
            .map(|(_, text)| text)
    }
}
