//! `--seed` and `--seeds`: medians, intervals, and differences that are only noise.

use serde_json::Value;

use crate::support::folder::{Folder, number};

const LOCK: &str = "--set size=16 --set gpus=2 --set cus=4";

fn times(run: &Value) -> Vec<f64> {
    let seeds = run["seeds"].as_array().unwrap().iter();
    seeds.map(|it| number(&it["nanoseconds"])).collect()
}

#[test]
fn a_workload_that_acts_on_values_gives_the_median_of_runs_that_sim_repeats() {
    let folder = Folder::new();
    let words = format!("compare --protocols mesi --workloads lock,relu {LOCK}");
    let runs = folder.json(&format!("{words} --seed 7"), 0)["runs"].take();
    let sim = |seed: &dyn std::fmt::Display| {
        folder.json(&format!("sim lock --protocol mesi {LOCK} --seed {seed}"), 0)
    };
    let mut alone = Vec::from_iter((7..12).map(|seed| number(&sim(&seed)["nanoseconds"])));
    assert_eq!(times(&runs[0]), alone);
    alone.sort_by(f64::total_cmp);
    assert!(alone[0] < alone[4] && runs[0]["nanoseconds"] == alone[2]);
    assert_eq!(runs[0]["interval"], serde_json::json!([alone[0], alone[4]]));
    assert_eq!(runs[0]["latency"], sim(&runs[0]["seed"])["latency"]);
    assert!(runs[1].get("interval").is_none() && runs[1]["seed"] == 7);

    let runs = folder.json(&format!("{words} --seeds 3"), 0)["runs"].take();
    assert_eq!([0, 1].map(|it| times(&runs[it]).len()), [3, 3]);
    assert!(
        folder.json(&format!("{words} --seeds 1"), 0)["runs"][0]
            .get("interval")
            .is_none()
    );
    folder.refuses(&format!("{words} --seeds 0"), "--seeds");

    let shard = |words: &str| folder.json(words, 0).to_string();
    folder.write("1", shard(&format!("{words} --shard 1/2")));
    folder.write("2", shard(&format!("{words} --shard 2/2")));
    assert_eq!(
        folder.text("compare --merge @1 @2", 0),
        folder.text(&words, 0)
    );
    folder.write("2", shard(&format!("{words} --shard 2/2 --seed 1")));
    folder.refuses("compare --merge @1 @2", "of another comparison");
}

#[test]
fn a_difference_within_the_noise_has_no_cause_and_passes_the_gate() {
    let folder = Folder::new();
    let compare = |latencies: &str| {
        format!(
            "compare --protocols mesi --workloads lock {LOCK} --sweep dram.latency={latencies} \
             --explain --fail-above 0%"
        )
    };
    // One of the two orders has the slower run second.
    let orders = ["100cycles,102cycles", "102cycles,100cycles"];
    let reports = orders.map(|it| folder.json(&compare(it), 0));
    let excused = reports
        .iter()
        .filter(|it| it["gate"]["within_noise"][0].is_object());
    assert_eq!(excused.count(), 1);
    let difference = &reports[0]["differences"][0];
    assert!(difference["within_noise"] == true && difference["time_by_cause"][0].is_null());
    let text = folder.text(&compare(orders[0]), 0);
    assert!(
        text.contains("is within the noise") && !text.contains("main cause"),
        "{text}"
    );

    let clear = folder.json(&compare("100cycles,9000cycles"), 1);
    assert_eq!(clear["differences"][0]["within_noise"], false);
}

#[test]
fn traces_that_differ_only_in_their_seeds_are_one_run() {
    let folder = Folder::new();
    let mut words = "compare --fail-above 0%".to_owned();
    for (side, latency) in [("old", 100), ("new", 102)] {
        for seed in 0..5 {
            let settings = format!("--seed {seed} --set dram.latency={latency}cycles");
            folder.record(
                &format!("{side}{seed}"),
                &format!("lock --protocol mesi {LOCK} {settings}"),
            );
            words += &format!(" @{side}{seed}.trace");
        }
    }
    let report = folder.json(&words, 0);
    let runs = report["runs"].as_array().unwrap();
    assert!(runs.len() == 2 && runs.iter().all(|run| times(run).len() == 5));
    assert_eq!(report["differences"][0]["within_noise"], true);

    let two_seeds = folder.json("compare @old1.trace @old2.trace", 0);
    assert_eq!(two_seeds["differences"][0]["within_noise"], true);
    assert!(
        folder
            .text("compare @old1.trace @new2.trace", 0)
            .contains("one seed cannot tell")
    );
    assert_eq!(
        folder.json("trace @old3.trace --repeat", 0)["identical"],
        true
    );
}
