//! x86 threads beside PTX ones.

use cohesim_models::{Limits, Model, Test, TestFile, Verdict};

use crate::verdict;

fn test(rows: &[&str], condition: &str) -> Test {
    let text = format!("PTX T\n{{ }}\n{};\nexists ({condition})", rows.join(";\n"));
    let test = Test::parse(&text).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(Test::parse(&test.to_string()).as_ref(), Ok(&test));
    test
}

#[test]
fn to_a_warp_a_core_releases_and_acquires_at_sys_scope() {
    for (scope, expected) in [("sys", Verdict::Fails), ("gpu", Verdict::Holds)] {
        let flag = format!("MOV [x],1 | ld.acquire.{scope} r0, y");
        let to_warp = [
            "P0@x86 | P1@cta 0,gpu 0",
            &flag,
            "MOV [y],1 | ld.weak r1, x",
        ];
        assert_eq!(
            verdict(Model::Ptx, &test(&to_warp, "1:r0=1 /\\ 1:r1=0")),
            expected
        );
        let flag = format!("movl (x),%ebx | st.release.{scope} y, 1");
        let to_core = [
            "P0@x86_64 | P1@cta 0,gpu 0",
            "movl (y),%eax | st.weak x, 1",
            &flag,
        ];
        assert_eq!(
            verdict(Model::Ptx, &test(&to_core, "0:rax=1 /\\ 0:rbx=0")),
            expected
        );
    }
}

#[test]
fn only_cores_agree_on_the_order_of_their_writes() {
    let code = [
        "st.weak x, 1 | st.release.sys y, 1 | ld r0, x | ld r0, y",
        " | | ld r1, y | ld r1, x",
    ];
    let iriw = |header| {
        test(
            &[header, code[0], code[1]],
            "2:r0=1 /\\ 2:r1=0 /\\ 3:r0=1 /\\ 3:r1=0",
        )
    };
    assert_eq!(
        verdict(Model::Ptx, &iriw("P0@core | P1@core | P2@core | P3@core")),
        Verdict::Fails
    );
    assert_eq!(
        verdict(
            Model::Ptx,
            &iriw("P0@core | P1@cta 0,gpu 0 | P2@core | P3@core")
        ),
        Verdict::Holds
    );
}

#[test]
fn on_cores_alone_ptx_is_tso() {
    let tests = TestFile::suite()
        .into_iter()
        .map(|file| file.read().unwrap());
    for test in tests.filter(|it| !it.has_barrier()) {
        let test = test.on_cores(|_| true);
        let [ptx, tso] = [Model::Ptx, Model::Tso].map(|it| it.allowed(&test, Limits::default()));
        assert_eq!(ptx, tso, "{}", test.name);
    }
}

#[test]
fn a_mistake_in_a_thread_on_a_core_names_its_fix() {
    for (rows, fix) in [
        ("P0@core;\nbar.cta.sync 0", "use a flag"),
        ("P0@x86;\nmovl %eax,(x)", "`P0@x86_64`"),
        ("P0@cpu;\nMOV [x],1", "for a core `x86`"),
    ] {
        let error = Test::parse(&format!("PTX T\n{{ }}\n{rows};\n")).unwrap_err();
        assert!(error.to_string().contains(fix), "{error}");
    }
}
