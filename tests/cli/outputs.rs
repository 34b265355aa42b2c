//! What commands do to the files and pipes that they write.

use std::fs;
use std::process::Command;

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
        ("compare --set graph=edges --csv edges", "also an input"),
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
