//! What a run says of its protocol: its hierarchy, its storage, its traffic by class and its counts.

use serde_json::{Value, json};

use crate::support::folder::Folder;

fn run(words: &str) -> Value {
    Folder::new().json(&format!("sim {words} --unverified"), 0)
}

#[test]
fn a_comparison_sets_side_by_side_what_is_not_equal() {
    let folder = Folder::new();
    let compare = "compare --workloads relu --set size=1K --protocols";
    let runs = folder.json(&format!("{compare} msi,halcone"), 0)["runs"].take();
    let expected = [
        json!({ "caches": ["l1", "memory_side"], "launch_empties": [], "home": "l2" }),
        json!({ "caches": ["l1", "gpu"], "launch_empties": ["l1", "gpu"], "home": "dram" }),
    ];
    assert_eq!([0, 1].map(|it| runs[it]["hierarchy"].clone()), expected);
    let [unlike, alike] =
        ["msi,halcone", "msi,mesi"].map(|it| folder.text(&format!("{compare} {it}"), 0));
    for part in ["beside DRAM", "a launch empties", "read_lease=10"] {
        assert!(unlike.contains(part) && !alike.contains(part), "{part}");
    }
    assert!(alike.contains("in_order") && alike.contains("bits a line"));
}

#[test]
fn storage_follows_from_the_fields() {
    let storage = |protocol: &str| {
        run(&format!("relu --set size=1K --protocol {protocol}"))["storage"].take()
    };
    // Three stable states take two bits, and a directory of 65,536 entries has a bit for each of 128 CUs.
    // Each of its 8 banks also has a count of 2 B.
    let expected = json!([
        { "machine": "cache", "bits_per_line": 2.0, "bytes_per_gpu": 32 * 256 * 2 / 8 },
        { "machine": "directory", "bits_per_line": 130.0, "bytes_per_gpu": 65536 * 130 / 8 + 8 * 2 },
    ]);
    assert_eq!(storage("msi"), expected);
    assert_eq!(storage("halcone")[0]["bits_per_line"], 1.0 + 2.0 * 16.0);
    assert_eq!(
        storage("halcone --set messages.timestamp=4B")[0]["bits_per_line"],
        1.0 + 2.0 * 32.0
    );
}

#[test]
fn link_bytes_fall_into_classes_by_what_messages_do() {
    let folder = Folder::new();
    // One link has a bandwidth, and each message of `msi` crosses it once, unless it goes between L1s.
    folder.write(
        "one.toml",
        "extends = \"tsm\"\ngpus = 1\ncus = 4\nwithout = [\"links.l2.bandwidth\", \"links.dram.bandwidth\"]\n\
         [links.crossbar]\nbandwidth = \"32 GB/s\"\n",
    );
    let source = folder.text("export msi --to source", 0);
    folder.write(
        "renamed.coh",
        source.replace("Inv", "Fetch").replace("Get", "Ack"),
    );
    let sim = |protocol: &str| {
        let words =
            format!("sim lock --set size=16 --system @one.toml --unverified --protocol {protocol}");
        folder.json(&words, 0)
    };
    let run = sim("msi");
    let sent = |names: &[&str]| -> u64 {
        (names
            .iter()
            .map(|&it| run["messages"][it]["bytes"].as_u64().unwrap()))
        .sum()
    };
    let classes = &run["link_bytes_by_class"];
    assert_eq!(
        classes["request"],
        sent(&["GetS", "GetM", "PutS", "FwdGetS"])
    );
    assert_eq!(classes["invalidation"], sent(&["Inv", "FwdGetM"]));
    assert!(sent(&["Inv"]) > 0 && sent(&["FwdGetS"]) > 0);
    assert_eq!(sim("@renamed.coh")["link_bytes_by_class"], *classes);

    // An access is data if it is a store, and its answer if it is a load.
    for (operation, expected) in [
        ("load", [true, true, false, false]),
        ("store", [false, true, false, true]),
    ] {
        folder.write("w.csv", format!("0,0,{operation},0\n"));
        folder.write("uncached.coh", include_str!("release/uncached.coh"));
        let run = folder.json(
            "sim @w.csv --system @one.toml --unverified --protocol @uncached.coh",
            0,
        );
        let classes = ["request", "data", "invalidation", "acknowledgement"];
        assert_eq!(
            classes.map(|it| run["link_bytes_by_class"][it] != 0),
            expected,
            "{operation}"
        );
    }
}

#[test]
fn an_ack_that_drops_a_copy_on_its_way_is_no_invalidation() {
    let run = run("false-sharing --set size=256 --set cus=2 --protocol halcone-rc");
    let classes = &run["link_bytes_by_class"];
    assert_eq!(classes["invalidation"], 0);
    assert_ne!(classes["acknowledgement"], 0);
}

#[test]
fn the_classes_sum_to_the_link_bytes() {
    for words in [
        "--protocol hmg",
        "--system zerocopy",
        "--protocol mesi --set cpu.cores=1",
    ] {
        let run = run(&format!("xtreme3 --set size=2K --set cus=2 {words}"));
        let classes = run["link_bytes_by_class"].as_object().unwrap().values();
        assert_eq!(
            run["link_bytes"],
            classes.map(|it| it.as_u64().unwrap()).sum::<u64>()
        );
    }
}

#[test]
fn sim_prints_the_count_of_each_state_and_event() {
    let folder = Folder::new();
    folder.write("w.csv", "0,0,load,0\n0,0,load,0\n0,0,load,0\n");
    let text = folder.text("sim @w.csv --protocol msi", 0);
    let rows = Vec::from_iter(text.lines().map(crate::words));
    assert!(rows.contains(&vec!["cache", "I", "S", "IS_D"]), "{text}");
    assert!(rows.contains(&vec!["load", "1", "2"]), "{text}");
}
