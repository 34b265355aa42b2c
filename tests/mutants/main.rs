//! Broken protocols that the checker must catch. `NAME.toml` holds edits of the built-in `NAME`.

mod harness;

use cohesim_protocols::Source;

/// `MUTANTS=msi` runs only the mutants of `msi`.
#[test]
fn every_mutant_is_caught() {
    harness::test_each_file("mutants", |file, mutants| {
        mutants.survivors(&Source::open(file.file_stem().unwrap()).unwrap())
    });
}

#[test]
#[ignore = "tries to prove every mutant"]
fn no_mutant_is_proved_for_any_number_of_caches() {
    harness::test_each_file("mutants", |file, mutants| {
        mutants.falsely_proved(&Source::open(file.file_stem().unwrap()).unwrap())
    });
}
