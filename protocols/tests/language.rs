//! The language, from text to protocol or diagnostics.

use std::hash::{BuildHasher, RandomState};

use cohesim_protocols::{Diagnostic, LoadError, OpClass, OpKind, Order, Protocol, Scope, Source};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn library_text(name: &str) -> String {
    Source::open(name).unwrap().standalone()
}

fn errors(text: &str) -> Vec<Diagnostic> {
    match Protocol::parse(text) {
        Err(LoadError::Invalid(errors)) => errors,
        other => panic!(
            "expected diagnostics, got {:?}",
            other.map(|protocol| protocol.name)
        ),
    }
}

fn same_meaning(a: &Protocol, b: &Protocol) -> bool {
    let hasher = RandomState::new();
    hasher.hash_one(a) == hasher.hash_one(b)
}

#[test]
fn the_library_compiles_without_warnings() {
    for name in Source::built_in() {
        let source = Source::open(name).unwrap_or_else(|error| panic!("{error}"));
        let compiled = source
            .compile(&[])
            .unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(compiled.protocol.name, name);
        assert!(compiled.warnings.is_empty(), "{}", compiled.warnings[0]);
        assert!(!source.summary().is_empty());
    }
}

/// A protocol of one cache, with these members, and a home.
fn with_cache(members: &str) -> Source {
    let text = format!(
        "protocol p\npromises none\nparam size_limit = 2\nnetwork up fifo\nmessage Ask on up
        machine cache per cu {{\n state I\n state V\n{members}\n}}
        machine home per system {{\n state I\n on Ask {{ }}\n}}"
    );
    Source::from_text("p.coh", &text).unwrap_or_else(|error| panic!("{error}"))
}

#[test]
fn an_arm_is_one_branch_however_often_it_is_copied_and_none_if_it_is_dead() {
    let source = with_cache(
        "var seen: bool
        proc note(o: op, loud: bool) { if seen { seen = false }; if loud { }; if o is fence { } }
        I, V on load(o), store(o) { note(o, true); note(o, true); if o is store { } }
        on launch { let first = true; each V { if first { first = false } } }
        on finish { if size_limit > 2 { if not seen { } } }",
    );
    let protocol = source
        .compile(&[])
        .unwrap_or_else(|it| panic!("{it}"))
        .protocol;
    let arms = protocol.branches().skip(protocol.handlers.len());
    let mut arms = Vec::from_iter(arms.map(|branch| branch.heading));
    arms.sort_unstable();
    let expected = [
        "else of if first",
        "else of if o is fence",
        "else of if o is store",
        "else of if seen",
        "else of if size_limit > 2",
        "if first",
        "if loud",
        "if o is store",
        "if seen",
    ];
    assert_eq!(arms, expected);
}

#[test]
fn each_subtle_edit_is_the_protocol_that_its_words_describe() {
    let original = "var t: time\n var u: time\n var s: set
        on fence(f) { t = max(t, u); u = t + 1; if f.scope >= gpu { s += self }; complete f }
        on launch { s = {self, parent} }";
    let source = with_cache(original);
    let protocol = source.compile(&[]).unwrap().protocol;
    let mutants = source.mutants(&protocol);
    for (edit, old, new) in [
        ("drop `t` from `max(t, u)`", "max(t, u)", "max(u, u)"),
        ("drop `1` from `t + 1`", "t + 1", "t"),
        (
            "drop `parent` from `{self, parent}`",
            "self, parent",
            "self",
        ),
        (
            "lose the other members in `s += self`",
            "s += self",
            "s = {self}",
        ),
        ("narrow the scope in `f.scope >= gpu`", ">= gpu", ">= sys"),
        (
            "swap `t = max(t, u)` with `u = t + 1`",
            "t = max(t, u); u = t + 1",
            "u = t + 1; t = max(t, u)",
        ),
    ] {
        let mutant = mutants.iter().find(|it| it.edit == edit).expect(edit);
        let by_hand = with_cache(&original.replace(old, new))
            .compile(&[])
            .unwrap();
        assert!(
            same_meaning(&mutant.compile().unwrap(), &by_hand.protocol),
            "{edit}"
        );
    }
    // The other neighbours commute.
    assert_eq!(
        mutants
            .iter()
            .filter(|it| it.edit.starts_with("swap"))
            .count(),
        1
    );
}

