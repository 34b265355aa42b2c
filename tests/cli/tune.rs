//! `tune`.

use serde_json::Value;

use crate::{json, refusal, text, words};

/// A machine small enough for a whole search in a fraction of a second.
fn tune(words: &str, more: &[&str]) -> Value {
    let words = format!("tune {words} --set gpus=2 --set cus=2");
    json(&[&words.split(' ').collect::<Vec<_>>(), more].concat(), 0)
}

fn trials(tuning: &Value) -> impl Iterator<Item = &Value> {
    tuning["trials"].as_array().unwrap().iter()
}

fn trial<'a>(tuning: &'a Value, name: &str) -> &'a Value {
    trials(tuning)
        .find(|it| it["name"] == name)
        .unwrap_or_else(|| panic!("no trial `{name}`"))
}

fn names(tuning: &Value, kind: &str) -> Vec<String> {
    let of_kind = trials(tuning).filter(|it| it["kind"] == kind);
    of_kind
        .map(|it| it["name"].as_str().unwrap().to_owned())
        .collect()
}

fn time(trial: &Value) -> f64 {
    trial["nanoseconds"].as_f64().unwrap()
}

fn assert_repeats(trial: &Value) {
    let arguments = trial["arguments"].as_array().unwrap().iter();
    let again = json(
        &arguments.map(|it| it.as_str().unwrap()).collect::<Vec<_>>(),
        0,
    );
    assert_eq!(time(&again), time(trial), "{}", trial["name"]);
}

fn assert_best_is_fastest(tuning: &Value) {
    let candidates =
        trials(tuning).filter(|it| it["kind"] != "bound" && it["kind"] != "comparison");
    let times = candidates.filter_map(|it| it["nanoseconds"].as_f64());
    assert_eq!(
        time(&tuning["best"]),
        times.fold(time(&tuning["original"]), f64::min)
    );
}

#[test]
fn a_divergent_kernel_gains_and_sim_repeats_the_trials() {
    let tuning = tune("divergent --unverified --set size=512 --set batches=3", &[]);
    assert!(tuning["irregularity"]["divergence"].as_f64().unwrap() > 0.8);
    assert_best_is_fastest(&tuning);
    assert!(tuning["best"]["speedup"].as_f64().unwrap() > 1.5);
    assert!(tuning["best"]["settings"]["remap"].is_string());
    for name in [
        "label-assign-move, pipelined",
        "swapping, partial",
        "read_lease=32",
        "placement=split",
    ] {
        assert_repeats(trial(&tuning, name));
    }
    assert_repeats(&tuning["best"]);
}

#[test]
fn cfd_gains_and_its_permutation_is_written() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("order.json");
    let fixed = "--protocol software --unverified --set placement=split --set scheduling=workload";
    let tuning = tune(
        &format!("cfd {fixed} --set size=512 --set steps=3 --set l1.size=1KiB --set l1.mshrs=4"),
        &["--permutation", path.to_str().unwrap()],
    );
    assert!(
        trials(&tuning).all(|it| it["kind"] == "workload"),
        "what is set is not searched"
    );
    assert!(time(trial(&tuning, "renumbering")) < time(&tuning["original"]));
    assert_best_is_fastest(&tuning);
    let written: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert_eq!(
        (&written["schema"], &written["settings"]),
        (&1.into(), &tuning["best"]["settings"])
    );
    let last = written["permutations"].as_array().unwrap().last().unwrap();
    let [jobs, elements, copies] =
        ["jobs", "elements", "copies"].map(|it| last[it].as_array().unwrap());
    assert!(jobs.len() == 512 && jobs == elements && copies.is_empty());
}

#[test]
#[ignore = "slow"]
fn remapping_alone_gains_at_the_default_sizes() {
    for name in ["cfd", "divergent"] {
        let tuning = json(&["tune", name, "--protocol", "halcone", "--unverified"], 0);
        let remapped = trials(&tuning)
            .filter(|it| it["kind"] == "workload")
            .map(time);
        assert!(
            1.1 * remapped.fold(f64::INFINITY, f64::min) < time(&tuning["original"]),
            "{name}"
        );
        assert!(tuning["reduced_size"].is_null());
    }
}

#[test]
#[ignore = "slow"]
fn a_long_workload_is_searched_at_a_smaller_size() {
    let fixed = [
        "--set",
        "placement=split",
        "--protocol",
        "software",
        "--unverified",
    ];
    let tuning = json(&[&["tune", "copy16"][..], &fixed].concat(), 0);
    assert_eq!(tuning["reduced_size"], 32 << 20);
    assert_repeats(&tuning["best"]);
}

