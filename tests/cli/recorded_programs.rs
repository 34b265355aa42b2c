//! The times of recorded programs: barriers, uncached polls, and contexts on several GPUs.

use serde_json::Value;

use crate::support::folder::{Folder, number};

/// A kernel file of one block, whose warps run these lines.
fn kernel(warps: &[Vec<String>]) -> String {
    let mut text = format!(
        "-grid dim = (1,1,1)\n-block dim = ({},1,1)\n-accelsim tracer version = 5\n\
         #BEGIN_TB\nthread block = 0,0,0\n",
        32 * warps.len()
    );
    for (warp, lines) in warps.iter().enumerate() {
        text += &format!("warp = {warp}\ninsts = {}\n", lines.len());
        text.extend(lines.iter().map(|it| format!("0000 ffffffff {it}\n")));
    }
    text + "#END_TB\n"
}

/// Twenty loads, each of which waits for the one before.
fn chain(opcode: &str, first: u64, step: u64) -> Vec<String> {
    let load = |nth| format!("1 R4 {opcode} 1 R4 4 1 {:#x} 0 0 0", first + nth * step);
    (0..20).map(load).collect()
}

fn sim(folder: &Folder, name: &str, system: &str) -> Value {
    folder.json(&format!("sim @{name} --system {system} --unverified"), 0)
}

fn time(warps: &[Vec<String>]) -> f64 {
    let folder = Folder::new();
    folder.write("kernel", kernel(warps));
    number(&sim(&folder, "kernel", "h100")["kernel_nanoseconds"])
}

#[test]
fn a_barrier_holds_only_the_warps_that_wait_at_it() {
    let [early, late] = [1, 2].map(|it| chain("LDG.E", it << 20, 4096));
    let line = |text: &str| vec![format!("0 {text}")];
    let [sync, arrive] = ["SYNC", "ARV"].map(|it| line(&format!("BAR.{it} 0 0 1 64")));
    let alone = time(&[early.clone(), late.clone()]);
    let then = |first: &[String], second: &[String]| [first, second].concat();
    let named = time(&[then(&sync, &early), sync.clone(), late.clone()]);
    let split = time(&[then(&arrive, &early), then(&late, &sync)]);
    for overlapped in [named, split] {
        assert!(overlapped < 1.02 * alone, "{overlapped}, not {alone}");
    }
    let awaited = time(&[then(&early, &arrive), then(&sync, &late), Vec::new()]);
    assert!(awaited > 1.5 * alone, "{awaited}, against {alone}");
    // A quorum that the trace cannot reach is no deadlock.
    assert!(time(&[then(&sync, &early), Vec::new(), Vec::new()]) < 1.02 * alone);
    let slept = time(&[then(&line("NANOSLEEP 0 0 5000 0"), &early), late]);
    assert!((slept - alone - 5000.0).abs() < 0.02 * alone);
}

#[test]
fn an_mmio_poll_is_as_slow_as_a_strong_one() {
    let opcodes = ["LDG.E.MMIO.SYS", "LDG.E.STRONG.SYS", "LDG.E.SYS"];
    let [mmio, strong, weak] = opcodes.map(|it| time(&[chain(it, 1 << 20, 0)]));
    assert!(mmio == strong && weak < strong);
}

#[test]
fn contexts_run_side_by_side_on_their_own_memory() {
    let folder = Folder::new();
    for (context, warps) in [(1, 1), (2, 3)] {
        let mut lines = vec![vec!["0 BAR.SYNC 0 0 0 0".to_owned()]; warps];
        lines[0].extend(chain("LDG.E", context << 30, 1 << 21));
        let name = format!("kernel-1-ctx_0x{context}.traceg");
        folder.write(&name, kernel(&lines));
        folder.write(&format!("kernelslist_ctx_0x{context}.g"), name + "\n");
    }
    let together = folder.record("both", "@ --system nvlink");
    let in_turn = sim(&folder, "", "nvlink --set gpus=1");
    for run in [&together, &in_turn] {
        assert_eq!((&run["kernels"], &run["requests"]), (&2.into(), &40.into()));
    }
    let [short, long] = [&together, &in_turn].map(|it| number(&it["kernel_nanoseconds"]));
    // In turn is less than twice as long, since a launch that follows a kernel costs less than the first.
    assert!(short < 0.62 * long, "{short}, against {long}");
    for row in folder.rows("@both.trace --kind load") {
        let context = row["address"].parse::<u64>().unwrap() >> 30;
        let gpu = (context - 1).to_string();
        assert_eq!((&row["gpu"], &row["owner"]), (&gpu, &gpu));
    }
    assert_eq!(
        folder.json("trace @both.trace --repeat", 0)["identical"],
        true
    );
    let warning = "warning: the trace has 1 CUDA context more than the system has GPUs";
    assert!(
        folder
            .text("sim @ --system h100 --unverified", 0)
            .contains(warning)
    );
}