#[test]
fn a_standalone_file_means_the_same() {
    for name in Source::built_in() {
        let text = library_text(name);
        assert!(
            !text
                .lines()
                .any(|line| line.starts_with("machine") && line.contains("extends"))
        );
        assert!(
            same_meaning(
                &Protocol::parse(&text).unwrap(),
                &Protocol::load(name).unwrap()
            ),
            "{name}"
        );
    }
}

#[test]
fn layout_does_not_change_the_meaning_but_a_parameter_does() {
    let text = library_text("lease");
    let clean = Protocol::parse(&text).unwrap();
    for variant in [
        format!("\u{feff}{text}"),
        text.replace('\n', "\r\n"),
        text.replace('\n', "\r"),
        text.replace("\n", "\n\n\t"),
    ] {
        assert!(same_meaning(&Protocol::parse(&variant).unwrap(), &clean));
    }
    let longer = Source::open("lease")
        .unwrap()
        .compile(&[("lease".into(), 20)])
        .unwrap();
    assert!(!same_meaning(&longer.protocol, &clean));
}

#[test]
fn each_mistake_gets_its_line_cause_and_fix() {
    let text = library_text("lease");
    let cases = [
        (
            "goto Writing }",
            "goto Writng }",
            "unknown state `Writng`",
            "did you mean `Writing`?",
        ),
        (
            "send Read(cts) to",
            "send Read to",
            "takes 1 values, found 0",
            "`Read(t: time)`",
        ),
        (
            "send Read(cts) to parent",
            "send Read(cts) parent",
            "expected `to`",
            "name the receiver",
        ),
        (
            "send Read(cts) to",
            "send Read(3) to",
            "expected time, found count",
            "only constant time",
        ),
        (
            "t + lease",
            "t - lease",
            "`-` does not apply",
            "times allow only",
        ),
        (
            "when cts <= until",
            "when d == d",
            "`==` does not apply",
            "data is opaque",
        ),
        (
            "on d at cts",
            "on d",
            "has no `at`",
            "all of them or on none",
        ),
        (
            "promises sc",
            "promises SC",
            "unknown memory model",
            "did you mean `sc`?",
        ),
        (
            "network up",
            "netwrok up",
            "expected a declaration",
            "did you mean `network`?",
        ),
        (
            "Writing on Ack(w, t)",
            "Writing on Ack(w, cts)",
            "already taken",
            "choose another",
        ),
        (
            "Writing on Ack(w, t)",
            "Writing on Ack(w)",
            "has 2 fields",
            "`_`",
        ),
        (
            "on fence(f) { complete f }",
            "on fence(f) { complete f; stall }",
            "a stall changes nothing",
            "requeue",
        ),
        (
            "on fence(f) { complete f }",
            "on fence(f) { goto Invalid }",
            "needs a line",
            "each",
        ),
        (
            "on tick every 100",
            "on tick",
            "needs a period",
            "every 100",
        ),
        (
            "Valid on evict { goto Invalid }",
            "Valid on evict { goto Invalid; d = d }",
            "may have left",
            "before `goto`",
        ),
        (
            "when cts <= until",
            "when r == r",
            "`==` does not apply to op",
            "their `words`",
        ),
        (
            "{ complete f }",
            "{ f = f }",
            "own operation cannot be changed",
            "`let`",
        ),
        (
            "{ complete f }",
            "{ stall until now + 5 }",
            "moves with `now`",
            "in a field",
        ),
        (
            "{ complete f }",
            "{ let t = cts; t = max(t, now + 1); stall until t }",
            "moves with `now`",
            "in a field",
        ),
        (
            "until = from",
            "complete w",
            "only the `per cu` machine",
            "send it a message",
        ),
    ];
    for (old, new, cause, fix) in cases {
        let line = text.lines().position(|line| line.contains(old)).unwrap() + 1;
        let found = errors(&text.replacen(old, new, 1));
        assert_eq!(found.len(), 1, "{new}: {found:?}");
        let shown = found[0].to_string();
        assert_eq!(found[0].origin.line, line, "{shown}");
        assert!(
            shown.contains(cause) && shown.contains(fix) && shown.contains('^'),
            "{shown}"
        );
    }
}

