//! Reading files: instructions, forms of the same file, and faults.

use std::time::Duration;

use cohesim_models::{Limits, Model, ParseError, Test, Verdict};

use crate::{machine, placed, ptx, states, verdict};

/// The one final state of a single thread, on which the axioms, the machine and the test's own
/// text must agree.
pub fn after(dialect: &str, initial: &str, code: &str, shown: &str) -> String {
    let test = Test::parse(&format!(
        "{dialect} T\n{{ {initial} }}\nP0; {code};\nlocations [{shown}]"
    ))
    .unwrap();
    let shown = states(Model::Tso, &test);
    let written = Test::parse(&test.to_string()).unwrap();
    assert_eq!(states(Model::Ptx, &written), shown, "{test}");
    let run = machine::run(&test, false).0;
    assert_eq!(Vec::from_iter(run.iter().map(|it| test.spell(it))), shown);
    shown.join(" | ")
}

#[test]
fn x86_instructions() {
    for (code, expected) in [
        ("MOV EAX,$3; LOCK XADD [x],EAX", "0:EAX=5; [x]=8;"),
        ("MOV EAX,$3; XADD [x],EAX", "0:EAX=5; [x]=8;"),
        ("MOV EBX,7; MOV EAX,5; CMPXCHG [x],EBX", "0:EAX=5; [x]=7;"),
        (
            "MOV EBX,7; LOCK; CMPXCHG [x],EBX; JNE L; INC EAX; L:",
            "0:EAX=5; [x]=5;",
        ),
        (
            "MOV EAX,[x]; XOR EAX,EAX; ADD EAX,[x]; NEG EAX; NOT [x]",
            "0:EAX=-5; [x]=-6;",
        ),
        ("L: INC EAX; SUB [x],2; JG L", "0:EAX=3; [x]=-1;"),
        (
            "CMP [x],$6; JL L; MOV EAX,1; L: OR [x],2",
            "0:EAX=0; [x]=7;",
        ),
        (
            "MOV EBX,2; TEST EBX,EBX; CMOVNE EAX,[x]; CMOVE EAX,EBX",
            "0:EAX=5; [x]=5;",
        ),
        (
            "MOV EBX,2; XCHG EAX,EBX; JMP L; MOV EAX,9; L:; SUB [x],EAX",
            "0:EAX=2; [x]=3;",
        ),
    ] {
        assert_eq!(after("X86", "x=5", code, "0:EAX; x"), expected, "{code}");
    }
    let code = "movl $3,%r10d; subl $1,%r10d; lock xaddl %r10d,(%rsi); cmpl $4,%r10d; jle L; movl $1,%ebx; L:";
    assert_eq!(
        after("X86_64", "int x=5; 0:rsi=x", code, "x; 0:r10; 0:rbx"),
        "0:rbx=1; 0:r10=5; [x]=7;"
    );
}

#[test]
fn ptx_atomics() {
    for (function, operand, result) in [
        ("and", 3, 2),
        ("or", 3, 7),
        ("xor", 3, 5),
        ("min", 3, 3),
        ("max", 3, 6),
        ("inc", 6, 0),
        ("inc", 9, 7),
        ("dec", 9, 5),
        ("dec", 3, 3),
    ] {
        let code =
            format!("st.volatile x, 6; membar.gl; atom.global.{function}.u32 r0, [x], {operand}");
        assert_eq!(
            states(Model::Ptx, &ptx(&[&code], "locations [0:r0; x]")),
            [format!("0:r0=6; [x]={result};")]
        );
    }
}

#[test]
fn one_sided_fences_count_on_their_own_side() {
    let stale = |writer: &str, reader: &str| {
        let threads = [
            &format!("st.weak x, 1; fence.{writer}.gpu; st.relaxed.gpu y, 1")[..],
            &format!("ld.relaxed.gpu r0, y; fence.{reader}.gpu; ld.weak r1, x"),
        ];
        states(Model::Ptx, &ptx(&threads, "locations [1:r0; 1:r1]"))
            .contains(&"1:r0=1; 1:r1=0;".to_owned())
    };
    assert!(
        !stale("release", "acquire") && stale("acquire", "acquire") && stale("release", "release")
    );
}

const R: &str = "X86 R (alias) \"a { title\"\nCycle=Fre PodWW\n{ x=0; y=0; }\n P0 | P1 ;\n MOV [x],$1 | MOV [y],$2 ;\n MOV [y],$1 | MOV EAX,[x] ;\nexists (y=2 /\\ 1:EAX=0)\n";

#[test]
fn the_text_is_that_of_herd7() {
    let test = Test::parse(R).unwrap();
    let text = Model::Tso
        .judge(&test, Limits::default())
        .herd_text(&test, Duration::ZERO);
    let (text, hash) = text.split_once("Hash=").unwrap();
    assert_eq!(
        text,
        "Test R Allowed\nStates 4\n1:EAX=0; [y]=1;\n1:EAX=0; [y]=2;\n1:EAX=1; [y]=1;\n1:EAX=1; [y]=2;\nOk\nWitnesses\n\
         Positive: 1 Negative: 3\nCondition exists ([y]=2 /\\ 1:EAX=0)\nObservation R Sometimes 1 3\nTime R 0.00\n"
    );
    assert_eq!(hash.trim().len(), 32);
}

