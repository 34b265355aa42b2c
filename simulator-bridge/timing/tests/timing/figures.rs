//! Unloaded latencies and saturated bandwidths, worked out from the fixture or a built-in system.

use cohesim_timing::{Cause, Served, System};

use crate::fixture::{
    DRAM, HOME, L1_HIT, L2_HIT, LAUNCH, MISS, ON_CHIP, PIPELINE, REPLY, REQUEST, RETURN, fixture,
};
use crate::{protocol, run, run_script, script, system, try_run, workload};

#[test]
fn a_miss_is_the_sum_of_its_stages() {
    for name in ["halcone", "msi"] {
        let run = run_script(name, &fixture(""), "0,0,0,0,load,0");
        let load = &run.latency.load;
        assert_eq!(
            (load.mean, load.p50, load.p99),
            (MISS, MISS, MISS),
            "{name}"
        );
        assert_eq!(run.nanoseconds, LAUNCH + MISS);
        let spent = load.causes.iter().filter(|part| *part.1 > 0.0);
        let spent: Vec<_> = spent.map(|(&cause, &part)| (cause, part)).collect();
        let expected = [
            (Cause::Pipeline, PIPELINE),
            (Cause::L1, L1_HIT - PIPELINE + RETURN),
            (Cause::L2, 10.0 + RETURN),
            (Cause::Home, HOME),
            (Cause::Link, 2.0 * ON_CHIP + REQUEST + REPLY),
            (Cause::Dram, DRAM),
        ];
        assert_eq!(spent, expected, "{name}");
    }
}

#[test]
fn hits_stop_at_their_level() {
    let run = run_script(
        "halcone",
        &fixture(""),
        "0,0,0,0,load,0 0,0,0,0,load,4 0,1,0,400,load,8",
    );
    let load = &run.latency.load;
    assert_eq!(load.mean, (MISS + L1_HIT + L2_HIT) / 3.0);
    assert_eq!(
        [Served::L1, Served::L2, Served::Dram].map(|it| load.served[&it]),
        [1; 3]
    );
    assert_eq!(
        (run.hit_rates.l1, run.hit_rates.l2),
        (Some(1.0 / 3.0), Some(0.5))
    );
}

#[test]
fn a_directory_on_another_gpu_costs_a_second_trip() {
    let latency = |placement: &str| {
        let system = fixture(&format!("placement={placement}"));
        run_script("msi", &system, "0,0,0,0,load,4096")
            .latency
            .load
            .mean
    };
    assert_eq!(latency("interleave"), MISS + REQUEST + REPLY);
    assert_eq!(latency("first_touch"), MISS);
}

#[test]
fn a_dirty_line_comes_from_its_owner() {
    let run = run_script("msi", &fixture(""), "0,0,0,0,store,0 0,1,0,1000,load,0");
    let load = &run.latency.load;
    assert_eq!(load.mean, L1_HIT + 3.0 * ON_CHIP + HOME + 2.0 * RETURN);
    assert_eq!(load.served[&Served::Peer], 1);
}

#[test]
fn a_message_is_as_large_as_its_fields() {
    let run = run_script("halcone", &fixture(""), "0,0,0,0,load,0 0,0,0,0,store,64,8");
    let size = |name: &str| run.messages[name].bytes / run.messages[name].count;
    let (header, time, tag, mask) = (4 + 8, 2, 2, 2);
    assert_eq!(size("Read"), header + time);
    assert_eq!(size("Write"), header + tag + mask + 8 + time);
    assert_eq!(size("Fill"), header + 64 + 2 * time);
    assert_eq!(
        run.link_bytes,
        2 * (size("Read") + size("Write") + 2 * size("Fill"))
    );
}

#[test]
fn a_stream_runs_at_the_rate_of_its_narrowest_part() {
    let lines = 8192.0;
    for (name, narrow, least) in [
        (
            "halcone",
            "links.l2.bandwidth=2GB/s",
            lines * 80.0 / (8.0 * 2.0),
        ),
        ("halcone", "links.dram.bandwidth=1GB/s", lines * 80.0 / 16.0),
        ("halcone", "dram.bandwidth=1GB/s", lines * 64.0 / 16.0),
        (
            "msi",
            "links.l2.bandwidth=2GB/s",
            lines * 68.0 / (8.0 * 2.0),
        ),
        ("halcone", "l2.mshrs=1", lines * (MISS - L2_HIT) / 8.0),
    ] {
        let system = fixture(&format!(
            "gpus=1 l2.interleave=64B dram.interleave=64B {narrow}"
        ));
        let time = run(name, &system, &workload("stream", "size=128K")).nanoseconds - LAUNCH;
        assert!(
            (least..least * 1.03).contains(&time),
            "{narrow}: {time}, not {least}"
        );
    }
}

