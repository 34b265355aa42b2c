//! Long work on a machine with limits: signals, memory, file descriptors and caches.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::support::background::{ENDLESS, Running, signal};
use crate::{json, words};

/// Makes the graph of `pr` take many seconds to build.
const HUGE_GRAPH: &str = "--set size=256K --set edges=1024 --unverified";

/// `cohesim LINE --json` in `folder`, which is also its `TMPDIR`, after a shell has run `setup`.
fn after(setup: &str, line: &str, folder: &Path) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("{setup}; exec \"$0\" {line} --json")]);
    command
        .arg(env!("CARGO_BIN_EXE_cohesim"))
        .current_dir(folder);
    command
        .env("TMPDIR", folder)
        .env("COHESIM_CACHE", crate::CACHE);
    // A backtrace of a failed allocation takes seconds to print.
    command.env_remove("RUST_BACKTRACE");
    command
}

/// The report and standard error, after checking the exit status.
fn ended(mut command: Command, status: i32) -> (Value, String) {
    let output = command.output().unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(status), "{command:?}: {log}");
    (serde_json::from_slice(&output.stdout).unwrap(), log)
}

fn is_empty(folder: &Path) -> bool {
    folder.read_dir().unwrap().next().is_none()
}

#[test]
#[cfg(target_os = "linux")]
fn termination_and_hangup_save_the_checkpoint_however_often_they_come() {
    for (setup, signals) in [
        ("true", "TERM"),
        ("true", "HUP"),
        ("true", "TERM HUP TERM"),
        ("ulimit -v 4000000", "TERM"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let line = format!("{ENDLESS} --checkpoint saved -vv");
        let mut running = Running::of(after(setup, &line, folder.path()));
        running.await_log("level", 5);
        (words(signals).iter()).for_each(|name| signal(name, running.child.id()));
        assert_eq!(running.report(3)["reason"], "interrupted");
        assert!(
            fs::metadata(folder.path().join("saved/states.bin"))
                .unwrap()
                .len()
                > 0
        );
    }
}

#[test]
fn a_hangup_is_ignored_under_nohup() {
    let folder = tempfile::tempdir().unwrap();
    let line = "check msi --cus 4 --only safety --no-symmetry -j 1 -vv --set directory_evicts=0";
    let mut running = Running::of(after("trap '' HUP", line, folder.path()));
    running.await_log("level", 1);
    signal("HUP", running.child.id());
    assert_eq!(running.report(0)["verdict"], "holds");
}

#[test]
fn an_interrupted_comparison_prints_the_runs_that_have_finished() {
    let folder = tempfile::tempdir().unwrap();
    let line = format!(
        "compare --protocols msi --workloads relu,pr {HUGE_GRAPH} --explain --csv runs.csv"
    );
    let mut command = after("export RAYON_NUM_THREADS=1", &line, folder.path());
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    // The trace of the second run appears once the first has ended.
    let has_begun =
        || (folder.path().read_dir().unwrap()).any(|it| it.unwrap().path().join("1").exists());
    while !has_begun() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(5));
    }
    signal("TERM", child.id());
    let output = child.wait_with_output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        (output.status.code(), &report["verdict"]),
        (Some(3), &"incomplete".into())
    );
    assert_eq!(report["planned_runs"], 2);
    assert_eq!(report["runs"].as_array().unwrap().len(), 1);
    let alone = json(
        &words("sim relu --protocol msi --set size=256K --unverified"),
        0,
    );
    assert_eq!(report["runs"][0]["nanoseconds"], alone["nanoseconds"]);
    assert!(is_empty(folder.path()));
}

#[test]
#[cfg(target_os = "linux")]
fn work_past_a_limit_on_the_process_is_incomplete_and_leaves_no_file() {
    let run = "sim relu --unverified --set gpus=16 --set cus=256 --trace out";
    for (limit, line) in [
        ("-v 100000", ENDLESS),
        ("-d 20000", ENDLESS),
        ("-m 10000", ENDLESS),
        ("-v 100000", run),
        ("-d 30000", run),
        ("-m 20000", run),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let (report, _) = ended(after(&format!("ulimit {limit}"), line, folder.path()), 3);
        assert_eq!(report["verdict"], "incomplete");
        let reason = report["reason"].as_str().unwrap();
        assert!(reason.contains("the memory limit of"), "{limit}: {reason}");
        assert!(is_empty(folder.path()));
    }
    let folder = tempfile::tempdir().unwrap();
    ended(
        after(
            "ulimit -v 150000",
            "check msi --cus 2 --only safety",
            folder.path(),
        ),
        0,
    );
}

#[test]
fn a_cluster_takes_the_file_descriptors_that_it_may_and_says_when_those_are_too_few() {
    let folder = tempfile::tempdir().unwrap();
    let line = "check msi --cus 2 --only safety --processes 8";
    ended(after("ulimit -S -n 12", line, folder.path()), 0);
    let (_, log) = ended(after("ulimit -n 12", line, folder.path()), 2);
    assert!(
        log.contains("too few file descriptors") && log.contains("ulimit -n"),
        "{log}"
    );
}

#[test]
fn the_explorer_says_when_it_has_too_few_file_descriptors() {
    let folder = tempfile::tempdir().unwrap();
    let (_, log) = ended(
        after("ulimit -n 10", "explore msi --port 0", folder.path()),
        2,
    );
    assert!(log.starts_with("error: too few file descriptors"), "{log}");
}

#[test]
fn a_failure_is_remembered_where_the_cache_cannot_be_written() {
    let forgetful = include_str!("release/uncached.coh").replace(
        "perform o on memory",
        "let copy = memory; perform o on copy",
    );
    // Not even root can make a folder below a file, or write past `ulimit -f`.
    for (setup, status, record) in [
        (
            "export COHESIM_CACHE=mine.coh/cache HOME=$PWD XDG_DATA_HOME=",
            1,
            "cohesim/failures",
        ),
        (
            "export COHESIM_CACHE=mine.coh/cache HOME=$PWD/mine.coh XDG_DATA_HOME=",
            1,
            "cohesim-failures-",
        ),
        (
            "export COHESIM_CACHE=cache HOME=$PWD XDG_DATA_HOME=; ulimit -f 0",
            3,
            "cannot be read",
        ),
    ] {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("mine.coh"), &forgetful).unwrap();
        let (_, log) = ended(
            after(setup, "litmus CoWW --protocol mine.coh", folder.path()),
            1,
        );
        assert!(
            log.contains("warning: the cache") && log.contains("cannot be written"),
            "{log}"
        );
        let (report, _) = ended(
            after(setup, "sim relu --protocol mine.coh", folder.path()),
            status,
        );
        assert!(
            report["reason"].as_str().unwrap().contains(record),
            "{report}"
        );
    }
}
