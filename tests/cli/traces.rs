//! `sim --trace` and `trace`.

use std::collections::HashMap;
use std::fs;
use std::process::{Command, Stdio};

use cohesim_models::Macros;
use serde_json::Value;

use crate::json;
use crate::support::folder::{Folder, HOSTILE, assert_close, number};

#[test]
fn the_rows_add_up_to_the_figures_of_the_run() {
    let folder = Folder::new();
    for words in [
        "fir --set size=2K --system um",
        "lock --set size=8 --set cus=2 --protocol software --set clock=1.3GHz",
    ] {
        let run = folder.record("a", words);
        let mut plain = folder.json(&format!("sim {words} --unverified"), 0);
        plain["seconds"] = run["seconds"].clone();
        assert_eq!(plain, run);
        let (rows, summary) = (folder.rows("@a.trace"), folder.json("trace @a.trace", 0));
        for (kind, latency) in run["latency"].as_object().unwrap() {
            let rows = Vec::from_iter(rows.iter().filter(|row| row["kind"] == *kind));
            assert_eq!(latency["count"], rows.len());
            let mean = |column: &str| {
                let values = rows.iter().map(|row| row[column].parse::<f64>().unwrap());
                values.sum::<f64>() / rows.len().max(1) as f64
            };
            // The run's mean is from issue to completion, and a row's latency is its parts' sum.
            assert_close(mean("latency_ns"), number(&latency["mean"]));
            for (cause, part) in latency["causes"].as_object().unwrap() {
                assert_close(mean(&format!("{cause}_ns")), number(part));
            }
            for figure in ["p50", "p99", "max"].iter().filter(|_| !rows.is_empty()) {
                assert_eq!(summary["profile"]["latency"][kind][figure], latency[figure]);
            }
        }
    }
}

#[test]
fn each_filter_keeps_the_rows_that_it_names() {
    let folder = Folder::new();
    folder.record("a", "xtreme2 --set size=1K --set cus=2 --set repeats=2");
    let all = folder.rows("@a.trace");
    type Row = HashMap<String, String>;
    fn value(row: &Row, column: &str) -> f64 {
        row[column].parse().unwrap()
    }
    type Test = fn(&Row) -> bool;
    let filters: [(&str, Test); 9] = [
        ("--gpu 1,3", |it| it["gpu"] == "1" || it["gpu"] == "3"),
        ("--buffer B", |it| it["buffer"] == "B"),
        ("--kind Store --kernel 2", |it| {
            it["kind"] == "store" && it["launch"] == "2"
        }),
        ("--from 4us", |it| value(it, "issued_ns") >= 4000.0),
        ("--from 1000 --until 0.003ms", |it| {
            value(it, "issued_ns") < 3000.0
        }),
        ("--min-latency 400ns", |it| value(it, "latency_ns") >= 400.0),
        ("--address 0x100000047", |it| it["address"] == "4294967360"),
        ("--address 0x10000003f..0x100000080", |it| {
            value(it, "address") < 4294967424.0
        }),
        ("--buffer A --buffer C", |it| it["buffer"] != "B"),
    ];
    for (flags, test) in filters {
        let expected = Vec::from_iter(all.iter().filter(|row| test(row)).cloned());
        assert!((1..all.len()).contains(&expected.len()), "{flags}");
        assert!(
            folder.rows(&format!("@a.trace {flags}")) == expected,
            "{flags}"
        );
        let summary = folder.json(&format!("trace @a.trace {flags}"), 0);
        assert_eq!(summary["profile"]["requests"], expected.len());
    }
    let by_name = json(
        &["trace", &folder.path("a.trace"), "--kernel", "A = C + B"],
        0,
    );
    assert_eq!(by_name, folder.json("trace @a.trace --kernel 1", 0));
    assert!(
        folder
            .text("trace @a.trace --gpu 9", 0)
            .contains("0 requests")
    );
    for (flags, expected) in [
        ("--buffer D", "has no buffer `D`"),
        ("--kernel 3", "has no kernel `3`"),
        ("--from 2us --until 1us", "no time lies"),
        ("--from soon", "expected a time"),
        ("--address 9..9", "empty"),
        ("-o @rows.xlsx", "give its format with --to"),
        ("--to csv --json", "add --output"),
        ("--repeat --gpu 1", "cannot be used with"),
    ] {
        folder.refuses(&format!("trace @a.trace {flags}"), expected);
    }
}

