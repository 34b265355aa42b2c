//! `export`, `check --chart` and `explore`.

use std::io::{BufRead, BufReader, Write, read_to_string};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use cohesim_protocols::{Protocol, Source};

use crate::{refusal, text, words};

#[test]
fn a_murphi_model_has_the_shape_and_the_bound_that_were_asked_for() {
    let model = text(&words("export lease --to murphi --cus 3 --time-bound 5"), 0);
    assert!(model.contains("CUS: 3;") && model.contains("TIME_BOUND: 5;"));
    assert!(text(&["export", "lease", "--to", "murphi"], 0).contains("lease on gpus 2, warps 2"));
    assert!(refusal(&["export", "msi", "--to", "murphi", "--cus", "63"]).contains("limit is 62"));
}

#[test]
fn the_tables_read_like_the_textbook() {
    let tables = text(&["export", "msi", "--to", "markdown"], 0);
    for part in [
        "| State | `load` | `store`, `atomic` | `evict` |",
        "| `I` | send `GetS` to parent → **`IS_D`** | send `GetM` to parent → **`IM_AD`** |  |",
        "when `due == 1`: perform, complete → **`M`**<br>otherwise: set `due`",
        "| `Inv` | `Data` | `cache.IS_D` |",
    ] {
        assert!(tables.contains(part), "no {part} in\n{tables}");
    }
}

#[test]
fn a_table_shows_a_repeated_action_each_time() {
    let send = "send GetS to parent;";
    let msi = Source::open("msi").unwrap().standalone();
    let twice = Protocol::parse(&msi.replacen(send, &send.repeat(2), 1)).unwrap();
    let tables = twice.to_markdown();
    assert!(tables.contains("send `GetS` to parent, send `GetS` to parent"));
}

#[test]
fn the_graphs_have_transitions_and_waits() {
    let dot = text(&["export", "msi", "--to", "dot"], 0);
    // I to IS_D, and Inv held until Data but not the reverse.
    assert!(
        dot.contains(r#"s0_0 -> s0_3 [label="load""#)
            && dot.contains("m6 -> m8 [color=\"#c62828\"")
    );
    assert!(!dot.contains("m8 -> m6"));
}

#[test]
#[ignore = "takes about ten seconds"]
fn every_state_of_the_library_is_drawn() {
    for name in Source::built_in() {
        let protocol = cohesim_protocols::Protocol::load(name).unwrap();
        let svg = protocol.to_svg();
        for state in protocol.machines.iter().flat_map(|machine| &machine.states) {
            assert!(
                svg.contains(&format!(">{}</text>", state.name)),
                "{name}: {}",
                state.name
            );
        }
    }
}

#[test]
fn a_counterexample_is_charted_and_its_text_stays_text() {
    let folder = tempfile::tempdir().unwrap();
    let [protocol, chart] =
        ["a&b.coh", "run.svg"].map(|name| folder.path().join(name).display().to_string());
    text(&["check", "msi", "--gpus", "1", "--chart", &chart], 0);
    assert!(!std::fs::exists(&chart).unwrap());

    let source = text(&["export", "msi", "--to", "source"], 0);
    std::fs::write(
        &protocol,
        source.replace("goto S(d) }", "assert false, \"<b>\" }"),
    )
    .unwrap();
    text(&["check", &protocol, "--gpus", "1", "--chart", &chart], 1);
    let svg = std::fs::read_to_string(&chart).unwrap();
    assert!(svg.contains("&lt;b&gt;") && svg.contains("a&amp;b.coh"));
    assert_eq!(svg.matches("url(#arrival)").count(), 2, "GetS and Data");

    assert!(refusal(&["check", "msi", "--chart", &protocol]).contains("must end in .svg"));
    assert!(
        refusal(&["check", "msi", "--chart", &format!("{protocol}/run.svg")])
            .contains("folder does not exist")
    );
}

/// Ends the server even if an assertion fails.
struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
#[cfg(unix)]
fn the_explorer_tells_states_and_stops_on_ctrl_c() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_cohesim"));
    command.args(["explore", "msi", "--gpus", "2", "--port", "0"]);
    let mut server = Server(command.stdout(Stdio::piped()).spawn().unwrap());
    let greeting = BufReader::new(server.0.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    let port = greeting
        .split_once("http://127.0.0.1:")
        .unwrap()
        .1
        .split_once('/')
        .unwrap()
        .0;
    let mut stream = TcpStream::connect(format!("127.0.0.1:{port}")).unwrap();
    stream
        .write_all(b"GET /.states/0 HTTP/1.0\r\n\r\n")
        .unwrap();
    let page = read_to_string(stream).unwrap();
    for part in [
        "gpu0.cache: load x",
        "gpu0.cache: IS_D",
        "in flight: GetS from gpu0.cache to directory",
        "<svg",
    ] {
        assert!(page.contains(part), "no {part} in {page}");
    }
    let interrupt = format!("kill -INT {}", server.0.id());
    assert!(
        Command::new("sh")
            .args(["-c", &interrupt])
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(server.0.wait().unwrap().code(), Some(0));
}

#[test]
fn a_port_that_is_taken_is_refused() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    assert!(refusal(&["explore", "msi", "--port", &port]).contains("give another --port"));
}
