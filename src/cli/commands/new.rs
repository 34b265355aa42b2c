//! `cohesim new`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use cohesim_protocols::Source;

use crate::cli::io::atomic_file::{Existing, write_file};
use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;

#[derive(clap::Args)]
pub struct Args {
    /// The new protocol's name, or the path of its file; `.coh` is added if it is missing
    name: PathBuf,
    /// The built-in protocol or file to copy
    #[arg(long, value_name = "PROTOCOL", default_value = "lease")]
    from: PathBuf,
}

pub fn run(args: &Args, terminal: &Terminal) -> Result<Status> {
    let file_name = args.name.file_name().unwrap_or_default().to_string_lossy();
    let name = file_name.strip_suffix(".coh").unwrap_or(&file_name);
    ensure!(
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)),
        "`{name}` cannot name a protocol; start with a letter and go on with letters, digits, `-` or `_`"
    );
    let path = args.name.with_extension("coh");
    let file = path.display();
    ensure!(
        !path.exists(),
        "{file} exists already; choose another name or remove it"
    );
    let text = Source::open(&args.from)?.renamed(name)?;
    write_file(&path, text.as_bytes(), Existing::Keep)?;
    let json = serde_json::json!({ "name": name, "file": file.to_string() });
    let text = format!("Wrote {file}. Edit it, then run: cohesim check {file}");
    terminal.print(&json, &text)?;
    Ok(Status::Done)
}