#[test]
fn a_mistake_about_cores_names_its_line_its_cause_and_its_fix() {
    let cases = [
        (
            "spandex",
            "issue store_buffer",
            "issue relaxed",
            "cores keep `tso`",
            "`issue store_buffer`",
        ),
        (
            "spandex",
            "issue store_buffer",
            "issue in_order; issue in_order",
            "a second `issue`",
            "keep one",
        ),
        (
            "spandex",
            "issue store_buffer",
            "var n: count per warp",
            "one thread",
            "leave `per warp` out",
        ),
        (
            "spandex",
            "state O(",
            "issue in_order; state O(",
            "only a machine `per core`",
            "move this",
        ),
        (
            "spandex",
            "E on evict {",
            "E on evict when local {",
            "in no GPU",
            "`local`",
        ),
        (
            "msi",
            "verify gpus 3",
            "verify cores 2",
            "has none",
            "`machine cpu per core",
        ),
        (
            "msi",
            "verify gpus 3",
            "machine cpu per core { issue store_buffer; state I }",
            "breaks `sc`",
            "`promises tso`",
        ),
    ];
    for (name, old, new, cause, fix) in cases {
        let text = Source::open(name).unwrap().standalone();
        let line = text.lines().position(|line| line.contains(old)).unwrap() + 1;
        let found = errors(&text.replacen(old, new, 1));
        let shown = found[0].to_string();
        assert_eq!((found.len(), found[0].origin.line), (1, line), "{shown}");
        assert!(shown.contains(cause) && shown.contains(fix), "{shown}");
    }
}

#[test]
fn the_first_version_of_the_language_still_compiles() {
    let protocol =
        Protocol::parse(include_str!("version-1.coh")).unwrap_or_else(|it| panic!("{it}"));
    assert_eq!(protocol.params[1], ("period".to_owned(), 22));
    assert_eq!((protocol.machines.len(), protocol.handlers.len()), (3, 16));
}

#[test]
fn parsing_goes_on_after_an_error() {
    let text = library_text("lease")
        .replace("goto Reading(r, cts)", "goto (")
        .replace("until = from", "until = = from");
    assert_eq!(errors(&text).len(), 2);
}

#[test]
fn an_unused_name_only_warns() {
    let text = library_text("lease").replace("send Ack(w, from) to sender", "");
    let compiled = Source::from_text("a.coh", &text)
        .unwrap()
        .compile(&[])
        .unwrap();
    let warnings: Vec<&str> = compiled
        .warnings
        .iter()
        .map(|warning| warning.message.as_str())
        .collect();
    assert_eq!(warnings, ["`Ack` is never sent"]);
}

#[test]
fn depth_and_inlining_are_bounded() {
    let text = library_text("lease");
    for deep in [
        "(".repeat(100_000),
        "not ".repeat(100_000),
        "cts + ".repeat(100_000),
        "-".repeat(100_000),
    ] {
        assert!(
            errors(&text.replace("when cts", &format!("when {deep}cts")))[0]
                .message
                .contains("nests more than")
        );
    }
    let doubling: String = (0..40)
        .map(|n| format!("proc p{n} {{ p{}(); p{}() }}\n", n + 1, n + 1))
        .collect();
    let bomb = text.replace(
        "on fence(f) {",
        &format!("{doubling}proc p40 {{ cts = cts }}\non fence(f) {{ p0();"),
    );
    assert!(errors(&bomb)[0].message.contains("too large"));
}

#[test]
fn names_lists_and_copies_are_bounded() {
    let text = library_text("lease");
    let doubled = |last: &str| {
        let levels = (0..30).map(|n| format!("proc p{n} {{ p{0}(); p{0}() }}\n", n + 1));
        levels.collect::<String>() + &format!("proc p30 {{ {last} }}\non finish {{ p0() }}")
    };
    let (long, states) = ("a".repeat(129), "Valid, ".repeat(2000));
    for (member, cause) in [
        (format!("var {long}: bool"), "longer than 128"),
        (doubled("cts = unknown"), "unknown name"),
        (
            doubled(&format!("assert true, \"{}\"", long.repeat(1000))),
            "too large",
        ),
        (
            format!("{states}Gone on {}evict {{ }}", "evict, ".repeat(2000)),
            "unknown state",
        ),
        ("on finish { }\n".repeat(1024), "more than 1024 members"),
    ] {
        let found = errors(&text.replace("on fence(f) {", &format!("{member}\non fence(f) {{")));
        assert!(found[0].message.contains(cause), "{}", found[0]);
    }
    let machines = "machine cache extends lease.cache\n".repeat(6);
    let found = errors(&format!("protocol a\npromises sc\n{machines}"));
    assert!(found[0].message.contains("more than 5 machines"));
}

