//! `litmus --protocol`, `stress` and `--junit`.

use crate::{cohesim, json, refusal, text};

#[test]
fn a_forbidden_outcome_is_a_violation_and_a_claim_that_fails_is_not() {
    let promised = json(&["litmus", "SB", "MP", "--protocol", "mesi-tso"], 0);
    assert_eq!(promised["model"], "tso");
    assert_eq!(promised["bounds"]["disturbances"], 1);
    assert_eq!(promised["tests"][0]["verdict"], "holds");
    assert_eq!(promised["tests"][1]["verdict"], "fails");

    let args = ["litmus", "SB", "--protocol", "mesi-tso", "--model", "sc"];
    let test = &json(&args, 1)["tests"][0];
    assert_eq!(test["forbidden"][0], "0:r0=0; 1:r0=0;");
    assert_eq!(test["violations"][0]["kind"], "consistency");
    assert!(text(&args, 1).contains("P0: st.weak x, 1"));
}

#[test]
fn a_search_past_its_bound_is_incomplete_and_says_which() {
    let test = &json(
        &["litmus", "SB", "--protocol", "mesi", "--max-states", "9"],
        3,
    )["tests"][0];
    assert_eq!(test["verdict"], "incomplete");
    assert!(test["incomplete"].as_str().unwrap().contains("9 states"));
}

#[test]
fn flags_that_cannot_apply_are_refused() {
    assert!(refusal(&["litmus", "SB", "--model", "sc", "--warm", "1"]).contains("--protocol"));
    assert!(refusal(&["litmus", "SB", "--model", "drf"]).contains("--protocol"));
    assert!(refusal(&["stress", "mesi", "--gpus", "16", "--cus", "16"]).contains("64 warps"));
    assert!(refusal(&["stress", "mesi", "--junit", "no/such/folder.xml"]).contains("folder"));
}

#[test]
fn stress_saves_a_test_that_reproduces_its_failure_and_keeps_other_files() {
    let folder = tempfile::tempdir().unwrap();
    let taken = folder.path().join("mesi-tso-stress-0.litmus");
    std::fs::write(&taken, "mine").unwrap();
    let mut stress = cohesim(&["stress", "mesi-tso", "--model", "sc", "--json"]);
    let run = stress.current_dir(&folder).assert().code(1);
    let report: serde_json::Value = serde_json::from_slice(&run.get_output().stdout).unwrap();
    let words = report["reproduce"].as_array().unwrap();
    let words: Vec<_> = words.iter().map(|word| word.as_str().unwrap()).collect();
    cohesim(&words).current_dir(&folder).assert().code(1);
    assert_eq!(std::fs::read_to_string(taken).unwrap(), "mine");
}

#[test]
fn junit_tells_passes_failures_and_unfinished_work_apart() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("results.xml");
    for (args, status, counts) in [
        ("check msi --gpus 2", 0, [1, 0, 0]),
        ("check msi --gpus 6 --max-memory 1M", 3, [1, 0, 1]),
        ("litmus SB MP --protocol mesi-tso --model sc", 1, [2, 1, 0]),
        ("litmus SB <a&b>.litmus --model sc", 2, [2, 0, 1]),
        ("stress mesi --programs 3", 0, [1, 0, 0]),
    ] {
        let mut args: Vec<_> = args.split(' ').collect();
        args.extend(["--junit", file.to_str().unwrap()]);
        text(&args, status);
        let xml = std::fs::read_to_string(&file).unwrap();
        let report = quick_junit::Report::deserialize_from_str(&xml).unwrap();
        assert_eq!(
            [report.tests, report.failures, report.errors],
            counts,
            "{xml}"
        );
    }
}
