//! Macros, marks and warps.

use cohesim_models::{Macros, Model, ParseError, Test, TestFile};
use proptest::prelude::*;

use crate::states;

const LOCKS: &str = "macro take_all TO
  for L in sorted lock[words]   // once for each lock
  again: atom.sys.exch TO[L], L, 1
    bne TO[L], 0, <again
  end
end
macro name W
end";

const TEST: &str = "PTX T
include locks
alias lock[z], lock[x]
{ x=0; y=0; z=0; }
P0 ;
name y ;
name z ;
name x ;
take_all r ;
exists (x=0)";

fn code(test: &Test) -> Vec<String> {
    let pcs = 0..test.threads[0].code.len();
    pcs.map(|pc| test.spell_instruction(0, pc)).collect()
}

#[test]
fn a_loop_over_the_words_follows_aliases_and_is_sorted_on_request() {
    let read = |macros: &str| code(&Test::parse_with(TEST, &Macros::new("locks", macros)).unwrap());
    let sorted = [
        "atom.relaxed.sys.exch r_lock_x, lock_x, 1",
        "bne r_lock_x, 0, LC00",
        "atom.relaxed.sys.exch r_lock_y, lock_y, 1",
        "bne r_lock_y, 0, LC02",
    ];
    assert_eq!(read(LOCKS), sorted);
    assert_eq!(
        read(&format!("\u{feff}{}", LOCKS.replace('\n', "\r\n\r\n"))),
        sorted
    );
    assert_eq!(read(&LOCKS.replace('\n', "\r")), sorted);
    assert_eq!(read(&LOCKS.replace("sorted", ""))[0], sorted[2]);
}

fn aliased(aliases: &str, initial: &str) -> Result<Test, ParseError> {
    Test::parse(&format!(
        "PTX T\n{aliases}\n{{ {initial} }}\nP0;
        ld.weak r0, l[x]; st.weak l[y], 1; ld.weak r1, l_z;
        locations [0:r0; 0:r1] forall (l_x=1 /\\ l_y=1 /\\ l_z=1)"
    ))
}

#[test]
fn aliases_are_equivalences_throughout_a_test() {
    for (aliases, kept) in [
        ("alias l[y], l[x]\nalias l[x], l[z]", "l_z"),
        ("alias l[y], l[x]\nalias l[y], l[z]", "l_z"),
        (
            "alias l[y], l[x]\nalias l[z], l[y]\nalias l[x], l[z]",
            "l_x",
        ),
    ] {
        for initial in ["l_x=5", "l_y=5; l_z=5"] {
            assert_eq!(
                states(Model::Sc, &aliased(aliases, initial).unwrap()),
                [format!("0:r0=5; 0:r1=1; [{kept}]=1;")]
            );
        }
    }
}

