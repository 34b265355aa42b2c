//! Choices, spontaneous events, ranges, regions and queues on arrival, in timed runs.

use cohesim_checker::replay;
use cohesim_protocols::Dimension::{Gpus, Lines, Warps, Words};
use cohesim_protocols::{Protocol, Shape};
use cohesim_timing::{Run, Simulation};

use crate::fixture::fixture;
use crate::{script, try_run};

const REGIONS: &str = include_str!("../../../../examples/protocols/regions.coh");
const CHI: &str = include_str!("../../../../examples/protocols/chi.coh");

/// Every access goes to the home, which also runs `statements`.
fn uncached(heading: &str, members: &str, statements: &str) -> Protocol {
    let text = format!(
        "protocol p\npromises sc\n{heading}\nnetwork wire unordered
        message Ask(o: op) on wire\nmessage Done(o: op) on wire\nmessage A on wire\nmessage B on wire
        machine port per cu {{
          state Idle
          on load(o), store(o), atomic(o) {{ send Ask(o) to parent }}
          on Done(o), fence(o) {{ complete o }}
          on A, B {{ }}
        }}
        machine home per system {{
          state Ready\n{members}
          on Ask(o) {{ perform o on memory; send Done(o) to sender; {statements} }}
        }}"
    );
    Protocol::parse(&text).unwrap_or_else(|error| panic!("{error}"))
}

fn run_rows(protocol: &Protocol, settings: &str, rows: &str) -> Run {
    try_run(protocol, &fixture(settings), &script(rows, "").0)
        .unwrap_or_else(|error| panic!("{error}"))
}

/// How many of `A` and of `B` are sent in a thousand loads.
fn sent(protocol: &Protocol) -> [u64; 2] {
    let run = run_rows(protocol, "gpus=2 cus=1", &"0,0,0,0,load,0 ".repeat(1000));
    ["A", "B"].map(|name| run.messages[name].count)
}

#[test]
fn choices_follow_their_weights_and_their_seed() {
    let weighted =
        "either weight 3 { send A to sender } or weight 0 { assert false } or { send B to sender }";
    let [a, b] = sent(&uncached("", "", weighted));
    assert!(a + b == 1000 && (700..800).contains(&a), "{a}");
    assert_eq!(sent(&uncached("seed 1", "", weighted)), [a, b]);
    assert_ne!(sent(&uncached("seed 2", "", weighted)), [a, b]);

    let evenly = "choose n in children; if n == sender { send A to n }; choose k in 1..4; if k == 4 { send B to n }";
    let [a, b] = sent(&uncached("", "", evenly));
    assert!(
        (450..550).contains(&a) && (200..300).contains(&b),
        "{a} {b}"
    );
}

#[test]
fn a_range_starts_nearest_to_0_and_overflows_by_name() {
    let counting = |range| {
        uncached(
            "",
            &format!("var seen: {range}"),
            "if seen < 10 { send A to sender }; seen += 1",
        )
    };
    assert_eq!(sent(&counting("4..2000")), [6, 0]);
    let rows = "0,0,0,0,load,0 ".repeat(9);
    let error = try_run(&counting("4..8"), &fixture(""), &script(&rows, "").0).unwrap_err();
    assert!(
        error
            .to_string()
            .contains("`seen` reaches 9, outside its range 4..8"),
        "{error}"
    );
}

#[test]
fn a_spontaneous_event_happens_to_each_line_once_in_its_period() {
    let write_backs = |every: &str| {
        let protocol = Protocol::parse(&CHI.replace("every 20000", every)).unwrap();
        let rows = "0,0,0,0,store,0 0,0,0,0,store,64 0,0,0,9000,store,0 0,0,0,9000,load,512";
        run_rows(&protocol, "", rows).messages["WriteBack"].count
    };
    assert_eq!(
        ["", "every 5000", "every 15000"].map(write_backs),
        [0, 3, 2]
    );
}

