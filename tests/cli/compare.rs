//! `compare`.

use crate::sim::broken_msi;
use crate::{json, text};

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
    let broken = broken_msi(&folder);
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
