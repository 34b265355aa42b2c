//! `validate`, speed-ups between systems, and the yardsticks.

use crate::support::folder::{Folder, number};
use crate::{json, refusal, text};

#[test]
fn r9nano_is_within_its_targets_on_every_row_of_mgpusim() {
    let report = &json(&["validate", "r9nano"], 0)["systems"][0];
    assert_eq!(report["rows"].as_array().unwrap().len(), 27);
    assert_eq!(report["groups"][0]["rows"], 26);
    assert!(number(&report["groups"][0]["mean_error"]) < 0.12);
    assert!(number(&report["worst_request_error"]) < 0.01);
}

#[test]
fn each_fence_and_strong_access_costs_what_it_does_on_the_h100() {
    let lines = include_str!("../../specs/measurements/h100.toml").lines();
    // The rows with many blocks take seconds each.
    let is_wanted =
        |line: &&str| !line.contains("group = \"held-back") && !line.contains("blocks=");
    let known = Vec::from_iter(lines.filter(is_wanted));
    let folder = Folder::new();
    folder.write("m.toml", known.join("\n"));
    let report = &folder.json("validate h100 --measurements @m.toml --only step", 0)["systems"][0];
    assert_eq!(report["rows"].as_array().unwrap().len(), 41);
    assert_eq!(report["groups"][0]["name"], "synchronisation");
    // The shortest steps depend on their loops, by up to 14 cycles.
    let rows = report["rows"].as_array().unwrap().iter();
    let far = rows.filter(|row| number(&row["time"]["error"]).abs() >= 0.15);
    let far = Vec::from_iter(far.map(|row| &row["run"]));
    let expected = [
        "step op=load order=acq_rel scope=cta",
        "step op=store order=acq_rel scope=cta loop=serial",
        "step op=reduction order=acq_rel scope=cta",
        "step op=store order=acq_rel scope=cta",
    ];
    assert_eq!(far, expected);
}

/// A file with a row for each of these measured times of an empty kernel, which takes 3.1 us.
fn measurements(rows: &[(f64, &str)]) -> String {
    let row = |(us, more): &(f64, &str)| {
        format!("  {{ run = \"empty size=1 threads=32\", us = {us:?}{more} }},\n")
    };
    let rows: String = rows.iter().map(row).collect();
    format!(
        "version = 1\npeer = \"mine\"\ntarget = 0.1\nworst_target = 0.25\nrows = [\n{rows}]\ngroup_targets.loose = 0.2\n"
    )
}

#[test]
fn each_group_must_meet_both_targets_on_its_rows_that_set_nothing() {
    let folder = Folder::new();
    let exact = (3.1, "");
    for (rows, status) in [
        (&[exact, (9.0, ", calibrates = \"host.launch\"")][..], 0),
        (&[exact, exact, (2.6, "")], 0),
        (&[exact, exact, (2.6, ", group = \"other\"")], 1),
        (&[exact, exact, exact, exact, (2.3, "")], 1),
        (
            &[(3.1, ", group = \"loose\""), (2.3, ", group = \"loose\"")],
            0,
        ),
        (&[exact, (2.3, ", group = \"loose\"")], 1),
    ] {
        folder.write("m.toml", measurements(rows));
        let report = folder.text("validate h100 --measurements @m.toml", status);
        assert_eq!(report.contains("OUTSIDE THE TARGETS"), status == 1);
    }
}

#[test]
fn bad_measurements_are_refused_with_their_place() {
    assert!(refusal(&["validate", "tsm"]).contains("choose from h100, r9nano"));
    assert!(refusal(&["validate", "--only", "nothing"]).contains("no row"));
    let (folder, good) = (Folder::new(), measurements(&[(3.1, "")]));
    for (old, new, expected) in [
        (
            "version = 1",
            "version = 2",
            "m.toml:1: this cohesim reads version 1",
        ),
        ("0.1\n", "0.0\n", "m.toml:3: a target is"),
        ("loose = 0.2", "loose = -1", "m.toml:8: a target is"),
        ("us = 3.1", "us = -3.1", "m.toml:6: a time"),
        ("us = 3.1", "cycles = 3.1", "m.toml:6: a row has either"),
        ("empty", "emty", "m.toml:6: "),
        (
            "threads=32",
            "l1.wyas=2",
            "the row `empty size=1 l1.wyas=2`",
        ),
    ] {
        folder.write("m.toml", good.replace(old, new));
        folder.refuses("validate h100 --measurements @m.toml", expected);
    }
}

/// What the CUDA program printed for `runs.txt` on an H200.
const TIMES: &str = include_str!("times-1.csv");

#[test]
fn a_users_times_become_measurements_for_their_own_system() {
    let folder = Folder::new();
    folder.write("times.csv", TIMES);
    let file = folder.text("measurements @times.csv", 0);
    assert_eq!(file.matches("{ run = ").count(), TIMES.lines().count() - 1);
    for end in ["\r\n", "\r"] {
        let saved = format!("\u{feff}{}{end}", TIMES.replace('\n', end));
        folder.write("saved.csv", saved);
        assert_eq!(folder.text("measurements @saved.csv", 0), file);
    }

    folder.write("m.toml", file);
    folder.write(
        "own.toml",
        "extends = \"h100\"\nhost.launch = \"2.66 us\"\n",
    );
    let words = "--measurements @m.toml --only empty";
    let report = &folder.json(&format!("validate @own.toml {words}"), 0)["systems"][0];
    assert_eq!(report["peer"], "NVIDIA H200");
    assert!(number(&report["rows"][0]["time"]["error"]).abs() < 0.01);

    for (old, new, expected) in [
        (",", ";", "times.csv:1: expected the heading"),
        ("2.66", "2,66", "times.csv:2: the row has 8 cells"),
        ("2.66", "fast", "times.csv:2: `us` and `cycles` are numbers"),
        (
            "H200\",latency and bandwidth,empty size=16K",
            "H100\",,empty",
            "times.csv:3: this row is of another GPU",
        ),
    ] {
        folder.write("times.csv", TIMES.replace(old, new));
        folder.refuses("measurements @times.csv", expected);
    }
}

