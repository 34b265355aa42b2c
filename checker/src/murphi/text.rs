//! Murphi's layout: blocks, routines and switches.

use indexmap::IndexMap;
use itertools::Itertools;

/// Whole lines, moved one level in.
pub fn indent(block: &str) -> String {
    block.lines().map(|line| format!("  {line}\n")).collect()
}

/// `opening` (which ends in `do` or `then`), a block and its `end`.
pub fn within(opening: &str, block: &str) -> String {
    format!("{opening}\n{}end;\n", indent(block))
}

/// A function or a procedure.
pub fn routine(heading: &str, locals: &[String], body: &str) -> String {
    let locals = match locals {
        [] => String::new(),
        _ => format!("var {};\n", locals.join("; ")),
    };
    format!("{heading};\n{locals}begin\n{}end;\n\n", indent(body))
}

/// A switch in which cases with the same block are written once. If they all share a block, and
/// nothing else is possible, it is that block alone.
pub fn switch(
    subject: &str,
    cases: impl IntoIterator<Item = (String, String)>,
    otherwise: Option<&str>,
) -> String {
    let mut labels: IndexMap<String, Vec<String>> = IndexMap::new();
    for (label, block) in cases {
        if Some(block.as_str()) != otherwise {
            labels.entry(block).or_default().push(label);
        }
    }
    match (labels.first(), otherwise) {
        (None, _) => return otherwise.unwrap_or_default().to_owned(),
        (Some((block, _)), None) if labels.len() == 1 => return block.clone(),
        _ => {}
    }
    let arm = |heading: String, block: &str| match block.lines().count() {
        1 => format!("{heading} {block}"),
        _ => format!("{heading}\n{}", indent(block)),
    };
    let cases = labels
        .iter()
        .map(|(block, labels)| arm(format!("case {}:", labels.join(", ")), block));
    let otherwise = otherwise.filter(|block| !block.is_empty());
    let arms = cases.chain(otherwise.map(|block| arm("else".to_owned(), block)));
    format!("switch {subject}\n{}end;\n", arms.format(""))
}

/// A function that looks its answer up.
pub fn table<K: ToString, V: ToString>(
    heading: &str,
    subject: &str,
    rows: impl IntoIterator<Item = (K, V)>,
) -> String {
    let cases = rows
        .into_iter()
        .map(|(key, value)| (key.to_string(), format!("return {};\n", value.to_string())));
    routine(
        &format!("function {heading}"),
        &[],
        &switch(subject, cases, None),
    )
}

/// A heading between the parts of a model.
pub fn banner(title: &str) -> String {
    let rule = "-".repeat(100);
    format!("\n{rule}\n-- {title}\n{rule}\n\n")
}
