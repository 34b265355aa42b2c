//! Tests of the trace format: round trips, and every kind of corruption.

use std::io::Write;
use std::path::Path;

use cohesim_protocols::{OpClass, OpKind};
use cohesim_timing::{Cause, Completed, Dependence, Miss, Observer, Options, Served, WarpSpan};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use tempfile::NamedTempFile;

use super::export::Format;
use super::frames::{self, FrameReader, FrameWriter};
use super::reader::Trace;
use super::writer::TraceWriter;
use crate::analysis::critical_path::CriticalPath;
use crate::error::Error;
use crate::results::{Comparison, Pairing};

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/samples/version-1.trace");
const SAMPLE_2: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/samples/version-2.trace");

fn open(path: impl AsRef<Path>) -> Result<Trace, Error> {
    Trace::open(path.as_ref(), &Options::default())
}

fn file(bytes: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    file
}

fn refusal(bytes: &[u8]) -> (usize, String) {
    match open(file(bytes)) {
        Err(Error::BadTrace { offset, cause, .. }) => (offset as usize, cause),
        _ => panic!("damage went unnoticed"),
    }
}

fn requests(trace: &Trace) -> Vec<Vec<Completed>> {
    let mut launches = vec![Vec::new(); trace.launches.len()];
    let read = trace
        .select_all()
        .for_each_batch(&Options::default(), &mut |launch, requests| {
            launches[launch].extend(requests);
            Ok(())
        });
    read.map(|()| launches).unwrap()
}

/// Writes a trace of these kernels, with the sample's header and run. If they `have_paths`, each ends after its
/// last request.
fn written(kernels: &[(String, Vec<Completed>)], have_paths: bool) -> NamedTempFile {
    let (sample, mut file) = (open(SAMPLE).unwrap(), NamedTempFile::new().unwrap());
    let mut writer = TraceWriter::new(sample.header().clone(), &mut file).unwrap();
    for (cycle, (name, requests)) in (0..).zip(kernels) {
        writer.kernel_began(name, cycle).unwrap();
        writer.requests(requests).unwrap();
        let dependence = Dependence {
            distance: have_paths.into(),
            ..Dependence::default()
        };
        let (start, end) = (cycle, cycle + 1);
        writer
            .warps_ended(&WarpSpan {
                start,
                end,
                dependence,
            })
            .unwrap();
        writer.kernel_ended(cycle + 1).unwrap();
    }
    let mut run = sample.run().clone();
    run.latency.load.count = kernels.iter().map(|it| it.1.len() as u64).sum();
    for kind in [
        &mut run.latency.store,
        &mut run.latency.atomic,
        &mut run.latency.fence,
    ] {
        kind.count = 0;
    }
    writer.finish(&run).unwrap();
    file
}

/// Writes a sample with its frames edited, under valid checksums.
fn resealed(sample: &str, edit: impl FnOnce(&mut Vec<(u8, Vec<u8>)>)) -> NamedTempFile {
    let (mut frames, mut all) = (FrameReader::open(Path::new(sample)).unwrap(), Vec::new());
    while all.last().is_none_or(|(tag, _)| *tag != frames::RUN) {
        all.push((frames.next().unwrap(), frames.payload().unwrap().to_vec()));
    }
    edit(&mut all);
    let mut file = NamedTempFile::new().unwrap();
    let mut writer = FrameWriter::of_version(frames.version, &mut file).unwrap();
    all.iter()
        .for_each(|(tag, payload)| writer.write(*tag, payload).unwrap());
    file
}

/// Numbers of every width up to `bits`, so that each number of byte planes comes up.
fn number(bits: u32) -> impl Strategy<Value = u64> {
    (any::<u64>(), 64 - bits..64).prop_map(|(number, shift)| number >> shift)
}