#[test]
fn a_filter_leaves_a_lines_sharing_as_it_is() {
    let folder = Folder::new();
    folder.write("a.csv", "0,0,store,0x1000\n1,0,load,0x1000\n");
    folder.record("a", "@a.csv");
    let line = &folder.json("trace @a.trace --kind load", 0)["profile"]["worst_lines"][0];
    assert_eq!(line["pattern"], "producer_consumer");
    assert_eq!([&line["requests"], &line["writers"]], [1, 1]);
}

#[test]
#[cfg(unix)]
fn a_name_cannot_command_the_terminal() {
    let folder = Folder::new();
    folder.write("\u{1b}[31m.csv", "0,0,load,0x1000\n");
    folder.record("a", "@\u{1b}[31m.csv");
    for words in [
        "trace @a.trace --header",
        "tune @\u{1b}[31m.csv --unverified",
    ] {
        assert!(!folder.text(words, 0).contains('\u{1b}'), "{words}");
    }
    folder.refuses("trace @\u{1b}[31m.csv", "\u{fffd}[31m.csv");
}

#[test]
fn a_file_that_a_key_names_is_known_by_its_content() {
    let folder = Folder::new();
    for name in ["g.el", "h.el"] {
        folder.write(name, "0 1\n1 2\n");
    }
    folder.record("a", "@g.el");
    folder.record("b", "pr --set graph=@h.el");
    folder.record("c", "bfs --set graph=@h.el");
    folder.text("compare @a.trace @b.trace", 0);
    folder.refuses("compare @b.trace @c.trace", "`pr` against `bfs`");

    let macros = Macros::built_in("gpu-stm").unwrap();
    folder.write("mine.macros", macros.text());
    folder.record(
        "d",
        "stm-bank --set size=2 --set cus=1 --set algorithm=@mine.macros",
    );
    folder.write("mine.macros", format!("{}\n", macros.text()));
    folder.refuses("trace @d.trace --repeat", "mine.macros` has changed");
}

#[test]
fn perfetto_gets_a_pair_of_events_for_each_request_and_names_stay_text() {
    let folder = Folder::new();
    folder.hostile_kernel();
    let run = folder.record("a", "@kernel.traceg");
    assert_eq!(folder.json("trace @a.trace -o @a.json", 0)["rows"], 2);
    let all: Value = serde_json::from_str(&folder.read("a.json")).unwrap();
    let events = all["traceEvents"].as_array().unwrap();
    let phase = |phase: &str| Vec::from_iter(events.iter().filter(|it| it["ph"] == phase));
    let (kernels, begins, ends) = (phase("X"), phase("b"), phase("e"));
    assert_eq!([kernels.len(), begins.len(), ends.len()], [1, 2, 2]);
    assert_eq!(kernels[0]["name"], HOSTILE);
    assert_close(
        1e3 * number(&kernels[0]["dur"]),
        number(&run["nanoseconds"]),
    );
    for ((begin, end), kind) in begins.iter().zip(ends).zip(["load", "store"]) {
        assert!(
            ["cat", "name", "id", "pid"]
                .iter()
                .all(|&key| begin[key] == end[key])
        );
        let microseconds = number(&end["ts"]) - number(&begin["ts"]);
        assert_close(1e3 * microseconds, number(&run["latency"][kind]["mean"]));
    }
    let quoted = format!("0,\"'{}\",0,", HOSTILE.replace('"', "\"\""));
    assert!(folder.text("trace @a.trace --to csv", 0).contains(&quoted));
}

#[test]
fn no_kernel_overlaps_the_next_once_perfetto_has_rounded_its_times() {
    let folder = Folder::new();
    let run = folder.record("a", "gaussian --set size=16 --set clock=1.755GHz");
    let all: Value = serde_json::from_str(&folder.text("trace @a.trace --to perfetto", 0)).unwrap();
    let events = all["traceEvents"].as_array().unwrap().iter();
    let (mut kernels, mut free) = (0, 0.0);
    for kernel in events.filter(|it| it["ph"] == "X") {
        let [start, length] = ["ts", "dur"].map(|key| (1e3 * number(&kernel[key])).round());
        assert!(start >= free, "kernel {kernels}");
        (kernels, free) = (kernels + 1, start + length);
    }
    assert_eq!(run["kernels"], kernels);
}

