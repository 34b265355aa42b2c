//! A temporary folder in which commands run, and helpers for the figures that they print.

use std::collections::HashMap;
use std::fs;

use serde_json::Value;

use crate::{json, refusal, text};

/// A name that would be markup in a page, and a formula in a spreadsheet.
pub const HOSTILE: &str = r#"=1+1,"</title></svg></script><img src=x onerror=alert(1)><!--&amp;"#;

/// A folder to work in. In a command's words, `@` stands for it.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.0.path().display())
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn with<T>(&self, words: &str, run: impl FnOnce(&[&str]) -> T) -> T {
        let words = words.split_whitespace();
        let words: Vec<_> = words.map(|it| it.replace('@', &self.path(""))).collect();
        run(&Vec::from_iter(words.iter().map(String::as_str)))
    }

    pub fn json(&self, words: &str, status: i32) -> Value {
        self.with(words, |args| json(args, status))
    }

    pub fn text(&self, words: &str, status: i32) -> String {
        self.with(words, |args| text(args, status))
    }

    pub fn refuses(&self, words: &str, expected: &str) {
        let error = self.with(words, refusal);
        assert!(error.contains(expected), "{words}: {error}");
    }

    /// Runs `sim` with no check, and records `NAME.trace`.
    pub fn record(&self, name: &str, words: &str) -> Value {
        self.json(
            &format!("sim {words} --unverified --trace @{name}.trace"),
            0,
        )
    }

    /// The rows of `trace WORDS --to csv`, if no name in them has a comma.
    pub fn rows(&self, words: &str) -> Vec<HashMap<String, String>> {
        let table = self.text(&format!("trace {words} --to csv"), 0);
        let mut rows = table.lines().map(|row| row.split(',').map(str::to_owned));
        let heading = rows.next().unwrap();
        rows.map(|row| heading.clone().zip(row).collect()).collect()
    }

    /// Writes `kernel.traceg`, whose one warp loads and stores a line.
    pub fn hostile_kernel(&self) {
        self.write(
            "kernel.traceg",
            format!(
                "-kernel name = {HOSTILE}\n-grid dim = (1,1,1)\n-block dim = (32,1,1)\n\
                 -accelsim tracer version = 3\n#traces format\n\
                 #BEGIN_TB\nthread block = 0,0,0\nwarp = 0\ninsts = 2\n\
                 0000 0000ffff 1 R2 LDG.E 1 R4 4 1 0x1000 4\n\
                 0010 0000ffff 0 STG.E 2 R4 R2 4 1 0x1000 4\n#END_TB\n"
            ),
        );
    }
}

pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

pub fn assert_close(found: f64, expected: f64) {
    let error = (found - expected).abs();
    assert!(
        error <= 1e-6 * expected.abs().max(1.0),
        "{found} is not {expected}"
    );
}
