//! `--html`, as text and in a browser.

use std::time::Duration;

use cohesim_protocols::Source;
use itertools::Itertools;
use serde_json::Value;

use crate::support::faults::STALE_COPY;
use crate::support::folder::{Folder, HOSTILE};

/// Writes `runs.html`, in which a kernel and a workload have hostile names.
fn hostile_comparison(folder: &Folder) {
    folder.hostile_kernel();
    folder.write("<img>&\".g", "MemcpyHtoD,0x1000,64\nkernel.traceg\n");
    for protocol in ["mesi", "halcone"] {
        folder.record(protocol, &format!("@<img>&\".g --protocol {protocol}"));
    }
    folder.text("compare @mesi.trace @halcone.trace --html @runs.html", 0);
}

/// Writes `check.html`, and gives the violation.
fn counterexample(folder: &Folder) -> Value {
    let source = folder.text("export msi --to source", 0);
    let [old, new] = STALE_COPY;
    folder.write("<img>\".coh", source.replace(old, new));
    folder.json("check @<img>\".coh --html @check.html", 1)["violation"].take()
}

#[test]
fn a_page_has_every_chart_and_no_markup_from_a_name() {
    let folder = Folder::new();
    hostile_comparison(&folder);
    let page = folder.read("runs.html");
    for part in [
        "UNVERIFIED: sc is only claimed",
        "speed-up (×)",
        "by cause",
        "why requests wait",
        "latency of loads",
        "the tail of load latency",
        "latency over time",
        "traffic by message",
        "link utilisation",
        "&lt;/title&gt;&lt;/svg&gt;",
    ] {
        assert!(page.contains(part), "no {part}");
    }
    counterexample(&folder);
    for page in [page, folder.read("check.html")] {
        assert!(!page.contains("<img") && !page.contains("NaN"));
    }
}

#[test]
fn one_run_makes_a_page_even_with_no_requests() {
    let folder = Folder::new();
    folder.text("sim relu --set size=1K --protocol msi --html @one.html", 0);
    let page = folder.read("one.html");
    assert!(page.contains("holds: sc proved") && page.contains("gpus 2, warps 2"));
    assert!(page.contains("latency over time") && !page.contains("speed-up"));
    folder.text(
        "compare --unverified --workloads empty --set size=4 --html @none.html",
        0,
    );
    assert!(!folder.read("none.html").contains("NaN"));
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 2);
}

#[test]
fn every_chart_of_a_sweep_is_saved_and_the_page_has_the_counts() {
    let folder = Folder::new();
    let words = "compare --protocols msi,halcone --workloads relu,lock --set size=16 --set cus=2 \
                 --sweep gpus=1,2,4 --html @a.html --svg @new/charts";
    folder.text(words, 0);
    let (page, files) = (
        folder.read("a.html"),
        std::fs::read_dir(folder.path("new/charts")),
    );
    let charts = files
        .unwrap()
        .map(|it| std::fs::read_to_string(it.unwrap().path()).unwrap());
    let charts = charts.collect_vec();
    assert_eq!(charts.len(), page.matches("<svg").count());
    assert!(charts.iter().all(|it| page.contains(it.trim_end())));
    let error_bars = |name: &str| {
        folder
            .read(&format!("new/charts/{name}.svg"))
            .matches("error-bar")
            .count()
    };
    assert_eq!(error_bars("lock-run-time-against-gpus"), 6);
    assert_eq!(error_bars("relu-run-time-against-gpus"), 0);
    assert_eq!(error_bars("speed-up-over-msi-gpus-1"), 6);
    assert!(page.contains("Traffic by message class") && !page.contains("bytes sent"));
    assert!(page.contains("class=\"count\"") && page.contains("<code>GetS</code>"));
    folder.refuses("compare --svg @a.html/charts", "is a file");
}

#[test]
fn the_tables_mark_the_handlers_that_never_fired() {
    let folder = Folder::new();
    let report = folder.json(
        "check msi --gpus 1 --set directory_evicts=0 --html @msi.html",
        0,
    );
    let page = folder.read("msi.html");
    let marked = page.split("class=\"rule idle\" data-source=\"").skip(1);
    let marked = marked.map(|rest| rest.split('"').next().unwrap());
    let uncovered = report["uncovered"].as_array().unwrap().iter();
    let uncovered = uncovered.map(|it| it["source"].as_str().unwrap());
    let [marked, uncovered] = [marked.collect_vec(), uncovered.collect()]
        .map(|it| it.into_iter().sorted().dedup().collect_vec());
    assert!(!marked.is_empty() && page.contains("rule fired"));
    assert_eq!(marked, uncovered);
}

