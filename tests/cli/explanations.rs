//! `compare` on traces, and `--explain`: on workloads whose answer is known.

use serde_json::Value;

use crate::support::folder::{Folder, assert_close, number};

const HEADING: &str = "gpu,warp,operation,address,size,delay,kernel\n";

fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    let mut parts = list.as_array().unwrap().iter();
    parts.find(|it| it["name"] == name).unwrap()
}

/// How the second run differs from the first.
fn difference(folder: &Folder, words: &str) -> Value {
    folder.json(&format!("compare --unverified --explain {words}"), 0)["differences"][0].take()
}

#[test]
fn stored_runs_give_the_figures_and_the_explanation_of_live_ones() {
    let folder = Folder::new();
    let runs = ["mesi", "halcone"].map(|it| {
        folder.json(
            &format!("sim xtreme3 --set size=8K --protocol {it} --trace @{it}.trace"),
            0,
        )
    });
    let live = "compare --workloads xtreme3 --set size=8K --protocols mesi,halcone";
    let stored = "compare @mesi.trace @halcone.trace";
    let (mut all, mut now) = (
        folder.json(stored, 0),
        folder.json(&format!("{live} --explain"), 0),
    );
    for (index, run) in runs.iter().enumerate() {
        now["runs"][index]["seconds"] = run["seconds"].clone();
    }
    assert_eq!(all, now);
    assert_eq!(
        folder.text(stored, 0),
        folder.text(&format!("{live} --explain"), 0)
    );
    assert!(folder.json(live, 0).get("differences").is_none());

    let it = all["differences"][0].take();
    let time = number(&runs[1]["nanoseconds"]) - number(&runs[0]["nanoseconds"]);
    let summed = |run: &Value| {
        let kinds = run["latency"].as_object().unwrap().values();
        kinds
            .map(|it| number(&it["mean"]) * number(&it["count"]))
            .sum::<f64>()
    };
    let latency = summed(&runs[1]) - summed(&runs[0]);
    let change = |part: &Value| number(&part["change_nanoseconds"]);
    for (parts, whole) in [
        (&it["time_by_cause"], time),
        (&it["critical_path"]["by_cause"], time),
        (&it["time_by_phase"], time),
        (&it["time_by_kernel"], time),
        (&it["latency_by_cause"], latency),
        (&it["latency_by_stage"], latency),
        (&it["latency_by_buffer"], latency),
        (&it["matching"]["shifts"], latency),
    ] {
        assert_close(parts.as_array().unwrap().iter().map(change).sum(), whole);
    }
    assert_eq!(it["matching"]["matched"], runs[0]["requests"]);
    assert_eq!(it["time_by_kernel"][0]["name"], "A = C + B");
}

#[test]
fn each_cause_is_found_where_it_was_planted() {
    let folder = Folder::new();
    // One warp reads a line again and again, while another writes the line's next word.
    let turn = "0,0,load,0x1000,4,2000,0\n1,0,store,0x1004,4,2000,0\n";
    folder.write("shared.csv", HEADING.to_owned() + &turn.repeat(20));
    folder.write(
        "again.csv",
        HEADING.to_owned() + &"0,0,load,0x1000,4,2000,0\n".repeat(20),
    );
    let kernels = (0..20).map(|kernel| format!("0,0,load,0x1000,4,0,{kernel}\n"));
    folder.write(
        "kernels.csv",
        HEADING.to_owned() + &String::from_iter(kernels),
    );
    let pages = (0..20).map(|page| format!("0,0,load,{},4,0,0\n", page << 12));
    folder.write("pages.csv", HEADING.to_owned() + &String::from_iter(pages));
    for (words, cause) in [
        ("@again.csv --protocols mesi,lease", "lease_expiry"),
        (
            "@kernels.csv --protocols mesi,software",
            "self_invalidation",
        ),
        (
            "@pages.csv --systems rdma --sweep placement=first_touch,interleave",
            "remote_access",
        ),
        ("relu --set size=16K --systems memcpy,um", "page_faults"),
        (
            "relu --set size=16K --protocols msi --sweep l1.mshrs=64,1",
            "queueing",
        ),
    ] {
        let it = difference(&folder, &format!("--workloads {words}"));
        assert_eq!(it["latency_by_cause"][0]["name"], cause, "{words}");
    }
    let it = difference(&folder, "--workloads @shared.csv --protocols software,mesi");
    let invalidation = named(&it["latency_by_cause"], "invalidation");
    assert!(invalidation["baseline_count"] == 0 && number(&invalidation["count"]) >= 15.0);

    let it = difference(&folder, "--workloads @again.csv --protocols mesi,lease");
    assert_eq!(named(&it["latency_by_cause"], "lease_expiry")["count"], 19);
    let shift = &it["matching"]["shifts"][0];
    assert_eq!(
        [&shift["baseline_served"], &shift["miss"]],
        ["l1", "expired"]
    );
    let sentence = it["sentences"][1].as_str().unwrap();
    assert!(
        sentence.starts_with("The main cause is lease expiry"),
        "{sentence}"
    );
}

