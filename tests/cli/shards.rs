//! `compare --shard` and `--merge`.

use serde_json::Value;

use crate::{json, refusal, text};

const SWEEP: &str = "compare --protocols msi,lease --workloads relu,fir --unverified --sweep gpus=1,2 --sweep size=1K,2K";

fn arguments<'a>(more: &[&'a str]) -> Vec<&'a str> {
    SWEEP.split(' ').chain(more.iter().copied()).collect()
}

fn untimed(mut report: Value) -> Value {
    for run in report["runs"].as_array_mut().unwrap() {
        run["seconds"].take();
    }
    report
}

#[test]
fn the_first_version_still_merges_and_a_later_one_is_named() {
    let sample = include_str!("shard-1.json");
    let file = tempfile::NamedTempFile::new().unwrap();
    let merge = ["compare", "--merge", file.path().to_str().unwrap()];
    std::fs::write(&file, format!("\u{feff}{}", sample.replace('\n', "\r\n"))).unwrap();
    let (merged, stored) = (json(&merge, 0), sample.parse::<Value>().unwrap());
    for field in ["workload", "nanoseconds", "requests"] {
        assert_eq!(merged["runs"][0][field], stored["runs"][0][field]);
    }
    std::fs::write(&file, r#"{"schema": 2, "runs": "elsewhere"}"#).unwrap();
    assert!(refusal(&merge).contains("reads schema 1, and found 2"));
}

#[test]
fn shards_merge_into_the_whole_report_or_say_why_not() {
    let folder = tempfile::tempdir().unwrap();
    let save = |name: &str, more: &[&str]| {
        let path = folder.path().join(name).to_str().unwrap().to_owned();
        std::fs::write(&path, json(&arguments(more), 0).to_string()).unwrap();
        path
    };
    let [a, b, c, zero] =
        [1, 2, 3, 0].map(|it| save(&it.to_string(), &["--shard", &format!("{it}/3")]));
    let merge = ["compare", "--merge", &c, &a, &b];
    assert_eq!(untimed(json(&merge, 0)), untimed(json(&arguments(&[]), 0)));
    assert_eq!(text(&merge, 0), text(&arguments(&[]), 0));
    let page = folder.path().join("report.html");
    text(
        &[&merge[..], &["--html", page.to_str().unwrap()]].concat(),
        0,
    );
    assert!(std::fs::read_to_string(page).unwrap().contains("<svg"));

    let (whole, other) = (
        save("whole", &[]),
        save("other", &["--shard", "2/3", "--set", "l1.ways=2"]),
    );
    for (files, cause) in [
        (vec![&a, &c], "shard 2 of 3 is missing"),
        (vec![&a, &b, &c, &zero], "the same shard"),
        (vec![&a, &other, &c], "of another comparison"),
        (vec![&whole], "missing field `shard`"),
    ] {
        let files: Vec<_> = files.into_iter().map(String::as_str).collect();
        assert!(
            refusal(&[&["compare", "--merge"], &files[..]].concat()).contains(cause),
            "{cause}"
        );
    }
    for shard in ["4/3", "1/0", "1", "a/b"] {
        assert!(refusal(&arguments(&["--shard", shard])).contains("expected I/N"));
    }
}
