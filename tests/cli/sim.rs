//! `sim`.

use crate::support::faults::{STALE_COPY, edited};
use crate::support::folder::Folder;
use crate::{cohesim, json, refusal, text, words};

#[test]
fn the_json_has_the_fields_of_the_contract() {
    let run = json(
        &words("sim relu --protocol msi --set size=4K --set gpus=2"),
        0,
    );
    assert_eq!(
        [&run["workload"], &run["system"], &run["protocol"]],
        ["relu", "tsm", "msi"]
    );
    assert_eq!([&run["memory_instructions"], &run["requests"]], [128, 512]);
    assert_eq!(run["verified"], true);
    assert_eq!(run["nanoseconds"], run["kernel_nanoseconds"]);
    assert!(run["seconds"].as_f64().unwrap() > 0.0);
    for figure in ["mean", "p50", "p99"] {
        assert!(run["latency"]["load"][figure].as_f64().unwrap() > 303.0);
    }
}

#[test]
fn a_protocol_that_fails_its_check_is_timed_only_on_request_and_marked() {
    let folder = tempfile::tempdir().unwrap();
    let broken = edited(&folder, "msi", &[STALE_COPY]);
    let args = ["sim", "xtreme3", "--set", "size=8K", "--protocol", &broken];
    let refused = json(&args, 1);
    assert_eq!(refused["verdict"], "violated");
    assert!(refused.get("nanoseconds").is_none());

    let args = [&args[..], &["--unverified"]].concat();
    assert_eq!(json(&args, 0)["verified"], false);
    assert!(text(&args, 0).contains("UNVERIFIED"));
    let violation = &json(&[&args[..], &["--audit"]].concat(), 1)["violation"];
    assert_eq!(violation["kind"], "audit");
    assert!(
        violation["message"]
            .to_string()
            .contains("kernel-boundary rule")
    );
}

#[test]
fn settings_reach_the_protocol_the_system_and_the_workload() {
    let time = |setting| {
        let line =
            format!("sim xtreme1 --protocol halcone --unverified --set size=8K --set {setting}");
        json(&words(&line), 0)["nanoseconds"].as_f64().unwrap()
    };
    let stock = time("gpus=4");
    assert!(time("read_lease=1000") != stock);
    assert!(time("dram.latency=1us") > stock);
    assert!(time("repeats=1") < stock);
}

#[test]
fn bad_input_is_refused_with_a_fix() {
    assert!(refusal(&["sim", "fir", "--set", "gpsu=2"]).contains("did you mean `gpus`?"));
    assert!(refusal(&["sim", "fir", "--set", "gpus=0"]).contains("from 1 to"));
    assert!(refusal(&["sim", "fir", "--system", "tms"]).contains("did you mean `tsm`?"));
    assert!(refusal(&["sim", "fri"]).contains("did you mean `fir`?"));
}

#[test]
fn list_has_the_systems_and_the_workloads() {
    let library = json(&["list"], 0);
    for (section, name) in [("systems", "tsm"), ("workloads", "xtreme3")] {
        let entries = library[section].as_array().unwrap();
        assert!(
            entries
                .iter()
                .any(|it| it["name"] == name && it["summary"] != "")
        );
    }
}

#[test]
fn a_built_in_workload_that_hides_a_path_says_so() {
    let folder = Folder::new();
    folder.write("relu", "gpu,warp,operation,address\n0,0,load,0x1000\n");
    for (line, warns) in [
        ("sim relu --set size=1K", true),
        (
            "compare --protocols msi --workloads relu --set size=1K",
            true,
        ),
        ("sim ./relu", false),
        ("sim fir --set size=1K", false),
    ] {
        let run = cohesim(&words(line)).current_dir(folder.path("")).assert();
        let log = String::from_utf8(run.success().get_output().stderr.clone()).unwrap();
        assert_eq!(log.contains("write ./"), warns, "{line}: {log}");
    }
}
