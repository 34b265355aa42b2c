//! System files, good and bad.

use cohesim_timing::{Error, Simulation, System};

use crate::fixture::{MISS, REPLY, REQUEST, fixture};
use crate::{pairs, protocol, run, try_run, workload};

fn refusal(text: &str) -> String {
    let system = System::from_text("my.toml", &format!("extends = 'tsm'\n{text}"));
    system.unwrap_err().to_string()
}

#[test]
fn a_bad_file_is_refused_with_its_line_and_a_fix() {
    for (text, expected) in [
        (
            "[l1]\nwyas = 4",
            "my.toml:3: unknown key `l1.wyas`; did you mean `ways`?",
        ),
        (
            "[dramm]\nbanks = 4",
            "my.toml:3: unknown key `dramm.banks`; did you mean `dram.banks`?",
        ),
        (
            "l1.ways = 0",
            "my.toml:2: l1.ways = 0: expected a whole number from 1 to",
        ),
        (
            "l1.ways = 3",
            "my.toml:2: l1.ways = 3: 256 lines do not make whole sets",
        ),
        (
            "l1.size = 16384",
            "my.toml:2: l1.size = 16384: expected a size with its unit",
        ),
        ("l1.size = 16 KiB", "my.toml:2: "),
        (
            "line = '48 B'",
            "my.toml:2: line = 48 B: expected a power of two",
        ),
        (
            "dram.bandwidth = '64 Gb/s'",
            "expected bytes in a unit of time",
        ),
        (
            "version = 2\nwheels = 4",
            "my.toml:2: version = 2: this cohesim reads version 1",
        ),
        (
            "placement = 'best'",
            "expected one of interleave, split, first_touch",
        ),
        (
            "links.l2.to = 'centre'",
            "links.l2.to = centre: nothing has this name",
        ),
        (
            "switches.central.per = 'gpu'",
            "no route joins the first `cu` of GPU 0 to a `cu` of GPU 1",
        ),
        ("links.l2.to = 'l2'", "a link has a `pattern`"),
        ("gpus = 1024\ncus = 4096", "more than the limit"),
        ("modules = 16", "`l2.banks`, 8, must divide evenly"),
        (
            "without = ['links.l3']",
            "my.toml:2: `without` names `links.l3`",
        ),
        ("without = ['l1.ways']", "`l1.ways` is missing"),
        ("gpus =\u{a0}2", "the line has U+00A0"),
        ("clock = “1 GHz”", "the line has U+201C"),
        ("```", "Markdown fence"),
        (
            "dram.burst = '32 B'",
            "a burst is at least a sector, here 64 B",
        ),
        ("dram.rows.open = 0", "expected a whole number from 1 to"),
        ("atomics.width = '24 B'", "expected a power of two"),
        ("l2.index = 'xor'", "expected one of linear, hashed"),
        ("l2.cluster.banks = 2", "`l2.cluster.interleave` is missing"),
        ("modules = 5", "must divide evenly"),
        ("host.copies = 'charged'", "also needs `host.copy_latency`"),
        ("[l15]\nways = 4", "my.toml: `l15.banks` is missing"),
    ] {
        let message = refusal(text);
        assert!(message.contains(expected), "{text}: {message}");
    }
}

#[test]
fn keys_and_switches_are_bounded() {
    let switches = |count| {
        let switch = |n| format!("switches.s{n} = {{ per = 'gpu', latency = '1 ns' }}\n");
        (0..count).map(switch).collect::<String>()
    };
    for (text, expected) in [
        (format!("[{}]", "a".repeat(129)), "limit of 128 bytes"),
        (switches(2048), "limit of 4096 keys"),
        (switches(256) + "gpus = 256", "limit of 65536 switches"),
    ] {
        let message = refusal(&text);
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_file_that_extends_itself_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("loop.toml");
    std::fs::write(&path, "extends = 'loop.toml'").unwrap();
    assert!(
        System::open(path)
            .unwrap_err()
            .to_string()
            .contains("in a circle")
    );
}

#[test]
fn the_first_version_of_the_format_still_reads_as_windows_saves_it() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let text = include_str!("version-1.toml").replace('\n', "\r\n");
    std::fs::write(&file, format!("\u{feff}{text}")).unwrap();
    let system = System::open(&file).unwrap();
    assert_eq!(
        crate::run_script("halcone", &system, "0,0,0,0,load,0")
            .latency
            .load
            .mean,
        MISS
    );
}

#[test]
fn the_first_version_of_the_optional_keys_still_reads() {
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/timing/version-1-optional.toml"
    );
    let run = crate::run_script("msi", &System::open(path).unwrap(), "0,0,0,0,load,4096");
    // Over the link between two modules, a request takes 2 cycles and a line 6.
    let between = 2.0 * (20.0 + 1.0) + 2.0 + 6.0;
    assert_eq!(run.latency.load.mean, MISS - REQUEST - REPLY + between);
}

#[test]
fn any_number_of_gpus_runs_every_block() {
    let relu = workload("relu", "size=8K");
    for gpus in [1, 3, 16, 24] {
        for rules in [
            "placement=split scheduling=round_robin",
            "scheduling=contiguous",
        ] {
            let system = fixture(&format!(
                "gpus={gpus} l2.size=16KiB home.entries=256 {rules}"
            ));
            assert_eq!(run("mesi", &system, &relu).latency.store.count, 512);
        }
    }
}

#[test]
fn what_does_not_fit_is_bad_input() {
    for (settings, expected) in [
        ("dram.size=4KiB", "DRAM has 262144"),
        ("cu.warps=2", "needs 4 warps"),
    ] {
        let system = fixture("").with(pairs(settings)).unwrap();
        let error = try_run(&protocol("msi"), &system, &workload("fir", "")).unwrap_err();
        assert!(
            matches!(&error, Error::Unfit(cause) if cause.contains(expected)),
            "{error}"
        );
    }
}

#[test]
fn less_than_a_set_in_each_bank_is_refused_where_it_matters() {
    let bind =
        |name, settings| Simulation::unverified(&protocol(name), &fixture(settings)).map(drop);
    for (name, settings, expected) in [
        (
            "halcone",
            "home.entries=240",
            "`home.entries` leaves each bank of `tsu` only 15 of the 16",
        ),
        (
            "halcone",
            "home.beside=l2 l2.size=1KiB",
            "`l2.size` leaves each bank of `l2` only 8 of",
        ),
    ] {
        let message = bind(name, settings).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    assert!(bind("halcone", "home.entries=256").is_ok());
    // Its home remembers nothing of a line.
    assert!(bind("software-flat", "home.entries=16").is_ok());
}

#[test]
fn a_systems_source_gives_the_same_system() {
    for name in System::built_in() {
        let system = System::open(name).unwrap().with([("gpus", "2")]).unwrap();
        let copy = System::from_text(name, &system.source()).unwrap();
        assert_eq!(copy.source(), system.source());
        assert!(copy.source().contains("gpus = \"2\""));
    }
}
