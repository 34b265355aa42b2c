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
