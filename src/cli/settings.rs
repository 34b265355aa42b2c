//! `--set KEY=VALUE`, and opening a protocol with it.

use std::path::Path;

use anyhow::Result;
use cohesim_protocols::{Protocol, Source};

use super::terminal::Terminal;

#[derive(clap::Args)]
pub struct Settings {
    /// Change a parameter; may be repeated
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = key_and_value)]
    pub pairs: Vec<(String, String)>,
}

fn key_and_value(text: &str) -> Result<(String, String), String> {
    let (key, value) = text
        .split_once('=')
        .ok_or("write it as KEY=VALUE, such as lease=20")?;
    Ok((key.trim().to_owned(), value.trim().to_owned()))
}

impl Settings {
    pub fn get(&self) -> cohesim_reports::Settings<'_> {
        cohesim_reports::Settings(&self.pairs)
    }

    /// Compiles `source` with the settings that name its parameters, and shows its warnings.
    pub fn compile(&self, source: &Source, terminal: &Terminal) -> Result<Protocol> {
        let compiled = self.get().compile(source)?;
        terminal.warn_of(&compiled);
        Ok(compiled.protocol)
    }

    /// Opens a protocol for a command in which nothing else has parameters.
    pub fn open(&self, protocol: &Path, terminal: &Terminal) -> Result<(Source, Protocol)> {
        let source = Source::open(protocol)?;
        self.get()
            .require_known(&source.parameters().collect::<Vec<_>>())?;
        let protocol = self.compile(&source, terminal)?;
        Ok((source, protocol))
    }
}
