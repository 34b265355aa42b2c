//! The file that says what a checkpoint holds. Replacing it is what commits a save.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use xxhash_rust::xxh3::xxh3_64;

pub const MANIFEST: &str = "checkpoint.json";

/// Rises whenever a search is found to have missed something. A checkpoint's results are then void.
pub const SEARCHES: u32 = 1;

/// Rises when older checkpoints are written differently, or no longer count the same states.
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct File<'a> {
    format: u32,
    /// The checksum of the text of `contents`.
    checksum: String,
    #[serde(borrow)]
    contents: &'a RawValue,
}

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    /// The [`SEARCHES`] of the checker that found its results.
    pub searches: u32,
    /// The protocol, and all else that decides what the check finds.
    pub work: BTreeMap<String, String>,
    /// The result of each stage that has passed.
    pub passed: BTreeMap<String, Value>,
    pub search: Option<SavedSearch>,
}

/// The search whose states are in the checkpoint's file of states.
#[derive(Serialize, Deserialize)]
pub struct SavedSearch {
    pub shape: String,
    pub levels: SavedLevels,
    /// How much of that file counts, and its checksum. The rest is from a save that was cut short.
    pub bytes: u64,
    pub checksum: String,
}

/// A search between two levels.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SavedLevels {
    /// How many states each level has. The last has not been expanded.
    pub sizes: Vec<u64>,
    pub transitions: u64,
    /// Whether each branch has been taken. The list may end after the handlers.
    pub fired: Vec<bool>,
}

pub fn hex(checksum: u64) -> String {
    format!("{checksum:016x}")
}

impl Manifest {
    pub fn new(work: BTreeMap<String, String>) -> Self {
        Self {
            searches: SEARCHES,
            work,
            passed: BTreeMap::new(),
            search: None,
        }
    }

    pub fn write(&self) -> serde_json::Result<Vec<u8>> {
        let contents = serde_json::value::to_raw_value(self)?;
        serde_json::to_vec(&File {
            format: FORMAT,
            checksum: hex(xxh3_64(contents.get().as_bytes())),
            contents: &contents,
        })
    }

    pub fn read(text: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let damaged = |cause: serde_json::Error| format!("is damaged: {MANIFEST}: {cause}");
        let Version { format } = serde_json::from_slice(text).map_err(damaged)?;
        if format != FORMAT {
            return Err(format!(
                "has format {format}, and this version reads format {FORMAT}"
            ));
        }
        let File {
            checksum, contents, ..
        } = serde_json::from_slice(text).map_err(damaged)?;
        if checksum != hex(xxh3_64(contents.get().as_bytes())) {
            return Err(format!("is damaged: {MANIFEST} fails its checksum"));
        }
        serde_json::from_str(contents.get()).map_err(damaged)
    }

    /// How the manifest's work differs from `work`, if it does.
    pub fn difference(&self, work: &BTreeMap<String, String>) -> Option<String> {
        let (respect, own) = work
            .iter()
            .find(|&(key, own)| self.work.get(key) != Some(own))?;
        Some(format!(
            "is of another check, which differs in its {respect}: it has `{}`, and this has `{own}`",
            self.work.get(respect).map_or("none", String::as_str)
        ))
    }
}
