//! Launch files, and the values of a CSV, on ideal memory.

use std::collections::BTreeSet;

use cohesim_workloads::{Census, Error, Workload};
use proptest::prelude::*;
use tempfile::TempDir;

use crate::support::{
    assert_refused, census, file, folder_of, sample, sample_text, target, workload,
};

fn folder_with(launch_file: &str) -> TempDir {
    folder_of(&[
        ("add.ptx", &sample_text("add.ptx")),
        ("launch.toml", launch_file),
    ])
}

fn run_in(folder: &TempDir) -> Result<Census, Error> {
    let workload = Workload::find(folder.path().join("launch.toml").to_str().unwrap())?;
    Census::of(workload.open(&target(2, 32, 64))?)
}

const PLAIN: &str = "version = 1
ptx = 'add.ptx'
[buffers.out]
type = 'f32'
count = 40
[[launch]]
kernel = 'add'
grid = 1
block = 40
args = ['out', 1.5]
";

#[test]
fn the_sample_of_version_1_uses_every_key() {
    for settings in ["", "size=7 step=-0.25"] {
        let counts = census(
            &workload(&sample("launch-1.toml"), settings),
            target(2, 32, 64),
        );
        assert_eq!(counts.kernels, 2 * (2 * 3 + 2));
    }
}

#[test]
fn a_choice_stands_for_its_position() {
    let with =
        |choices| format!("{PLAIN}repeat = 'way + 1'\n[parameters]\nway.choices = {choices}");
    let folder = folder_with(&with("['once', 'twice']"));
    let path = folder.path().join("launch.toml");
    for (settings, kernels) in [("", 1), ("way=twice", 2)] {
        assert_eq!(
            census(&workload(&path, settings), target(1, 32, 64)).kernels,
            kernels
        );
    }
    for choices in ["[]", "[1]", "'once'"] {
        let error = run_in(&folder_with(&with(choices)))
            .err()
            .unwrap()
            .to_string();
        assert!(
            error.contains("launch.toml:13") && error.contains("a list of names"),
            "{error}"
        );
    }
}

#[test]
fn a_mistake_is_refused_at_its_line() {
    for (old, new, at, because) in [
        ("version = 1", "version = 2\nlater = 1", 1, "version 2"),
        ("version = 1", "", 1, "begins with `version = 1`"),
        ("add.ptx", "gone.ptx", 2, "cannot read"),
        ("count = 40", "cuont = 40", 5, "unknown field `cuont`"),
        ("count = 40", "", 3, "either `size`"),
        ("count = 40", "count = 'gpsu'", 5, "did you mean `gpus`"),
        ("count = 40", "count = 'i'", 5, "`i` has no value here"),
        ("count = 40", "count = 0", 5, "from 1 to"),
        ("count = 40", "count = '1G'\ninit = 1", 3, "at most 1 GiB"),
        (
            "count = 40",
            "size = 6\ninit = 1",
            3,
            "whole number of elements",
        ),
        (
            "count = 40",
            "count = 40\ninit = '1 / (i - 3)'",
            6,
            "at element 3 of `out`, a division by zero",
        ),
        ("count = 40", "count = 40\nplace = 2", 6, "from 0 to 1"),
        (
            "count = 40",
            "count = 40\nsave = 'add.ptx'",
            6,
            "an .npy file",
        ),
        ("'f32'", "'float'", 4, "not one of u8"),
        ("'add'", "'ad'", 7, "did you mean `add`"),
        ("block = 40", "block = [40, 40]", 9, "the limit is 1024"),
        (", 1.5", "", 7, "takes 2 arguments, but `args` has 1"),
        (
            "'out', 1.5",
            "1.5, 'out'",
            10,
            "in argument 1 of `add`, 1.5 is not a whole number",
        ),
        ("1.5", "[{ f64 = 1 }]", 10, "has 4 bytes"),
    ] {
        match run_in(&folder_with(&PLAIN.replace(old, new))) {
            Err(Error::BadTrace { line, cause, .. }) => assert!(
                line == at && cause.contains(because),
                "{new}: {line}: {cause}"
            ),
            other => panic!("{new}: {other:?}"),
        }
    }
}

