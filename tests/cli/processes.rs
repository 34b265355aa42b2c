//! `check --processes` and `--hosts`, all over loopback.

use std::io::Write;
use std::net::{TcpListener, TcpStream};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::background::{ENDLESS, Running, answer};
use crate::support::faults::{NO_ACK, STALE_MEMORY, edited};
use crate::{json, refusal, words};

fn reason(report: &Value) -> &str {
    report["reason"].as_str().unwrap()
}

/// A hosts file as Notepad saves it. Only the first process needs a port that is known.
fn hosts(folder: &TempDir, processes: usize) -> String {
    let free = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let others = " 127.0.0.1\t# any port\r\n\r\n".repeat(processes - 1);
    let path = folder.path().join("hosts.txt");
    std::fs::write(&path, format!("\u{feff}# mine\r\n{free}\r\n{others}")).unwrap();
    path.to_str().unwrap().to_owned()
}

fn member(line: &str, hosts: &str, process: usize) -> Running {
    let process = process.to_string();
    Running::start(&[words(line), vec!["--hosts", hosts, "--process", &process]].concat())
}

#[test]
#[ignore = "takes about ten seconds"]
fn processes_share_the_states_evenly_and_count_as_one_does() {
    for (line, processes) in [
        ("check msi --cus 3 --no-symmetry", 3),
        ("check msi --cus 4 -j 2 --set directory_evicts=0", 2),
        ("check lease --gpus 2 --warps 2 --time-bound 2", 4),
        ("check gpu-vi", 2),
    ] {
        let alone = json(&words(line), 0);
        let shared = json(&words(&format!("{line} --processes {processes}")), 0);
        assert_eq!(answer(&shared), answer(&alone));
        assert_eq!(shared["certified"], alone["certified"]);
        let shares = shared["processes"].as_array().unwrap().iter();
        let shares: Vec<f64> = shares.map(|it| it["states"].as_f64().unwrap()).collect();
        let all: f64 = shares.iter().sum();
        assert_eq!(
            (shares.len(), Some(all)),
            (processes, alone["states"].as_f64())
        );
        assert!(
            shares
                .iter()
                .all(|share| (share * processes as f64 / all - 1.0).abs() < 0.1)
        );
        assert!(shared["bytes_sent_per_state"].as_f64().unwrap() > 1.0);
    }
}

#[test]
fn a_counterexample_is_rebuilt_across_processes() {
    let folder = tempfile::tempdir().unwrap();
    let retries = [
        ["message Ack(", "message Nack on down\nmessage Ack("],
        [
            "  Ready on Read",
            "  Ready on Read when from > 0 { send Nack to sender }\n  Ready on Read",
        ],
        [
            "  Valid on evict",
            "  Reading on Nack { send Read(asked) to parent }\n  Valid on evict",
        ],
    ];
    for (name, edits, kind) in [
        ("msi", &[STALE_MEMORY][..], "consistency"),
        ("msi", &[NO_ACK], "deadlock"),
        (
            "msi",
            &[[
                "IS_D on Inv { stall }",
                "IS_D on Inv(who) { send InvAck to who }",
            ]],
            "invariant",
        ),
        ("lease", &retries, "livelock"),
    ] {
        let line = format!(
            "check {} --gpus 3 --time-bound 2",
            edited(&folder, name, edits)
        );
        let shared = json(&words(&format!("{line} --processes 3")), 1);
        assert_eq!(shared["violation"]["kind"], kind);
        assert_eq!(answer(&shared), answer(&json(&words(&line), 1)));
    }
}

#[test]
fn every_process_of_a_hosts_file_gives_the_answer() {
    let folder = tempfile::tempdir().unwrap();
    let file = edited(&folder, "msi", &[NO_ACK]);
    for (line, status) in [("check msi --cus 3", 0), (&format!("check {file}"), 1)] {
        let (hosts, alone) = (hosts(&folder, 3), json(&words(line), status));
        for running in [2, 1, 0].map(|process| member(line, &hosts, process)) {
            assert_eq!(answer(&running.report(status)), answer(&alone));
        }
    }
}

#[test]
fn a_peer_that_is_missing_or_has_other_work_is_named() {
    let folder = tempfile::tempdir().unwrap();
    for (process, cause) in [
        (0, "process 1 (127.0.0.1) is missing"),
        (1, "process 0 (127.0.0.1:"),
    ] {
        let alone = member(
            "check msi --startup-timeout 0.1",
            &hosts(&folder, 2),
            process,
        );
        assert!(reason(&alone.report(3)).contains(cause));
    }
    for (other, cause) in [
        ("check mesi", "their protocol"),
        ("check msi --cus 2", "their shapes"),
    ] {
        let hosts = hosts(&folder, 2);
        for running in [member("check msi", &hosts, 0), member(other, &hosts, 1)] {
            assert!(running.report(2)["error"].as_str().unwrap().contains(cause));
        }
    }
}

/// A file that only its owner can read.
fn secret(folder: &TempDir, text: &str) -> String {
    let (mut file, path) = tempfile::NamedTempFile::new_in(folder)
        .unwrap()
        .keep()
        .unwrap();
    file.write_all(text.as_bytes()).unwrap();
    path.to_str().unwrap().to_owned()
}