#[test]
#[ignore = "takes about ten seconds"]
fn leases_are_found_by_their_use_and_checked_before_they_are_timed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mine.coh");
    // The parameter that is called a lease is now the tick's period. With a span of 1, a write
    // no longer starts after the leases.
    let source = text(&["export", "lease", "--to", "source"], 0)
        .replace("param lease = 10", "param span = 4\nparam lease = 100")
        .replace("t + lease", "t + span")
        .replace("every 100", "every lease")
        .replace("until + 1", "until + (span - 1)");
    std::fs::write(&path, source).unwrap();
    let tuning = tune(
        "relu --set size=1K",
        &["--protocol", path.to_str().unwrap()],
    );
    assert_eq!(names(&tuning, "lease"), ["span=1", "span=16"]);
    assert!(
        trial(&tuning, "span=1")["failure"]
            .as_str()
            .unwrap()
            .contains("fails its check")
    );
    assert_eq!(trial(&tuning, "span=16")["run"]["verified"], true);
}

#[test]
fn a_parameter_that_is_set_to_its_default_does_not_follow_a_lease() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mine.coh");
    let source = text(&["export", "lease", "--to", "source"], 0)
        .replace(
            "param lease = 10",
            "param lease = 10\nparam period = 10 * lease",
        )
        .replace("every 100", "every period");
    std::fs::write(&path, source).unwrap();
    let tuning = tune(
        "lock --unverified --set size=16 --set period=100",
        &["--protocol", path.to_str().unwrap()],
    );
    assert_repeats(trial(&tuning, "lease=2"));
    assert_repeats(trial(&tuning, "lease=40"));
}

#[test]
fn a_system_that_pages_has_its_migration_size_searched() {
    let tuning = tune("um-subset --system um --unverified --set size=256", &[]);
    assert_eq!(names(&tuning, "migration").len(), 3);
    assert_best_is_fastest(&tuning);
    assert_repeats(trial(&tuning, "paging.migration_size=4KiB"));
    assert!(
        names(
            &tune("um-subset --unverified --set size=8", &[]),
            "migration"
        )
        .is_empty()
    );
}

#[test]
fn cliques_are_compared_in_time_and_memory() {
    let tuning = tune(
        "cliques --protocol software --unverified --set size=64 --set edges=4 --set chunk=16",
        &[],
    );
    let count = |trial: &Value, name| trial["run"]["workload_counts"][name].as_u64().unwrap();
    let (planned, unified) = (&tuning["original"], trial(&tuning, "unified memory"));
    assert!(count(planned, "cliques") > 0);
    assert!(trials(&tuning).all(|it| count(it, "cliques") == count(planned, "cliques")));
    for name in ["worst-case reservation", "host memory"] {
        assert!(count(trial(&tuning, name), "memory_bytes") > count(planned, "memory_bytes"));
    }
    assert!(unified["kind"] == "comparison" && unified["run"]["paging"]["faults"] != 0);
    assert_repeats(unified);
    assert!(
        refusal(&words("tune cliques --unverified --set size=64 --set gpu_memory=0 --set peer_memory=0 --set host_memory=1K"))
        .contains("every pool is empty")
    );
}

#[test]
fn a_trace_gets_its_irregularity_and_a_bound_that_is_never_recommended() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my trace.txt");
    let load = |first: u64| {
        let lanes: String = (first..first + 32)
            .map(|lane| format!("{:#018x} ", 4096 * lane))
            .collect();
        format!("MEMTRACE: CTX 0x1 - grid_launch_id 0 - CTA 0,0,0 - warp 0 - LDG.E - {lanes}\n")
    };
    std::fs::write(&path, [1, 33, 65].map(load).concat()).unwrap();
    let path = path.to_str().unwrap();
    let tuning = tune("--unverified", &[path]);
    assert_eq!(tuning["irregularity"]["scatter"], 16.0);
    assert!(time(trial(&tuning, "ideal layout")) < time(&tuning["best"]));
    assert_best_is_fastest(&tuning);
    let table = text(&["tune", path, "--unverified"], 0);
    for part in [
        "UNVERIFIED",
        "at most about",
        "Best: ",
        &format!("cohesim sim '{path}'"),
    ] {
        assert!(table.contains(part), "{table}");
    }
    assert!(refusal(&["tune", path, "--permutation", "unwritten.json"]).contains("no jobs"));
}

#[test]
fn a_users_graph_is_tuned_or_refused_with_its_line() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("graph.mtx");
    let matrix = "%%MatrixMarket matrix coordinate pattern symmetric\n4 4 3\n2 1\n3 1\n4 3\n";
    std::fs::write(&path, matrix).unwrap();
    let (name, setting) = (path.to_str().unwrap(), format!("graph={}", path.display()));
    let alone = tune("--unverified", &[name]);
    assert_eq!(alone["original"]["run"]["workload_counts"]["edges"], 6);
    assert_eq!(
        time(&tune("pr --unverified", &["--set", &setting])["best"]),
        time(&alone["best"])
    );
    assert_eq!(
        tune("bfs --unverified", &["--set", &setting])["original"]["run"]["kernels"],
        3
    );
    std::fs::write(&path, matrix.replace("3 1", "3 9")).unwrap();
    assert!(refusal(&["tune", name]).contains("graph.mtx:4: entry (3, 9)"));
}