#[test]
fn a_faster_clock_leaves_times_in_nanoseconds_alone() {
    let run = run_script(
        "halcone",
        &fixture("clock=2GHz"),
        "0,0,0,0,load,0 0,0,0,0,load,0",
    );
    assert_eq!(run.latency.load.p50, L1_HIT / 2.0);
    // At 16 B a cycle a request takes one cycle on a link, and a reply five.
    let links = ON_CHIP + 2.0 * (0.5 + 2.5) + 4.0 * 5.0 + 2.0 * 10.0;
    assert_eq!(run.latency.load.causes[&Cause::Link], links / 2.0);
}

#[test]
fn copies_cost_what_the_system_says() {
    let copy = workload("copy-to-gpu", "size=1000000");
    assert_eq!(run("msi", &fixture(""), &copy).nanoseconds, 0.0);
    let charged = fixture("host.copies=charged host.copy_latency=5us host.copy_bandwidth=16GB/s");
    let run = run("msi", &charged, &copy);
    assert_eq!(
        (run.nanoseconds, run.kernel_nanoseconds),
        (5000.0 + 62_500.0, 0.0)
    );
}

#[test]
fn routes_follow_the_pattern_of_the_switches() {
    let text = "extends = 'tsm'\ntranslation = 'free'\ngpus = 9\nswitches.central.per = 'gpu'\n\
                [links.between]\nfrom = 'central'\nto = 'central'\npattern = 'all'\nlatency = '90 ns'";
    let system = System::from_text("hubs", text).unwrap();
    // From GPU 0 to the memory of GPU 8.
    for (pattern, hops) in [("all", 1.0), ("ring", 1.0), ("mesh", 4.0), ("chain", 8.0)] {
        let system = system.with([("links.between.pattern", pattern)]).unwrap();
        let run = run_script("halcone", &system, "0,0,0,0,load,0x8000");
        assert_eq!(
            run.latency.load.mean,
            MISS + 2.0 * hops * 100.0,
            "{pattern}"
        );
    }
}

/// The L2's own link to a DRAM bank, there and back, for a request and a line.
const OWN_DRAM: f64 = (1.0 + 5.0) + DRAM + (3.0 + 5.0);

#[test]
fn a_peer_is_two_trips_over_pcie_away() {
    let local = L2_HIT + HOME + OWN_DRAM + RETURN;
    // To each engine and from it, with the engine or the far crossbar, and the switch.
    let one_way = 4.0 * 3.0 + 1.0 + 140.0;
    // With 24 B more, a request takes 2 cycles on each of two links, and a line 4.
    let remote = local + 2.0 * one_way + 2.0 * (2.0 + 4.0);
    let load = |rows| run_script("msi", &system("rdma", ""), rows).latency.load;
    assert_eq!(load("0,0,0,0,load,0").mean, local);
    assert_eq!(load("0,0,0,0,load,4096").mean, remote);
    // The owner's L2 keeps the line, and the requester's does not.
    let twice = load("0,0,0,0,load,4096 0,1,0,1000,load,4096");
    assert_eq!(twice.mean, remote - (OWN_DRAM + RETURN) / 2.0);
}

#[test]
fn a_remote_stream_runs_at_the_rate_of_its_link() {
    for (name, settings, link, overhead) in [
        // Each GPU gets a quarter of the lines from the other, and a request for as many.
        ("rdma", "gpus=2 links.pcie.bandwidth=1GB/s", "pcie", 24),
        (
            "mcm",
            "modules=2 cus=64 placement=interleave links.module.bandwidth=1GB/s",
            "module",
            0,
        ),
    ] {
        let run = run(
            "gpu-vi",
            &system(name, settings),
            &workload("stream", "size=128K"),
        );
        let sizes = run
            .messages
            .values()
            .map(|it| it.bytes + overhead * it.count);
        let least = sizes.sum::<u64>() as f64 / 4.0;
        let time = run.kernel_nanoseconds - LAUNCH;
        assert!(
            (least..least * 1.03).contains(&time),
            "{name}: {time}, not {least}"
        );
        assert!(run.links[link].utilisation > Some(0.95));
    }
}

#[test]
fn each_network_adds_its_hops_at_any_size() {
    // A link, which a request and a line each cross in a cycle, and the switch that it leads to.
    let (near, far) = (1.0 + 5.0 + 10.0, 1.0 + 50.0 + 10.0);
    // One way, from the first GPU to the memory of the last.
    for (name, extra) in [
        ("tsm", [0.0; 5]),
        ("tsm-ring", [0.0, near, near, near, near]),
        (
            "tsm-mesh",
            [0.0, 1.0, 2.0, 6.0, 7.0].map(|hops| hops * near),
        ),
        ("tsm-tree", [0.0, 0.0, 2.0 * near, 2.0 * near, 2.0 * near]),
        ("tsm-interposers", [0.0, 0.0, far, far, far]),
    ] {
        for (gpus, extra) in [1, 2, 5, 16, 33].into_iter().zip(extra) {
            let system = system(
                name,
                &format!("gpus={gpus} cus=1 l2.size=16KiB home.entries=256"),
            );
            let rows = format!("0,0,0,0,load,{}", (gpus - 1) * 4096);
            let latency = run_script("halcone", &system, &rows).latency.load.mean;
            assert_eq!(latency, MISS + 2.0 * extra, "{gpus} GPUs in {name}");
        }
    }
}

