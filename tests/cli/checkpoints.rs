//! `check --checkpoint` and `--hash-compaction`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use crate::support::background::{ENDLESS, Running, answer};
use crate::support::faults::{STALE_MEMORY, edited};
use crate::{json, refusal, words};

const SMALL: &str = "check msi --cus 3 --only safety --no-symmetry";
/// Stops a check after some levels of its search.
const CRAMPED: &str = "--max-memory 400K -j 1";

fn check(line: &str, folder: &Path, status: i32) -> Value {
    json(&with(line, folder), status)
}

fn with<'a>(line: &'a str, folder: &'a Path) -> Vec<&'a str> {
    [words(line), vec!["--checkpoint", folder.to_str().unwrap()]].concat()
}

fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = folder.read_dir().unwrap().map(|file| file.unwrap().path());
    paths
        .map(|path| (path.clone(), fs::read(path).unwrap()))
        .collect()
}

fn levels_saved(folder: &Path) -> usize {
    let manifest: Value =
        serde_json::from_slice(&files(folder)[&folder.join("checkpoint.json")]).unwrap();
    (manifest["contents"]["search"]["levels"]["sizes"].as_array()).map_or(0, Vec::len)
}

#[test]
fn a_run_resumes_with_other_threads_and_processes_and_after_it_has_finished() {
    for (first, then) in [
        ("", "-j 3"),
        ("--hash-compaction", "--hash-compaction --processes 2"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let unbroken = json(&words(SMALL), 0);
        check(&format!("{SMALL} {CRAMPED} {first}"), folder.path(), 3);
        assert!(levels_saved(folder.path()) > 3);
        for _ in 0..2 {
            let resumed = check(&format!("{SMALL} {then}"), folder.path(), 0);
            assert_eq!(answer(&resumed), answer(&unbroken));
            assert_eq!(resumed["resumed"], true);
        }
    }
}

#[test]
fn a_violation_has_the_same_trace_after_resuming_and_under_compaction() {
    let folder = tempfile::tempdir().unwrap();
    let file = edited(&folder, "msi", &[STALE_MEMORY]);
    let line = format!("check {file} --cus 3 --only safety");
    let unbroken = json(&words(&line), 1);
    for flags in ["-j 2", "--hash-compaction"] {
        let saved = folder.path().join(flags);
        // The first run leaves every level before the flaw's.
        for resumed in [false, true] {
            let report = check(&format!("{line} {flags} --checkpoint-every 0"), &saved, 1);
            assert_eq!(answer(&report), answer(&unbroken));
            assert_eq!(report["resumed"], resumed);
        }
    }
}

#[test]
fn compaction_gives_its_odds_and_never_certifies() {
    let report = json(&words("check gpu-vi --hash-compaction"), 0);
    assert_eq!(
        (&report["certified"], &report["progress"]),
        (&false.into(), &false.into())
    );
    let odds = report["miss_probability"].as_f64().unwrap();
    assert!(0.0 < odds && odds < 1e-10, "{odds}");
    assert_eq!(
        report["states"],
        json(&words("check gpu-vi --only safety"), 0)["states"]
    );
}

/// Kills runs at random moments, each after it has logged a little more, and then lets one end.
fn survives_kills(line: &str, kills: usize, seed: u64) {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(seed));
    for _ in 0..kills {
        let line = format!("{line} --checkpoint-every 0 -j {}", random.u8(1..=3));
        let mut running = Running::start(&with(&line, folder.path()));
        running.await_log("", random.usize(..kills.max(12)));
        std::thread::sleep(Duration::from_micros(random.u64(..3000)));
    }
    let resumed = check(line, folder.path(), 0);
    let unbroken = json(&words(line), 0);
    assert_eq!(answer(&resumed), answer(&unbroken));
    assert_eq!(resumed["certified"], unbroken["certified"]);
    assert_eq!(resumed["resumed"], true);
}

#[test]
#[ignore = "takes about ten seconds"]
fn a_full_check_survives_being_killed_at_random() {
    survives_kills("check gpu-vi", 20, 1);
}

#[test]
#[ignore = "slow"]
fn larger_checks_survive_many_kills() {
    survives_kills(
        "check msi --cus 4 --only safety --no-symmetry --set directory_evicts=0",
        8,
        2,
    );
    survives_kills(
        "check msi --cus 5 --processes 2 --set directory_evicts=0",
        8,
        3,
    );
    survives_kills("check tc-strong", 60, 4);
    survives_kills("check software-flat --fair", 60, 5);
}