#[test]
fn a_run_is_repeated_from_its_trace_alone() {
    let folder = Folder::new();
    folder.write("own.toml", "extends = \"tsm\"\ngpus = 2\n");
    folder.text("new @own --from lease", 0);
    let words =
        "xtreme3 --set size=2K --set lease=3 --set cus=4 --system @own.toml --protocol @own.coh";
    let mut run = folder.record("a", &format!("{words} --audit"));
    for name in ["own.toml", "own.coh"] {
        fs::remove_file(folder.path(name)).unwrap();
    }
    let header = &folder.json("trace @a.trace --header", 0)["header"];
    assert_eq!(header["protocol"]["parameters"]["lease"], 3);
    assert_eq!(header["workload"]["parameters"]["size"], "2048");
    assert!(
        folder
            .text("trace @a.trace --header", 0)
            .contains("cus = \"4\"")
    );
    let mut again = folder.json("trace @a.trace --repeat", 0);
    assert_eq!(again["same_requests"], run["requests"]);
    (run["seconds"], again["run"]["schema"]) = (again["run"]["seconds"].clone(), 1.into());
    assert_eq!(again["run"], run);

    folder.json("sim relu --set size=1K --protocol msi --trace @b.trace", 0);
    let certificate =
        &folder.json("trace @b.trace --header", 0)["header"]["protocol"]["certificate"];
    assert_eq!(certificate["hash"].as_str().unwrap().len(), 32);
    assert_eq!(
        folder.json("trace @b.trace --repeat", 0)["run"]["verified"],
        true
    );
}

/// A pipe has no hash, so only the requests can show that it gave something else.
#[test]
#[cfg(unix)]
fn a_repeat_that_differs_says_so() {
    let folder = Folder::new();
    let piped = |args: &[&str], address: &str| {
        let rows = format!("gpu,warp,operation,address\n0,0,load,0\n0,0,load,{address}\n");
        let output = crate::cohesim(args).write_stdin(rows).output().unwrap();
        (
            output.status.code(),
            String::from_utf8(output.stdout).unwrap(),
        )
    };
    let path = folder.path("a.trace");
    piped(
        &["sim", "/dev/stdin", "--unverified", "--trace", &path],
        "4",
    );
    assert_eq!(piped(&["trace", &path, "--repeat"], "4").0, Some(0));
    let (status, text) = piped(&["trace", &path, "--repeat"], "8");
    assert!(
        status == Some(1) && text.contains("different: the first 1 "),
        "{text}"
    );

    folder.write("w.csv", "0,0,load,0\n");
    folder.record("b", "@w.csv");
    folder.write("w.csv", "0,0,load,4\n");
    folder.refuses("trace @b.trace --repeat", "has changed");
}

#[test]
fn bad_input_gives_no_figures_and_leaves_earlier_files_whole() {
    let folder = Folder::new();
    folder.record("a", "relu --set size=64K");
    let whole = fs::read(folder.path("a.trace")).unwrap();
    folder.write("cut.trace", &whole[..whole.len() - 1]);
    folder.write("bad.csv", "0,0,load,0\n0,0,lod,4\n");
    folder.write("kept.csv", "earlier");
    let place = format!("cut.trace, byte {}: the file ends", whole.len() - 1);
    for (words, expected) in [
        ("trace @cut.trace -o @kept.csv", &*place),
        ("compare @a.trace @cut.trace --csv @kept.csv", &place),
        ("compare @a.trace @bad.csv", "not a latency trace"),
        ("sim @a.trace --unverified", "not a workload"),
        ("sim @bad.csv --unverified --trace @kept.csv", "bad.csv:2"),
        (
            "sim @bad.csv --unverified --trace @./bad.csv",
            "also an input",
        ),
        ("trace @a.trace --to csv -o @a.trace", "would replace"),
        ("compare --html @a.trace @cut.trace", "would replace"),
        ("sim relu --trace @x --html @x", "another output"),
        ("sim relu --trace @", "is a folder"),
        ("compare relu", "--workloads relu"),
        ("compare @a.trace --protocols msi", "cannot be used with"),
    ] {
        folder.refuses(words, expected);
    }
    assert_eq!(folder.text("trace @cut.trace --to csv", 2), "");
    assert_eq!(folder.read("kept.csv"), "earlier");
    assert_eq!(fs::read(folder.path("a.trace")).unwrap(), whole);
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 4);
}