fn request() -> impl Strategy<Value = Completed> {
    let classes = select(Vec::from_iter(OpClass::all()));
    let names = (classes, select(&Served::ALL), select(&Miss::ALL));
    let numbers = (vec(number(61), 3), vec(number(32), 3 + Cause::ALL.len()));
    let places = any::<(u16, u16, Option<u16>)>();
    (names, numbers, places).prop_map(
        |((class, served, miss), (wide, narrow), places)| Completed {
            issued: wide[0],
            address: wide[1],
            block: wide[2],
            warp: narrow[0] as u32,
            instruction: narrow[1] as u32,
            source: narrow[0] as u32 % 2,
            words: narrow[2] as u32,
            gpu: places.0,
            cu: places.1,
            owner: places.2,
            class,
            served,
            miss,
            shared_miss: Miss::ALL[narrow[1] as usize % Miss::ALL.len()],
            parts: std::array::from_fn(|cause| narrow[3 + cause] as u32),
            dependence: Dependence {
                distance: narrow[2] as u32,
                is_by_rule: wide[0] % 2 == 1,
                delays: std::array::from_fn(|delay| narrow[4 + delay] as u32),
            },
            is_poll: wide[1] % 2 == 1,
            hand_off: narrow[3] as i32,
        },
    )
}

fn explained(paths: [&Path; 2]) -> Result<Comparison, Error> {
    let traces = vec![open(paths[0])?, open(paths[1])?];
    Comparison::of_traces(traces, Pairing::AnyWorkload, &Options::default())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn whatever_is_written_is_read_back(
        kernels in vec((any::<String>(), vec(request(), 0..12), 1..400usize), 0..4),
    ) {
        let long = |(name, some, copies): (_, Vec<_>, _)| (name, some.repeat(copies));
        let kernels = Vec::from_iter(kernels.into_iter().map(long));
        let file = written(&kernels, false);
        let trace = open(&file).unwrap();
        let names = (0..trace.launches.len()).map(|it| trace.kernel_name(it).to_owned());
        prop_assert!(Vec::from_iter(names.zip(requests(&trace))) == kernels);
    }

    #[test]
    fn requests_match_in_any_order(
        (first, second) in vec(request(), 1..20)
            .prop_flat_map(|some| (Just(some.repeat(2)), Just(some.repeat(2)).prop_shuffle())),
    ) {
        let accesses = first.iter().filter(|it| it.class.kind != OpKind::Fence).count() as u64;
        // The baseline has the same requests in a second kernel too, where they have no partners.
        let files = [
            written(&[("a".to_owned(), first.clone()), ("b".to_owned(), first)], false),
            written(&[("a".to_owned(), second)], false),
        ];
        let comparison = explained(files.each_ref().map(NamedTempFile::path)).unwrap();
        let it = comparison.differences.unwrap().remove(0).matching.unwrap();
        prop_assert_eq!(
            [it.matched, it.baseline_unmatched, it.unmatched, it.slower + it.faster],
            [accesses, accesses, 0, 0]
        );
    }

    /// Such a trace is what another program would give if it wrote the format wrongly.
    #[test]
    fn nonsense_under_right_checksums_is_refused_or_read(
        edits in vec(any::<(Index, Index, u8)>(), 1..3),
        sample in select(&[SAMPLE, SAMPLE_2]),
    ) {
        let file = resealed(sample, |frames| {
            for (frame, place, byte) in edits {
                let payload = &mut frame.get_mut(frames).1;
                let old = place.get_mut(payload);
                *old = if old.is_ascii_digit() { b'0' + byte % 10 } else { byte };
            }
        });
        match explained([Path::new(sample), file.path()]) {
            Ok(comparison) => prop_assert!(!comparison.to_html().contains("NaN")),
            Err(error) => prop_assert!(matches!(error, Error::BadTrace { .. }), "{error}"),
        }
    }
}

#[test]
fn version_1_is_still_read() {
    let (trace, mut rows) = (open(SAMPLE).unwrap(), Vec::new());
    let export = trace
        .select_all()
        .export(Format::Csv, &Options::default(), &mut rows);
    assert_eq!(export.unwrap(), 13);
    let first = r#"0,"scale<float, 2>(a = b)",0,0,0,0,0,load,weak,,4096,15,0x1000,1,dram,absent,1604,511,66,160,0,62,12,4,106,0,101,0,0"#;
    assert_eq!(String::from_utf8(rows).unwrap().lines().nth(1), Some(first));
    assert_eq!(trace.header().protocol.parameters["lease"], 10);
    assert_eq!(trace.run().protocol, "lease");
}