#[test]
fn an_alias_that_cannot_hold_is_refused() {
    for (aliases, initial, message) in [
        (
            "alias y, x",
            "",
            "line 2: write `alias NEW, OLD` with one subscript",
        ),
        ("alias t[l[y]], t[x]", "", "line 2: write `alias NEW, OLD`"),
        (
            "alias t[l_y], t[x]\nalias l[y], l[x]",
            "",
            "line 3: `l_y` is both an alias and",
        ),
        (
            "alias l[y], l[x]",
            "l_x=0; l_y=5",
            "line 3: `l_x`, which has the alias `l_y`, is given both 0 and 5",
        ),
        (
            &"alias l[y], l[x]\n".repeat(257),
            "",
            "line 258: the test is over the limit of 256 aliases",
        ),
    ] {
        let error = aliased(aliases, initial).unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
}

#[test]
fn faults_name_the_line_of_the_test_and_of_the_macro() {
    for (old, new, line, cause) in [
        ("  end\nend", "  end", 2, "locks:1: this is never closed"),
        (LOCKS, "// nothing", 2, "locks:1: the file has no macros"),
        ("macro name", "marco name", 2, "locks:7: expected `macro`"),
        (
            "<again",
            ">nowhere",
            9,
            "locks:4: P0 has no label `nowhere` below",
        ),
        ("<again", "again", 9, "locks:3: P0 has two labels"),
        (
            "TO[L], L, 1",
            "TO[L], L",
            9,
            "locks:3: `atom.sys.exch` has the wrong",
        ),
        ("atom.sys.exch", "swap", 9, "instruction `swap` at locks:3"),
        (
            "lock[words]",
            "lock[]",
            9,
            "locks:2: write `for W in words`",
        ),
        ("name W\n", "name W\nname W\n", 6, "does one call itself?"),
        (
            "name W\n",
            "name W\nname W[W][W][W][W]\n",
            6,
            "limit of 1024 bytes",
        ),
        (
            "name W\n",
            "name W\ntx.read other, 0\n",
            6,
            "add `other=0;`",
        ),
        (
            "name W\n",
            "name W\nassert.eq r0\n",
            6,
            "write `assert.eq r0, 1`",
        ),
        (
            "name W\n",
            "name W\ntx.begin\nbar.cta.sync 0\n",
            5,
            "barrier",
        ),
        (
            "name z",
            "name z, y",
            7,
            "line 7: `name` has the wrong operands; write `name W`",
        ),
        ("lock[z], lock[x]", "lock[z]", 3, "write `alias NEW, OLD`"),
    ] {
        let macros = Macros::new("locks", LOCKS.replace(old, new));
        let error = Test::parse_with(&TEST.replace(old, new), &macros).unwrap_err();
        let (ParseError::Malformed { line: found, .. }
        | ParseError::Unsupported { line: found, .. }) = error
        else {
            panic!("{error}");
        };
        assert!(
            found == line && error.to_string().contains(cause),
            "{new}: {error}"
        );
    }
    assert!(
        Test::parse(TEST)
            .unwrap_err()
            .to_string()
            .contains("`locks`")
    );
}

#[test]
fn macros_that_multiply_are_refused_quickly() {
    let level = |n: usize| format!("macro m{n}\n{}end\n", format!("m{}\n", n + 1).repeat(9));
    let macros = (0..12).map(level).collect::<String>() + "macro m12\nend\n";
    let error = Test::parse(&format!("PTX T\n{macros}{{ }}\nP0;\nm0;\nforall (true)"));
    assert!(error.unwrap_err().to_string().contains("4096 lines"));
}

#[test]
fn what_expansion_would_copy_is_bounded() {
    let long = "a".repeat(1000);
    for (preamble, cause) in [
        (long.clone(), "limit of 256 bytes"),
        ("\ninclude dtm".repeat(17), "limit of 16 includes"),
        (
            format!("\nmacro m\n{long}{long}:\nend"),
            "limit of 1024 bytes",
        ),
        (
            format!("\nalias t[x], t[{long}]\nmacro m\nmov t[x], t[x]\nend"),
            "limit of 1024 bytes",
        ),
    ] {
        let error = Test::parse(&format!("PTX T{preamble}\n{{ }}\nP0;\nm;\nforall (true)"));
        let error = error.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_written_test_keeps_its_marks_and_the_order_of_its_warp() {
    let suite = Macros::built_in("global-lock").unwrap().suite();
    let mut tests = suite.iter().map(|file| file.read().unwrap());
    let test = tests.find(|test| test.name == "lockstep").unwrap();
    let again = Test::parse(&test.to_string()).unwrap();
    assert_eq!(again.lanes(0).count(), 2);
    assert_eq!((&test.words, &test.locks), (&again.words, &again.locks));
    for (old, new) in test.threads.iter().zip(&again.threads) {
        assert_eq!(old.code, new.code);
    }
    let order = |test: &Test| {
        let [a, b] = [0, 1].map(|it| &test.threads[it].provenance);
        let pairs = a.iter().flat_map(|a| b.iter().map(|b| a.rank.cmp(&b.rank)));
        pairs.collect::<Vec<_>>()
    };
    assert_eq!(order(&test), order(&again));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: prop::test_runner::RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damaged_macros_never_panic(at in any::<prop::sample::Index>(), cut in 0..40_usize, new in r"[\[\]<>,:a \né]{0,3}") {
        let mut text = Macros::built_in("gpu-stm").unwrap().text().to_owned();
        let start = at.index(text.len());
        text.replace_range(start..text.len().min(start + cut), &new);
        let test = TestFile::find("shared-lock".as_ref())[0].text().unwrap();
        let _ = Test::parse_with(&test, &Macros::new("damaged", text));
    }
}
