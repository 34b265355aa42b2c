//! NVBit, DRAM and CSV traces.

use crate::support::*;

#[test]
fn nvbit_launches_are_separated_and_named() {
    let expected = "\
kernel add(float*, int) - fast
gpu0 0.0 Compute(1)
gpu2 1.0 Load Weak Sys 0x1000/f
gpu2 1.0 Wait { pending: 0 }
gpu2 1.0 Store Weak Sys 0x2000/1
kernel second
gpu0 0.0 Atomic Relaxed Gpu 0x3000/1
gpu0 0.0 Wait { pending: 0 }
";
    let older = sample_text("mem_trace.txt");
    let newer = older
        .replace("launch id 1", "launch id 0")
        .replace("launch id 2", "launch id 1");
    assert_eq!(read(&older).unwrap(), expected);
    assert_eq!(read(newer).unwrap(), expected);
    assert_refused(
        older.replace(" - grid_launch_id", " -grid_launch_id"),
        3,
        "a launch or an access",
    );
    for (from, to) in [
        (" - warp 9", " - cluster 0 - warp 9"),
        (" - nregs", " - registers"),
        (" - LAUNCH", " - GRAPH"),
    ] {
        let error = read(older.replace(from, to)).unwrap_err().to_string();
        assert!(error.contains("this form is unknown"), "{error}");
    }
    let last = older.rfind("MEMTRACE").unwrap();
    for length in last + 1..older.rfind(" \n").unwrap() {
        assert!(read(&older[..length]).is_err(), "cut to {length} bytes");
    }
}

#[test]
fn dram_dialects_give_the_same_requests() {
    let load =
        "kernel requests\ngpu0 0.0 Load Weak Sys 0x1000/ffff\ngpu0 0.0 Wait { pending: 63 }\n";
    let store = "gpu0 0.0 Store Weak Sys 0x2000/ffff\n";
    for text in [
        "0x1008 R\n0x2000 W",
        "LD 4104\nST 0x2000\n",
        "0 4104 0x2000\n",
        "1008 IFETCH 7\n2000 BOFF 7",
    ] {
        assert_eq!(read(text).unwrap(), format!("{load}{store}"), "{text}");
    }
    let timed = read("0x1000 READ  30\n0x2000 WRITE   160\n").unwrap();
    assert_eq!(timed, format!("{load}gpu0 0.0 Idle(130)\n{store}"));
    assert!(read("5 0x1000\n").unwrap().contains("Compute(5)"));
    assert_refused("0x1000 READ 3\n0x2000 WRI", 2, "DRAMsim3");
    assert_refused("R 0,1,2,3,4\n", 1, "coordinates");
}

#[test]
fn a_csv_places_warps_on_their_gpus() {
    let expected = "\
kernel kernel 0
gpu0 0.0 Store Weak Sys 0x1000/ffff 0x1040/ffff
gpu0 0.0 Store Release Sys 0x2000/1
gpu1 1.0 Idle(1500)
gpu1 1.0 Load Acquire Sys 0x2000/1
gpu1 1.0 Wait { pending: 0 }
gpu1 1.0 Load Weak Sys 0x1000/ffff 0x1040/ffff
gpu1 1.0 Wait { pending: 0 }
gpu1 1.0 Fence { order: Sc, scope: Gpu }
kernel kernel 1
gpu3 0.0 Idle(20)
gpu3 0.0 Atomic Relaxed Sys 0x2000/2
gpu3 0.0 Wait { pending: 0 }
";
    let text = sample_text("handoff.csv");
    let utf16: Vec<u8> = format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_eq!(read(utf16).unwrap(), expected);
    for variant in [
        text.clone(),
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
        text.replace('\n', "\r"),
        text.replace(',', ";").to_uppercase(),
        text.replace(',', "\t"),
        text.replace(',', " , "),
        text.replace("1500", "\"1500.0\""),
        format!("My trace,,\n\n{text},,,,\n# the end\n"),
        text.split_once('\n').unwrap().1.to_owned(),
        format!("My trace\n{}", text.split_once('\n').unwrap().1),
        format!("# {text}"),
        format!("# columns: {text}"),
        format!(
            "# {}",
            text.replacen('\n', "\n# (no size, order, scope)\n", 1)
        ),
        format!("# gpu,warp,op,addr,dealy\n{text}"),
        text.replace('\n', ",\"a, b\nc\"\n")
            .replacen("\"a, b\nc\"", "note", 1),
    ] {
        assert_eq!(read(&variant).unwrap(), expected, "{variant}");
    }
    let overlapped = listing(&workload(&sample("handoff.csv"), "window=3")).unwrap();
    assert_eq!(overlapped, expected.replace("pending: 0", "pending: 2"));
}

