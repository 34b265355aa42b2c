//! Checks that run in the background, to be interrupted, killed or resumed.

use std::io::{BufRead, BufReader, Lines, read_to_string};
use std::process::{Child, ChildStderr, Command, Stdio};

use serde_json::Value;

use crate::words;

/// A search that no test waits for.
pub const ENDLESS: &str = "check msi --cus 6 --only safety --no-symmetry -j 1";

/// All of a report that must not depend on how the check was run.
pub fn answer(report: &Value) -> Vec<&Value> {
    let fields = "verdict states transitions shapes timestamps litmus uncovered violation";
    words(fields).iter().map(|&field| &report[field]).collect()
}

/// A run in the background, which is killed when dropped.
pub struct Running {
    pub child: Child,
    log: Lines<BufReader<ChildStderr>>,
}

impl Running {
    pub fn start(args: &[&str]) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_cohesim"));
        command.env("COHESIM_CACHE", crate::CACHE);
        command
            .env("HOME", crate::HOME)
            .env_remove("XDG_CONFIG_HOME");
        command.args(args).args(["--json", "-vv"]);
        Self::of(command)
    }

    /// Starts a command that prints JSON.
    pub fn of(mut command: Command) -> Self {
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let log = BufReader::new(child.stderr.take().unwrap()).lines();
        Self { child, log }
    }

    /// Waits until it has logged `count` more lines with `word`, or has ended.
    pub fn await_log(&mut self, word: &str, count: usize) {
        let lines = self.log.by_ref().map(Result::unwrap);
        lines
            .filter(|line| line.contains(word))
            .take(count)
            .for_each(drop);
    }

    #[cfg(unix)]
    pub fn interrupt(&self) {
        signal("INT", self.child.id());
    }

    /// Waits for its end, which must be without a panic.
    pub fn report(mut self, status: i32) -> Value {
        for line in self.log.by_ref().map(Result::unwrap) {
            assert!(!line.contains("panicked"), "{line}");
        }
        let output = read_to_string(self.child.stdout.take().unwrap()).unwrap();
        assert_eq!(self.child.wait().unwrap().code(), Some(status), "{output}");
        serde_json::from_str(&output).unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[cfg(unix)]
pub fn signal(name: &str, process: u32) {
    let kill = format!("kill -{name} {process}");
    assert!(
        Command::new("sh")
            .args(["-c", &kill])
            .status()
            .unwrap()
            .success()
    );
}
