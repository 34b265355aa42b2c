//! `compare`.

use crate::support::faults::{STALE_COPY, edited};
use crate::support::folder::{Folder, number};
use crate::{json, refusal, text};

const SMALL: [&str; 5] = ["compare", "--workloads", "relu,fir", "--set", "size=4K"];

#[test]
fn its_runs_are_those_of_sim_in_a_fixed_order() {
    let mut all = json(&[&SMALL[..], &["--protocols", "mesi,msi"]].concat(), 0);
    let runs = all["runs"].as_array_mut().unwrap();
    let names: Vec<_> = runs
        .iter()
        .map(|run| [&run["workload"], &run["protocol"]])
        .collect();
    assert_eq!(
        names,
        [
            ["relu", "mesi"],
            ["relu", "msi"],
            ["fir", "mesi"],
            ["fir", "msi"]
        ]
    );
    let alone = json(&["sim", "fir", "--set", "size=4K", "--protocol", "msi"], 0);
    (runs[3]["seconds"], runs[3]["schema"]) = (alone["seconds"].clone(), 1.into());
    assert_eq!(runs[3], alone);
}

#[test]
fn the_defaults_are_the_stock_protocols_or_each_systems_own() {
    let args = [&SMALL[..], &["--unverified"]].concat();
    let table = text(&args, 0);
    for part in ["mesi-gpu", "software", "1.00x", "p99", "geometric mean"] {
        assert!(table.contains(part), "{table}");
    }
    let own = json(&[&args[..], &["--systems", "tsm"]].concat(), 0);
    let runs = own["runs"].as_array().unwrap();
    assert!(runs.len() == 2 && runs.iter().all(|run| run["protocol"] == "halcone-rc"));
}

#[test]
fn a_protocol_that_fails_its_check_is_not_timed() {
    let folder = tempfile::tempdir().unwrap();
    let broken = edited(&folder, "msi", &[STALE_COPY]);
    let all = json(
        &[&SMALL[..], &["--protocols", &format!("msi,{broken}")]].concat(),
        1,
    );
    let protocols = &all["protocols"];
    assert_eq!(
        [&protocols[0]["verdict"], &protocols[1]["verdict"]],
        ["holds", "violated"]
    );
    assert_eq!(protocols[1]["name"], broken);
    let runs = all["runs"].as_array().unwrap();
    assert!(runs.len() == 2 && runs.iter().all(|run| run["protocol"] == "msi"));
}

#[test]
fn a_sweep_reaches_the_system_the_protocol_and_the_workload() {
    let folder = tempfile::tempdir().unwrap();
    let csv = folder.path().join("grid.csv");
    let sweep = "compare --unverified --workloads relu,fir --protocols halcone,msi --sweep gpus=2,1 \
                 --sweep read_lease=10,1 --sweep size=2K,4K --csv";
    let args: Vec<_> = sweep.split(' ').chain(csv.to_str()).collect();
    let mut all = json(&args, 0);
    let statuses = all["protocols"].as_array().unwrap();
    let names: Vec<_> = statuses.iter().map(|it| &it["name"]).collect();
    assert_eq!(
        names,
        ["halcone read_lease=10", "msi", "halcone read_lease=1"]
    );
    let runs = all["runs"].as_array_mut().unwrap();
    assert_eq!(runs.len(), 32);
    let alone =
        "sim fir --protocol halcone --unverified --set gpus=1 --set read_lease=1 --set size=4K";
    let alone = json(&alone.split(' ').collect::<Vec<_>>(), 0);
    let values = runs[30].as_object_mut().unwrap().remove("sweep").unwrap();
    assert_eq!(
        values,
        serde_json::json!({"gpus": "1", "read_lease": "1", "size": "4K"})
    );
    (runs[30]["seconds"], runs[30]["schema"]) = (alone["seconds"].clone(), 1.into());
    assert_eq!(runs[30], alone);

    let rows = std::fs::read_to_string(&csv).unwrap();
    let rows: Vec<_> = rows.lines().collect();
    let heading =
        "workload,system,protocol,sweep.gpus,sweep.read_lease,sweep.size,verified,nanoseconds,";
    let time = alone["nanoseconds"].as_f64().unwrap();
    assert!(rows.len() == 33 && rows[0].starts_with(heading));
    assert!(rows[31].starts_with(&format!("fir,tsm,halcone,1,1,4K,false,{time},")));
}

