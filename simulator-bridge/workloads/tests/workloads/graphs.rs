//! Matrix Market files and edge lists.

use cohesim_workloads::{Error, Workload};
use proptest::prelude::*;

use crate::support::*;

/// PageRank's accesses show every edge.
fn ranked(text: impl AsRef<[u8]>, settings: &str) -> Result<String, Error> {
    let file = file(text);
    let mut rank = workload("pr", settings);
    rank.set("graph", file.path().to_str().unwrap())?;
    listing(&rank)
}

const LIST: &str = "0 1\n0 2\n1 0\n2 0\n2 3\n3 2\n";

#[test]
fn every_spelling_of_a_graph_reads_alike() {
    let expected = ranked(LIST, "").unwrap();
    assert_ne!(ranked(LIST.replace("2 3", "2 1"), "").unwrap(), expected);
    for text in [
        "1 2\n1 3\n2 1\n3 1\n3 4\n4 3",
        "\u{feff}# FromNodeId\tToNodeId\r\n3\t2\r\n0\t1\r\n\r\n0\t2\r\n1\t0\r\n2\t0\r\n2\t3\r\n0\t1\r\n",
        "My graph\n\"source\",\"target\",weight\n0,1,0.5\n0,2,1\n,,\n1,0,2\n2,0,1e3\n2,3,1\n3,2,1\n",
        "weight,Target,Source\n7,1,0\n7,2,0\n7,0,1\n7,0,2\n7,3,2\n7,2,3\n",
        ",src,dst\n0,0.0,1.0\n1,0,2\n2,1,0\n3,2,0\n4,2.000e+00,3\n5,3,2\n",
        "Target Node,Source Node,Weight\n1,0,5\n2,0,5\n0,1,5\n0,2,5\n3,2,5\n2,3,5\n",
        "label,source,target,weight\n\"a b, c\",0,1,9\n,0,2,9\nd e,1,0,\n,2,0,9\n,2,3,9\n,3,2,9\n",
        "label\tsrc_id\tdst_id\n\t0\t1\na b c\t0\t2\n\t1\t0\n\t2\t0\n\t2\t3\n\t3\t2\n",
        "u,v,src_port,dst_port\n0,1,9,8\n0,2,9,8\n1,0,9,8\n2,0,9,8\n2,3,9,8\n3,2,9,8\n",
        "0\t1\t\"a\n0 2 c\n1\t\t0\n\t2\t0\n2\t3 # added\n3\t2\tb\"\n",
        "source\ttarget\tweight\n0 1\n0 2\n1 0\n2 0\n2 3\n3 2\n",
        "\"0\", \"1\"\n0,2 # c\n\"1,0\"\n2 0,,\n2,3\n3,2\n",
        "0 1,a\n0 2;b\n1,0 c\n2 0\n2 3\n3 2\n",
        "0;1;0,5\n0;2;1\n1;0;1\n2;0;1\n2;3;1\n3;2;1\n",
        "to from\n 1  0\n2\t0\n0 1\n0 2\n3 2\n2 3\n",
        "% sym\n100;7000\n100;90000\n7000;100\n90000;100\n90000;4000000000\n4000000000;90000\n",
        "0 1 {}\n0 2 {}\n1 0 {'weight': 3}\n2 0 {}\n2 3 {}\n3 2 {}\n",
        "%%MatrixMarket matrix coordinate pattern symmetric\n% note\n\n4 4 3\n2 1\n3 1\n4 3\n",
        "%%matrixmarket MATRIX Coordinate Complex Hermitian\r\n4 4 3\r\n2 1 1 0\r\n3 1 -1.5D+00 2\r\n4 3 0 1\r\n",
        "\u{feff}%%MatrixMarket matrix coordinate real general\n4 4 6\n1 2 .5\n1 3 1\n2 1 1\n3 1 1\n3 4 1\n4 3 -2e-3\n",
    ] {
        assert_eq!(ranked(text, "").unwrap(), expected, "{text}");
    }
    assert_eq!(
        ranked("0 1\n0 2\n2 3\n", "direction=both").unwrap(),
        expected
    );
    let stored = listing(&workload(&sample("ring.mtx"), "")).unwrap();
    assert_eq!(
        stored,
        ranked("0 1\n1 2\n2 3\n3 4\n4 0\n", "direction=both").unwrap()
    );
}

/// What a file of this text is taken for, when its name ends in `suffix`.
fn kind(suffix: &str, text: &str) -> &'static str {
    match Workload::find(file_ending_in(suffix, text).path().to_str().unwrap()) {
        Ok(found) if found.takes("graph") => "graph",
        Ok(_) => "trace",
        Err(Error::GraphOrTrace(_)) => "either",
        Err(Error::BadTrace { .. }) => "bad graph",
        Err(other) => panic!("{other}"),
    }
}

#[test]
fn content_tells_a_graph_from_a_trace_only_where_it_rules_one_out() {
    let late = |line| "1 64\n".repeat(50_000) + line;
    for (text, expected) in [
        ("a,b\n0,4\n4,8\n", "graph"),
        ("# c\n1\t2\t0.5\n", "graph"),
        ("// c\n0 4\n", "graph"),
        ("src dst\n0 4\n", "graph"),
        ("# Nodes: 2\n# FromNodeId\tToNodeId\n0\t4\n", "graph"),
        (&late("1 2 0.5\n"), "graph"),
        ("%%MatrixMarket nonsense\n", "bad graph"),
        (&late("3 140734746854976\n"), "trace"),
        ("3 4096\n1 0x40\n", "trace"),
        ("0,0,load,64\n", "trace"),
        ("0x40 R\n", "trace"),
        ("nonsense\n", "trace"),
        ("30 0 0 13 0008 ffffffff 1 R1 MOV 0 0\n", "trace"),
        ("0,1,0x1000,load\n", "trace"),
        (LIST, "either"),
        ("3 20734016\n1 20846400 20734016\n", "either"),
        ("# from gcc to test\n3 4096\n", "either"),
        ("bubbles address\n0 20734016\n1 20734080\n", "either"),
    ] {
        assert_eq!(kind("", text), expected, "{text:.80}");
    }
}

