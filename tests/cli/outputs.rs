//! What commands do to the files and pipes that they write.

use std::fs;
use std::process::Command;
#[cfg(unix)]
use std::{process::Stdio, time::Duration};

use crate::cohesim;

#[test]
fn no_output_replaces_an_input_or_another_output() {
    let folder = tempfile::tempdir().unwrap();
    let kept = ["a.coh", "a.litmus", "a.toml", "a.trace", "edges"];
    for name in kept {
        fs::write(folder.path().join(name), "mine").unwrap();
    }
    for (command, cause) in [
        ("check msi --junit a.coh", "would replace"),
        ("check msi --junit out --html out", "another output"),
        ("litmus --model sc --junit a.litmus", "would replace"),
        ("litmus edges --model sc --junit edges", "also an input"),
        ("stress msi --output a.coh", "would replace"),
        ("stress msi --output .", "a folder"),
        ("stress msi --output out --junit out", "another output"),
        ("sim relu --trace a.toml", "would replace"),
        ("compare --csv a.trace", "would replace"),
    ] {
        let words: Vec<_> = command.split(' ').collect();
        let run = cohesim(&words).current_dir(&folder).assert().code(2);
        let message = String::from_utf8_lossy(&run.get_output().stderr);
        assert!(message.contains(cause), "{command}: {message}");
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), kept.len());
    for name in kept {
        assert_eq!(fs::read(folder.path().join(name)).unwrap(), b"mine");
    }
}

#[cfg(unix)]
#[test]
fn no_output_replaces_a_file_that_an_input_leads_to() {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("base", crate::text(&["export", "lease", "--to", "source"], 0)),
        ("top.coh", "protocol top\npromises sc\nmachine cache extends base.cache {}\nmachine home extends base.home {}".into()),
        ("machine", "extends = 'tsm'\nprotocol = 'top.coh'".into()),
        ("top.toml", "extends = 'machine'".into()),
        ("edges", "0 1\n1 2".into()),
        ("hosts", "127.0.0.1".into()),
    ];
    for (name, text) in &files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    for (target, link) in [("base", "base.coh"), ("top.toml", "link")] {
        std::os::unix::fs::symlink(target, folder.path().join(link)).unwrap();
    }
    for (command, cause) in [
        ("stress top.coh --output base.coh", "would replace"),
        ("stress top.coh --output link", "would replace"),
        ("stress top.coh --output base", "also an input"),
        ("check top.coh --html base", "also an input"),
        (
            "check msi --hosts hosts --process 0 --junit hosts",
            "also an input",
        ),
        ("litmus SB --protocol top.coh --junit base", "also an input"),
        (
            "sim relu --system top.toml --trace machine",
            "also an input",
        ),
        (
            "tune cfd --system top.toml --permutation base",
            "also an input",
        ),
        ("compare --systems top.toml --csv base", "also an input"),
        ("compare --systems top.toml --html machine", "also an input"),
        (
            "compare --workloads pr --sweep graph=edges --csv edges",
            "also an input",
        ),
    ] {
        let words: Vec<_> = command.split(' ').collect();
        let run = cohesim(&words).current_dir(&folder).assert().code(2);
        let message = String::from_utf8_lossy(&run.get_output().stderr);
        assert!(message.contains(cause), "{command}: {message}");
    }
    for (name, text) in files {
        assert_eq!(fs::read_to_string(folder.path().join(name)).unwrap(), text);
    }
}

#[cfg(unix)]
#[test]
fn one_interruption_ends_work_that_never_looks_for_it() {
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("endless.coh");
    assert!(
        Command::new("mkfifo")
            .arg(&pipe)
            .status()
            .unwrap()
            .success()
    );
    let running = crate::support::background::Running::start(&["mutate", pipe.to_str().unwrap()]);
    let _being_read = fs::File::create(&pipe).unwrap();
    running.interrupt();
    assert_eq!(running.report(3)["verdict"], "incomplete");
}

#[cfg(unix)]
#[test]
fn one_interruption_ends_a_long_preparation_and_leaves_no_file() {
    for command in [
        "sim pr --trace out",
        "compare --protocols msi --workloads pr --explain",
    ] {
        let folder = tempfile::tempdir().unwrap();
        let mut child = Command::new(env!("CARGO_BIN_EXE_cohesim"))
            .args(command.split(' '))
            // Its graph takes many seconds to build.
            .args("--set size=256K --set edges=1024 --unverified --json".split(' '))
            .env("TMPDIR", folder.path())
            .current_dir(&folder)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let files = || fs::read_dir(&folder).unwrap().count();
        while files() == 0 && child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_millis(5));
        }
        // Time enough to reach the graph.
        std::thread::sleep(Duration::from_millis(100));
        crate::support::background::signal("INT", child.id());
        let ended = child.wait_with_output().unwrap();
        let report: serde_json::Value = serde_json::from_slice(&ended.stdout).unwrap();
        assert_eq!(report["verdict"], "incomplete");
        assert_eq!((ended.status.code(), files()), (Some(3), 0), "{command}");
    }
}

#[cfg(unix)]
#[test]
fn a_replaced_file_keeps_its_link_and_its_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = tempfile::tempdir().unwrap();
    let [file, link] = ["file.xml", "link.xml"].map(|name| folder.path().join(name));
    fs::write(&file, "old").unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
    symlink(&file, &link).unwrap();
    let mut command = cohesim(&["litmus", "Atomicity-gpu", "--model", "sc", "--junit"]);
    command.arg(&link).assert().success();
    assert!(link.is_symlink());
    assert!(fs::read_to_string(&file).unwrap().contains("<testsuite"));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_closed_pipe_changes_no_status() {
    for (command, status) in [
        ("list", 0),
        ("completions bash", 0),
        ("check msi --gpus 1 -vv", 0),
        ("check nothing --json", 2),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ended = Command::new(env!("CARGO_BIN_EXE_cohesim"))
            .args(command.split(' '))
            .env("COHESIM_CACHE", crate::CACHE)
            .stdout(writer.try_clone().unwrap())
            .stderr(writer)
            .status();
        assert_eq!(ended.unwrap().code(), Some(status), "{command}");
    }
}