#[test]
#[cfg(unix)]
fn an_interrupted_run_leaves_the_earlier_trace_whole() {
    let folder = Folder::new();
    folder.write("a.trace", "earlier");
    let mut command = Command::new(env!("CARGO_BIN_EXE_cohesim"));
    command.args([
        "sim",
        "bs",
        "--unverified",
        "--trace",
        &folder.path("a.trace"),
    ]);
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    let files = || fs::read_dir(folder.path("")).unwrap().count();
    while files() == 1 && child.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    let interrupt = format!("kill -INT {}", child.id());
    Command::new("sh")
        .args(["-c", &interrupt])
        .status()
        .unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(3));
    assert_eq!((folder.read("a.trace").as_str(), files()), ("earlier", 1));
}

#[test]
#[ignore = "needs Python with DuckDB"]
fn duckdb_opens_the_tables() {
    let folder = Folder::new();
    let query = |sql: &str| -> Value {
        let script = "import duckdb, json, sys; duckdb.sql('set enable_progress_bar = false'); \
                      print(json.dumps(duckdb.sql(sys.argv[1]).fetchall()))";
        let mut python = Command::new("python3");
        let output = python
            .args(["-c", script, sql])
            .current_dir(folder.path(""))
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        serde_json::from_slice(&output.stdout).unwrap()
    };
    // More rows than one group of Parquet holds; then fences, whose cells are empty; then none.
    for (words, filter) in [
        ("fir --set size=128K", ""),
        ("lock --set size=16 --set cus=2 --protocol software", ""),
        ("relu --set size=1K", "--gpu 9"),
    ] {
        let run = folder.record("a", words);
        folder.text(&format!("trace @a.trace {filter} -o @a.csv"), 0);
        let rows =
            folder.json(&format!("trace @a.trace {filter} -o @a.parquet"), 0)["rows"].clone();
        for table in ["'a.csv'", "'a.parquet'"] {
            assert_eq!(query(&format!("select count(*) from {table}"))[0][0], rows);
        }
        let apart = "select count(*) from (from 'a.csv' except all from 'a.parquet')";
        assert_eq!(query(apart)[0][0], 0);
        let kinds = query("select kind, count(*), avg(latency_ns) from 'a.parquet' group by 1");
        for kind in kinds.as_array().unwrap() {
            let latency = &run["latency"][kind[0].as_str().unwrap()];
            assert_eq!(kind[1], latency["count"]);
            assert_close(number(&kind[2]), number(&latency["mean"]));
        }
    }
    folder.hostile_kernel();
    folder.record("a", "@kernel.traceg");
    folder.text("trace @a.trace -o @a.parquet", 0);
    assert_eq!(query("select kernel from 'a.parquet'")[0][0], HOSTILE);
}

#[test]
#[cfg(unix)]
fn a_pipe_serves_one_run() {
    let folder = Folder::new();
    folder.hostile_kernel();
    let piped = |words: &str| {
        let mut command = crate::cohesim(&Vec::from_iter(words.split(' ')));
        let list = format!("MemcpyHtoD,0x1000,64\n{}\n", folder.path("kernel.traceg"));
        command
            .arg("--unverified")
            .write_stdin(list)
            .output()
            .unwrap()
    };
    let run: Value = serde_json::from_slice(&piped("sim /dev/stdin --json").stdout).unwrap();
    assert_eq!(run["kernels"], 1);
    let sweep = piped("compare --protocols msi --workloads /dev/stdin --sweep gpus=1,2");
    assert!(String::from_utf8_lossy(&sweep.stderr).contains("only one run"));
}

#[test]
fn a_run_says_what_it_made_of_a_file() {
    let folder = Folder::new();
    folder.write("a.edges", "0 1\n1 2\n");
    let implied = folder.text("sim @a.edges --unverified", 0);
    assert!(implied.contains("the run is PageRank"));
    let named = folder.text("sim pr --set graph=@a.edges --unverified", 0);
    assert!(!named.contains("warning"));
    folder.write("numbers", "0 1\n1 2\n");
    folder.refuses("sim @numbers --unverified", "`graph:");
    folder.hostile_kernel();
    folder.write(
        "surface",
        folder.read("kernel.traceg").replace("LDG", "SULD"),
    );
    let text = folder.text("sim @surface --unverified", 0);
    assert!(
        text.contains("warning: the trace has 1 instruction with addresses"),
        "{text}"
    );
}