#[test]
fn the_last_extension_or_a_prefix_chooses() {
    let kinds = [".edges", ".el.zst", ".mm.trace", ".txt"].map(|suffix| kind(suffix, LIST));
    assert_eq!(kinds, ["graph", "graph", "trace", "either"]);
    let file = file("0 4\n4 8\n");
    let path = file.path().to_str().unwrap();
    let message = Workload::find(path).unwrap_err().to_string();
    for (prefix, kernel) in [
        ("graph", "kernel pr iteration"),
        ("trace", "kernel requests"),
    ] {
        let name = format!("{prefix}:{path}");
        let chosen = workload(&name, "");
        assert!(message.contains(&name) && listing(&chosen).unwrap().contains(kernel));
        assert_eq!(chosen.files().unwrap(), [file.path()]);
        // The settings of a recorded run choose as well.
        let settings = chosen
            .settings()
            .map(|(key, value)| (key.to_owned(), value));
        let restored = Workload::restore(path, &settings.collect()).unwrap();
        assert_eq!(listing(&restored).unwrap(), listing(&chosen).unwrap());
    }
}

#[test]
fn malformed_graphs_are_refused_with_their_line() {
    let matrix = |rest: &str| format!("%%MatrixMarket matrix coordinate real general\n{rest}");
    for (text, at, because) in [
        ("", 1, "no edges"),
        ("0 1\n\n1 x\n", 3, "two vertices"),
        ("0 1\n2\n", 2, "two vertices"),
        ("0,1\n#REF!,2\n", 2, "two vertices"),
        ("#Nodes\n#N/A,2\n0,1\n", 2, "two vertices"),
        ("5;1,234\n", 1, "two vertices"),
        ("0,1\n\"1,234\",5\n", 2, "two vertices"),
        ("0,0;1,0\n", 1, "two vertices"),
        ("2,,5\n", 1, "two vertices"),
        ("0,1,5\n,2,5\n", 2, "two vertices"),
        ("0,1,\"a\n1,2,b\"\n", 2, "reads as an edge"),
        ("0,1,5\n2,,5\n", 2, "two vertices"),
        ("source id target id w\n0 1 2\n", 2, "the heading has 5"),
        ("\"from\" \"to\"\n\"1\" 4 5\n", 2, "the heading has 2"),
        ("-1 2\n", 1, "two vertices"),
        ("0 1\n1.5 2\n", 2, "two vertices"),
        ("0 1\n1 99999999999\n", 2, "past the limit"),
        ("4 4 2\n1 2\n3 4\n", 2, "may give sizes"),
        (
            "%%MatrixMarket matrix array real general\n2 2\n",
            1,
            "dense",
        ),
        ("%%MatrixMarket matrix coordinate real\n", 1, "banner"),
        (
            &matrix("2 3 1\n1 1 1\n").replace("general", "symmetric"),
            2,
            "square",
        ),
        (
            &matrix("3 3 1\n1 1 1\n").replace("t m", "t\u{a0}m"),
            1,
            "banner",
        ),
        (&matrix("3 3\n"), 2, "rows, columns and entries"),
        (&matrix("999999999999 3 1\n"), 2, "past the limit"),
        (&matrix("3 3 999999999999\n"), 2, "past the limit"),
        (&matrix("3 3 2\n1 1 1\n0 1 1\n"), 4, "outside"),
        (&matrix("3 3 2\n1 1 1\n1 4 1\n"), 4, "outside"),
        (&matrix("3 3 2\n1 1\n"), 3, "a value"),
        (&matrix("3 3 2\n1 1 x\n"), 3, "a value"),
        (&matrix("3 3 2\n1 1 1\n"), 3, "ends after 1 of its 2"),
        (&matrix("3 3 1\n1 1 1\n2 2 1\n"), 4, "more entries"),
    ] {
        match ranked(text, "") {
            Err(Error::BadTrace { line, cause, .. }) if line == at && cause.contains(because) => {}
            other => panic!("{text}: expected `{because}` at line {at}, found {other:?}"),
        }
    }
}

#[test]
fn a_matrix_without_its_banner_is_not_taken_for_a_list() {
    let named = file_ending_in(".mtx", "% cut\n3 3 1\n1 2 1\n");
    let error = Workload::find(named.path().to_str().unwrap()).unwrap_err();
    assert!(matches!(error, Error::BadTrace { line: 2, .. }), "{error}");
}

proptest! {
    #![proptest_config(crate::properties::seeded())]

    #[test]
    fn a_damaged_graph_is_read_or_placed(
        place in any::<prop::sample::Index>(),
        removed in 0usize..4,
        inserted in "[0-9e.,%# \n-]{0,2}|4294967295|18446744073709551616|\\PC",
    ) {
        for text in [LIST.to_owned(), sample_text("ring.mtx")] {
            let (mut bytes, start) = (text.clone().into_bytes(), place.index(text.len()));
            bytes.splice(start..text.len().min(start + removed), inserted.bytes());
            match ranked(&bytes, "iterations=1") {
                Ok(listing) => prop_assert!(listing.contains("kernel ")),
                Err(error) => prop_assert!(matches!(error, Error::BadTrace { .. }), "{error}"),
            }
        }
    }
}
