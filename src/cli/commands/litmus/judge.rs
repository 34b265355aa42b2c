//! Judging and explaining each litmus test in turn.

use std::time::Instant;
use std::vec;

use anyhow::Result;
use cohesim_checker::{LitmusReport, Options, Standard, Trial, litmus_on_sc};
use cohesim_models::{Model, ReadError, Test, TestFile};
use cohesim_reports::text::LitmusResult;

use super::pictures::Pictures;
use crate::cli::io::terminal::Terminal;

pub struct Judge<'a> {
    /// The protocol's report for each readable test. Without a protocol there are none.
    pub searched: vec::IntoIter<LitmusReport>,
    /// What the protocol's runs were held to.
    pub standard: Standard,
    /// The model that judges a test if there is no protocol, and that explains it.
    pub model: Model,
    pub trial: Trial<'a>,
    pub explains: bool,
    pub pictures: Option<Pictures<'a>>,
    pub terminal: &'a Terminal,
}

impl Judge<'_> {
    /// `parsed` has the outcome of reading each of `files`.
    pub fn all(
        &mut self,
        files: &[TestFile],
        parsed: &[Result<Test, ReadError>],
    ) -> Result<Vec<LitmusResult>> {
        let (spinner, mut results) = (self.terminal.spinner(), Vec::new());
        for (index, (file, test)) in files.iter().zip(parsed).enumerate() {
            let path = file.path().display().to_string();
            spinner.set_message(format!("{}/{} {path}", index + 1, files.len()));
            results.push(match test {
                Ok(test) => {
                    let mut result = self.judge(path, test);
                    if self.explains {
                        let explanations = self.model.explain(test, self.trial.limits);
                        let draw = |it: &mut Pictures<'_>| it.draw(file.path(), &explanations);
                        let paths = self.pictures.as_mut().map(draw).transpose()?;
                        result.add_explanations(&explanations, &paths.unwrap_or_default());
                    }
                    result
                }
                Err(error) => {
                    spinner.suspend(|| self.terminal.note(&format!("error: {path}: {error}")));
                    LitmusResult::of_read_error(path, error)
                }
            });
        }
        Ok(results)
    }

    fn judge(&mut self, path: String, test: &Test) -> LitmusResult {
        let (model, limits) = (self.model, self.trial.limits);
        if let Some(report) = self.searched.next() {
            LitmusResult::of_search(path, test, report, self.standard)
        } else if test.has_properties() && model == Model::Sc {
            // The axioms say nothing of properties, so such a test is run on ideal memory.
            let mut options = Options::default();
            options.interrupted = self.terminal.interrupted.clone();
            let report = litmus_on_sc(test, self.trial.bounds.states, &options);
            LitmusResult::of_search(path, test, report, Standard::Model(model))
        } else {
            let started = Instant::now();
            let (judgement, terminates) =
                (model.judge(test, limits), model.terminates(test, limits));
            LitmusResult::of_judgement(path, test, judgement, terminates, started.elapsed())
        }
    }
}
