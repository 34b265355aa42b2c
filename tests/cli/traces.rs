//! `sim --trace` and `trace`.

use std::collections::HashMap;
use std::fs;
use std::process::{Command, Stdio};

use cohesim_models::Macros;
use serde_json::Value;

use crate::{json, refusal, text};

/// A name that would be markup in a page, and a formula in a spreadsheet.
pub const HOSTILE: &str = r#"=1+1,"</title></svg></script><img src=x onerror=alert(1)><!--&amp;"#;

/// A folder to work in. In a command's words, `@` stands for it.
pub struct Desk(tempfile::TempDir);

impl Desk {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.0.path().display())
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn with<T>(&self, words: &str, run: impl FnOnce(&[&str]) -> T) -> T {
        let words = words.split_whitespace();
        let words: Vec<_> = words.map(|it| it.replace('@', &self.path(""))).collect();
        run(&Vec::from_iter(words.iter().map(String::as_str)))
    }

    pub fn json(&self, words: &str, status: i32) -> Value {
        self.with(words, |args| json(args, status))
    }

    pub fn text(&self, words: &str, status: i32) -> String {
        self.with(words, |args| text(args, status))
    }

    pub fn refuses(&self, words: &str, expected: &str) {
        let error = self.with(words, refusal);
        assert!(error.contains(expected), "{words}: {error}");
    }

    /// Runs `sim` with no check, and records `NAME.trace`.
    pub fn record(&self, name: &str, words: &str) -> Value {
        self.json(
            &format!("sim {words} --unverified --trace @{name}.trace"),
            0,
        )
    }

    /// The rows of `trace WORDS --to csv`, if no name in them has a comma.
    pub fn rows(&self, words: &str) -> Vec<HashMap<String, String>> {
        let table = self.text(&format!("trace {words} --to csv"), 0);
        let mut rows = table.lines().map(|row| row.split(',').map(str::to_owned));
        let heading = rows.next().unwrap();
        rows.map(|row| heading.clone().zip(row).collect()).collect()
    }

    /// Writes `kernel.traceg`, whose one warp loads and stores a line.
    pub fn hostile_kernel(&self) {
        self.write(
            "kernel.traceg",
            format!(
                "-kernel name = {HOSTILE}\n-grid dim = (1,1,1)\n-block dim = (32,1,1)\n\
                 -accelsim tracer version = 3\n#traces format\n\
                 #BEGIN_TB\nthread block = 0,0,0\nwarp = 0\ninsts = 2\n\
                 0000 0000ffff 1 R2 LDG.E 1 R4 4 1 0x1000 4\n\
                 0010 0000ffff 0 STG.E 2 R4 R2 4 1 0x1000 4\n#END_TB\n"
            ),
        );
    }
}

pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

pub fn assert_close(found: f64, expected: f64) {
    let error = (found - expected).abs();
    assert!(
        error <= 1e-6 * expected.abs().max(1.0),
        "{found} is not {expected}"
    );
}

#[test]
fn the_rows_add_up_to_the_figures_of_the_run() {
    let desk = Desk::new();
    for words in [
        "fir --set size=2K --system um",
        "lock --set size=8 --set cus=2 --protocol software --set clock=1.3GHz",
    ] {
        let run = desk.record("a", words);
        let mut plain = desk.json(&format!("sim {words} --unverified"), 0);
        plain["seconds"] = run["seconds"].clone();
        assert_eq!(plain, run);
        let (rows, summary) = (desk.rows("@a.trace"), desk.json("trace @a.trace", 0));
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
    let desk = Desk::new();
    desk.record("a", "xtreme2 --set size=1K --set cus=2 --set repeats=2");
    let all = desk.rows("@a.trace");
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
            desk.rows(&format!("@a.trace {flags}")) == expected,
            "{flags}"
        );
        let summary = desk.json(&format!("trace @a.trace {flags}"), 0);
        assert_eq!(summary["profile"]["requests"], expected.len());
    }
    let by_name = json(
        &["trace", &desk.path("a.trace"), "--kernel", "A = C + B"],
        0,
    );
    assert_eq!(by_name, desk.json("trace @a.trace --kernel 1", 0));
    assert!(
        desk.text("trace @a.trace --gpu 9", 0)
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
        desk.refuses(&format!("trace @a.trace {flags}"), expected);
    }
}

