//! What each kind of NVIDIA's instructions is timed as.

use crate::support::*;

#[track_caller]
fn assert_timed_as(line: &str, expected: &str) {
    assert_eq!(run_of(&[line]), (vec![expected.to_owned()], 0), "{line}");
}

#[test]
fn modifiers_give_an_access_its_strength_and_its_width() {
    for (opcode, expected) in [
        ("LDG.E.SYS", "Load Weak Sys 0x40/1"),
        ("LDG.E.LTC128B.CONSTANT", "Load Weak Sys 0x40/1"),
        ("LDG.E.MMIO.SYS", "Load Relaxed Sys 0x40/1"),
        ("STG.E.64.MMIO.SYS", "Store Relaxed Sys 0x40/3"),
        ("LD.E.MMIO.GPU", "Load Relaxed Gpu 0x40/1"),
        ("LDG.E.STRONG.SM", "Load Relaxed Cta 0x40/1"),
        ("LDG.E.CG", "Load Relaxed Gpu 0x40/1"),
        ("LD.E.CV", "Load Relaxed Sys 0x40/1"),
        ("ST.E.WT", "Store Relaxed Sys 0x40/1"),
        ("LDGSTS.E.BYPASS.LTC128B.128", "Load Relaxed Gpu 0x40/f"),
        ("LDGMC.E.ADD.32", "Load Relaxed Sys 0x40/1"),
        ("LDGMC.E.ADD.BF16x8.STRONG.SYS", "Load Relaxed Sys 0x40/f"),
        ("LDGMC.E.ADD.E4M3x8", "Load Relaxed Sys 0x40/3"),
        ("CCTL.E.PF2", "Load Relaxed Gpu 0x40/1"),
        ("REDG.E.ADD.F16x2.RN", "Atomic Relaxed Gpu 0x40/1"),
        ("REDG.E.ADD.F32x2.FTZ.RN", "Atomic Relaxed Gpu 0x40/3"),
        ("REDG.E.ADD.BF16x4.RN", "Atomic Relaxed Gpu 0x40/3"),
        ("ATOMG.E.ADD.F32x4.STRONG.SYS", "Atomic Relaxed Sys 0x40/f"),
        ("ATOM.E.MAX.F16x8.RN", "Atomic Relaxed Gpu 0x40/f"),
        ("ATOMG.E.ADD.BF16x8.RN", "Atomic Relaxed Gpu 0x40/f"),
        ("LDG.E.ENL2.256", "Load Weak Sys 0x40/ff"),
    ] {
        assert_timed_as(&format!("0 {opcode} 1 R2 4 1 0x40 0 0"), expected);
        let lanes = format!("{:#018x} {}", 0x40, "0x0000000000000000 ".repeat(31));
        let line = format!(
            "MEMTRACE: CTX 0x1 - grid_launch_id 0 - CTA 0,0,0 - warp 0 - {opcode} - {lanes}\n"
        );
        assert!(read(line.repeat(2)).unwrap().contains(expected), "{line}");
    }
}

#[test]
fn a_vector_atomic_fills_all_its_registers() {
    let atomic = "1 R8 ATOMG.E.ADD.F32x4.FTZ.RN.STRONG.GPU 2 R2 R12 4 1 0x40 0 0";
    assert_eq!(ordering(&[atomic, "1 R20 IADD3 1 R11 0 0"]).len(), 1);
    assert!(ordering(&[atomic, "1 R20 IADD3 1 R12 0 0"]).is_empty());
}