#[test]
fn the_cuda_programs_are_given_every_row_of_the_h100_that_they_can_take() {
    let rows = include_str!("../../specs/measurements/h100.toml").lines();
    let runs = rows.filter_map(|row| row.strip_prefix("  { run = \"")?.split('"').next());
    // `measure.cu` has only the free loop.
    let runs = runs.filter(|run| !run.contains("loop=serial"));
    let given = [
        include_str!("../../simulator-bridge/experiments/cuda/runs.txt"),
        include_str!("../../simulator-bridge/experiments/cuda/kernels.txt"),
    ];
    let given = given.into_iter().flat_map(str::lines);
    let given = given.filter(|line| !line.is_empty() && !line.starts_with(['#', '[']));
    assert_eq!(Vec::from_iter(runs), Vec::from_iter(given));
}

#[test]
fn a_traced_chase_sees_the_h100s_l2() {
    let row = &json(&["validate", "h100", "--only", "chase size=512K"], 0)["systems"][0]["rows"][0];
    for time in ["time", "traced_time"] {
        assert!(row[time]["error"].as_f64().unwrap().abs() < 0.02, "{row}");
    }
}

#[test]
fn speed_ups_stand_beside_the_papers_only_for_its_experiment() {
    let args =
        "compare --systems tsm,rdma,um,zerocopy --workloads relu,fir --set size=4K --unverified";
    let args: Vec<_> = args.split(' ').collect();
    let comparison = json(&args, 0);
    let time = |run: usize| comparison["runs"][run]["nanoseconds"].as_f64().unwrap();
    let over_um = &comparison["speedups"][1];
    let mean = (time(2) / time(0) * time(6) / time(4)).sqrt();
    assert!((over_um["geometric_mean"].as_f64().unwrap() / mean - 1.0).abs() < 1e-9);
    assert!(over_um["published"].is_null() && !text(&args, 0).contains("paper"));

    let twelve =
        "compare --unverified --set size=64 --set fws.size=16 --set mm.size=32 --systems tsm,rdma";
    let published =
        |more: &str| json(&crate::words(&format!("{twelve}{more}")), 0)["speedups"].take();
    let speedups = published(",zerocopy");
    assert!(speedups[0]["published"] == 3.9 && speedups[1]["published"].is_null());
    let benchmarks = Vec::from_iter(
        speedups[0]["workloads"]
            .as_object()
            .unwrap()
            .keys()
            .cloned(),
    );
    let other_protocol = format!(" --protocols msi --workloads {}", benchmarks.join(","));
    for more in [" --set gpus=2", &other_protocol] {
        assert!(published(more)[0]["published"].is_null(), "{more}");
    }
}

#[test]
fn a_comparison_shows_the_cpus_latency() {
    let args = "compare --protocols msi --workloads empty --set size=4K --sweep cpu.cores=0,1";
    let table = text(&args.split(' ').collect::<Vec<_>>(), 0);
    let (_, cpu) = table.split_once("CPU loads beside").unwrap();
    assert_eq!(cpu.matches("149 ns").count(), 3, "{table}");
}

#[test]
fn a_yardstick_is_timed_unverified_and_is_no_protocol() {
    let listed = json(&["list"], 0)["protocols"].to_string();
    for name in ["ideal", "incoherent"] {
        let run = json(&["sim", "relu", "--set", "size=4K", "--protocol", name], 0);
        assert_eq!(run["verified"], false);
        assert_eq!(json(&["check", name], 1)["verdict"], "violated");
        assert!(!listed.contains(&format!("\"{name}\"")));
    }
}

#[test]
#[ignore = "slow"]
fn h100_is_within_its_target_where_it_is_busiest() {
    for rows in [
        "strided size=1M",
        "histogram bins",
        "contend",
        "blocks=132 occupancy=8",
    ] {
        assert_eq!(
            json(&["validate", "h100", "--only", rows], 0)["systems"][0]["passed"],
            true
        );
    }
}

#[test]
#[ignore = "slow"]
fn scatters_that_come_back_to_their_lines_are_within_the_target() {
    for rows in ["span=1400K", "span=2500K", "span=4300000"] {
        json(&["validate", "h100", "--only", rows], 0);
    }
}

#[test]
#[ignore = "slow"]
fn the_busiest_streams_are_within_the_target() {
    json(&["validate", "h100", "--only", "stream occupancy=64"], 0);
}

#[test]
#[ignore = "slow"]
fn whole_kernels_give_the_h100s_results_within_the_target_for_their_times() {
    let report = json(&["validate", "h100", "--only", "whole kernels"], 0);
    assert_eq!(report["systems"][0]["groups"][0]["target"], 0.2);
}

#[test]
#[ignore = "slow"]
fn each_kind_of_instruction_costs_what_it_does_on_the_h100() {
    let report = json(&["validate", "h100", "--only", "instructions"], 0);
    let rows = report["systems"][0]["rows"].as_array().unwrap();
    for row in rows.iter().filter(|row| row["calibrates"].is_string()) {
        assert!(number(&row["time"]["error"]).abs() < 0.2, "{row}");
    }
}