#[test]
fn a_difference_that_is_not_in_latency_is_put_down_to_overlap_or_to_copies() {
    let folder = Folder::new();
    let loads = (0..32).map(|line| format!("0,0,load,{},4,0,0\n", 64 * line));
    folder.write("stream.csv", HEADING.to_owned() + &String::from_iter(loads));
    let it = difference(
        &folder,
        "--workloads @stream.csv --set window=8 --protocols software,mesi",
    );
    assert_eq!(it["time_by_cause"][0]["name"], "overlap");
    assert_close(number(&it["in_flight"]["requests"]), 1.0);
    assert!(
        it["sentences"]
            .to_string()
            .contains("issue is in_order against relaxed")
    );
    let it = difference(
        &folder,
        "--workloads relu --set size=16K --systems tsm,memcpy",
    );
    assert_eq!(it["time_by_cause"][0]["name"], "host");
}

#[test]
fn sharing_patterns_are_told_apart() {
    let folder = Folder::new();
    for (rows, pattern) in [
        ("0,0,load,0 0,0,store,0", "private"),
        ("0,0,load,0 1,0,load,0", "read_only"),
        ("0,0,store,0 1,0,load,4 2,0,load,4", "false_sharing"),
        ("0,0,store,0 1,0,load,0 2,0,load,4", "producer_consumer"),
        ("0,0,store,0 1,0,store,0", "many_writers"),
        ("0,0,atomic,0 1,0,load,0", "synchronisation"),
    ] {
        folder.write("w.csv", rows.replace(' ', "\n"));
        folder.record("a", "@w.csv");
        let line = &folder.json("trace @a.trace", 0)["profile"]["worst_lines"][0];
        assert_eq!(line["pattern"], pattern);
    }
}

#[test]
fn requests_are_not_matched_where_they_need_not_be_the_same() {
    let folder = Folder::new();
    for (words, why) in [
        (
            "lock --set size=16 --set cus=2 --protocols mesi,software",
            "depends on the values",
        ),
        (
            "relu --set size=1K --protocols mesi --sweep line=64B,128B",
            "differ in size",
        ),
    ] {
        let it = difference(&folder, &format!("--workloads {words}"));
        assert!(it["matching"].is_null() && it["sentences"].to_string().contains(why));
    }
}

#[test]
fn different_workloads_are_not_compared_silently() {
    let folder = Folder::new();
    folder.record("relu", "relu --set size=1K");
    folder.record("large", "relu --set size=2K");
    folder.record("fir", "fir --set size=1K");
    folder.hostile_kernel();
    for (name, list) in [("first", "one.g"), ("moved", "two.g")] {
        folder.write(list, "kernel.traceg\n");
        folder.record(name, &format!("@{list}"));
    }
    folder.write(
        "kernel.traceg",
        folder.read("kernel.traceg").replace("0x1000", "0x2000"),
    );
    folder.record("edited", "@one.g");
    for (traces, how) in [
        ("@relu.trace @fir.trace", "`relu` against `fir`"),
        (
            "@relu.trace @relu.trace @large.trace",
            "size=1024 against 2048",
        ),
        ("@first.trace @edited.trace", "content of"),
    ] {
        folder.refuses(&format!("compare {traces}"), how);
        let text = folder.text(&format!("compare {traces} --different-workloads"), 0);
        assert!(text.contains("The workloads differ: "), "{text}");
    }
    let pairs = folder.json(
        "compare @relu.trace @first.trace @relu.trace @moved.trace",
        0,
    );
    let differences = pairs["differences"].as_array().unwrap().iter();
    let differences = differences.map(|it| {
        [
            &it["baseline_run"],
            &it["run"],
            &it["matching"]["unmatched"],
        ]
    });
    assert_eq!(Vec::from_iter(differences), [[0, 1, 0], [2, 3, 0]]);
}

#[test]
fn the_gate_fails_only_above_its_limit() {
    let folder = Folder::new();
    let time = |name, latency| {
        let run = folder.record(
            name,
            &format!("relu --set size=1K --set dram.latency={latency}"),
        );
        number(&run["nanoseconds"])
    };
    let percent = 100.0 * (time("new", "300ns") / time("old", "100ns") - 1.0);
    let live = "--unverified --workloads relu --set size=1K --protocols halcone-rc --sweep dram.latency=100ns,300ns";
    for runs in ["@old.trace @new.trace", live] {
        let gate = |limit: f64, status| {
            folder.json(&format!("compare {runs} --fail-above {limit}%"), status)["gate"].take()
        };
        assert_close(
            number(&gate(percent - 0.01, 1)["regressions"][0]["percent"]),
            percent,
        );
        assert_eq!(gate(percent + 0.01, 0)["passed"], true);
    }
    let text = folder.text("compare @old.trace @new.trace --fail-above 1", 1);
    assert!(
        text.contains("FAILED") && text.contains("dram.latency=300ns against 100ns"),
        "{text}"
    );
    folder.text(
        "compare @new.trace @old.trace @new.trace --fail-above 0%",
        0,
    );
    folder.refuses("compare @old.trace --fail-above 5%", "needs two runs");
    folder.refuses(
        "compare @old.trace --fail-above NaN",
        "expected a percentage",
    );
}

