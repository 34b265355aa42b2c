//! Modules, and machines that share an array.

use cohesim_protocols::{Protocol, Source};
use cohesim_timing::{Run, Served, System};

use crate::fixture::{DRAM, HOME, L2_HIT, MISS, ON_CHIP, RETURN, fixture};
use crate::{edited, run_script, script, system, try_run, workload};

/// `halcone`, with a cache like its L2 in each module.
fn three_levels() -> Protocol {
    let text = Source::open("halcone")
        .unwrap()
        .standalone()
        .replace("read_lease = 10", "read_lease = 1000");
    let [start, end] = ["machine l2", "machine tsu"].map(|it| text.find(it).unwrap());
    let near = text[start..end].replace("l2 per gpu", "near per module");
    Protocol::parse(&format!("{}{near}{}", &text[..start], &text[start..])).unwrap()
}

/// `software`, whose middle cache is in each module and keeps only remote lines.
fn remote_only() -> Protocol {
    let text = Source::open("software").unwrap().standalone();
    let keeps = "send Fill(d) to reader; goto Valid(d);";
    let text = text.replace("per gpu", "per module").replace(
        keeps,
        "send Fill(d) to reader; if local { goto Invalid } else { goto Valid(d) };",
    );
    Protocol::parse(&text).unwrap()
}

fn loads(protocol: &Protocol, system: &System, rows: &str) -> Run {
    try_run(protocol, system, &script(rows, "").0).unwrap()
}

#[test]
fn each_role_in_one_l2_makes_its_own_lookup() {
    let latency = |settings, rows| {
        loads(&three_levels(), &fixture(settings), rows)
            .latency
            .load
            .mean
    };
    let second = 10.0 + RETURN;
    assert_eq!(latency("", "0,0,0,0,load,0"), MISS + second);
    assert_eq!(latency("modules=4", "0,0,0,0,load,0"), MISS + second);
    // The third of the GPU's banks is in its second module.
    let across = ON_CHIP + 1.0 + 5.0 + 1.0;
    assert_eq!(
        latency("modules=4", "0,0,0,0,load,0x2000"),
        MISS + second + 2.0 * across
    );
}

#[test]
fn caches_in_one_array_divide_it() {
    // Each bank has 8 lines. A warp reads some of one bank twice, and its L1 keeps one.
    let small = "gpus=1 l1.size=64B l1.ways=1 l2.size=512B l2.ways=1";
    let fits = |protocol: &Protocol, name, settings, lines| {
        let rows: String = (0..2 * lines)
            .map(|row| format!("0,0,0,0,load,{} ", row % lines * 64))
            .collect();
        let system = system(name, &format!("{small} {settings}"));
        loads(protocol, &system, &rows).dram_accesses == lines
    };
    let [module, plain] = [
        three_levels(),
        edited("halcone", "read_lease = 10", "read_lease = 1000"),
    ];
    for (protocol, name, settings, room) in [
        (&module, "tsm", "", 8),
        (&module, "tsm", "modules=2", 4),
        (&plain, "rdma", "", 4),
        (&module, "rdma", "modules=2", 2),
    ] {
        let what = format!("{room} lines on {name} {settings}");
        assert!(fits(protocol, name, settings, room), "{what}");
        assert!(!fits(protocol, name, settings, room + 1), "{what}");
    }
}

#[test]
fn an_l15_saves_the_trip_round_the_ring() {
    let system = system("mcm", "placement=interleave");
    let own_dram = ON_CHIP + HOME + 10.0 + 5.0 + DRAM + 5.0 + RETURN + ON_CHIP + RETURN;
    let hop = 1.0 + 32.0 + 1.0;
    for (page, hops) in [(0, 0.0), (1, 1.0), (2, 2.0), (3, 1.0)] {
        let rows = format!("0,0,0,0,load,{0} 0,1,0,1000,load,{0}", page * 4096);
        let load = loads(&remote_only(), &system, &rows).latency.load;
        let again = match page {
            0 => L2_HIT + 2.0 * ON_CHIP + HOME + 10.0 + RETURN,
            _ => L2_HIT,
        };
        let first = L2_HIT + own_dram + 2.0 * hops * hop;
        assert_eq!(
            (load.mean, load.served[&Served::L2]),
            ((first + again) / 2.0, 1),
            "{page}"
        );
    }
}

#[test]
fn first_touch_and_contiguous_blocks_keep_a_stream_in_its_modules() {
    let between = |settings| {
        let system = system("mcm", &format!("cus=16 {settings}"));
        let run = try_run(&remote_only(), &system, &workload("relu", "size=16K"));
        run.unwrap().links["module"].bytes
    };
    assert_eq!(between(""), 0);
    assert!(between("scheduling=workload") > 0 && between("placement=split") > 0);
}

#[test]
fn modules_of_two_gpus_meet_only_at_the_switch() {
    let run = run_script("msi", &fixture("modules=2 cus=2"), "0,0,0,0,load,0x2000");
    assert_eq!(run.links["module"].bytes, 0);
    assert!(
        !run_script("msi", &fixture(""), "0,0,0,0,load,0")
            .links
            .contains_key("module")
    );
}

#[test]
fn shared_arrays_pass_the_audit() {
    for name in System::built_in() {
        let system = system(name, "gpus=2 modules=2 cus=4");
        let run = try_run(&three_levels(), &system, &workload("lock", "size=32"));
        assert!(run.unwrap().audited > Some(0));
    }
}

#[test]
fn consecutive_blocks_can_go_to_the_modules_in_turn() {
    // The second warp is the second block, and its line is in the second module.
    let between = |scheduling| {
        let system = fixture(&format!("gpus=1 modules=2 cus=4 scheduling={scheduling}"));
        let run = run_script("software-flat", &system, "0,0,0,0,load,0 0,1,0,0,load,4096");
        run.links["module"].bytes
    };
    assert!(between("workload") > 0);
    assert_eq!(between("across_modules"), 0);
}