/// The sample is a lock that two CUs take four times, so its path crosses from one to the other.
#[test]
fn version_2_is_still_read_with_its_critical_path() {
    let trace = open(SAMPLE_2).unwrap();
    let path = CriticalPath::of(&trace, &Options::default())
        .unwrap()
        .unwrap();
    assert_eq!([path.requests, path.hand_offs], [27, 1]);
    let whole: f64 = path.by_cause.iter().map(|it| it.nanoseconds).sum();
    assert!((whole - trace.run().nanoseconds).abs() < 1e-6);
    assert_eq!(path.by_cause[0].category.label(), "fences");
    let old = open(SAMPLE).unwrap();
    assert!(
        CriticalPath::of(&old, &Options::default())
            .unwrap()
            .is_none()
    );
    assert!(old.run().design.issue.is_some());
}

#[test]
fn a_request_that_waits_for_itself_or_for_none_is_refused() {
    let sample = requests(&open(SAMPLE_2).unwrap())[0][0];
    for (distance, hand_off) in [(1, 1), (9, 0)] {
        let [mut poll, mut write] = [sample; 2];
        (
            poll.dependence.distance,
            poll.hand_off,
            write.dependence.distance,
        ) = (distance, hand_off, 1);
        let file = written(&[("a".to_owned(), vec![poll, write])], true);
        let error = CriticalPath::of(&open(&file).unwrap(), &Options::default())
            .err()
            .unwrap();
        assert!(
            error.to_string().contains("cannot have come before"),
            "{error}"
        );
    }
}

#[test]
fn stages_are_found_by_name() {
    let file = resealed(SAMPLE, |frames| {
        let header = String::from_utf8(frames[0].1.clone()).unwrap();
        let swapped = header.replace(r#""l1","l2","home""#, r#""home","l2","l1""#);
        frames[0].1 = swapped.into();
    });
    let first = |path: &Path| requests(&open(path).unwrap())[0][0].parts;
    let mut parts = first(Path::new(SAMPLE));
    assert_ne!(parts, first(file.path()));
    parts.swap(Cause::L1 as usize, Cause::Home as usize);
    assert_eq!(parts, first(file.path()));
}

#[test]
fn every_cut_and_every_changed_byte_is_placed() {
    let whole = std::fs::read(SAMPLE).unwrap();
    for place in 1..whole.len() {
        let (offset, cause) = refusal(&whole[..place]);
        assert!(offset == place && cause.contains("cut"), "{place}: {cause}");
        let mut changed = whole.clone();
        changed[place] ^= 1 << (place % 8);
        let (offset, cause) = refusal(&changed);
        assert!(offset <= place || cause.contains("cut"), "{place}: {cause}");
    }
}

#[test]
fn other_files_are_named_for_what_they_are() {
    let whole = std::fs::read(SAMPLE).unwrap();
    let with = |place: usize, bytes: &[u8]| {
        [&whole[..place], bytes, &whole[place + bytes.len()..]].concat()
    };
    for (bytes, offset, expected) in [
        (Vec::new(), 0, "empty"),
        (b"-kernel name = add\n".to_vec(), 0, "not a latency trace"),
        (with(16, &[3]), 16, "format version 3"),
        (with(21, &[0xff; 4]), 20, "limit of 16 MiB"),
        (with(25, &[0xff; 4]), 20, "limit of 16 MiB"),
        (whole.repeat(2), whole.len(), "more bytes follow"),
    ] {
        let found = refusal(&bytes);
        assert!(found.0 == offset && found.1.contains(expected), "{found:?}");
    }
}

#[test]
fn a_lost_batch_is_noticed_even_under_right_checksums() {
    let file = resealed(SAMPLE, |frames| {
        frames.retain(|frame| frame.0 != frames::REQUESTS)
    });
    let error = explained([file.path(); 2]).err().unwrap().to_string();
    assert!(error.contains("another number of requests"), "{error}");
}
