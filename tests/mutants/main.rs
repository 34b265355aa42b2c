//! Broken protocols that the checker must catch. `NAME.toml` holds edits of the built-in `NAME`.

mod judge;

use cohesim_protocols::Source;

/// `MUTANTS=msi` runs one file's.
#[test]
fn every_mutant_is_caught() {
    let mut missed = Vec::new();
    for file in judge::files("mutants") {
        let original = Source::open(file.file_stem().unwrap()).unwrap();
        missed.extend(judge::Mutants::read(&file).missed(&original));
    }
    assert!(missed.is_empty(), "{}", missed.join("\n"));
}
