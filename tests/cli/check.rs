//! `check` and `mutate`.

use serde_json::json;

use crate::support::faults::{NO_ACK, edited};
use crate::{json, refusal, text};

#[test]
fn a_shape_flag_replaces_the_verify_lines() {
    let report = json(&["check", "mesi", "--cus", "3"], 0);
    for (field, value) in [
        ("verdict", json!("holds")),
        ("certified", json!(false)),
        ("consistency", json!("proved")),
        ("timestamps", json!("none")),
        ("caches", json!("bounded")),
        ("states", json!(19452)),
        ("violation", json!(null)),
    ] {
        assert_eq!(report[field], value, "{field}");
    }
    let shapes = report["shapes"].as_array().unwrap();
    assert_eq!(
        (shapes.len(), &shapes[0]["cus"], &shapes[0]["gpus"]),
        (1, &json!(3), &json!(1))
    );
}

#[test]
fn a_plain_check_certifies() {
    let report = json(&["check", "lease"], 0);
    assert_eq!(
        (
            &report["certified"],
            &report["timestamps"],
            &report["uncovered"]
        ),
        (&json!(true), &json!("unbounded"), &json!([]))
    );
    assert_eq!(
        (
            &report["caches"],
            &report["caches_proofs"][0]["any"],
            &report["caches_reason"]
        ),
        (&json!("any"), &json!("gpus"), &json!(null))
    );
}

#[test]
fn a_violation_comes_with_its_steps_and_their_lines() {
    let folder = tempfile::tempdir().unwrap();
    let file = edited(&folder, "msi", &[NO_ACK]);
    let violation = &json(&["check", &file], 1)["violation"];
    assert_eq!(violation["kind"], "deadlock");
    let steps = violation["steps"].as_array().unwrap();
    assert!(
        steps
            .iter()
            .all(|step| step["source"].as_str().unwrap().contains("mine.coh:"))
    );
    assert!(text(&["check", &file], 1).contains("is never completed"));
}

#[test]
fn a_search_past_the_memory_limit_is_incomplete() {
    let report = json(&["check", "mesi", "--cus", "6", "--max-memory", "32M"], 3);
    assert_eq!(
        (&report["verdict"], &report["certified"]),
        (&json!("incomplete"), &json!(false))
    );
    assert!(report["states"].as_u64().unwrap() > 100);
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let folder = tempfile::tempdir().unwrap();
    let file = edited(&folder, "msi", &[["goto SI_A }", "goto SIA }"]]);
    let message = refusal(&["check", &file]);
    assert!(
        message.contains("mine.coh:56") && message.contains("did you mean `SI_A`?"),
        "{message}"
    );
    let without_extension = refusal(&["check", file.strip_suffix(".coh").unwrap()]);
    assert!(
        without_extension.contains(&format!("did you mean `{file}`?")),
        "{without_extension}"
    );
    for (flag, value, cause) in [
        ("--cus", "0", "from 1 to"),
        ("--lines", "9", "from 1 to 8"),
        ("--cus", "64", "limit is 64"),
        ("--max-memory", "lots", "such as"),
        ("-j", "0", "1..=256"),
    ] {
        assert!(
            refusal(&["check", "msi", flag, value]).contains(cause),
            "{flag} {value}"
        );
    }
    assert!(refusal(&["check", folder.path().to_str().unwrap()]).contains("cannot read"));
}

#[test]
fn mutate_lists_what_is_needless() {
    let folder = tempfile::tempdir().unwrap();
    let file = edited(
        &folder,
        "msi",
        &[[
            "sharers += sender }",
            "sharers += sender; sharers += sender }",
        ]],
    );
    let found = json(&["mutate", &file, "--gpus", "3"], 0);
    let survivors = found["mutants"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|mutant| mutant["verdict"] == "holds");
    let edits: Vec<&str> = survivors
        .map(|mutant| mutant["edit"].as_str().unwrap())
        // The conditions of the directory's evictions matter only with more lines, or other parameters.
        .filter(|edit| !edit.contains("directory_evicts") && !edit.contains("recall_acks > 0 ||"))
        .collect();
    assert_eq!(
        edits,
        [
            "swap `sharers += sender` with `sharers += sender`",
            "drop `sharers += sender`",
            "drop `sharers += sender`",
            "drop `sender` from `{sender}`"
        ]
    );
    assert!(found["caught"].as_u64().unwrap() > 30);
}

#[test]
fn mutate_lists_the_edits_that_an_interruption_leaves() {
    let source = cohesim_protocols::Source::open("msi").unwrap();
    let protocol = source.compile(&[]).unwrap().protocol;
    let (mutants, mut options) = (source.mutants(&protocol), cohesim::Options::default());
    options.interrupted = std::sync::Arc::new(true.into());
    let found = cohesim_checker::mutate(&mutants, &options, || ()).unwrap();
    assert_eq!((found.incomplete, found.survived), (mutants.len(), 0));
}
