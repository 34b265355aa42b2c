//! `cohesim litmus` and `cohesim generate`.

use std::fs;

use serde_json::json;

use crate::{json, refusal, text, words};

#[test]
fn a_claim_that_fails_is_an_answer_and_not_a_violation() {
    for (model, verdict, outcomes) in [("sc", "fails", 3), ("tso", "holds", 4)] {
        let test = &json(&["litmus", "specs/litmus/SB.litmus", "--model", model], 0)["tests"][0];
        assert_eq!(
            (&test["name"], &test["verdict"], &test["forbidden"]),
            (&json!("SB"), &json!(verdict), &json!([]))
        );
        assert_eq!(test["outcomes"].as_array().unwrap().len(), outcomes);
    }
    assert!(text(&["litmus", "SB", "--model", "sc"], 0).contains("\nObservation SB Never 0 3\n"));
    assert!(refusal(&["litmus", "SB", "--model", "arm"]).contains("choose sc, tso or ptx"));
}

#[test]
fn the_built_in_suite_is_the_default() {
    let count = |args| json(args, 0)["tests"].as_array().unwrap().len();
    assert_eq!(
        count(&["litmus", "--model", "ptx"]),
        fs::read_dir("specs/litmus").unwrap().count()
    );
}

#[test]
fn one_bad_file_hides_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().to_str().unwrap();
    assert!(refusal(&["litmus", path, "--model", "sc"]).contains("no .litmus files"));

    let write = |name, code| {
        fs::write(
            folder.path().join(name),
            format!("PTX T\n{{ }}\nP0;\n{code};\nexists x=1"),
        )
        .unwrap()
    };
    write("b.litmus", "fence.proxy.alias");
    write("c.litmus", "st.weak x, 1");
    write("d.litmus", "L: goto L");
    let tests = &json(&["litmus", path, "--model", "sc"], 3)["tests"];
    assert_eq!(tests[0]["verdict"], "unsupported");
    assert_eq!(
        tests[0]["error"],
        "line 4: unsupported instruction `fence.proxy.alias`"
    );
    assert_eq!(
        (&tests[1]["terminates"], &tests[2]["terminates"]),
        (&json!(true), &json!(false))
    );

    write("a.litmus", "st.weak x");
    assert!(refusal(&["litmus", path, "--model", "sc"]).contains("a.litmus: line 4: "));
    assert_eq!(
        json(&["litmus", path, "missing.litmus", "--model", "sc"], 2)["tests"][2]["verdict"],
        "holds"
    );
}

#[test]
fn a_search_cut_short_is_incomplete() {
    let args = words("litmus SB+fences-gpu --model ptx --max-steps 30");
    assert_eq!(json(&args, 3)["tests"][0]["verdict"], "incomplete");
    let output = text(&args, 3);
    assert!(
        output.contains("limit of 30 steps")
            && !output.contains("Never")
            && !output.contains("\nOk\n")
    );
}

#[test]
fn explanations_come_as_text_and_pictures() {
    let output = text(
        &["litmus", "MP+rel-acq-gpu", "--model", "ptx", "--explain"],
        0,
    );
    assert!(output.contains("forbidden under ptx by Causality") && output.contains("-sw->"));

    let folder = tempfile::tempdir().unwrap();
    let mut args = words("litmus SB SB --model sc --svg");
    args.extend(folder.path().to_str());
    let tests = &json(&args, 0)["tests"];
    assert_eq!(
        tests[1]["explanations"][0]["cycle"]
            .as_array()
            .unwrap()
            .len(),
        4
    );
    for name in ["SB.svg", "SB-2.svg"] {
        assert!(
            fs::read_to_string(folder.path().join(name))
                .unwrap()
                .contains(">fr</text>")
        );
    }
}

#[test]
fn explanations_that_are_cut_short_say_so() {
    let args = words("litmus SB --model sc --explain --max-steps 5");
    assert!(text(&args, 3).contains("No explanation: the search reached its limit"));
    assert!(json(&args, 3)["tests"][0]["explanations_incomplete"].is_string());
}

#[test]
fn generated_tests_can_be_judged_and_clobber_nothing() {
    assert!(
        text(
            &["generate", "PodWW release Rfe.sys", "PodRR", "Fre.sys"],
            0
        )
        .contains("st.release.gpu y, 1")
    );
    assert!(refusal(&["generate", "PodWW", "Rfx"]).contains("`Rfx` is not an edge"));

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().to_str().unwrap();
    let mut generate = words("generate Rfe,Fre,Coe,PodWW,PodWR,PodRW,PodRR --size 4 --output");
    generate.push(path);
    text(&generate, 0);
    let report = json(&["litmus", path, "--model", "tso"], 0);
    let allowed = report["tests"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|test| test["verdict"] == "holds");
    assert_eq!(allowed.count(), 2, "SB and R");
    assert!(refusal(&[&generate[..], &["--order", "weak"]].concat()).contains("exists already"));
}
