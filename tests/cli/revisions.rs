//! Runs that different revisions of the timing model have made.

use serde_json::Value;

use crate::support::folder::Folder;

/// A folder with `old.trace`, which release 0.1.0 recorded, and `new.trace` of the same inputs.
fn both_revisions() -> Folder {
    let folder = Folder::new();
    folder.write("old.trace", include_bytes!("revision-1.trace"));
    folder.record(
        "new",
        "aes --set size=256 --set gpus=1 --set cus=2 --protocol software-flat",
    );
    folder
}

#[test]
fn a_repeat_of_an_older_revision_is_no_regression() {
    let folder = both_revisions();
    for (name, revision) in [("old", 1), ("new", cohesim_timing::MODEL_REVISION)] {
        let header = &folder.json(&format!("trace @{name}.trace --header"), 0)["header"];
        assert_eq!(header["model_revision"], revision);
        let repetition = folder.json(&format!("trace @{name}.trace --repeat"), 0);
        assert_eq!(repetition["recorded_revision"], revision);
        assert_eq!(repetition["identical"], name == "new");
    }
    let text = folder.text("trace @old.trace --repeat", 0);
    assert!(text.contains("not a regression"), "{text}");
}

#[test]
fn the_gate_judges_only_runs_of_one_revision() {
    let folder = both_revisions();
    let compare = "compare @old.trace @new.trace --fail-above 0";
    let report = folder.json(compare, 0);
    let time = |run: usize| report["runs"][run]["nanoseconds"].as_f64();
    assert!(time(1) > time(0));
    assert_eq!(report["gate"]["judged"], 0);
    assert_eq!(report["gate"]["other_revisions"][0]["baseline_revision"], 1);
    assert!(folder.text(compare, 0).contains("not judged"));

    // A slower run of the same revision still fails, whatever stands before its baseline.
    let slower = "aes --set size=256 --set gpus=1 --set cus=2 --protocol software-flat \
                  --set host.launch=9000cycles";
    folder.record("slow", slower);
    folder.text(
        "compare @old.trace @new.trace @slow.trace --fail-above 5",
        1,
    );
}

#[test]
fn shards_of_two_revisions_do_not_merge() {
    let folder = Folder::new();
    let compare = "compare --unverified --protocols msi,mesi --workloads relu --set size=1K";
    for shard in ["1", "2"] {
        let mut output = folder.json(&format!("{compare} --shard {shard}/2"), 0);
        if shard == "1" {
            output["runs"][0]["model_revision"] = Value::from(1);
        }
        folder.write(shard, output.to_string());
    }
    folder.refuses("compare --merge @1 @2", "different revisions");
}

#[test]
fn a_trace_of_the_first_format_is_explained_by_an_estimate() {
    let report = both_revisions().json("compare @old.trace @new.trace", 0);
    assert!(report["runs"][0]["promises"] == "ptx" && report["runs"][0]["issue"] == "relaxed");
    let difference = &report["differences"][0];
    assert!(difference["critical_path"].is_null() && difference["time_by_cause"][0].is_object());
    assert!(
        difference["sentences"]
            .to_string()
            .contains("are estimated")
    );
}
