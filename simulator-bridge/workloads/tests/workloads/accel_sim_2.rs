//! What Accel-Sim 2.0 adds: clusters, new fields, bulk copies and the `.tracez` container.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cohesim_workloads::{Counts, Error, Instruction};
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::properties::seeded;
use crate::support::*;

const PIPELINE: &str = "\
kernel pipeline
gpu0 0.0 Compute(1)
gpu0 0.0 Load Relaxed Gpu 0x1000/ffff 0x1400/ffff
gpu0 0.0 Compute(1)
gpu0 0.0 Wait { pending: 0 }
gpu0 0.0 Compute(1)
gpu0 0.0 Arrive 1 of Some(2)
gpu0 0.0 Arrive 17 of None
gpu0 0.0 Wait 17 of None
gpu0 0.0 Compute(1)
gpu0 0.1 Sync 1 of Some(2)
gpu0 0.1 Compute(2)
gpu0 0.1 Store Relaxed Gpu 0x2000/ff
gpu0 0.1 Compute(2)
gpu0 0.2 Compute(1)
gpu2 1.0 Load Weak Sys 0x3000/1
gpu2 1.0 Wait { pending: 0 }
gpu2 1.0 Atomic Relaxed Gpu 0x4000/ff
gpu2 1.0 Compute(1)
gpu2 1.1 Compute(1)
gpu2 1.2 Compute(1)
";

/// The header of a grouped file, and the lines of each warp of each block.
fn split(text: &str) -> (&str, Vec<Vec<Vec<&str>>>) {
    let mut parts = text.split("\n#BEGIN_TB\n");
    let header = parts.next().unwrap();
    let blocks = parts.map(|block| {
        let warps = block.split("\nwarp = ").skip(1).map(|warp| {
            let lines = warp.lines().skip(2);
            lines.take_while(|it| it.contains(' ')).collect()
        });
        warps.collect()
    });
    (header, blocks.collect())
}

/// A grouped file as a container with no dictionary, and with so many lines in a chunk.
fn container(text: &str, chunk: usize) -> Vec<u8> {
    fn put(out: &mut Vec<u8>, numbers: &[usize]) {
        out.extend(numbers.iter().flat_map(|&it| (it as u32).to_le_bytes()));
    }
    let (header, blocks) = split(text);
    let (mut file, mut index) = (format!("{header}\0").into_bytes(), Vec::new());
    put(&mut file, &[0, chunk]);
    put(&mut index, &[blocks.len()]);
    for (x, warps) in blocks.iter().enumerate() {
        put(&mut index, &[x, 0, 0, 0, 0, 0, x, 0, 0, x, warps.len()]);
        for lines in warps {
            let chunks = lines.chunks(chunk);
            put(&mut index, &[lines.len(), chunks.len(), file.len(), 0]);
            put(&mut file, &[lines.len(), chunks.len()]);
            for lines in chunks {
                let frame = zstd(lines.join("\n"));
                put(&mut index, &[lines.len()]);
                put(&mut file, &[frame.len()]);
                file.extend(frame);
            }
        }
    }
    put(&mut index, &[file.len(), 0]);
    [file, index].concat()
}

fn sample_bytes(name: &str) -> Vec<u8> {
    std::fs::read(sample(name)).unwrap()
}

#[test]
fn text_and_containers_read_alike() {
    let text = sample_text("kernel-3.traceg");
    assert_eq!(read(&text).unwrap(), PIPELINE);
    let without_values = text.lines().map(|line| {
        let end = line.find(" Val").or(line.find(" NoVal"));
        format!("{}\n", &line[..end.unwrap_or(line.len())])
    });
    let fifth = String::from_iter(without_values).replace("version = 6", "version = 5");
    assert_eq!(read(fifth).unwrap(), PIPELINE);
    // libzstd compressed the samples, with a trained dictionary and with one of bare content.
    let trained = sample_bytes("kernel-3.tracez");
    let bare = sample_bytes("kernel-3-bare.tracez");
    for bytes in [zstd(&trained), trained, bare, container(&text, 1)] {
        assert_eq!(read(bytes).unwrap(), PIPELINE);
    }
    let partial = BTreeMap::from([(Counts::PARTIAL_WAITS.to_owned(), 2)]);
    assert_eq!(
        counts(&workload(&sample("kernel-3.tracez"), ""), 1),
        partial
    );
    let divergence = |name| workload(&sample(name), "").recorded_divergence(&Arc::default());
    let idle = f64::from(5 * 31 + 2 * 30) / f64::from(19 * 32);
    for name in ["kernel-3.traceg", "kernel-3.tracez"] {
        assert_eq!(divergence(name).unwrap(), Some(idle));
    }
}

