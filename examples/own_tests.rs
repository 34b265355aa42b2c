//! Tests of a protocol, as they would stand in your own crate's `tests/` folder.
//!
//! `cargo test --example own_tests` runs them. `cargo run --example own_tests` shows how the
//! property test fails on a protocol that promises too much.

use cohesim::proptest::prelude::*;
use cohesim::{Protocol, Size, assert_keeps_promise, programs, schedules};

/// The protocol under test. Yours would come from `Protocol::load("protocols/mine.coh")`.
const MINE: &str = "
protocol mine
promises tso
issue store_buffer
machine cache extends msi.cache
machine directory extends msi.directory
";

proptest! {
    #![proptest_config(ProptestConfig::with_cases(32))]

    #[test]
    fn random_programs_keep_the_promise(program in programs(Size::default()), schedule in schedules()) {
        assert_keeps_promise(&Protocol::parse(MINE)?, &program, schedule);
    }
}

#[test]
fn a_flag_never_overtakes_its_data() -> Result<(), Box<dyn std::error::Error>> {
    let test = cohesim::Test::parse(
        r"X86 MP { }
           P0         | P1          ;
           MOV [x],$1 | MOV EAX,[y] ;
           MOV [y],$1 | MOV EBX,[x] ;
          ~exists (1:EAX=1 /\ 1:EBX=0)",
    )?;
    let (trial, options) = Default::default();
    let reports = cohesim::litmus(&Protocol::parse(MINE)?, &[test], trial, &options);
    assert_eq!(reports[0].shown.verdict, cohesim::ClaimVerdict::Holds);
    Ok(())
}

fn main() -> Result<(), cohesim::LoadError> {
    let too_strong = Protocol::parse(&MINE.replace("promises tso", "promises sc"))?;
    let config = ProptestConfig {
        failure_persistence: None,
        ..ProptestConfig::with_cases(10_000)
    };
    proptest!(config, |(program in programs(Size::default()), schedule in schedules())| {
        assert_keeps_promise(&too_strong, &program, schedule);
    });
    Ok(())
}