#[test]
fn a_filter_leaves_a_lines_sharing_as_it_is() {
    let desk = Desk::new();
    desk.write("a.csv", "0,0,store,0x1000\n1,0,load,0x1000\n");
    desk.record("a", "@a.csv");
    let line = &desk.json("trace @a.trace --kind load", 0)["profile"]["worst_lines"][0];
    assert_eq!(line["pattern"], "producer_consumer");
    assert_eq!([&line["requests"], &line["writers"]], [1, 1]);
}

#[test]
#[cfg(unix)]
fn a_name_cannot_command_the_terminal() {
    let desk = Desk::new();
    desk.write("\u{1b}[31m.csv", "0,0,load,0x1000\n");
    desk.record("a", "@\u{1b}[31m.csv");
    for words in [
        "trace @a.trace --header",
        "tune @\u{1b}[31m.csv --unverified",
    ] {
        assert!(!desk.text(words, 0).contains('\u{1b}'), "{words}");
    }
    desk.refuses("trace @\u{1b}[31m.csv", "\u{fffd}[31m.csv");
}

#[test]
fn a_file_that_a_key_names_is_known_by_its_content() {
    let desk = Desk::new();
    for name in ["g.el", "h.el"] {
        desk.write(name, "0 1\n1 2\n");
    }
    desk.record("a", "@g.el");
    desk.record("b", "pr --set graph=@h.el");
    desk.record("c", "bfs --set graph=@h.el");
    desk.text("compare @a.trace @b.trace", 0);
    desk.refuses("compare @b.trace @c.trace", "`pr` against `bfs`");

    let macros = Macros::built_in("gpu-stm").unwrap();
    desk.write("mine.macros", macros.text());
    desk.record(
        "d",
        "stm-bank --set size=2 --set cus=1 --set algorithm=@mine.macros",
    );
    desk.write("mine.macros", format!("{}\n", macros.text()));
    desk.refuses("trace @d.trace --repeat", "mine.macros` has changed");
}

#[test]
fn perfetto_gets_a_pair_of_events_for_each_request_and_names_stay_text() {
    let desk = Desk::new();
    desk.hostile_kernel();
    let run = desk.record("a", "@kernel.traceg");
    assert_eq!(desk.json("trace @a.trace -o @a.json", 0)["rows"], 2);
    let all: Value = serde_json::from_str(&desk.read("a.json")).unwrap();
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
    assert!(desk.text("trace @a.trace --to csv", 0).contains(&quoted));
}

#[test]
fn a_run_is_repeated_from_its_trace_alone() {
    let desk = Desk::new();
    desk.write("own.toml", "extends = \"tsm\"\ngpus = 2\n");
    desk.text("new @own --from lease", 0);
    let words =
        "xtreme3 --set size=2K --set lease=3 --set cus=4 --system @own.toml --protocol @own.coh";
    let mut run = desk.record("a", &format!("{words} --audit"));
    for name in ["own.toml", "own.coh"] {
        fs::remove_file(desk.path(name)).unwrap();
    }
    let header = &desk.json("trace @a.trace --header", 0)["header"];
    assert_eq!(header["protocol"]["parameters"]["lease"], 3);
    assert_eq!(header["workload"]["parameters"]["size"], "2048");
    assert!(
        desk.text("trace @a.trace --header", 0)
            .contains("cus = \"4\"")
    );
    let mut again = desk.json("trace @a.trace --repeat", 0);
    assert_eq!(again["same_requests"], run["requests"]);
    (run["seconds"], again["run"]["schema"]) = (again["run"]["seconds"].clone(), 1.into());
    assert_eq!(again["run"], run);

    desk.json("sim relu --set size=1K --protocol msi --trace @b.trace", 0);
    let certificate = &desk.json("trace @b.trace --header", 0)["header"]["protocol"]["certificate"];
    assert_eq!(certificate["hash"].as_str().unwrap().len(), 32);
    assert_eq!(
        desk.json("trace @b.trace --repeat", 0)["run"]["verified"],
        true
    );
}