#[test]
fn raw_lines_may_have_every_set_of_optional_columns() {
    let text = sample_text("kernel-3.traceg");
    let (header, blocks) = split(&text);
    for optional in ["", "41 ", "79 12 ", "79 12 41 "] {
        let has_lines = u8::from(optional.ends_with("41 "));
        let mut raw = header.replace("lineinfo = 0", &format!("lineinfo = {has_lines}"));
        // A marker lacks the optional columns, and may come first.
        raw += "0 0 0 2 0 0 0 0 0 0 0 0000 ffffffff 0 REPLAY_START 0 0 0 0\n";
        for (x, warps) in blocks.iter().enumerate() {
            for (warp, lines) in warps.iter().enumerate() {
                for line in lines {
                    let own = if line.contains("REPLAY") {
                        ""
                    } else {
                        optional
                    };
                    raw += &format!("{x} 0 0 {warp} 0 0 0 {x} 0 0 {x} {own}{line}\n");
                }
            }
        }
        assert_eq!(read(raw).unwrap(), PIPELINE, "{optional}");
    }
}

#[test]
fn a_list_finds_a_container_under_the_name_of_its_text() {
    let folder = folder_of(&[("kernelslist.g", "kernel-3.traceg.xz\n")]);
    std::fs::copy(
        sample("kernel-3.tracez"),
        folder.path().join("kernel-3.tracez"),
    )
    .unwrap();
    assert_eq!(listing(&workload(&folder, "")).unwrap(), PIPELINE);
}

#[test]
fn a_container_cut_anywhere_is_refused() {
    let bytes = sample_bytes("kernel-3.tracez");
    let header = bytes.iter().position(|&it| it == 0).unwrap();
    for length in header..bytes.len() {
        let error = read(&bytes[..length]).unwrap_err().to_string();
        assert!(error.contains("cut or damaged"), "{length}: {error}");
    }
}

#[test]
fn an_index_must_agree_with_the_warps_and_the_header() {
    let good = container(&sample_text("kernel-3.traceg"), 99);
    let index = u64::from_le_bytes(*good.last_chunk().unwrap()) as usize;
    for (word, value, cause) in [
        (0, 1, "the index ends at byte"),
        (0, u32::MAX, "the index breaks off"),
        (1, 1, "appears twice"),
        (1, 2, "outside the header's grid"),
        (12, 9, "that warp is not there"),
        (13, u32::MAX, "the index breaks off"),
        (15, u32::MAX, "that warp is not there"),
    ] {
        let mut bad = good.clone();
        bad[index + 4 * word..][..4].copy_from_slice(&value.to_le_bytes());
        let error = read(bad).unwrap_err().to_string();
        assert!(error.contains(cause), "word {word}: {error}");
    }
}

#[test]
fn an_unknown_form_is_not_called_damaged() {
    let text = sample_text("kernel-3.traceg");
    for (from, to, is_unknown) in [
        ("cluster rank = 0", "cluster colour = 0", true),
        ("cluster rank = 0", "cluster rank = 0,0", true),
        ("0000 00000001 1 UR4", "7 7 7 7 0000 00000001 1 UR4", true),
        ("4 1 0x4000", "4 5 0x4000", true),
        ("128 0 4 0x1000", "128 0 5 0x1000", true),
        ("0x00000400 1 0x0003", "0x00000400 2 0x0003", true),
        ("4 1 0x4000", "4 1 0x4\u{1}#0", false),
        ("976 16 16 16", "976", false),
        ("0x0000000000002010 ", "", false),
        ("insts = 10", "insts = 9", false),
    ] {
        let error = read(text.replace(from, to)).unwrap_err().to_string();
        let said = (error.contains("unknown"), error.contains("damaged"));
        assert_eq!(said, (is_unknown, !is_unknown), "{error}");
    }
    let cut = &text[..text.find("cluster rank").unwrap() + 5];
    assert!(
        read(cut)
            .unwrap_err()
            .to_string()
            .contains("cut or damaged")
    );
}

#[test]
fn each_bulk_opcode_is_the_access_that_it_makes() {
    let fields = "0 16 0x00000000 0 32 0 4 0x40 2 16 0 0";
    for (opcodes, kind) in [
        ("UTMALDG.5D UTMAPF.L2.2D UBLKPF.L2 UBLKCP.S.G", "Load"),
        ("UTMASTG.3D UBLKCP.G.S", "Store"),
        ("UTMAREDG.2D.ADD UBLKRED.G.S.ADD.F32.RN", "Atomic"),
    ] {
        for opcode in opcodes.split(' ') {
            let expected = format!("{kind} Relaxed Gpu 0x40/ff");
            assert_eq!(
                run_of(&[&format!("0 {opcode} {fields}")]),
                (vec![expected], 0)
            );
        }
    }
    for opcode in ["UBLKCP.S.S", "UBLKRED.S.S.ADD"] {
        let line = format!("0 {opcode} 0 16 0x01000400 0 32 0 4 0x0 2 0 0");
        assert_eq!(run_of(&[&line]), (vec!["Compute(1)".to_owned()], 0));
    }
}

