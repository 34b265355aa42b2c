//! Transactions: checking an algorithm, editing it, dropping its fences and timing it.

use crate::{cohesim, json, refusal, text, words};

#[test]
fn an_algorithm_is_checked_copied_and_edited() {
    let report = json(&["litmus", "gpu-stm", "--model", "sc"], 0);
    let tests = report["tests"].as_array().unwrap();
    assert_eq!(tests.len(), 9);
    for test in tests {
        assert!(
            test["verdict"] == "holds" && test["properties"]["opaque"] == true,
            "{test}"
        );
    }

    let folder = tempfile::tempdir().unwrap();
    let save = |name: &str, text: String| {
        let path = folder.path().join(name);
        std::fs::write(&path, text).unwrap();
        path.to_str().unwrap().to_owned()
    };
    let source = |name| text(&["litmus", name, "--source"], 0);
    let mine = save(
        "mine.macros",
        source("gpu-stm").replace("beq logged", "beq written"),
    );
    let shown = text(&["litmus", &mine, "--model", "sc"], 1);
    assert!(shown.contains("Property serializable no") && shown.contains("mine.macros:"));

    let unmarked = save("unmarked.macros", source("dtm").replace("tx.read", "//"));
    assert!(refusal(&["litmus", &unmarked, "--model", "sc"]).contains("`tx.read`"));

    for (edit, status, cause) in [
        ("compare_values >release", 1, "the total balance"),
        ("revalidate\nagain:", 2, "edited.macros:"),
    ] {
        let edited = save("edited.macros", source("gpu-stm").replace(edit, ""));
        let run = cohesim(&words(
            "sim stm-bank --unverified --set size=64 --set accounts=4",
        ))
        .args(["--set", &format!("algorithm={edited}")])
        .assert()
        .code(status);
        let said = [&run.get_output().stdout[..], &run.get_output().stderr].concat();
        assert!(String::from_utf8_lossy(&said).contains(cause), "{edit}");
    }

    let skew = source("write-skew");
    let own = save("own.litmus", skew.replace("gpu-stm", "mine.macros"));
    let test = &json(&["litmus", &own, "--protocol", "software"], 1)["tests"][0];
    assert_eq!(test["violations"][0]["kind"], "serializability");
    assert!(test["properties"]["livelock_free"].is_null());

    let lost = save("lost.litmus", skew.replace("gpu-stm", "gone.macros"));
    let message = refusal(&["litmus", &lost, "--model", "sc"]);
    assert!(message.contains("line 3") && message.contains("gone.macros"));
}

#[test]
fn what_cannot_be_judged_is_incomplete() {
    json(&["litmus", "lockstep", "--model", "ptx"], 3);
    json(
        &["litmus", "lockstep", "--model", "sc", "--max-states", "9"],
        3,
    );
}

#[test]
fn fences_are_dropped_in_turn() {
    let args = words("litmus lost-update --protocol software --disturbances 0 --drop-fences");
    let fences = &json(&args, 0)["fences"];
    assert!(fences[0]["needed"] == true && fences[2]["needed"] == false);
    assert_eq!(fences[0]["violation"]["kind"], "serializability");
    assert!(
        refusal(&["litmus", "SB", "--protocol", "software", "--drop-fences"]).contains("gpu-stm")
    );
}

#[test]
fn commits_and_aborts_are_reported() {
    let args = words("sim stm-bank --unverified --set size=64 --set accounts=16");
    let counts = &json(&args, 0)["workload_counts"];
    assert!(counts["commits"] == 64 && counts["aborts"].as_u64() > Some(0));
    assert!(text(&args, 0).contains("commits 64"));
}