#[test]
fn a_peer_without_the_secret_is_turned_away_and_the_run_goes_on() {
    let folder = tempfile::tempdir().unwrap();
    let (hosts, ours) = (hosts(&folder, 2), "ours ".repeat(8));
    let with = |text: &str, process| {
        let line = format!(
            "check msi --cus 2 --only safety --secret {}",
            secret(&folder, text)
        );
        member(&line, &hosts, process)
    };
    let first = with(&ours, 0);
    let refused = with(&"theirs ".repeat(8), 1).report(2);
    assert!(
        refused["error"]
            .as_str()
            .unwrap()
            .contains("does not have this process's secret")
    );

    // Connections that are silent, or are not cohesim's, hold nobody up.
    let listed = std::fs::read_to_string(&hosts).unwrap();
    let connect = |_| TcpStream::connect(listed.lines().nth(1).unwrap()).unwrap();
    let mut strays = Vec::from_iter((0..80).map(connect));
    strays[78].write_all(b"GET / HTTP/1.0\r\n\r\n").unwrap();
    strays[79].write_all(b"cohesim2\x30\x00half").unwrap();

    let second = with(&format!("\u{feff}{ours}\r\n"), 1);
    assert_eq!(answer(&first.report(0)), answer(&second.report(0)));
}

#[test]
#[cfg(target_os = "linux")]
fn the_secret_is_private_and_made_on_first_use() {
    use std::os::unix::fs::PermissionsExt;

    let folder = tempfile::tempdir().unwrap();
    let (hosts, file) = (
        hosts(&folder, 1),
        folder.path().join("cohesim/cluster-secret"),
    );
    let run = |status: i32| {
        let mut command = crate::cohesim(&words(
            "check msi --gpus 1 --only safety --process 0 --hosts",
        ));
        command.arg(&hosts).env("XDG_CONFIG_HOME", folder.path());
        String::from_utf8(command.assert().code(status).get_output().stderr.clone()).unwrap()
    };
    run(0);
    let made = std::fs::read_to_string(&file).unwrap();
    assert_eq!(
        (
            made.len(),
            file.metadata().unwrap().permissions().mode() & 0o777
        ),
        (65, 0o600)
    );
    run(0);
    assert_eq!(std::fs::read_to_string(&file).unwrap(), made);
    std::fs::write(&file, "short").unwrap();
    assert!(run(2).contains("at least 32"));
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o644)).unwrap();
    assert!(run(2).contains("chmod 600"));
}

#[test]
fn a_peer_that_dies_ends_the_others() {
    let folder = tempfile::tempdir().unwrap();
    for victim in [0, 2] {
        let hosts = hosts(&folder, 3);
        let mut members = Vec::from([0, 1, 2].map(|process| member(ENDLESS, &hosts, process)));
        members.remove(victim).await_log("level", 3);
        for running in members {
            let report = running.report(3);
            assert!(reason(&report).contains("was lost"), "{report}");
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn no_child_outlives_its_parent() {
    let lives = |child: &u32| {
        let status = std::fs::read_to_string(format!("/proc/{child}/stat"));
        status.is_ok_and(|status| !status.contains(") Z "))
    };
    for end in ["interrupt", "kill a child", "kill the parent"] {
        let mut parent = Running::start(&words(&format!("{ENDLESS} --processes 3")));
        parent.await_log("level", 3);
        let id = parent.child.id().to_string();
        let processes = std::fs::read_dir("/proc").unwrap().filter_map(|entry| {
            let status = std::fs::read_to_string(entry.ok()?.path().join("stat")).ok()?;
            let (own, rest) = status.rsplit_once(") ")?;
            words(own)[0].parse().ok().filter(|_| words(rest)[1] == id)
        });
        let children: Vec<u32> = processes.collect();
        assert_eq!(children.len(), 2);
        match end {
            "interrupt" => {
                parent.interrupt();
                assert_eq!(reason(&parent.report(3)), "interrupted");
            }
            "kill a child" => {
                crate::support::background::signal("KILL", children[0]);
                assert!(reason(&parent.report(3)).contains("was lost"));
            }
            _ => drop(parent),
        }
        let pause = |_| std::thread::sleep(std::time::Duration::from_millis(20));
        assert!(
            (0..3000).map(pause).any(|()| !children.iter().any(lives)),
            "{end}"
        );
    }
}

#[test]
fn what_cannot_work_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("hosts");
    for (text, cause) in [
        ("# none\n", "lists no hosts"),
        ("127.0.0.1:7\n", "no process 1"),
        (
            "127.0.0.1:7\n\n127.0.0.1:7\n",
            "hosts:3: 127.0.0.1:7 is listed twice",
        ),
        ("127.0.0.1:70000\n", "hosts:1: expected one port"),
        ("[::1]:7\r127.0.0.1 slots=4\r", "hosts:2: expected one HOST"),
    ] {
        std::fs::write(&path, text).unwrap();
        let message = refusal(&[
            "check",
            "msi",
            "--process",
            "1",
            "--hosts",
            path.to_str().unwrap(),
        ]);
        assert!(message.contains(cause), "{message}");
    }
    for (flags, cause) in [
        ("--processes 0", "1..=64"),
        ("--processes 2 --engine stateright", "cannot be combined"),
        ("--processes 2 --hosts h --process 0", "cannot be used with"),
        ("--process 0", "--hosts"),
        ("--hosts h", "--process"),
        ("--secret s", "--hosts"),
        ("--startup-timeout 3", "--processes"),
        ("--hash-compaction --fair", "cannot be used with"),
        (
            "--hash-compaction --engine stateright",
            "cannot be combined",
        ),
    ] {
        let message = refusal(&words(&format!("check msi {flags}")));
        assert!(message.contains(cause), "{message}");
    }
}