#[test]
fn a_doubtful_csv_is_refused() {
    let text = sample_text("handoff.csv");
    for (from, to, line, cause) in [
        ("address", "place", 1, "no `address` column"),
        ("delay", "dealy", 1, "`dealy` is not known"),
        ("delay", "delay (ns)", 1, "is not known"),
        ("size", "addr", 1, "2 `address` columns"),
        ("1500", "1.500", 3, "not a whole number"),
        ("1500", "1,500", 3, "past the last column"),
        ("4096", "1.4E+14", 5, "not a whole number"),
        ("4096", "00001000", 5, "decimal or hexadecimal"),
        ("4096,128", "4096,0", 5, "from 1 to 4096"),
        ("acquire", "release", 3, "does not go with"),
        ("atomic", "prefetch", 7, "operation `prefetch`"),
        ("3,2,", "#N/A,2,", 7, "`#N/A`"),
        ("3,2,", "4,2,", 7, "GPU 4"),
        (",0x2004,4,,,20,1\n", "", 7, "3 of the 4 cells"),
        (",0x2004", ",\"0x2004", 7, "inside a quoted cell"),
    ] {
        assert_refused(text.replace(from, to), line, cause);
    }
    assert_refused("gpu,warp,op,addr\n", 1, "no rows");
    assert_refused("# gpu,warp,op,addr,dealy\n0,0,ld,64,9\n", 1, "`dealy`");
    assert_refused("# gpu,warp,op,addr\nx 0 ld 64\n0,0,ld,64\n", 2, "");
    for title in ["card,wave,kind,place,wait", "0,0,lod,64"] {
        assert_refused(format!("{title}\n0,0,ld,64,9\n"), 1, "not a trace");
    }
}

#[test]
fn a_last_row_that_is_short_of_cells_and_has_no_line_end_is_cut() {
    let text = sample_text("handoff.csv");
    let headless = text.split_once('\n').unwrap().1;
    for text in [&*text, headless] {
        assert_eq!(read(text.trim_end()).unwrap(), read(text).unwrap());
        let last_row = text.trim_end().rfind('\n').unwrap() + 1;
        for length in last_row + 1..=text.rfind(',').unwrap() {
            let error = read(&text[..length]).unwrap_err().to_string();
            assert!(error.contains(" cut"), "{length}: {error}");
        }
    }
    let header = "gpu,warp,op,addr,size,scope,\n";
    assert_refused(format!("{header}0,0,load,0x10"), 2, "4 of the 6 cells");
    assert_refused(format!("{header}0,0,fence"), 2, "3 of the 6 cells");
    for whole in [
        "0,0,load,0x10\n",
        "0,0,load,0x10\r",
        "0,0,load,0x10,4,gpu",
        "0,0,ld,8\n,",
    ] {
        assert!(read(format!("{header}{whole}")).is_ok(), "{whole}");
    }
}

#[test]
fn an_edge_list_can_be_cut_in_the_same_way() {
    for start in ["src,dst,weight\n", "0,12,5\n1,2,5\n"] {
        let find = |end| {
            let file = file_ending_in(".edges", format!("{start}2,0,5\n3,1{end}"));
            cohesim_workloads::Workload::find(file.path().to_str().unwrap())
        };
        assert!(find("2,5").is_ok());
        assert!(
            find("")
                .unwrap_err()
                .to_string()
                .contains("the file is cut")
        );
    }
}