#[test]
fn a_bulk_copy_without_its_addresses_is_counted() {
    for (fields, unknown) in [
        ("0 0", 1),
        ("0 0 0 NoVal", 1),
        // The address of an operand, and the lone element whose base the tracer loses.
        ("4 1 0x7f00 0 0", 1),
        ("16 0x00000400 0 16 0 4 0x0 1 0 0", 1),
        // Every element is out of bounds.
        ("16 0x00000400 0 64 64 4 0x0 4 0 0", 0),
    ] {
        let found = run_of(&[&format!("0 UTMALDG.2D 0 {fields}")]);
        assert_eq!(found, (vec!["Compute(1)".to_owned()], unknown), "{fields}");
    }
    let huge = "0 UTMALDG.2D 0 16 0x00000400 0 16 0 4 0x40 99999999999 16 0 0";
    assert_refused(one_warp(&[huge]), 8, "limit of 1 MiB");
}

#[test]
fn a_wait_at_an_mbarrier_is_for_the_loads_that_it_counts() {
    let copy = |mbarrier| format!("0 UTMALDG.2D 0 16 {mbarrier} 0 32 0 4 0x40 2 16 0 0");
    let wait = |at| format!("0 SYNCS.PHASECHK.TRANS64.TRYWAIT 1 R255 4 2 {at} 0 0");
    let (first, second) = (copy("0x01000400"), copy("0x01000408"));
    let waits = |at| ordering(&[&first, &second, &wait(at), &wait(at)]);
    assert_eq!(waits("0x400"), ["Wait { pending: 1 }"]);
    assert_eq!(waits("0x408"), ["Wait { pending: 0 }"]);
    assert!(waits("0x410").is_empty());
    let lines = [
        "0 LDGSTS.E 2 R8 R10 4 1 0x40 0 0 0",
        "0 ARRIVES.LDGSTSBAR.64 1 R255 8 2 0x400 0 0",
        &wait("0x400"),
    ];
    assert_eq!(ordering(&lines), ["Wait { pending: 0 }"]);
}

/// Every spelling of a bulk load of these elements, with so many more out of bounds.
fn bulk_spellings(addresses: &[u64], width: u64, outside: u64) -> Vec<String> {
    let listed = String::from_iter(addresses.iter().map(|it| format!("{it:#018x} ")));
    let deltas = addresses.windows(2).map(|it| it[1] as i64 - it[0] as i64);
    let deltas = String::from_iter(deltas.map(|it| format!("{it} ")));
    let (base, inside) = (addresses[0], addresses.len() as u64);
    let details = format!("0x00000400 0 {} {}", width * inside, width * outside);
    let counts = [inside, inside + outside].into_iter();
    let modes = counts.flat_map(|it| {
        [
            format!("3 {it} {listed}"),
            format!("4 {base:#x} {it} {deltas}"),
        ]
    });
    let fields = modes.flat_map(|it| [format!("{details} {it}7 -9 NoVal"), format!("{it}7")]);
    Vec::from_iter(fields.map(|it| one_warp(&[&format!("0 UTMALDG.2D 0 {width} {it}")])))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..seeded() })]

    #[test]
    fn a_bulk_copy_touches_the_bytes_of_its_elements(
        rows in prop::collection::vec((4096u64..8192, 1u64..40), 1..6),
        width in select(vec![1u64, 2, 16, 100]),
        outside in 0u64..4,
        line_bytes in select(vec![4u32, 64, 256]),
    ) {
        let row = |&(start, length): &(u64, u64)| (0..length).map(move |it| start + it * width);
        let addresses = Vec::from_iter(rows.iter().flat_map(row));
        let bytes = addresses.iter().flat_map(|&it| it..it + width);
        let expected = Vec::from_iter(BTreeSet::from_iter(bytes.map(|byte| byte & !3)));
        for text in bulk_spellings(&addresses, width, outside) {
            let mut touched = Vec::new();
            let kernel = &kernels(&workload(&file(&text), ""), target(1, 32, line_bytes))[0];
            walk(kernel, |_, _, instruction, warp| {
                assert!(matches!(instruction, Instruction::Memory(_)));
                assert!(warp.requests().is_sorted_by(|a, b| a.address < b.address));
                touched.extend(words(warp));
            });
            prop_assert_eq!(&touched, &expected, "{}", text);
        }
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn damaged_containers_and_zstd_files_are_read_or_refused_but_never_panic(
        edits in prop::collection::vec((any::<Index>(), any::<u8>()), 1..4),
    ) {
        for name in ["kernel-3.tracez", "kernel-3-bare.tracez", "kernel-1.traceg.zst"] {
            let mut bytes = sample_bytes(name);
            for (place, byte) in &edits {
                *place.get_mut(&mut bytes) = *byte;
            }
            match read(bytes) {
                // Only this sample has a checksum.
                Ok(found) if name.ends_with(".zst") => {
                    prop_assert_eq!(found, read(sample_text("kernel-1.traceg")).unwrap());
                }
                Ok(found) => prop_assert!(found.contains("gpu2 1.")),
                Err(error) => prop_assert!(matches!(error, Error::BadTrace { .. }), "{}", error),
            }
        }
    }
}