#[test]
fn a_file_as_windows_saves_it_reads_alike() {
    let saved = format!("\u{feff}{}", PLAIN.replace('\n', "\r\n"));
    assert_eq!(
        run_in(&folder_with(&saved)).unwrap(),
        run_in(&folder_with(PLAIN)).unwrap()
    );
}

#[test]
fn results_are_checked_saved_and_read_again() {
    let folder = folder_with("");
    let run = |keys: &str| {
        std::fs::write(
            folder.path().join("launch.toml"),
            PLAIN.replace("count = 40", keys),
        )
        .unwrap();
        run_in(&folder).map(drop).map_err(|it| it.to_string())
    };
    let wrong =
        run("count = 40\ninit = 'i'\nexpect = 'i + 1.5 + (i > 37)'\nsave = 'a.npy'").unwrap_err();
    assert!(
        wrong.contains("element 38 is 39.5, where 40.5 is expected (2 of 40 are wrong)"),
        "{wrong}"
    );
    assert!(!folder.path().join("a.npy").exists());
    assert_eq!(
        run("count = 40\ninit = 'i'\nexpect = 'i + 1.501'\ntolerance = 1e-3\nsave = 'a.npy'"),
        Ok(())
    );
    assert_eq!(run("init = 'a.npy'\nexpect = 'i + 3'"), Ok(()));
    assert!(
        run("init = 'a.npy'\nsave = './a.npy'")
            .unwrap_err()
            .contains("would replace an input")
    );
    assert!(
        run("count = 41\ninit = 'a.npy'")
            .unwrap_err()
            .contains("has 40 elements, but `out` has 41")
    );

    let saved = std::fs::read(folder.path().join("a.npy")).unwrap();
    assert!(saved.starts_with(
        b"\x93NUMPY\x01\0v\0{'descr': '<f4', 'fortran_order': False, 'shape': (40,), } "
    ));
    std::fs::write(folder.path().join("a.npy"), &saved[..saved.len() - 4]).unwrap();
    assert!(run("init = 'a.npy'").unwrap_err().contains("may be cut"));
}

#[test]
fn the_built_in_kernels_are_right_at_small_and_odd_sizes() {
    for name in ["all-reduce", "halo", "barrier", "scan", "work-stealing"] {
        for (gpus, size) in [(1, 1), (2, 7)] {
            let target = cohesim_workloads::Target::new(gpus, 3, 32, 16 << gpus, 4096).unwrap();
            assert!(
                census(&workload(name, &format!("size={size}")), target).loads > 0,
                "{name}"
            );
        }
    }
}

#[test]
fn no_built_in_workload_hides_another() {
    let names = Vec::from_iter(Workload::catalogue().map(|it| it.name().to_owned()));
    assert_eq!(BTreeSet::from_iter(&names).len(), names.len());
}

#[test]
fn the_values_of_a_table_count_only_if_it_has_a_wait() {
    let own = "gpu,warp,op,addr,value\n0,0,load,64,0.5\n0,0,load,64,3\n";
    assert_eq!(
        census(&workload(file(own).path(), ""), target(1, 32, 64)).loads,
        2
    );
    assert_refused(format!("{own}0,1,wait,64,1\n"), 2, "not a whole number");
    assert_refused("gpu,warp,op,addr\n0,0,wait,64\n", 2, "no value above 0");
    assert_refused("gpu,warp,op,addr,value\n0,0,wait,66,1\n", 2, "whole words");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_expression_is_computed_or_refused(text in "([-+*/%()<>=&|,.]|i|gpus|min|if|0|1|9e9|1K| ){1,12}") {
        let outcome = run_in(&folder_with(&PLAIN.replace("count = 40", &format!("count = 40\ninit = '{text}'"))));
        prop_assert!(matches!(outcome, Ok(_) | Err(Error::BadTrace { line: 6, .. })), "{outcome:?}");
    }
}