#[test]
fn a_bad_sweep_is_refused_before_anything_runs() {
    let many = (0..40)
        .map(|it| it.to_string())
        .collect::<Vec<_>>()
        .join(",");
    for (flags, expected) in [
        ("--sweep gpus=2,0", "gpus = 0: expected"),
        ("--sweep gpu=2,4", "did you mean `gpus`"),
        ("--sweep gpus=2 --sweep gpus=4", "swept twice"),
        ("--sweep gpus=2 --set gpus=4", "both set and swept"),
        (
            &format!("--sweep gpus={many} --sweep cus={many}"),
            "limit of 1024",
        ),
    ] {
        let args: Vec<_> = ["compare"].into_iter().chain(flags.split(' ')).collect();
        let error = json(&args, 2)["error"].to_string();
        assert!(error.contains(expected), "{error}");
    }
    assert!(refusal(&["compare", "--csv", "no/such/grid.csv"]).contains("folder does not exist"));
}

#[test]
fn names_given_in_place_of_traces_are_told_their_flag() {
    let folder = Folder::new();
    folder.text("new @mine", 0);
    folder.refuses("compare fir msi relu", "write --workloads fir,relu");
    folder.refuses("compare msi mesi", "write --protocols msi,mesi");
    folder.refuses("compare tsm um", "write --systems tsm,um");
    let flag = format!("write --protocols {},msi", folder.path("mine.coh"));
    folder.refuses("compare @mine.coh msi", &flag);
    folder.refuses("compare @gone.trace", "cannot read");
}

#[test]
fn an_unbounded_directory_is_marked_wherever_its_run_is_shown() {
    let folder = Folder::new();
    let words = "--protocols mesi,lease --workloads relu --set size=1K --unverified";
    let table = folder.text(&format!("compare {words} --csv @a.csv --html @a.html"), 0);
    let runs = &folder.json(&format!("compare {words}"), 0)["runs"];
    assert!(runs[0]["unbounded"].is_null());
    // Two buffers of 4 KiB.
    assert_eq!(runs[1]["unbounded"]["home"]["needed"], 128);
    for shown in [table, folder.read("a.html")] {
        assert!(shown.contains("lease (unbounded)"), "{shown}");
        assert!(!shown.contains("mesi (unbounded)"), "{shown}");
    }
    assert!(folder.read("a.csv").contains("unbounded.needed"));
}

/// A protocol that is quick to check, and is refuted if `forgets` is 1.
fn forgetful(folder: &Folder) {
    let source = include_str!("release/uncached.coh")
        .replace("promises sc", "promises sc\nparam forgets = 0")
        .replace(
            "  Ready on Ask(o) {",
            "  Ready on Ask(o) when forgets == 1 { send Done(o) to sender }\n  Ready on Ask(o) {",
        );
    folder.write("own.coh", source);
}

#[test]
#[ignore = "takes about ten seconds"]
fn no_other_protocol_stands_in_where_the_first_is_refuted() {
    let folder = Folder::new();
    forgetful(&folder);
    let words = "compare --protocols @own.coh,gpu-vi,halcone --workloads relu --set size=1K \
                 --sweep forgets=0,1";
    let report = folder.json(words, 1);
    let speedups = report["speedups"].as_array().unwrap().iter();
    let speedups = speedups.map(|it| {
        [
            &it["protocol"],
            &it["over_protocol"],
            &it["sweep"]["forgets"],
        ]
    });
    let expected = [["uncached", "gpu-vi", "0"], ["uncached", "halcone", "0"]];
    assert_eq!(Vec::from_iter(speedups), expected);
    let text = folder.text(words, 1);
    let (_, table) = text.split_once("Speed-up of uncached").unwrap();
    assert!(!table.contains("forgets=1"), "{table}");
}

