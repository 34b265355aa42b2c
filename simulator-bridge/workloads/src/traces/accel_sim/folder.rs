//! Finding the kernel list of each CUDA context in a folder.
//!
//! The tracer writes `kernelslist_ctx_0x…` for each context, and older ones a `kernelslist`. The
//! post-processor adds a list that ends in `.g` for each, and names one of those `kernelslist.g`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use memchr::memmem;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::list::is_launch;
use crate::input::{Lines, without_compression};
use crate::stream::Error;

/// The address of a context, as the tracer spells it. The length comes first, for the order.
type Context = (usize, String);

fn context(address: &str) -> Context {
    (address.len(), address.to_owned())
}

/// The lists in a folder, by their names alone. A grouped list takes the place of its raw one.
#[derive(Default)]
struct Names {
    /// The list whose name has no context.
    plain: Option<PathBuf>,
    by_context: BTreeMap<Context, PathBuf>,
}

impl Names {
    fn in_folder(folder: &Path) -> Self {
        let entries = folder.read_dir().into_iter().flatten().flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        let mut names: Vec<_> = names.filter(|it| it.starts_with("kernelslist")).collect();
        // The best list of each context comes last.
        names.sort_by_key(|it| (without_compression(it).ends_with(".g"), !it.len()));
        let mut found = Self::default();
        for name in names.iter().filter(|it| folder.join(it).is_file()) {
            let stem = without_compression(name);
            let stem = stem.strip_suffix(".g").unwrap_or(stem);
            match stem.strip_prefix("kernelslist_ctx_") {
                Some(address) if !address.contains('.') => {
                    found.by_context.insert(context(address), folder.join(name));
                }
                None if stem == "kernelslist" => found.plain = Some(folder.join(name)),
                _ => {}
            }
        }
        found
    }
}

/// What tells one context's list from another's.
#[derive(Default)]
struct Outline {
    /// The context in the name of the first kernel file that has one.
    context: Option<Context>,
    /// A hash of the lines without their extensions, and so the same for a raw and a grouped list.
    /// It is `None` for an empty list.
    digest: Option<u64>,
    has_kernels: bool,
}

impl Outline {
    fn of(path: &Path) -> Result<Self, Error> {
        let (mut lines, mut outline) = (Lines::open(path, &Arc::default())?, Self::default());
        while lines.advance()? {
            let line = lines.line();
            let stem = &line[..memmem::rfind(line, b".trace").unwrap_or(line.len())];
            outline.digest = Some(xxh3_64_with_seed(stem, outline.digest.unwrap_or(0)));
            outline.has_kernels |= is_launch(line);
            if outline.context.is_none() && is_launch(line) {
                let stem = String::from_utf8_lossy(stem);
                outline.context = stem.rsplit_once("-ctx_").map(|it| context(it.1));
            }
        }
        Ok(outline)
    }
}

pub(crate) fn has_list(folder: &Path) -> bool {
    let names = Names::in_folder(folder);
    names.plain.is_some() || !names.by_context.is_empty()
}

/// One list for each context that did anything: those with kernels first, and then by address.
pub(crate) fn lists(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let Names { plain, by_context } = Names::in_folder(folder);
    if by_context.is_empty() {
        return Ok(Vec::from_iter(plain));
    }
    let mut lists = BTreeMap::new();
    for (context, path) in by_context {
        lists.insert(context, (Outline::of(&path)?, path));
    }
    if let Some(path) = plain {
        let outline = Outline::of(&path)?;
        let twin = lists.iter().find(|(_, it)| it.0.digest == outline.digest);
        let context = (outline.context.clone()).or_else(|| twin.map(|it| it.0.clone()));
        lists.insert(context.unwrap_or_default(), (outline, path));
    }
    let mut lists = Vec::from_iter(lists.into_values());
    lists.sort_by_key(|(outline, _)| (!outline.has_kernels, outline.digest.is_none()));
    // If all are empty, one remains for its reader to refuse.
    let used = lists.iter().filter(|it| it.0.digest.is_some()).count();
    lists.truncate(used.max(1));
    Ok(lists.into_iter().map(|(_, path)| path).collect())
}

/// How many other contexts have a list beside this one, if it has the name that the tools gave it.
pub(crate) fn other_contexts(list: &Path) -> u64 {
    let name = list.file_name().unwrap_or_default().as_encoded_bytes();
    match name.starts_with(b"kernelslist") {
        true => lists(&list.with_file_name(".")).map_or(0, |it| it.len().saturating_sub(1) as u64),
        false => 0,
    }
}