#[test]
fn a_network_saturates_at_its_narrowest_cut() {
    // Each way across the middle go a quarter of the lines, and requests for as many.
    let bytes = 8192.0 / 4.0 * (80.0 + 14.0);
    for (name, gpus, least) in [
        ("tsm-ring", 2, bytes),
        ("tsm-tree", 4, bytes),
        ("tsm-interposers", 8, bytes + 8192.0 / 4.0 * 2.0 * 16.0),
    ] {
        // With 64 CUs in all, every one has a part of the stream.
        let settings = format!(
            "gpus={gpus} cus={} links.network.bandwidth=1GB/s",
            64 / gpus
        );
        let system = system(name, &settings);
        let time = run("halcone", &system, &workload("stream", "size=128K")).nanoseconds - LAUNCH;
        assert!(
            (least..least * 1.03).contains(&time),
            "{name}: {time}, not {least}"
        );
    }
}

#[test]
fn stores_go_no_faster_than_their_victims_are_written_back() {
    let time = |lines: u64| {
        let settings = "gpus=1 l2.banks=1 l2.size=1KiB l2.mshrs=1 dram.bandwidth=0.064GB/s";
        let rows = (0..lines).map(|line| format!("0,0,0,0,store,{},64 ", 64 * line));
        let rows: String = rows.collect();
        run_script("software-flat", &system("rdma", settings), &rows).nanoseconds
    };
    // The link to DRAM, a line at the bank, and its latency.
    assert_eq!((time(36) - time(26)) / 10.0, 8.0 + 1000.0 + 100.0);
}

#[test]
fn a_load_that_another_load_answers_at_the_l2_has_missed_its_l1() {
    let rows = (0..8).map(|warp| format!("0,{warp},0,0,load,4096 "));
    let rows: String = rows.collect();
    for name in ["software", "nhcc", "hmg"] {
        let rates = run_script(name, &fixture(""), &rows).hit_rates;
        assert_eq!((rates.l1, rates.l2), (Some(0.0), Some(7.0 / 8.0)), "{name}");
    }
}

#[test]
fn no_placement_leaves_banks_unused() {
    // 256 lines of one set are read twice. They fit 32 banks of 16 ways, but not a quarter of those.
    let rows = (0..2).flat_map(|kernel| {
        (0..256).map(move |page| format!("0,0,{kernel},0,load,{} ", page * 4096))
    });
    let rows: String = rows.collect();
    for settings in ["placement=interleave", "placement=split"] {
        let system = fixture(&format!("{settings} l2.size=64KiB"));
        let rates = run_script("software-flat", &system, &rows).hit_rates;
        assert_eq!(rates.l2, Some(0.5), "{settings}");
    }
}

#[test]
fn near_copies_leave_no_banks_unused() {
    // Each GPU reads its own pages twice, from one module. They nearly fill each bank there.
    for (gpus, modules) in [(1, 2), (4, 2), (2, 3)] {
        let rows = (0..2).flat_map(|kernel| {
            (0..gpus * 4 * 15).map(move |page| {
                let gpu = page / modules % gpus;
                format!("{gpu},{gpu},{kernel},0,load,{} ", page * 4096)
            })
        });
        let system = fixture(&format!(
            "gpus={gpus} modules={modules} cus={modules} l2.banks={} dram.banks={modules} \
             l2.size=1KiB l2.far_lines=copied",
            4 * modules
        ));
        let rates = run_script("software-flat", &system, &rows.collect::<String>()).hit_rates;
        assert_eq!(rates.l2, Some(0.5), "{gpus} GPUs of {modules} modules");
    }
}

#[test]
fn near_copies_change_nothing_without_modules_or_a_memory_side_l2() {
    let relu = workload("relu", "size=16K");
    for (name, modules) in [("software-flat", 1), ("halcone", 1), ("halcone", 2)] {
        let [plain, mut copied] = ["uncopied", "copied"].map(|far| {
            let settings = format!("cus=4 modules={modules} l2.far_lines={far}");
            run(name, &fixture(&settings), &relu)
        });
        (copied.seconds, copied.design) = (plain.seconds, plain.design.clone());
        assert_eq!(plain, copied, "{name} with {modules}");
    }
}

#[test]
fn a_latency_too_long_to_account_for_is_refused() {
    let stages = [
        "cu.pipeline",
        "l1.latency",
        "l1.return_latency",
        "l2.latency",
        "dram.latency",
    ];
    let slow = fixture(&(stages.map(|key| format!("{key}=1000ms ")).concat() + "gpus=1 cus=1"));
    let (rows, _file) = script("0,0,0,0,load,0", "");
    let error = try_run(&protocol("software-flat"), &slow, &rows).unwrap_err();
    assert!(error.to_string().contains("4294967295 cycles"), "{error}");
}
