//! Switches with finite buffers.

use cohesim_protocols::Source;

use crate::fixture::fixture;
use crate::{run, run_script, system, workload};

#[test]
fn a_congested_output_holds_up_the_packets_behind_it() {
    // Stores fill the link to one DRAM bank. Then a load for another follows them into the switch.
    let stores = (0..64).map(|line| format!("0,{line},0,0,store,{},64 ", 64 * line));
    let rows = stores.collect::<String>() + "0,64,0,600,load,4096";
    let [unlimited, large, small] = ["", "64KiB", "256B"].map(|size| {
        let mut settings = "gpus=1 l2.banks=1 l2.mshrs=128 links.dram.bandwidth=1GB/s".to_owned();
        if !size.is_empty() {
            settings += &format!(" switches.central.buffer={size}");
        }
        run_script("halcone", &fixture(&settings), &rows)
    });
    assert_eq!(large.latency, unlimited.latency);
    assert!(small.latency.load.mean > unlimited.latency.load.mean + 2000.0);
    // The congested link never idles.
    assert_eq!(small.latency.store.max, unlimited.latency.store.max);
}

#[test]
fn the_smallest_buffers_deadlock_no_protocol_in_any_network() {
    let settings = "gpus=5 cus=2 cu.warps=4 l1.size=1KiB l2.size=4KiB home.entries=512 \
                    switches.central.buffer=1B links.network.bandwidth=2GB/s";
    let networks = ["tsm-ring", "tsm-mesh", "tsm-tree"].map(|name| system(name, settings));
    let sort = workload("bs", "size=512");
    for (name, system) in Source::built_in().zip(networks.iter().cycle()) {
        assert!(run(name, system, &sort).audited > Some(0), "{name}");
    }
}
