//! `compare --shard` and `--merge`.

use cohesim_experiments::shards::merge;
use cohesim_reports::results::Comparison;
use serde_json::{Value, json};

use crate::support::folder::Folder;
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

fn merged(shard: &str) -> Result<Comparison, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, shard).unwrap();
    merge(&[file.path().to_owned()]).map_err(|error| error.to_string())
}

#[test]
fn an_edited_verdict_is_refused() {
    let sample = include_str!("shard-1.json").parse::<Value>().unwrap();
    let refused = json!({ "name": "msi", "promises": "sc", "verdict": "violated" });
    let forged = json!({ "name": "msi", "promises": "sc", "verdict": "holds" });
    for (place, new, cause) in [
        ("/protocols/0/verdict", json!("fine"), "unknown variant"),
        ("/protocols/0/verdict", json!("violated"), "no check gives"),
        ("/protocols/0/promises", json!("all"), "no check gives"),
        ("/protocols/0/promises", json!("none"), "no check gives"),
        ("/protocols/0", forged, "no check gives"),
        ("/protocols/0", refused, "that protocol's verdict"),
        ("/runs/0/verified", json!(false), "that protocol's verdict"),
        ("/runs/0/protocol", json!("ms"), "that protocol's verdict"),
        ("/shard/places", json!([]), "does not match its `runs`"),
        ("/shard/failed", json!([1]), "does not match its `runs`"),
        ("/shard/total", json!(2), "exactly the runs"),
        ("/shard/places/0/1", json!(1), "exactly the runs"),
    ] {
        let mut shard = sample.clone();
        *shard.pointer_mut(place).unwrap() = new;
        let error = merged(&shard.to_string()).err().unwrap();
        assert!(error.contains(cause), "{place}: {error}");
    }
}

/// A field at any depth, the shallow ones most often.
fn any_field<'a>(value: &'a mut Value, random: &mut fastrand::Rng) -> &'a mut Value {
    let count = (value.as_array().map(Vec::len)).or(value.as_object().map(|it| it.len()));
    let Some(count) = count.filter(|&count| count > 0 && random.u8(..16) > 0) else {
        return value;
    };
    let field = match value {
        Value::Object(fields) => fields.values_mut().nth(random.usize(..count)),
        list => list.get_mut(random.usize(..count)),
    };
    any_field(field.unwrap(), random)
}

#[test]
fn a_damaged_shard_is_refused_or_reported_as_plain_text() {
    let mut sample = include_str!("shard-1.json").parse::<Value>().unwrap();
    let mut second = sample["runs"][0].clone();
    second["system"] = json!("rdma");
    sample["runs"].as_array_mut().unwrap().push(second);
    sample["shard"]["places"] = json!([[0, 0], [0, 1]]);
    (sample["shard"]["failed"], sample["shard"]["total"]) = (json!([2]), json!(3));
    sample["failures"] = json!([{
        "workload": "fir", "system": "tsm", "protocol": "msi",
        "violation": { "kind": "stuck", "message": "no progress" },
    }]);
    let values = json!([null, true, 0, -1, 1e308, u64::MAX, "", "<b>\u{1b}", [], {}]);
    let (mut random, mut read) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..200 {
        let mut shard = sample.clone();
        let part = random.choice(["protocols", "runs", "runs", "runs", "failures", "shard"]);
        let new = random.choice(values.as_array().unwrap()).unwrap();
        *any_field(&mut shard[part.unwrap()], &mut random) = new.clone();
        let shard = shard.to_string();
        assert!(merged(&shard[..random.usize(..200)]).is_err());
        let text = merged(&shard).map(|report| {
            read += 1;
            report.to_csv().unwrap();
            let page = report.to_html();
            assert!(
                !page.contains("<b>\u{fffd}") && !page.contains("NaN"),
                "{shard}"
            );
            format!("{report}{page}")
        });
        assert!(
            !text.unwrap_or_else(|error| error).contains('\u{1b}'),
            "{shard}"
        );
    }
    assert!(read > 20, "{read}");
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
    let page = std::fs::read_to_string(page).unwrap();
    assert!(page.contains("<svg") && page.contains("has no explanations"));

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

#[test]
fn merged_failures_come_in_the_order_of_the_plan() {
    let folder = Folder::new();
    for (index, failed) in [vec![0, 2], vec![1]].into_iter().enumerate() {
        let failure = |number: &usize| {
            json!({
                "workload": number.to_string(), "system": "tsm", "protocol": "msi",
                "violation": { "kind": "stuck", "message": "no progress" },
            })
        };
        let shard = json!({
            "schema": 1, "protocols": [], "runs": [],
            "failures": Vec::from_iter(failed.iter().map(failure)),
            "shard": {
                "index": index, "count": 2, "plan": "", "places": [], "failed": failed, "total": 3,
            },
        });
        folder.write(&index.to_string(), shard.to_string());
    }
    let failures = &folder.json("compare --merge @0 @1", 1)["failures"];
    assert_eq!(
        [0, 1, 2].map(|it| &failures[it]["workload"]),
        ["0", "1", "2"]
    );
}

#[test]
fn shards_of_a_file_that_changed_do_not_merge() {
    let folder = Folder::new();
    let compare = "compare --unverified --protocols msi,lease --workloads @a.csv";
    for shard in ["1", "2"] {
        folder.write("a.csv", format!("0,0,load,0x{shard}000\n"));
        let output = folder.json(&format!("{compare} --shard {shard}/2"), 0);
        folder.write(shard, output.to_string());
    }
    folder.refuses("compare --merge @1 @2", "of another comparison");
}