#[test]
#[cfg(unix)]
fn ctrl_c_saves_and_a_second_run_is_kept_out() {
    let folder = tempfile::tempdir().unwrap();
    let mut running = Running::start(&with(ENDLESS, folder.path()));
    running.await_log("level", 8);
    assert!(refusal(&with(ENDLESS, folder.path())).contains("in use by another run"));
    running.interrupt();
    assert_eq!(running.report(3)["reason"], "interrupted");
    assert!(levels_saved(folder.path()) >= 8);
}

#[test]
#[cfg(unix)]
fn a_full_disk_leaves_the_last_save() {
    let folder = tempfile::tempdir().unwrap();
    let output = std::process::Command::new("sh")
        .args(["-c", r#"trap "" XFSZ; ulimit -f 100; exec "$0" "$@""#])
        .arg(env!("CARGO_BIN_EXE_cohesim"))
        .args(with(
            &format!("{SMALL} --checkpoint-every 0"),
            folder.path(),
        ))
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(3));
    assert!(String::from_utf8_lossy(&output.stdout).contains("could not be saved"));
    assert!(levels_saved(folder.path()) > 3);
    assert_eq!(
        answer(&check(SMALL, folder.path(), 0)),
        answer(&json(&words(SMALL), 0))
    );
}

#[test]
fn an_unfit_checkpoint_is_refused_and_left_alone() {
    let (folder, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let folder = folder.path();
    check(&format!("{SMALL} {CRAMPED}"), folder, 3);
    let sound = files(folder);
    let refused = |line: &str, cause: &str| {
        let before = files(folder);
        let message = refusal(&with(line, folder));
        assert!(message.contains(cause), "{message}");
        assert_eq!(files(folder), before);
        sound
            .iter()
            .for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
    };
    let broken = edited(&elsewhere, "msi", &[STALE_MEMORY]);
    refused(&SMALL.replace("msi", &broken), "its protocol");
    refused(&SMALL.replace("msi", "mesi"), "its protocol");
    refused(&SMALL.replace("--cus 3", "--cus 2"), "its shapes");
    refused(&SMALL.replace("--no-symmetry", ""), "symmetry");
    refused(&SMALL.replace("--only safety", ""), "--only safety");
    refused(&format!("{SMALL} --hash-compaction"), "--hash-compaction");
    refused(
        &format!("{SMALL} --engine stateright"),
        "cannot be combined",
    );
    for (path, bytes) in &sound {
        let mut flipped = bytes.clone();
        flipped[bytes.len() / 2] ^= 1;
        for damaged in [&flipped[..], &bytes[..bytes.len() / 2], &[]] {
            fs::write(path, damaged).unwrap();
            refused(SMALL, "is damaged");
        }
        fs::remove_file(path).unwrap();
        refused(SMALL, "is missing");
    }
    let manifest = folder.join("checkpoint.json");
    fs::write(&manifest, r#"{"format": 2}"#).unwrap();
    refused(SMALL, "has format 2");
    sound.keys().for_each(|path| fs::remove_file(path).unwrap());
    fs::write(folder.join("thesis.tex"), "mine").unwrap();
    refused(SMALL, "thesis.tex");
    assert!(refusal(&with(SMALL, &manifest)).contains("is a file"));
    assert!(refusal(&words("check msi --checkpoint-every 5")).contains("--checkpoint"));

    // Comments and layout are no part of a protocol.
    let commented = edited(
        &elsewhere,
        "msi",
        &[["\nmachine", "\n\n// a remark\n  machine"]],
    );
    check(&SMALL.replace("msi", &commented), folder, 0);
}

#[test]
fn a_checkpoint_of_format_1_resumes() {
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/checkpoint-1");
    let folder = tempfile::tempdir().unwrap();
    for file in ["checkpoint.json", "states.bin"] {
        fs::copy(sample.join(file), folder.path().join(file)).unwrap();
    }
    assert!(levels_saved(folder.path()) > 3);
    let protocol = sample.join("sample.coh");
    let line = ["check", protocol.to_str().unwrap(), "--only", "safety"];
    let resumed = json(&[&line[..], &with("", folder.path())].concat(), 0);
    assert_eq!(answer(&resumed), answer(&json(&line, 0)));
    assert_eq!(resumed["resumed"], true);
}