#[test]
fn a_region_takes_one_entry_and_one_invalidation() {
    let with = |lines: &str| Protocol::parse(&REGIONS.replace("region 4", lines)).unwrap();
    let reads =
        |stride: u64| String::from_iter((0..4).map(|it| format!("0,0,0,0,load,{} ", stride * it)));
    let count = |run: &Run, name: &str| run.messages[name].count;

    // A write to one line takes its three neighbours from the reader too.
    let rows = format!(
        "{}1,1,1,0,store,0 {}",
        reads(64),
        reads(64).replace("0,0,0,0,", "0,0,2,0,")
    );
    let [region, line] =
        ["region 4", "region 1"].map(|it| run_rows(&with(it), "gpus=2 line=64B", &rows));
    assert_eq!(
        [&region, &line].map(|it| [count(it, "Inv"), count(it, "Read")]),
        [[1, 8], [1, 5]]
    );

    let one_entry = "gpus=1 line=64B l2.banks=1 home.entries=1 home.ways=1";
    let evictions = |lines| count(&run_rows(&with(lines), one_entry, &reads(64)), "Inv");
    assert_eq!(
        ["region 4", "region 2", "region 1"].map(evictions),
        [0, 1, 3]
    );
}

#[test]
fn the_runs_of_these_constructs_are_paths_of_the_checker() {
    let shape = [(Gpus, 2), (Warps, 2), (Lines, 2), (Words, 2)];
    let shape = shape
        .into_iter()
        .fold(Shape::default(), |shape, (it, size)| {
            shape.resized(it, size)
        });
    let system = fixture(
        "gpus=2 cus=1 cu.lanes=32 cu.warps=2 line=16B page=32B l2.banks=1 l2.interleave=32B dram.banks=1",
    );
    let rows = "0,0,0,0,load,0 0,1,0,0,store,16 1,2,0,5,load,16 1,3,0,0,store,0 0,0,0,900,load,16 1,2,0,0,load,0";
    let texts = [
        REGIONS
            .replace("pointers = 8", "pointers = 1")
            .replace("acks unordered", "acks fifo on arrival"),
        CHI.replace("trackers = 16", "trackers = 1")
            .replace("20000", "300")
            .replace("dat unordered", "dat fifo on arrival"),
    ];
    for text in texts {
        let protocol = Protocol::parse(&text.replace(" banked", "")).unwrap();
        let moves = Simulation::unverified(&protocol, &system)
            .unwrap()
            .moves(&script(rows, "").0)
            .unwrap();
        replay(&protocol, shape, &moves).unwrap_or_else(|error| panic!("{error}: {moves:#?}"));
    }
}

#[test]
fn a_stalled_head_blocks_a_queue_on_arrival() {
    let on = |order: &str| {
        let text = format!(
            "protocol p\npromises sc\nnetwork wire unordered\nnetwork back {order}
            message Ask(o: op) on wire\nmessage Done(o: op) on back\nmessage Go on back
            machine port per cu {{
              state Idle\n state Told
              on load(o) {{ send Ask(o) to parent }}
              on Go {{ goto Told }}
              Idle on Done {{ stall }}
              Told on Done(o) {{ complete o; goto Idle }}
            }}
            machine home per system {{
              state Ready
              on Ask(o) {{ perform o on memory; SENDS }}
            }}"
        );
        // A message that carries data waits for memory, so `Go` overtakes it.
        let [quick, late] = [
            "send Done(o) to sender; send Go to sender",
            "send Done(o) to sender; send Later(memory) to sender",
        ];
        [quick, late].map(|sends| {
            let text = text
                .replace("SENDS", sends)
                .replace("message Go", "message Later(d: data) on back\nmessage Go");
            let protocol = Protocol::parse(&text.replace("on Go {", "on Go, Later {")).unwrap();
            try_run(&protocol, &fixture(""), &script("0,0,0,0,load,0", "").0).is_ok()
        })
    };
    assert_eq!(on("unordered"), [true, true]);
    assert_eq!(on("fifo"), [false, false]);
    assert_eq!(on("fifo on arrival"), [true, false]);
}