#[test]
fn files_as_people_save_them_read_alike() {
    for variant in [
        format!("\u{feff}{}", R.replace('\n', "\r\n")),
        R.replace('\n', " // note\r"),
        format!(
            "\n\n(* a (* nested *) \" comment *)\n{}<< show 1 >>",
            R.replace(";\n", ";\n\n")
        ),
        R.replace("MOV", "mov")
            .replace("EAX", "eax")
            .replace(" | ", "\t|\t")
            .replace('$', ""),
        R.replace("exists (", "final\n(")
            .replace("=0)\n", "=0);\nwith tso: exists;"),
    ] {
        assert_eq!(Test::parse(&variant), Test::parse(R), "{variant}");
    }
}

#[test]
fn each_waiter_has_its_own_quorum() {
    let seen = |reader: usize, third: &str| {
        let reader = format!("bar.cta.sync 0, _, {reader}; ld.weak r0, x");
        let threads = ["st.weak x, 1; bar.cta.arrive 0", &reader, third];
        states(Model::Ptx, &placed(&threads, |_| 0, "locations [1:r0]"))
    };
    assert_eq!(seen(3, "bar.cta.arrive 0, _, 1"), ["1:r0=1;"]);
    assert_eq!(seen(3, "bar.cta.sync 0, _, 1"), ["1:r0=1;"]);
    assert_eq!(seen(2, "bar.cta.sync 0, _, 3"), ["1:r0=0;", "1:r0=1;"]);
}

#[test]
fn the_other_x86_syntax_is_refused_where_its_order_matters() {
    for (dialect, code, hint) in [
        ("X86", "movl %eax,(x)", "title to `X86_64`"),
        ("X86", "movl (%esi),%eax", "title to `X86_64`"),
        ("X86", "addl %eax,%ebx", "title to `X86_64`"),
        ("X86", "cmpl $1,(x)", "title to `X86_64`"),
        ("X86_64", "MOV [x],EAX", "title to `X86`"),
        ("X86_64", "mov rax,rbx", "title to `X86`"),
        ("X86_64", "cmp [x],1", "title to `X86`"),
    ] {
        let error = Test::parse(&format!("{dialect} T {{ }} P0; {code}; exists x=0"));
        assert!(error.unwrap_err().to_string().contains(hint), "{code}");
    }
    for (dialect, code) in [
        ("X86", "MOV (ESI),EAX"),
        ("X86", "MOV (x),$1"),
        ("X86", "xchgl %eax,(x)"),
        ("X86_64", "movl $1,[x]"),
        ("X86_64", "movl %eax,[x]"),
        ("X86_64", "movl eax,(rsi)"),
    ] {
        assert_eq!(after(dialect, "0:EAX=1; 0:ESI=x", code, "x"), "[x]=1;");
    }
}

#[test]
fn a_new_name_in_a_claim_may_not_differ_only_in_case() {
    let read = |initial: &str, claim: &str| {
        Test::parse(&format!(
            "PTX T {{ {initial} }} P0 | P1; st.weak x, 1 | ld.weak R0, x; {claim}"
        ))
    };
    for (claim, known) in [
        ("~exists (1:r0=1)", "`R0`"),
        ("locations [X]", "`x`"),
        ("filter [X]=1 exists x=1", "`x`"),
    ] {
        let error = read("", claim).unwrap_err().to_string();
        assert!(
            error.contains(&format!("letter case from {known}")),
            "{error}"
        );
    }
    let test = read("X=2", "locations [X; y; 0:r0]").unwrap();
    assert_eq!(states(Model::Sc, &test), ["0:r0=0; [X]=2; [y]=0;"]);
}

#[test]
fn two_bars_are_or_in_a_claim_and_an_empty_cell_in_a_row() {
    let read = |claim: &str| {
        Test::parse(&format!(
            "PTX T {{ }} P0|P1|P2;\nfinal: ||st.weak x, 1;\n{claim}"
        ))
        .unwrap()
    };
    for claim in ["exists (x=0 || x=1)", "filter x=0 || x=1\n~exists x=2||x=3"] {
        assert_eq!(read(claim), read(&claim.replace("||", "\\/")));
    }
}

