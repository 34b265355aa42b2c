//! What takes a certificate away: a failure that any command finds, or a branch that no check took.

use serde_json::Value;

use crate::{cohesim, words};

const UNCACHED: &str = include_str!("release/uncached.coh");
const ANSWER: &str = "Ready on Ask(o) {";
const SIM: &str = "sim xtreme3 --set size=8K --protocol mine.coh";

/// A folder with `mine.coh` and a cache of its own.
struct Desk(tempfile::TempDir);

impl Desk {
    fn with(protocol: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("mine.coh"), protocol).unwrap();
        Self(folder)
    }

    fn text(&self, line: &str, status: i32) -> String {
        let mut command = cohesim(&words(line));
        command.current_dir(&self.0).env("COHESIM_CACHE", "cache");
        String::from_utf8(command.assert().code(status).get_output().stdout.clone()).unwrap()
    }

    fn json(&self, line: &str, status: i32) -> Value {
        serde_json::from_str(&self.text(&format!("{line} --json"), status)).unwrap()
    }
}

fn edited(edits: &[[&str; 2]]) -> String {
    edits.iter().fold(UNCACHED.to_owned(), |text, [old, new]| {
        assert!(text.contains(old), "{old}");
        text.replace(old, new)
    })
}

#[test]
fn a_failure_that_any_command_finds_is_shown_by_sim_with_that_command() {
    let forgetful = edited(&[[
        "perform o on memory",
        "let copy = memory; perform o on copy",
    ]]);
    let silent = edited(&[[
        "send Done(o) to sender",
        "if o is load { send Done(o) to sender }",
    ]]);
    for (protocol, command) in [
        (&forgetful, "check mine.coh --gpus 2"),
        (&forgetful, "litmus CoWW --protocol mine.coh"),
        (&forgetful, "stress mine.coh"),
        (&forgetful, &format!("{SIM} --unverified --audit")),
        (&silent, &format!("{SIM} --unverified")),
        (
            &silent,
            "compare --protocols mine.coh --workloads relu --unverified",
        ),
    ] {
        let desk = Desk::with(protocol);
        desk.text(command, 1);
        let refusal = desk.text(SIM, 1);
        assert!(
            refusal.contains(&format!("`cohesim {command}`")),
            "{refusal}"
        );
    }
}

#[test]
fn a_failure_of_what_was_never_promised_is_not_recorded() {
    let desk = Desk::with("");
    desk.text("litmus SB --protocol mesi-tso --model sc", 1);
    desk.text("stress mesi-tso --model sc", 1);
    assert!(!desk.0.path().join("cache").exists());
}

#[test]
fn a_run_that_takes_a_branch_that_no_check_took_is_incomplete() {
    let counting = "var callers: set\n Ready on Ask(o) {
        if size(children) > 20 { callers += sender }\n";
    let desk = Desk::with(&edited(&[[ANSWER, counting]]));
    let small = desk.json(&format!("{SIM} --set gpus=2 --set cus=2"), 0);
    assert_eq!(
        (&small["verified"], small.get("verdict")),
        (&true.into(), None)
    );

    let run = desk.json(SIM, 3);
    assert_eq!(
        (&run["verified"], &run["verdict"]),
        (&false.into(), &"incomplete".into())
    );
    let branch = run["unchecked_handlers"][0].as_str().unwrap();
    assert!(
        branch.contains("if size(children) > 20; no `verify` line"),
        "{branch}"
    );
    let table = desk.text("compare --protocols mine.coh --workloads relu", 3);
    assert!(
        table.contains("sc proved, operations in flight capped"),
        "{table}"
    );
    assert!(table.contains("a branch that no check took"), "{table}");
    let allowed = "compare --unverified --protocols mine.coh --workloads xtreme3 --set size=8K";
    assert_eq!(desk.json(allowed, 0)["runs"][0]["verified"], false);
}