#[test]
fn the_gate_holds_a_run_to_the_first_like_it() {
    let folder = Folder::new();
    // The slowest run comes first, where it would hide the loss of another.
    for (name, protocol, latency) in [
        ("a", "mesi", 900),
        ("b", "halcone", 100),
        ("c", "halcone", 200),
    ] {
        let words = format!("relu --set size=1K --protocol {protocol}");
        folder.record(name, &format!("{words} --set dram.latency={latency}ns"));
    }
    let stored = "compare @a.trace @b.trace @a.trace @c.trace --fail-above 0%";
    let gate = folder.json(stored, 1)["gate"].take();
    assert_eq!(gate["judged"], 2);
    let baseline = gate["regressions"][0]["baseline"].as_str().unwrap();
    assert!(baseline.ends_with("b.trace"), "{baseline}");

    let live = "compare --unverified --workloads relu --set size=1K --fail-above 900%";
    for (lineup, judged) in [
        ("--protocols mesi,halcone --systems rdma,tsm", 2),
        ("--protocols mesi,halcone --sweep gpus=1,2", 2),
        ("--protocols mesi --systems rdma,tsm --sweep gpus=1,2", 2),
        ("--protocols mesi --sweep gpus=1,2,4", 2),
    ] {
        let report = folder.json(&format!("{live} {lineup}"), 0);
        assert_eq!(report["gate"]["judged"], judged, "{lineup}");
    }
}

#[test]
fn the_gate_fails_a_run_that_has_no_baseline() {
    let folder = Folder::new();
    for protocol in ["mesi", "halcone"] {
        folder.record(
            protocol,
            &format!("relu --set size=1K --protocol {protocol}"),
        );
    }
    let words = "compare @mesi.trace @mesi.trace @halcone.trace --fail-above 900%";
    let gate = folder.json(words, 1)["gate"].take();
    assert!(gate["passed"] == false && gate["judged"] == 1);
    let unpaired = gate["without_baseline"][0]["contender"].as_str().unwrap();
    assert!(unpaired.starts_with("halcone") && folder.text(words, 1).contains("has no baseline"));
}

#[test]
fn the_lines_of_a_slower_run_are_those_that_got_slower() {
    let words =
        "--workloads xtreme3 --set size=18K --set gpus=2 --set cus=4 --protocols software,halcone";
    let it = difference(&Folder::new(), words);
    assert!(number(&it["time"]["change_nanoseconds"]) > 0.0);
    assert_eq!(it["time_by_cause"][0]["name"], "lease_expiry");
    let lines = it["worst_lines"].as_array().unwrap();
    let is_slower = |it: &Value| number(&it["nanoseconds"]) > number(&it["baseline_nanoseconds"]);
    assert!(lines.len() == 5 && lines.iter().all(is_slower));
}

#[test]
fn the_critical_path_crosses_to_the_writer_of_a_polled_word() {
    let folder = Folder::new();
    let inputs = "--set gpus=2 --set cus=2 --protocol software";
    // Each of 16 turns but the first begins when the other warp's store is seen, unless a first poll sees it.
    for (workload, hand_offs) in [
        ("ping-pong --set size=8 --set scope=sys", 12..16),
        ("work-queue --set size=64", 0..1),
    ] {
        let run = folder.record("a", &format!("{workload} {inputs}"));
        let path = folder.json("trace @a.trace", 0)["profile"]["critical_path"].take();
        assert!(
            hand_offs.contains(&path["hand_offs"].as_u64().unwrap()),
            "{workload}: {path}"
        );
        let parts = path["by_cause"].as_array().unwrap().iter();
        assert_close(
            parts.map(|it| number(&it["nanoseconds"])).sum(),
            number(&run["nanoseconds"]),
        );
    }
    let words = "--workloads lock --set size=32 --set gpus=2 --set cus=4 --protocols g-tsc,tc-weak";
    assert_eq!(
        difference(&folder, words)["time_by_cause"][0]["name"],
        "fences"
    );
}

#[test]
fn the_critical_path_passes_through_barriers_and_blocks_that_wait_for_room() {
    let folder = Folder::new();
    // If the path stayed with the last warp, all that came before it would count as the kernel's start.
    for workload in ["relu --set size=64K", "mm --set size=64"] {
        let words = format!("{workload} --set gpus=1 --set cus=1 --set host.launch=0cycles");
        let run = folder.record(
            "a",
            &format!("{words} --set dram.latency=10us --protocol msi"),
        );
        let path = folder.json("trace @a.trace", 0)["profile"]["critical_path"].take();
        for cause in path["by_cause"].as_array().unwrap() {
            let share = number(&cause["nanoseconds"]) / number(&run["nanoseconds"]);
            let is_idle = cause["name"] == "launch" || cause["name"] == "computing";
            assert!(!is_idle || share < 0.1, "{workload}: {cause}");
        }
    }
}