/// Loads a copy of a page with `probe.js` around it, and gives what that and `script` found.
fn browse(folder: &Folder, name: &str, script: &str) -> Value {
    let page = folder.read(name);
    let probe = format!("<script>{}</script><style>", include_str!("probe.js"));
    let page = page.replacen("<style>", &probe, 1);
    folder.write(
        "probed.html",
        format!("{page}<script>probe(() => {{ {script} }})</script>"),
    );
    let mut chromium = assert_cmd::Command::new("chromium");
    chromium.args([
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--window-size=1200,900",
    ]);
    // The browser's own services must not reach for the network either.
    chromium.args([
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ]);
    chromium.arg(format!("--user-data-dir={}", folder.path("profile")));
    chromium.args(["--virtual-time-budget=5000", "--dump-dom"]);
    chromium.arg(format!("file://{}", folder.path("probed.html")));
    let run = chromium
        .timeout(Duration::from_secs(240))
        .assert()
        .success();
    let dom = String::from_utf8_lossy(&run.get_output().stdout);
    let (_, found) = dom
        .split_once("<script type=\"application/json\">")
        .expect("the probe ran");
    serde_json::from_str(found.split_once("</script>").unwrap().0).unwrap()
}

fn assert_sound(found: &Value) {
    assert_eq!(found["faults"], serde_json::json!([]));
    assert!(
        found["charts"] != 0 && found["saved"] == found["charts"],
        "{found}"
    );
}

#[test]
#[ignore = "needs Chromium"]
fn a_comparison_loads_offline_and_its_charts_can_be_saved() {
    let folder = Folder::new();
    hostile_comparison(&folder);
    let found = browse(&folder, "runs.html", "return document.body.textContent");
    assert_sound(&found);
    let text = found["result"].as_str().unwrap();
    assert!(text.contains(&HOSTILE[..30]) && text.contains("<img>&\".g"));

    let protocols = Source::built_in().join(",");
    let workloads = "relu,fir,bs,xtreme1,xtreme3,false-sharing --set size=1K --set cus=4";
    let words = format!("--protocols {protocols} --workloads {workloads}");
    folder.text(
        &format!("compare --unverified {words} --html @many.html"),
        0,
    );
    folder.text(
        "sim fir --set size=4K --system um --unverified --html @one.html",
        0,
    );
    folder.text(
        "compare --protocols msi,halcone --workloads relu,lock --set size=16 --set cus=2 \
         --sweep gpus=1,2 --sweep placement=split,first_touch --html @sweep.html",
        0,
    );
    for page in ["many.html", "one.html", "sweep.html"] {
        assert_sound(&browse(&folder, page, ""));
    }

    // The probe can fail.
    let spoilt = folder
        .read("one.html")
        .replace("<h1>", "<img src=\"x.png\"><script>nothing()</script><h1>");
    folder.write("spoilt.html", spoilt);
    let faults = browse(&folder, "spoilt.html", "")["faults"].to_string();
    assert!(
        faults.contains("nothing is not defined") && faults.contains("blocked"),
        "{faults}"
    );
}

#[test]
#[ignore = "needs Chromium"]
fn a_counterexample_is_stepped_through() {
    let folder = Folder::new();
    let violation = counterexample(&folder);
    let script = r##"
        const look = () => ({
            text: document.getElementById("steps").innerText,
            sources: [...new Set([...document.querySelectorAll(".rule.current")].map((it) => it.dataset.source))],
        });
        const [seen, next] = [[look()], document.getElementById("forward")];
        while (!next.disabled) seen.push((next.click(), look()));
        document.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowLeft" }));
        document.getElementById("back").click();
        return { seen, back: look() };
    "##;
    let found = browse(&folder, "check.html", script);
    assert_sound(&found);
    let [seen, steps] =
        [&found["result"]["seen"], &violation["steps"]].map(|it| it.as_array().unwrap());
    for (index, (seen, step)) in seen.iter().zip_eq(steps).enumerate() {
        let text = seen["text"].as_str().unwrap();
        assert!(
            text.starts_with(&format!("Step {} of", index + 1)),
            "{text}"
        );
        assert!(text.contains(step["event"].as_str().unwrap()));
        assert_eq!(
            text.contains(violation["message"].as_str().unwrap()),
            index + 1 == steps.len()
        );
        assert_eq!(seen["sources"], serde_json::json!([step["source"]]));
    }
    assert_eq!(found["result"]["back"], seen[seen.len() - 3]);
}
