//! `--set KEY=VALUE`, and opening a protocol with it.

use std::path::Path;

use anyhow::{Context, Result, bail};
use cohesim_protocols::{Protocol, Source, nearest};

use super::terminal::Terminal;

#[derive(clap::Args, Clone, Default)]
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
    /// Fails if a key is not among `known`: those of everything that the command uses.
    pub fn require_known(&self, known: &[&str]) -> Result<()> {
        let Some((key, _)) = self
            .pairs
            .iter()
            .find(|(key, _)| !known.contains(&key.as_str()))
        else {
            return Ok(());
        };
        match nearest(key, known.iter().copied()) {
            Some(near) => bail!("--set {key}: there is no such parameter; did you mean `{near}`?"),
            None if known.is_empty() => bail!("--set {key}: there are no parameters to set"),
            None => bail!(
                "--set {key}: there is no such parameter; choose from {}",
                known.join(", ")
            ),
        }
    }

    /// Compiles `source` with the settings that name its parameters, and shows its warnings.
    pub fn compile(&self, source: &Source, terminal: &Terminal) -> Result<Protocol> {
        let own = self
            .pairs
            .iter()
            .filter(|(key, _)| source.parameters().any(|known| known == key));
        let values = own.map(|(key, value)| {
            let number = value
                .parse()
                .with_context(|| format!("--set {key}={value}: expected a whole number"))?;
            Ok((key.clone(), number))
        });
        let compiled = source.compile(&values.collect::<Result<Vec<_>>>()?)?;
        for warning in &compiled.warnings {
            terminal.note(format_args!("{warning}\n"));
        }
        Ok(compiled.protocol)
    }

    /// Opens a protocol for a command in which nothing else has parameters.
    pub fn open(&self, protocol: &Path, terminal: &Terminal) -> Result<(Source, Protocol)> {
        let source = Source::open(protocol)?;
        self.require_known(&source.parameters().collect::<Vec<_>>())?;
        let protocol = self.compile(&source, terminal)?;
        Ok((source, protocol))
    }
}
