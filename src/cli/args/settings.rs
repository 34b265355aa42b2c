//! `--set KEY=VALUE`, and opening a protocol with it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cohesim_experiments::settings::Settings;
use cohesim_protocols::{Protocol, Source};

use crate::cli::io::terminal::Terminal;

#[derive(clap::Args)]
pub struct SettingsArgs {
    /// Change a parameter; may be repeated
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = key_and_value)]
    pairs: Vec<(String, String)>,
}

// The protocol of a command that works on one protocol alone.
#[derive(clap::Args)]
pub struct ProtocolArgs {
    /// A built-in name or a .coh file
    #[arg(id = "protocol", value_name = "PROTOCOL")]
    pub name: PathBuf,
    #[command(flatten)]
    pub settings: SettingsArgs,
}

impl ProtocolArgs {
    pub fn open(&self, terminal: &Terminal) -> Result<(Source, Protocol)> {
        self.settings.open_protocol(&self.name, terminal)
    }
}

fn key_and_value(text: &str) -> Result<(String, String)> {
    let (key, value) = (text.split_once('=')).context("write it as KEY=VALUE, such as lease=20")?;
    Ok((key.trim().to_owned(), value.trim().to_owned()))
}

impl SettingsArgs {
    pub fn get(&self) -> Settings<'_> {
        Settings(&self.pairs)
    }

    /// Opens a protocol and prints its warnings, for a command in which nothing else has parameters.
    pub fn open_protocol(&self, name: &Path, terminal: &Terminal) -> Result<(Source, Protocol)> {
        let source = Source::open(name)?;
        (self.get()).require_known(&Vec::from_iter(source.parameters()))?;
        let compiled = self.get().compile(&source)?;
        terminal.print_warnings(&compiled);
        Ok((source, compiled.protocol))
    }
}