#[test]
fn unverified_marks_only_the_protocols_that_have_no_certificate() {
    let folder = Folder::new();
    let source = folder.text("export msi --to source", 0);
    folder.write(
        "own.coh",
        source.replace("protocol msi", "protocol never-checked"),
    );
    let words = "compare --unverified --protocols mesi,@own.coh --workloads relu --set size=1K";
    let (report, text) = (folder.json(words, 0), folder.text(words, 0));
    assert_eq!(
        [0, 1].map(|it| &report["runs"][it]["verified"]),
        [true, false]
    );
    assert_eq!(
        [0, 1].map(|it| &report["protocols"][it]["verdict"]),
        ["holds", "unverified"]
    );
    assert!(text.contains("never-checked (UNVERIFIED)") && !text.contains("mesi (UNVERIFIED)"));
    assert!(
        text.contains("a load's top stage") && !text.contains("most of"),
        "{text}"
    );
}

#[test]
fn a_setting_with_a_name_is_for_that_input_alone_and_is_in_the_csv() {
    let folder = Folder::new();
    let words = "compare --unverified --workloads relu,fir --protocols g-tsc,tc-weak";
    let settings = "--set fir.size=2K --set size=1K --set tc-weak.lease=50 --set gpus=2";
    folder.text(&format!("{words} {settings} --csv @a.csv"), 0);
    let table = folder.read("a.csv");
    let rows = Vec::from_iter(table.lines().map(|row| Vec::from_iter(row.split(','))));
    for (name, expected) in [
        ("workload_parameters.size", ["1024", "1024", "2048", "2048"]),
        ("protocol_parameters.lease", ["10", "50", "10", "50"]),
        ("system_settings.gpus", ["2"; 4]),
        ("promises", ["sc", "drf", "sc", "drf"]),
        ("issue", ["in_order", "relaxed", "in_order", "relaxed"]),
    ] {
        let column = rows[0].iter().position(|&it| it == name).expect(name);
        assert_eq!(
            Vec::from_iter(rows[1..].iter().map(|row| row[column])),
            expected
        );
    }
    folder.refuses(
        &format!("{words} --set fir.sise=2K"),
        "did you mean `fir.size`",
    );
    folder.refuses(&format!("{words} --set bs.size=2K"), "no such parameter");
    let tuning = folder.json(
        "tune relu --unverified --protocol msi --set relu.size=1K --set cus=1",
        0,
    );
    assert_eq!(tuning["best"]["run"]["workload_parameters"]["size"], "1024");
}

#[test]
fn a_tuned_protocol_names_settings_that_give_its_run() {
    let folder = Folder::new();
    let inputs = "--set size=1K --set gpus=1 --set cus=2 --set write_lease=5";
    let words = format!("compare --protocols halcone,msi --workloads xtreme1 {inputs}");
    let [plain, tuned] =
        ["", "--tuned"].map(|it| folder.json(&format!("{words} {it}"), 0)["runs"].take());
    let lease = &tuned[0]["tuned"]["read_lease"];
    assert!(number(lease) > 10.0 && tuned[0]["tuned"].get("write_lease").is_none());
    assert!(number(&tuned[0]["nanoseconds"]) < 0.9 * number(&plain[0]["nanoseconds"]));
    assert_eq!(tuned[1]["nanoseconds"], plain[1]["nanoseconds"]);
    let named = format!(
        "--set read_lease={lease} --set tick={}",
        tuned[0]["tuned"]["tick"]
    );
    let alone = folder.json(
        &format!("sim xtreme1 --protocol halcone {inputs} {named}"),
        0,
    );
    assert!(alone["nanoseconds"] == tuned[0]["nanoseconds"] && tuned[0]["verified"] == true);
    let text = folder.text(&format!("{words} --tuned"), 0);
    assert!(text.contains(&format!("read_lease={lease}")), "{text}");
}
