//! Accel-Sim kernel lists and kernel files.

use std::fmt::Write as _;
use std::io::Write as _;
use std::sync::{Arc, atomic::Ordering};

use cohesim_workloads::{Counts, Error, Instruction, Workload};

use crate::support::*;

#[test]
fn a_list_gives_its_copies_and_kernels_with_waits_from_registers() {
    let expected = "\
buffer 0x1000 256
in 0x1000 256
kernel scale<float, 2>(a = b)
gpu0 0.0 Compute(1)
gpu0 0.0 Load Weak Sys 0x1000/f
gpu0 0.0 Load Weak Sys 0x1000/3 0xf00/1
gpu0 0.0 Compute(1)
gpu0 0.0 Wait { pending: 1 }
gpu0 0.0 Compute(1)
gpu0 0.0 Barrier
gpu0 0.0 Wait { pending: 0 }
gpu0 0.0 Store Relaxed Gpu 0x2000/1 0x2040/2
gpu0 0.0 Fence { order: Sc, scope: Sys }
gpu0 0.0 Compute(1)
gpu2 1.1 Compute(3)
gpu2 1.1 Load Weak Sys 0x3000/3
gpu2 1.1 Atomic Relaxed Sys 0x3040/1
gpu2 1.1 Load Weak Sys 0x3080/f
gpu2 1.1 Compute(1)
buffer 0xf00 256
buffer 0x1100 512
in 0xf00 1024
kernel raw
gpu0 0.0 Load Weak Sys 0x1000/1
gpu0 0.0 Compute(1)
gpu2 1.0 Load Weak Sys 0x2000/1
gpu2 1.0 Wait { pending: 0 }
gpu2 1.0 Compute(2)
";
    assert_eq!(
        listing(&workload(&sample("kernelslist.g"), "")).unwrap(),
        expected
    );
    assert_eq!(listing(&workload(&sample(""), "")).unwrap(), expected);
}

#[test]
fn blocks_are_spread_by_the_chosen_rule() {
    for (rule, second) in [("contiguous", 2), ("round-robin", 1), ("single", 0)] {
        let trace = workload(&sample("kernel-1.traceg"), &format!("spread={rule}"));
        let kernel = &kernels(&trace, target(4, 64, 64))[0];
        assert_eq!([kernel.gpu_of(0), kernel.gpu_of(1)], [0, second]);
        assert_eq!(
            (
                kernel.shared_bytes(),
                kernel.registers(),
                kernel.warps_per_block()
            ),
            (512, 16, 2)
        );
    }
}

#[test]
fn unannounced_sm_columns_are_skipped() {
    let text = sample_text("kernel-2.trace");
    let with_sm = text.replace(" 0 0 0 1", " 0 0 0 79 12 1");
    assert_eq!(read(with_sm).unwrap(), read(text).unwrap());
}

#[test]
fn compressed_files_read_alike_and_cut_ones_are_refused() {
    let text = sample_text("kernel-1.traceg");
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(text.as_bytes()).unwrap();
    for packed in [
        gzip.finish().unwrap(),
        std::fs::read(sample("kernel-1.traceg.xz")).unwrap(),
        std::fs::read(sample("kernel-1.traceg.zst")).unwrap(),
    ] {
        assert_eq!(read(&packed).unwrap(), read(&text).unwrap());
        for length in 0..packed.len() {
            assert!(
                read(&packed[..length]).is_err(),
                "{length} of {} bytes",
                packed.len()
            );
        }
    }
}

#[test]
fn an_xz_dictionary_past_the_limit_is_refused() {
    let mut packed = std::fs::read(sample("kernel-1.traceg.xz")).unwrap();
    // The first block's header: its dictionary size, made 1 GiB, and its checksum.
    packed[16] = 36;
    let mut checksum = flate2::Crc::new();
    checksum.update(&packed[12..20]);
    packed[20..24].copy_from_slice(&checksum.sum().to_le_bytes());
    assert_refused(packed, 1, "limit of 256 MiB");
}