#[test]
fn an_inherited_parameter_follows_one_that_is_declared_again() {
    let folder = tempfile::tempdir().unwrap();
    let derived = "param twice = 2 * lease\nparam more = twice + 1\n";
    let base = library_text("lease") + derived;
    std::fs::write(folder.path().join("base.coh"), base).unwrap();
    let mine = folder.path().join("mine.coh");
    let text = "protocol mine\npromises sc\nparam lease = 3\nparam own = more\n\
                machine cache extends base.cache\nmachine home extends base.home\n";
    std::fs::write(&mine, text).unwrap();
    let alone = Protocol::parse(&Source::open(&mine).unwrap().standalone());
    for protocol in [Protocol::load(&mine), alone] {
        let expected = [("lease", 3), ("twice", 6), ("more", 7), ("own", 7)];
        let expected = expected.map(|(name, value)| (name.to_owned(), value));
        assert_eq!(protocol.unwrap().params, expected);
    }
}

#[test]
fn a_file_beside_the_protocol_is_extended_before_the_built_in_one() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(
        folder.path().join("lease.coh"),
        library_text("lease").replace("lease = 10", "lease = 7"),
    )
    .unwrap();
    let text = "protocol mine\npromises sc\nmachine cache extends lease.cache\nmachine home extends lease.home\n";
    let mine = folder.path().join("mine.coh");
    std::fs::write(&mine, text).unwrap();
    assert_eq!(
        Protocol::load(&mine).unwrap().params,
        [("lease".to_owned(), 7)]
    );
    std::fs::write(&mine, text.replace("lease.", "mine.")).unwrap();
    assert!(
        Protocol::load(&mine)
            .unwrap_err()
            .to_string()
            .contains("extends itself")
    );
}

fn compiles_or_explains(text: &str) -> Result<(), TestCaseError> {
    if let Err(error) = Protocol::parse(text) {
        prop_assert!(
            error.to_string().contains("protocol.coh") || error.to_string().contains(".coh:"),
            "{error}"
        );
    }
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 600, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_gives_a_protocol_or_diagnostics(text in "(\\PC|[\n\r\t\0{}()\"]){0,80}") {
        compiles_or_explains(&text)?;
    }

    #[test]
    fn shuffled_words_give_a_protocol_or_diagnostics(
        name in prop::sample::select(Source::built_in().collect::<Vec<_>>()),
        edits in prop::collection::vec(any::<(prop::sample::Index, prop::sample::Index)>(), 1..4),
    ) {
        let text = library_text(name);
        let code: String = text.lines().flat_map(|line| [line.split("//").next().unwrap(), "\n"]).collect();
        let mut words: Vec<&str> = code.split_inclusive([' ', '\n', '(', ')', ',']).collect();
        for (to, from) in edits {
            let (to, from) = (to.index(words.len()), from.index(words.len()));
            words[to] = words[from];
        }
        compiles_or_explains(&words.concat())?;
    }
}

#[test]
fn a_test_of_kind_narrows_the_questions_after_it() {
    let text = library_text("software-flat").replace(
        "Ready on Access(a) {",
        "Ready on Access(a) when a is load && a.scope == sys { stall }\n  Ready on Access(a) {",
    );
    let tests = Protocol::parse(&text).unwrap().uses.op_tests;
    let answers = |kind, scope| -> Vec<bool> {
        let class = OpClass::new(kind, Order::Relaxed, scope);
        tests.iter().map(|test| test.contains(class)).collect()
    };
    let tells_apart = |kind| answers(kind, Scope::Gpu) != answers(kind, Scope::Sys);
    assert!(tells_apart(OpKind::Load));
    assert!(!tells_apart(OpKind::Store));
}

#[test]
fn a_retried_queue_settles_values_early_only_in_a_machine_that_performs() {
    let is_early = |name| Protocol::load(name).unwrap().uses.early_values;
    assert!(is_early("software-flat"));
    assert!(!is_early("denovo"));
}