#[test]
fn only_accesses_that_may_be_global_count_as_unknown() {
    for opcode in [
        "TEX.SCR.LL",
        "TLD.LZ",
        "TLD4.R",
        "TXD",
        "SULD.D",
        "SUST.P",
        "SUATOM.D",
        "SURED.D",
    ] {
        assert_eq!(
            run_of(&[&format!("1 R2 {opcode} 1 R8 0 0")]).1,
            1,
            "{opcode}"
        );
    }
    let idle = one_warp(&["1 R2 TEX 1 R8 0 0"]).replace("00000001", "00000000");
    assert!(counts(&workload(&file(idle), ""), 1).is_empty());
    for opcode in [
        "SYNCS.ARRIVE.TRANS64",
        "STAS.64",
        "REDAS.ADD",
        "QSPC.E.S",
        "UTMACCTL.PF",
    ] {
        assert_timed_as(&format!("0 {opcode} 1 R8 4 1 0x400 0 0 0"), "Compute(1)");
    }
    for line in ["1 R2 TXQ 1 R8 0 0", "1 R24 QGMMA.64x8x32 1 R24 1 0 0 0"] {
        assert_timed_as(line, "Compute(1)");
    }
}

#[test]
fn a_sleep_lasts_as_long_as_its_immediate() {
    assert_timed_as("0 NANOSLEEP 0 0 200 0", "Sleep(200)");
    assert_timed_as("0 NANOSLEEP 0 0 4294967295", "Sleep(1000000)");
    assert_timed_as("1 R4 NANOSLEEP 0 0 0 0", "Compute(1)");
}

#[test]
fn a_barrier_has_its_number_and_quorum_from_whatever_operands_were_recorded() {
    for (line, expected) in [
        ("0 BAR.SYNC 0 0", "Barrier"),
        ("0 BAR.RED.POPC 0 0 0 0", "Barrier"),
        ("0 BAR.SYNC 0 0 0 128", "Barrier"),
        ("0 BAR.SYNC 0 0 3", "Sync 3 of None"),
        ("0 BAR.SYNC 0 0 3 64", "Sync 3 of Some(2)"),
        ("0 BAR.ARV 0 0 15 96 Val", "Arrive 15 of Some(3)"),
        // An older tracer keeps only the count, as a newer one does if the number is in a register.
        ("0 BAR.SYNC 0 0 64", "Sync 16 of Some(2)"),
        ("1 R4 BAR.SYNC 0 0 64 0", "Sync 16 of Some(2)"),
        (
            "1 R4 BAR.SYNC 0 0 64 0 Val 1 0000000a",
            "Sync 10 of Some(2)",
        ),
        ("0 BAR.SYNC 1 R4 0 2 0 Val 1 00000060", "Sync 2 of Some(3)"),
        (
            "1 R4 BAR.ARV 1 R5 0 0 0 Val 1 00000005 1 00000040",
            "Arrive 5 of Some(2)",
        ),
    ] {
        let text = one_warp(&[line]).replace("block dim = (1,", "block dim = (128,");
        assert_eq!(
            read(text).unwrap(),
            format!("kernel kernel\ngpu0 0.0 {expected}\n")
        );
    }
}

#[test]
fn a_load_into_shared_memory_is_one_access_whether_or_not_both_its_lines_were_kept() {
    let line = |address| format!("0 LDGSTS.E 2 R5 R2 4 2 {address} 0");
    let (shared, global) = (line("0x100"), line("0x7f0000000000"));
    let once = read(one_warp(&[&global, &global])).unwrap();
    assert_eq!(once.matches("Load").count(), 2);
    for (columns, has_lines) in [("12", 1), ("79 3", 0), ("79 3 12", 1)] {
        for lines in [
            &[&*shared, &global, &shared, &global][..],
            &[&global, &global],
        ] {
            let text = one_warp(lines).replace("\n0000 ", &format!("\n{columns} 0000 "));
            let text = format!("-enable lineinfo = {has_lines}\n{text}");
            assert_eq!(read(&text).unwrap(), once, "{text}");
        }
    }
}

#[test]
fn each_lane_of_a_generic_access_has_its_own_space() {
    let windows = "-shmem base_addr = 0x1000000\n";
    for addresses in ["0 0x1000000 0x40", "0 0x40 0x1000000", "1 0x40 16777216"] {
        let text = one_warp(&[&format!("1 R2 LD.E 1 R8 4 {addresses} 0")]);
        let found = read(format!("{windows}{}", text.replace("00000001", "00000003")));
        assert!(
            found.unwrap().ends_with("Load Weak Sys 0x40/1\n"),
            "{addresses}"
        );
    }
}
