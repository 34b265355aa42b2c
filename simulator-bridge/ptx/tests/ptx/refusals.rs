//! PTX that is malformed or not supported.

use cohesim_ptx::{BUILT_IN, Module};
use proptest::prelude::*;

use crate::support::{kernel, run, run_body};

#[test]
fn what_is_not_supported_is_refused_by_name_and_line() {
    for (body, cause) in [
        (
            "tex.1d.v4.f32.s32 {%r0,%r1,%r2,%r3}, [t, {%r4}];",
            "the instruction `tex.1d.v4.f32.s32` is not supported",
        ),
        (
            "wgmma.fence.sync.aligned;",
            "`wgmma.fence.sync.aligned` is not supported",
        ),
        (
            "add.wrongly.u32 %r0, %r0, 1;",
            "`add.wrongly.u32` is not supported",
        ),
        (
            "ld.release.gpu.u32 %r0, [%m];",
            "`ld.release.gpu.u32` is not supported",
        ),
        (
            "mbarrier.arrive.expect_tx.shared.b64 _, [%m], 4;",
            "is not supported",
        ),
        (
            "add.u32 %r0, %r0;",
            "`add.u32` does not take these operands",
        ),
        ("add.u32 %r9, 1, 1;", "`%r9` is not a declared register"),
        ("mov.u32 %r0, %clusterid.x;", "`%clusterid.x` is neither"),
        ("bra NOWHERE;", "no label `NOWHERE`"),
        ("call malloc;", "`malloc` has no body"),
        ("add.u32 %r0, 1 1;", "expected `,` or `;`, found `1`"),
        (".local .b8 big[600000];", "past the limit"),
    ] {
        let error = run_body(body, 1).err().expect(body);
        assert!(
            error.starts_with("line 2: ") && error.contains(cause),
            "{error}"
        );
    }
}

#[test]
fn a_kernel_runs_although_another_in_its_file_is_refused() {
    let text = kernel("st.u32 [%m], 3;") + ".entry other { tex.1d.f32 %f, [t, {x}]; }";
    assert_eq!(run(&text, "k", [1, 1], &[]).unwrap().memory[0], 3);
}

#[test]
fn kernels_are_found_by_their_plain_name_if_only_one_has_it() {
    let names = [
        "_Z4ringPii",
        "_ZN3net4haloEPf",
        "_Z3sumIfEvPT_",
        "_Z3sumIiEvPT_",
    ];
    let module = Module::parse(
        &(kernel("") + &String::from_iter(names.map(|it| format!(".entry {it} {{}}")))),
    )
    .unwrap();
    assert_eq!(
        module.kernel_names(),
        ["k", "ring", "halo", names[2], names[3]]
    );
    assert!(module.kernel("halo").is_some() && module.kernel("sum").is_none());
}

#[test]
fn line_endings_and_a_final_nul_change_nothing() {
    for ending in ["\r\n", "\r"] {
        let text = kernel("// comment\ntrap;").replace('\n', ending) + "\0";
        assert!(
            run(&text, "k", [1, 1], &[])
                .err()
                .unwrap()
                .starts_with("test.ptx:3:")
        );
    }
}

const PIECES: [&str; 16] = [
    "",
    "{",
    "}",
    ";",
    ",",
    "[",
    "-",
    ".v4",
    ".b8",
    ".f64",
    "%r1",
    "4294967295",
    "\"",
    "é",
    "|",
    ".pred",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn damaged_ptx_is_lowered_or_refused_at_one_of_its_lines(
        file in 0..BUILT_IN.len(),
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..3usize, 0..PIECES.len()), 1..3),
    ) {
        let mut words = Vec::from_iter(BUILT_IN[file].ptx.split_inclusive([' ', '.', ',', '\n']));
        for (place, length, piece) in edits {
            let start = place.index(words.len() - 3);
            words.splice(start..start + length, [PIECES[piece]]);
        }
        let text = words.concat();
        let lowered = Module::parse(&text).and_then(|module| {
            module.kernel_names().iter().filter_map(|it| module.kernel(it)).try_for_each(|it| it.map(drop))
        });
        if let Err(error) = lowered {
            prop_assert!((1..=text.lines().count()).contains(&(error.line as usize)), "{error}");
        }
    }
}
