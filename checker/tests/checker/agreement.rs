//! The engines agree, and no reduction or thread count changes an answer.

use cohesim_checker::{Engine, Options, Report, Timestamps, Verdict};
use cohesim_protocols::{Protocol, Source};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::{check_on, edited};

fn counts(report: &Report) -> (Verdict, u64, u64, Vec<&str>) {
    let uncovered = report
        .uncovered
        .iter()
        .map(|handler| handler.source.as_str())
        .collect();
    (report.verdict, report.states, report.transitions, uncovered)
}

#[test]
fn both_engines_count_the_same_states_with_and_without_symmetry() {
    let cases = [
        ("msi", "gpus 3"),
        ("mesi", "cus 2, warps 2"),
        ("mesi", "lines 2, words 2, banks 2"),
        ("mesi", "gpus 2, queue 2"),
        ("mesi", "warps 2, lines 2, ways 1, mshrs 1"),
        ("lease", "gpus 2, warps 2"),
        ("halcone", "gpus 2"),
    ];
    for (name, shape) in cases {
        let protocol = Protocol::load(name).unwrap();
        let [plain, reduced] = [false, true].map(|symmetry| {
            let [native, stateright] = [Engine::Native, Engine::Stateright].map(|engine| {
                check_on(&protocol, shape, |options| {
                    (options.engine, options.symmetry, options.time_bound) = (
                        engine,
                        symmetry,
                        Some(if name == "halcone" { 1 } else { 2 }),
                    );
                })
            });
            assert_eq!(counts(&native), counts(&stateright), "{name} on {shape}");
            assert_eq!(native.verdict, Verdict::Holds, "{native}");
            native
        });
        assert_eq!(counts(&plain).3, counts(&reduced).3);
        assert_eq!(
            reduced.states < plain.states,
            !shape.starts_with("lines"),
            "{name} on {shape}"
        );
    }
}

#[test]
#[ignore = "takes half a minute"]
fn every_built_in_gets_one_answer_from_each_engine_reduction_and_thread_count() {
    for name in Source::built_in() {
        let protocol = Protocol::load(name).unwrap();
        let run = |(shape, bound): (&str, u64), adjust: &dyn Fn(&mut Options)| {
            check_on(&protocol, shape, |options| {
                (options.only_safety, options.zones, options.time_bound) =
                    (true, false, Some(bound));
                adjust(options);
            })
        };
        // The first shape that stateright finishes in a moment.
        let shapes = [
            ("gpus 2", 2),
            ("gpus 2", 1),
            ("cus 2", 1),
            ("warps 2", 1),
            ("gpus 1", 2),
            ("gpus 1", 1),
        ];
        let mut runs = shapes.into_iter().map(|shape| (shape, run(shape, &|_| {})));
        let (shape, native) = runs
            .find(|(_, report)| report.verdict == Verdict::Holds && report.states < 4000)
            .expect(name);
        assert_eq!(
            counts(&run(shape, &|options| options.engine = Engine::Stateright)),
            counts(&native),
            "{name}"
        );
        assert_eq!(
            counts(&run(shape, &|options| options.threads = 3)),
            counts(&native),
            "{name}"
        );
        assert_eq!(
            run(shape, &|options| options.symmetry = false).verdict,
            Verdict::Holds,
            "{name}"
        );
        assert_eq!(
            run(shape, &|options| options.collapse = false).verdict,
            Verdict::Holds,
            "{name}"
        );
    }
}

#[test]
fn symmetry_is_exact_on_a_tree() {
    // With no room for a lease, requests pile up and stop, which keeps four L1s small.
    let protocol = edited(
        "halcone",
        &[
            ("on tick every tick { cts = cts + 1 }", ""),
            ("+ read_lease", "+ read_lease + 1"),
        ],
    );
    let [native, stateright] = [Engine::Native, Engine::Stateright].map(|engine| {
        check_on(&protocol, "gpus 2, cus 2", |options| {
            (
                options.engine,
                options.only_safety,
                options.zones,
                options.time_bound,
            ) = (engine, true, false, Some(1));
        })
    });
    assert_eq!(counts(&native), counts(&stateright));
    assert_eq!(native.timestamps, Timestamps::Bounded);
}