#[test]
fn a_zstd_file_may_have_several_frames_within_the_limit() {
    let text = sample_text("kernel-1.traceg");
    let (front, back) = text.split_at(500);
    let skippable = b"\x50\x2a\x4d\x18\x02\0\0\0ab".to_vec();
    let frames = [skippable.clone(), zstd(front), skippable, zstd(back)].concat();
    assert_eq!(read(&frames).unwrap(), read(&text).unwrap());
    assert!(read([frames, b"more".to_vec()].concat()).is_err());
    // The header of a frame whose window is 1 GiB.
    assert_refused(b"\x28\xb5\x2f\xfd\x00\xa0", 1, "limit of 256 MiB");
    let folder = folder_of(&[("kernelslist.g", "kernel-1.traceg.xz\n")]);
    std::fs::write(folder.path().join("kernel-1.traceg.zst"), zstd(&text)).unwrap();
    assert_eq!(
        listing(&workload(&folder, "")).unwrap(),
        read(text).unwrap()
    );
}

#[test]
fn a_kernel_cut_anywhere_is_refused() {
    for name in ["kernel-1.traceg", "kernel-2.trace", "kernel-3.traceg"] {
        let text = sample_text(name);
        assert!(read(text.trim_end()).is_ok());
        for length in 0..text.trim_end().len() {
            assert!(
                read(&text[..length]).is_err(),
                "{name} cut to {length} bytes"
            );
        }
    }
}

#[test]
fn a_sample_of_blocks_can_be_accepted_on_purpose() {
    let text = sample_text("kernel-1.traceg").replace("(1,2,1)", "(1,9,1)");
    assert_refused(&text, 40, "2 of the grid's 9");
    let sampled = file(text);
    assert_eq!(
        census(&workload(&sampled, "partial=accept"), target(1, 32, 64)).blocks,
        2
    );
}

#[test]
fn faults_name_their_line_and_cause() {
    let text = sample_text("kernel-1.traceg");
    for (from, to, line, cause) in [
        ("(1,2,1)", "(4294967295,65535,65535)", 2, "past the limit"),
        ("(64,1,1)", "(64,64,1)", 3, "limit of 2048 threads"),
        ("(64,1,1)", "(0,1,1)", 3, "at least 1"),
        ("insts = 9", "insts = 99999999999", 25, "after 9 of its"),
        ("insts = 9", "insts = 8", 24, "`#END_TB`"),
        ("4 2 0x1000 4 -260 0", "4 2 0x1000 4", 18, "a delta"),
        ("4 2 0x1000", "4 3 0x1000", 18, "address mode"),
        ("0x2044", "0x20g4", 22, "`0x20g4`"),
        ("0x2044", "0xffffffffffffffff", 22, "limit of 2^56"),
        ("0x3004 -2", "0x3004 -99999", 36, "stride"),
        ("warp = 1\ninsts = 0", "warp = 0\ninsts = 0", 25, "twice"),
        (
            "warp = 1\ninsts = 0",
            "warp = 2\ninsts = 0",
            25,
            "no warp 2",
        ),
        ("block = 0,1,0", "block = 1,0,0", 30, "outside"),
    ] {
        assert_refused(text.replace(from, to), line, cause);
        assert_refused(text.replace(from, to).replace('\n', "\r\n"), line, cause);
    }
    assert_refused(
        format!("{text}{}", "x".repeat(2 << 20)),
        41,
        "longer than the limit",
    );
    assert_refused("MemcpyHtoD,0x1000,64\nkernel-9.traceg\n", 2, "is missing");
    assert_refused("MemcpyHtoD,0x1000,64\n", 1, "no kernel");
    assert_refused("memcpyhtod,0x1000,64\nmoved/away.traceg\n", 2, "is missing");
    assert_refused("", 1, "empty");
    assert_refused("{\"traceEvents\": []}", 1, "not a trace");
    assert!(Workload::find("no/such/file").is_err());
}