/// A pipe has no hash, so only the requests can show that it gave something else.
#[test]
#[cfg(unix)]
fn a_repeat_that_differs_says_so() {
    let desk = Desk::new();
    let piped = |args: &[&str], address: &str| {
        let rows = format!("gpu,warp,operation,address\n0,0,load,0\n0,0,load,{address}\n");
        let output = crate::cohesim(args).write_stdin(rows).output().unwrap();
        (
            output.status.code(),
            String::from_utf8(output.stdout).unwrap(),
        )
    };
    let path = desk.path("a.trace");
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

    desk.write("w.csv", "0,0,load,0\n");
    desk.record("b", "@w.csv");
    desk.write("w.csv", "0,0,load,4\n");
    desk.refuses("trace @b.trace --repeat", "has changed");
}

#[test]
fn bad_input_gives_no_figures_and_leaves_earlier_files_whole() {
    let desk = Desk::new();
    desk.record("a", "relu --set size=64K");
    let whole = fs::read(desk.path("a.trace")).unwrap();
    desk.write("cut.trace", &whole[..whole.len() - 1]);
    desk.write("bad.csv", "0,0,load,0\n0,0,lod,4\n");
    desk.write("kept.csv", "earlier");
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
        desk.refuses(words, expected);
    }
    assert_eq!(desk.text("trace @cut.trace --to csv", 2), "");
    assert_eq!(desk.read("kept.csv"), "earlier");
    assert_eq!(fs::read(desk.path("a.trace")).unwrap(), whole);
    assert_eq!(fs::read_dir(desk.path("")).unwrap().count(), 4);
}

#[test]
#[cfg(unix)]
fn an_interrupted_run_leaves_the_earlier_trace_whole() {
    let desk = Desk::new();
    desk.write("a.trace", "earlier");
    let mut command = Command::new(env!("CARGO_BIN_EXE_cohesim"));
    command.args([
        "sim",
        "bs",
        "--unverified",
        "--trace",
        &desk.path("a.trace"),
    ]);
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    let files = || fs::read_dir(desk.path("")).unwrap().count();
    while files() == 1 && child.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    let interrupt = format!("kill -INT {}", child.id());
    Command::new("sh")
        .args(["-c", &interrupt])
        .status()
        .unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(3));
    assert_eq!((desk.read("a.trace").as_str(), files()), ("earlier", 1));
}

#[test]
#[ignore = "needs Python with DuckDB"]
fn duckdb_opens_the_tables() {
    let desk = Desk::new();
    let query = |sql: &str| -> Value {
        let script = "import duckdb, json, sys; duckdb.sql('set enable_progress_bar = false'); \
                      print(json.dumps(duckdb.sql(sys.argv[1]).fetchall()))";
        let mut python = Command::new("python3");
        let output = python
            .args(["-c", script, sql])
            .current_dir(desk.path(""))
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
        let run = desk.record("a", words);
        desk.text(&format!("trace @a.trace {filter} -o @a.csv"), 0);
        let rows = desk.json(&format!("trace @a.trace {filter} -o @a.parquet"), 0)["rows"].clone();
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
    desk.hostile_kernel();
    desk.record("a", "@kernel.traceg");
    desk.text("trace @a.trace -o @a.parquet", 0);
    assert_eq!(query("select kernel from 'a.parquet'")[0][0], HOSTILE);
}

#[test]
#[cfg(unix)]
fn a_pipe_serves_one_run() {
    let desk = Desk::new();
    desk.hostile_kernel();
    let piped = |words: &str| {
        let mut command = crate::cohesim(&Vec::from_iter(words.split(' ')));
        let list = format!("MemcpyHtoD,0x1000,64\n{}\n", desk.path("kernel.traceg"));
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
    let desk = Desk::new();
    desk.write("edges", "0 1\n1 2\n");
    assert!(
        desk.text("sim @edges --unverified", 0)
            .contains("the run is PageRank")
    );
    assert!(
        !desk
            .text("sim pr --set graph=@edges --unverified", 0)
            .contains("warning")
    );
    desk.hostile_kernel();
    desk.write("surface", desk.read("kernel.traceg").replace("LDG", "SULD"));
    let text = desk.text("sim @surface --unverified", 0);
    assert!(
        text.contains("warning: the trace has 1 instruction with addresses"),
        "{text}"
    );
}
