//! `compare`.

use crate::support::faults::{STALE_COPY, edited};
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
    for part in [
        "msi (UNVERIFIED)",
        "software (UNVERIFIED)",
        "1.00x",
        "p99",
        "geometric mean",
    ] {
        assert!(table.contains(part), "{table}");
    }
    let own = json(&[&args[..], &["--systems", "tsm"]].concat(), 0);
    let runs = own["runs"].as_array().unwrap();
    assert!(runs.len() == 2 && runs.iter().all(|run| run["protocol"] == "halcone"));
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
    let alone = "sim fir --unverified --set gpus=1 --set read_lease=1 --set size=4K";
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
fn an_unbounded_directory_is_marked_wherever_its_run_is_shown() {
    let folder = crate::support::folder::Folder::new();
    let words = "--protocols mesi,lease --workloads relu --set size=1K --unverified";
    let table = folder.text(&format!("compare {words} --csv @a.csv --html @a.html"), 0);
    let runs = &folder.json(&format!("compare {words}"), 0)["runs"];
    assert!(runs[0]["unbounded"].is_null());
    // Two buffers of 4 KiB.
    assert_eq!(runs[1]["unbounded"]["home"]["needed"], 128);
    for shown in [table, folder.read("a.html")] {
        assert!(shown.contains("lease (UNVERIFIED) (unbounded)"), "{shown}");
        assert!(!shown.contains("mesi (UNVERIFIED) (unbounded)"), "{shown}");
    }
    assert!(folder.read("a.csv").contains("unbounded.needed"));
}