/// A protocol that has each of the constructs for choices, numbers, regions and properties.
const RICH: &str = "protocol rich
promises none
param most = 4
table leases = [1, 8, most * 4]
region 2 lines
seed 7
verify gpus 2, lines 2, regions 2 with most = 2
verify gpus 3
network up fifo on arrival
message Ask(n: 0..most) on up
spontaneous fade every 100
machine cache per cu {
  var level: 0..2
  state I
  state V(d: data, until: time)
  V on fade { either weight 3 { goto I } or { level = min(level + 1, 2) } }
  I on store { goto V(nothing, 0) }
  V on load { until = until + leases[level]; send Ask(1) to parent }
  on Ask { each V in region { goto I } }
}
machine home per system banked by region {
  state I
  state S(sharers: set)
  I on Ask { goto S({sender}) }
  S on Ask(n) { choose one in sharers; each line in region { send Ask(n) to one } }
}
invariant known: forall c in cache:
  c is V and home is S
  implies c in home.sharers and c.d == latest
reachable two: count(c in cache: c is V) == 2
";

#[test]
fn each_mistake_in_a_choice_a_number_a_region_or_a_property_gets_its_line_cause_and_fix() {
    let cases = [
        (
            " or { level = min(level + 1, 2) }",
            "",
            "expected `or`",
            "may be empty",
        ),
        (
            "weight 3 { goto I } or {",
            "weight 0 { goto I } or weight 0 {",
            "every alternative has weight 0",
            "above 0",
        ),
        ("weight 3", "weight -3", "negative", "never takes"),
        (
            "weight 3 { goto I }",
            "{ stall }",
            "cannot wait by choice",
            "before the choice",
        ),
        (
            "one in sharers",
            "one in sender",
            "nothing to choose in node",
            "a range such as",
        ),
        (
            "V on fade",
            "I, V on fade",
            "nothing happens to its lines",
            "are present",
        ),
        (
            "V on fade",
            "V on fade every 5",
            "where it is declared",
            "spontaneous fade every",
        ),
        (
            "fade every 100",
            "fade every 0",
            "at least 1 cycle",
            "leave `every` out",
        ),
        ("level: 0..2", "level: 2..0", "is empty", "lower end first"),
        ("level: 0..2", "level: 2", "expected `..`", "`0..7`"),
        (
            "send Ask(1)",
            "send Ask(3 + most)",
            "`n` of `Ask` cannot be 7",
            "widen it",
        ),
        (
            "leases[level]",
            "leases[3]",
            "index of `leases` cannot be 3",
            "in that range",
        ),
        ("leases[level]", "leases", "is a table", "`leases[index]`"),
        (
            "leases[level]",
            "size({parent})",
            "count cannot be added to a time",
            "8..64",
        ),
        (
            "level + 1",
            "level / level",
            "no positive constant",
            "above 0",
        ),
        (
            "with most = 2",
            "with mots = 2",
            "unknown parameter",
            "did you mean `most`",
        ),
        (
            "verify gpus 3",
            "verify most = 3",
            "expected a whole number",
            "give a shape first",
        ),
        (
            "verify gpus 3",
            "verify gpus = 3",
            "expected a whole number",
            "with no `=`",
        ),
        (
            "send Ask(1) to parent",
            "send Ask(1) to home",
            "unknown name `home`",
            "write `parent`",
        ),
        (
            "region 2 lines",
            "region 3 lines",
            "cannot have 3 lines",
            "power of two",
        ),
        (
            "S(sharers: set)",
            "S(sharers: set, d: data)",
            "a whole region's",
            "`memory`",
        ),
        (
            "each line in region { send",
            "each S in region { send",
            "one state",
            "each line in region",
        ),
        (
            "{ send Ask(n) to one }",
            "{ goto I }",
            "cannot change a state",
            "after the `each`",
        ),
        (
            "cache per cu",
            "cache per cu by region",
            "a state for each line",
            "each Valid in region",
        ),
        (
            "send Ask(1) to parent",
            "assert forall c in cache: true",
            "only its own controller",
            "`invariant`",
        ),
        (
            "c is V) == 2",
            "c.d == memory) == 2",
            "`c` may be in `I`, which has no `d`",
            "c is {V} implies",
        ),
        (
            "count(c in cache: c is V) == 2",
            "cache is V",
            "no instance",
            "forall c in cache",
        ),
        (
            "c.d == latest",
            "c.d != latest",
            "two data values",
            "demand only",
        ),
        (
            "c.d == latest",
            "(c.d == latest or c.d == memory)",
            "two data values",
            "demand only",
        ),
        (
            "c.d == latest",
            "c.until + 1 > 0",
            "cannot add to a time",
            "compare the times",
        ),
        (
            "c.d == latest",
            "c.levl == 0",
            "unknown field or variable",
            "did you mean `level`",
        ),
        (
            "reachable two:",
            "reachable two",
            "expected `:`",
            "NAME: CONDITION",
        ),
    ];
    assert_eq!(
        Source::from_text("rich.coh", RICH)
            .unwrap()
            .compile(&[])
            .unwrap()
            .warnings
            .len(),
        0
    );
    for (old, new, cause, fix) in cases {
        let line = RICH.lines().position(|line| line.contains(old)).unwrap() + 1;
        let found = errors(&RICH.replacen(old, new, 1));
        let shown = found[0].to_string();
        assert_eq!((found.len(), found[0].origin.line), (1, line), "{found:?}");
        assert!(shown.contains(cause) && shown.contains(fix), "{shown}");
    }
    let without_regions = errors(
        &RICH
            .replace("region 2 lines", "")
            .replace(", regions 2", ""),
    );
    assert!(without_regions[0].to_string().contains("region 4 lines"));
    let too_small = errors(&RICH.replace("with most = 2", "with most = 0"));
    assert!(
        too_small[0]
            .message
            .ends_with("(with most = 0, from protocol.coh:7)"),
        "{too_small:?}"
    );
}