#[test]
fn implication_binds_as_in_herd7() {
    let read = |claim: &str| ptx(&["st.weak x, 1"], &format!("forall {claim}"));
    for (bare, bracketed) in [
        (r"x=0 /\ y=0 => y=5", r"x=0 /\ (y=0 => y=5)"),
        (r"x=0 => y=0 /\ y=5", r"(x=0 => y=0) /\ y=5"),
        (r"x=1 \/ y=0 => y=5", r"x=1 \/ (y=0 => y=5)"),
        (r"x=0=>y=0=>y=5", r"x=0 => (y=0 => y=5)"),
        (r"~x=0 => y=5", r"(~x=0) => y=5"),
    ] {
        assert_eq!(read(bare), read(bracketed), "{bare}");
    }
    assert_eq!(
        verdict(Model::Sc, &read(r"x=0 /\ y=1 => y=5")),
        Verdict::Fails
    );
}

#[test]
fn a_claim_may_be_left_out_or_have_no_quantifier() {
    let read = |claim: &str| ptx(&["st.weak x, 1"], claim);
    assert_eq!(read(""), read("forall true"));
    assert_eq!(read("locations []"), read("forall true"));
    assert_eq!(read("filter x=1"), read("filter x=1 forall true"));
    assert_eq!(read("(x=1)"), read("exists x=1"));
}

#[test]
fn another_dialect_is_unsupported_whatever_its_comments() {
    for text in [
        "C star\n{ }\nP0(int *a) { WRITE_ONCE(*a, 3); }\nexists (a=3)",
        "C shift\n{ }\nP0(int a) { a = 1 << 2; }\nexists (a=4)",
        "Bell fence\n{ }\nP0;\nf[gpu];\nscopes: (system P0)\nexists (x=0)",
    ] {
        let error = Test::parse(text).unwrap_err();
        assert!(
            matches!(error, ParseError::Unsupported { line: 1, .. }),
            "{error}"
        );
    }
    let error = Test::parse("PTX T\n{ }\n(* P0;").unwrap_err();
    assert!(matches!(error, ParseError::Malformed { line: 3, .. }));
}

#[test]
fn a_register_holds_one_address() {
    let error = Test::parse("X86 T\n{ 0:EAX=x; 0:EAX=y; }\nP0;\nMOV [EAX],$1;\nexists x=1");
    assert!(error.unwrap_err().to_string().contains("two addresses"));
}

#[test]
fn the_filter_can_be_lifted() {
    let test = Test::parse(&R.replace("exists (y=2 /\\", "filter y=2 exists (")).unwrap();
    assert_eq!(states(Model::Sc, &test), ["1:EAX=1;"]);
    assert_eq!(states(Model::Sc, &test.without_filter()).len(), 3);
}

#[test]
fn faults_name_the_line_and_the_cause() {
    for (from, to, line, cause, is_unsupported) in [
        (
            "MOV [y],$2",
            "CLFLUSH [y]",
            5,
            "instruction `CLFLUSH`",
            true,
        ),
        ("MOV [y],$2", "MOV [EBX+4],$2", 5, "computed address", true),
        (
            "MOV [y],$2",
            "MOVQ [y],$2;\n MOVL [y],$1 |",
            5,
            "mixed-size",
            true,
        ),
        ("X86 ", "AArch64 ", 1, "dialect `AArch64`", true),
        ("1:EAX=0", "1:EAX=x", 7, "address as a value", true),
        ("MOV [y],$2", "MOV $2,[y]", 5, "destination first", false),
        ("MOV [y],$2", "LOCK MOV [y],$2", 5, "`lock` needs", false),
        ("MOV [y],$2", "JMP away", 5, "no label `away`", false),
        ("$2 ;", "$2", 5, "end it with `;`", false),
        (" | MOV EAX,[x]", "", 6, "expected 2 cells, found 1", false),
        ("1:EAX=0", "2:EAX=0", 7, "P0 to P1", false),
        ("=0)", "=0", 7, "or `)`", false),
        (
            "exists (y=2 /\\ 1:EAX=0)",
            "~",
            7,
            "expected `exists`",
            false,
        ),
        (
            "exists ",
            &format!("exists {}", "(".repeat(9999)),
            7,
            "limit of 64",
            false,
        ),
    ] {
        let error = Test::parse(&R.replace(from, to)).unwrap_err();
        let message = error.to_string();
        assert!(
            message.starts_with(&format!("line {line}: ")) && message.contains(cause),
            "{to}: {message}"
        );
        assert_eq!(
            matches!(error, ParseError::Unsupported { .. }),
            is_unsupported,
            "{message}"
        );
    }
    for instruction in [
        "fence.proxy.alias",
        "sust.weak x, 1",
        "ld.sc.gpu r0, x",
        "ld.global.nc.u32 r0, x",
        "ld.shared.u32 r0, x",
        "add.f32 r0, r0, 1",
        "barrier.cluster.arrive",
    ] {
        let message = Test::parse(&format!(
            "PTX T {{ }} P0@cta 0,gpu 0; {instruction}; exists x=0"
        ))
        .unwrap_err()
        .to_string();
        assert_eq!(
            message,
            format!(
                "line 1: unsupported instruction `{}`",
                instruction.split(' ').next().unwrap()
            )
        );
    }
}