#[test]
fn a_raw_kernel_too_long_for_memory_keeps_each_warps_order() {
    const LOADS: u64 = 400;
    let mut text = "-grid dim = (100,1,1)\n-block dim = (64,1,1)\n".to_owned();
    let address = |warp: u64, turn: u64| (warp * LOADS + turn) * 64;
    for turn in 0..=LOADS {
        for warp in (0..200).map(|slot| slot * 37 % 200) {
            write!(text, "{} 0 0 {} 0000 00000001 ", warp / 2, warp % 2).unwrap();
            match turn {
                LOADS => writeln!(text, "0 EXIT 0 0"),
                _ => writeln!(text, "1 R2 LDG.E 0 4 1 {:#x} 0", address(warp, turn)),
            }
            .unwrap();
        }
    }
    let mut loads = 0;
    walk(
        &kernels(&workload(&file(text), ""), target(4, 32, 64))[0],
        |block, index, instruction, warp| {
            if let Instruction::Memory(_) = instruction {
                assert_eq!(
                    warp.requests()[0].address,
                    address(2 * block + u64::from(index), loads % LOADS)
                );
                loads += 1;
            }
        },
    );
    assert_eq!(loads, 200 * LOADS);
}

#[test]
fn reading_stops_when_asked() {
    let stop = Arc::default();
    let list = workload(&sample("kernelslist.g"), "");
    let mut steps = list.open_until(&target(4, 32, 64), &stop).unwrap();
    assert!(steps.next().unwrap().is_ok());
    stop.store(true, Ordering::Relaxed);
    assert!(matches!(steps.last(), Some(Err(Error::Interrupted))));
}

#[test]
fn an_invalidation_acquires_unless_it_ends_a_fence() {
    let invalidate = "0 CCTL.IVALL 0 0 0";
    for (before, scope) in [
        ("1 R2 LDG.E.STRONG.GPU 0 4 1 0x40 0", "Gpu"),
        ("1 R2 LDG.E.STRONG.SYS 0 4 1 0x40 0", "Sys"),
        ("1 R2 LDG.E.SYS 0 4 1 0x40 0", "Gpu"),
    ] {
        let fence = format!("Fence {{ order: Acquire, scope: {scope} }}");
        assert_eq!(ordering(&[before, invalidate]), [fence]);
    }
    assert_eq!(
        ordering(&["0 MEMBAR.SC.GPU 0 0", "0 ERRBAR 0 0", invalidate]),
        ["Fence { order: Sc, scope: Gpu }"]
    );
}

#[test]
fn a_wait_for_groups_spares_the_youngest() {
    let (copy, end) = ("0 LDGSTS.E 2 R8 R10 4 1 0x40 0", "0 LDGDEPBAR 0 0 0");
    for (count, pending) in [("", Some(0)), ("0", Some(0)), ("1", Some(2)), ("2", None)] {
        let wait = format!("0 DEPBAR.LE 0 0 {count}");
        let expected = pending.map(|it| format!("Wait {{ pending: {it} }}"));
        assert_eq!(
            ordering(&[copy, end, copy, copy, end, &wait]),
            expected.as_slice()
        );
    }
}

#[test]
fn a_wide_store_waits_for_all_its_data() {
    for (store, waits) in [
        ("STG.E.64 2 R2 R4", 1),
        ("STS.128 2 R255 R2", 1),
        ("STG.E 2 R2 R4", 0),
        ("STG.E.128 2 R2 R255", 0),
    ] {
        let store = format!("0 {store} 4 1 0x80 0");
        let found = ordering(&["1 R5 LDG.E 0 4 1 0x40 0", &store]);
        assert_eq!(found.len(), waits, "{store}");
    }
}

#[test]
fn accesses_of_an_unknown_opcode_are_counted() {
    let lines = [
        "1 R2 SULD.D 0 4 1 0x40 0",
        "1 R2 LDS 0 4 1 0x40 0",
        "0 XYZ 0 0",
    ];
    let nvbit = sample_text("mem_trace.txt").replacen("STG", "SUST", 1);
    for (text, settings) in [(one_warp(&lines), "layout=ideal"), (nvbit, "")] {
        let file = file(text);
        let steps = workload(&file, settings).open(&target(1, 32, 64));
        assert_eq!(steps.unwrap().counts().read()[Counts::UNKNOWN], 1);
    }
}

#[test]
fn a_folder_may_have_the_list_of_one_context() {
    let kernel = sample_text("kernel-2.trace");
    let list = ("kernelslist_ctx_0x1", "kernel-1.trace\n");
    let folder = folder_of(&[("kernel-1.trace", &kernel), list]);
    assert_eq!(
        listing(&workload(&folder, "")).unwrap(),
        read(kernel).unwrap()
    );
    assert!(Workload::find(folder_of(&[]).path().to_str().unwrap()).is_err());
}