#[test]
fn threads_change_neither_counts_nor_the_length_of_a_trace() {
    let broken = edited(
        "mesi",
        &[("memory = d; goto S(sharers)", "goto S(sharers)")],
    );
    for protocol in [Protocol::load("mesi").unwrap(), broken] {
        let [one, three] = [1, 3].map(|threads| {
            check_on(&protocol, "cus 3", |options| {
                (options.threads, options.symmetry) = (threads, false)
            })
        });
        assert_eq!(counts(&one), counts(&three));
        assert_eq!(
            one.violation.map(|found| found.steps.len()),
            three.violation.map(|found| found.steps.len())
        );
    }
}

/// `msi` with a directory that keeps every line.
fn primers_msi() -> Protocol {
    edited("msi", &[("directory_evicts = 1", "directory_evicts = 0")])
}

#[test]
fn sorting_is_exact_whether_it_renames_bundles_or_parts() {
    let uncached = Protocol::parse(include_str!("uncached.coh")).unwrap();
    let msi = primers_msi();
    // The counts are stateright's, which tries every renaming and is too slow to ask here.
    for (protocol, shape, states) in [(&msi, "gpus 4, queue 1", 6688), (&uncached, "gpus 6", 420)] {
        let report = check_on(protocol, shape, |options| options.only_safety = true);
        assert_eq!((report.verdict, report.states), (Verdict::Holds, states));
    }
}

#[test]
fn a_store_that_grows_many_times_holds_every_state() {
    let report = check_on(&primers_msi(), "cus 4", |options| {
        (options.symmetry, options.only_safety) = (false, true)
    });
    assert_eq!((report.verdict, report.states), (Verdict::Holds, 811_852));
}

/// A protocol's text with one statement dropped, one word replaced by another of its line, or one
/// network's order changed.
fn edit(text: &str, how: u8, at: Index, with: Index) -> String {
    let code: String = text
        .lines()
        .flat_map(|line| [line.split("//").next().unwrap(), "\n"])
        .collect();
    let (heading, machines) = code.split_at(code.find("\nmachine").unwrap());
    let mut pieces: Vec<&str> = machines.split_inclusive(['{', '}', ';', '\n']).collect();
    let is_statement = |piece: &str| {
        ["send ", "perform ", "complete ", "goto ", "= "]
            .iter()
            .any(|word| piece.contains(word))
            && !piece.ends_with('{')
    };
    let statements: Vec<usize> = (0..pieces.len())
        .filter(|&index| is_statement(pieces[index]))
        .collect();
    let (index, other) = (*at.get(&statements), pieces[*with.get(&statements)]);
    let (body, end) = pieces[index].split_at(pieces[index].len() - 1);
    let replacement = match how {
        0 => end.to_owned(),
        1 => format!("{}{end}", &other[..other.len() - 1]),
        2 => format!("{body};{body}{end}"),
        _ => {
            return code.replacen(
                ["fifo per line", "unordered"][with.index(2)],
                ["unordered", "fifo", "fifo per receiver"][at.index(3)],
                1,
            );
        }
    };
    pieces[index] = &replacement;
    format!("{heading}{}", pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn random_edits_get_one_verdict_from_every_engine_and_reduction(
        name in select(vec!["msi", "mesi", "lease", "halcone"]),
        (how, at, with) in (0..4_u8, any::<Index>(), any::<Index>()),
    ) {
        let Ok(protocol) = Protocol::parse(&edit(&Source::open(name).unwrap().standalone(), how, at, with)) else {
            return Err(TestCaseError::reject("it does not compile"));
        };
        let (shape, bound) = if name == "halcone" { ("warps 2", 2) } else { ("gpus 2", 2) };
        let answer = |engine, symmetry, collapse| {
            let report = check_on(&protocol, shape, |options| {
                (options.engine, options.symmetry, options.collapse, options.time_bound) = (engine, symmetry, collapse, Some(bound));
            });
            // Clock jumps are found per trace, so only lengths without times are comparable.
            (report.verdict, report.violation.filter(|found| !protocol.uses.time && found.cycle.is_none()).map(|found| found.steps.len()))
        };
        let expected = answer(Engine::Native, false, true);
        prop_assert_eq!(answer(Engine::Native, true, true), expected);
        prop_assert_eq!(answer(Engine::Stateright, true, true), expected);
        prop_assert_eq!(answer(Engine::Stateright, false, true), expected);
        prop_assert_eq!(answer(Engine::Native, true, false), expected);
    }
}