#[test]
fn the_new_keywords_are_still_names() {
    let words = "either choose weight region line table seed spontaneous invariant reachable by min forall exists implies latest arrival count";
    for word in words.split(' ') {
        let members = [
            format!(
                "var {word}: count\n on fence {{ {word} = 1; if {word} == 1 {{ {word} += {word} }} }}"
            ),
            format!("proc {word}(n: count) {{ }}\n on fence {{ if true {{ }}\n {word}(1) }}"),
            format!("state {word}\n {word} on evict {{ each {word} {{ goto {word} }} }}"),
        ];
        for members in members {
            (with_cache(&members).compile(&[])).unwrap_or_else(|error| panic!("{error}"));
        }
    }
}

#[test]
fn a_verify_line_is_checked_at_its_own_values_and_those_that_follow_from_them() {
    let source = Source::from_text("rich.coh", RICH).unwrap();
    let protocol = source.compile(&[("most".to_owned(), 9)]).unwrap().protocol;
    let valuations = protocol.valuations.iter();
    let seen = valuations.map(|it| (it.protocol.tables[0].entries[2], it.protocol.shapes[0].gpus));
    assert_eq!(Vec::from_iter(seen), [(8, 2), (36, 3)]);
}

#[test]
fn tables_and_extensions_show_the_new_constructs() {
    let markdown = Protocol::parse(RICH).unwrap().to_markdown();
    let shown = [
        "fifo on arrival",
        "choose (→ **`I`**) or (set `level`)",
        "choose a node, each line in the region (send `Ask`)",
        "each `V` in the region",
        "by regions of 2 lines",
        "| `two` | reachable | `count(c in cache: c is V) == 2` |",
    ];
    shown
        .iter()
        .for_each(|it| assert!(markdown.contains(it), "{it}\n{markdown}"));

    let folder = tempfile::tempdir().unwrap();
    let heir = "protocol heir\npromises none\nmachine cache extends rich.cache\nmachine home extends rich.home";
    std::fs::write(folder.path().join("rich.coh"), RICH).unwrap();
    std::fs::write(folder.path().join("heir.coh"), heir).unwrap();
    let source = Source::open(folder.path().join("heir.coh")).unwrap();
    let flat = Protocol::parse(&source.standalone()).unwrap();
    assert!(flat.machines[1].by_region && flat.region_lines == 2);
    assert!(same_meaning(&flat, &source.compile(&[]).unwrap().protocol));
}
