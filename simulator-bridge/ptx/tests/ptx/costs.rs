//! What code costs once the assembler has fused, guarded, grouped and scheduled it.

use cohesim_ptx::{Event, Work};

use crate::support::run_body;

const TILE: &str = ".shared .align 16 .u32 tile[1056]; mov.u32 %r1, tile;";

/// The first turn of a warp that runs `body`.
fn work(body: &str) -> Work {
    run_body(body, 32).unwrap().events[0].0
}

fn events(body: &str) -> Vec<Event> {
    Vec::from_iter(run_body(body, 32).unwrap().events.iter().map(|it| it.1))
}

#[test]
fn a_chain_takes_its_latency_and_independent_chains_are_interleaved() {
    let chain = |register, length| format!("mul.f32 {register}, {register}, %t;").repeat(length);
    let cycles = |length| {
        let four = ["%r0", "%r1", "%r2", "%r3"].map(|it| chain(it, length));
        [chain("%r0", length), four.concat()].map(|it| work(&it).cycles)
    };
    assert_eq!(cycles(20), cycles(10).map(|it| it + 10 * 4));
}

#[test]
fn a_slow_unit_spaces_out_its_instructions() {
    let roots = |count| work(&"ex2.approx.ftz.f32 %r0, %t;".repeat(count));
    let (few, many) = (roots(1), roots(11));
    assert_eq!(
        (many.issues - few.issues, many.cycles - few.cycles),
        (10, 80)
    );
    assert_eq!(many.units.iter().max(), Some(&88));
}

#[test]
fn a_product_joins_the_sum_that_alone_reads_it() {
    let issues = |rest| work(&format!("mul.wide.u32 %d0, %t, 4; {rest}")).issues - work("").issues;
    assert_eq!(issues("add.u64 %d1, %d0, %m;"), 1);
    assert_eq!(issues("add.u64 %d1, %d0, %m; cvt.u32.u64 %r0, %d0;"), 3);
}

#[test]
fn a_short_branch_becomes_guards_and_a_long_one_is_taken() {
    let skipping = |count| {
        let skipped = "mul.f32 %r0, %t, %t;".repeat(count);
        work(&format!(
            "setp.lt.u32 %p0, %t, 99; @%p0 bra L; {skipped} L:"
        ))
        .issues
    };
    assert_eq!(skipping(7), skipping(1) + 6);
    assert_eq!(skipping(8), skipping(1));
}

#[test]
fn a_branch_over_a_write_of_its_own_predicate_still_skips_everything() {
    let body = "setp.lt.u32 %p0, %t, 1; @%p0 bra L; setp.gt.u32 %p0, %t, 0; st.u32 [%own], 5; L:";
    assert_eq!(run_body(body, 2).unwrap().memory[..2], [0, 5]);
}

#[test]
fn a_lap_of_a_loop_waits_for_its_predicate_and_its_jump() {
    let cycles = |laps| {
        let lap = format!("add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, {laps}; @%p0 bra L;");
        work(&format!("mov.u32 %r0, 0; L: {lap}")).cycles
    };
    assert_eq!(cycles(11) - cycles(10), 28);
}

#[test]
fn a_load_passes_only_the_stores_that_cannot_write_its_word() {
    for (store, load, passes) in [
        ("st.shared.u32 [%r1]", "ld.global", true),
        ("st.global.u32 [%own]", "ld.global.nc", true),
        ("st.global.u32 [%own]", "ld.global", false),
        ("st.u32 [%own]", "ld.global", false),
    ] {
        let body =
            format!("{TILE} ld.global.u32 %r0, [%own]; {store}, %r0; {load}.u32 %r2, [%own+128];");
        assert_eq!(
            matches!(events(&body)[1], Event::Access(_)),
            passes,
            "{body}"
        );
    }
}

#[test]
fn shared_memory_takes_a_pass_for_each_conflict() {
    let row = "ld.shared.u32 %r0, [%r1]; ld.shared.u32 %r2, [%r1+4]; \
               ld.shared.u32 %r3, [%r1+8]; ld.shared.u32 %r4, [%r1+12];";
    let load = "ld.shared.u32 %r0, [%r1];";
    for (stride, access, passes) in [
        (0, load, 1),
        (4, load, 1),
        (8, load, 2),
        (128, load, 32),
        (132, load, 1),
        // Neighbouring loads are one vector, but only if that is aligned.
        (0, row, 2),
        (16, row, 4),
        (4, row, 4),
        (8, row, 8),
        (0, "red.shared.add.u32 [%r1], 2;", 32),
        (0, "red.shared.add.u32 [%r1], 1;", 1),
        (4, "red.shared.add.f32 [%r1], 1.0;", 3),
        (0, "red.shared.add.f32 [%r1], 1.0;", 96),
    ] {
        let body = format!("{TILE} mad.lo.u32 %r1, %t, {stride}, %r1; {access}");
        let turns = run_body(&body, 32).unwrap().events;
        assert_eq!(
            turns.iter().map(|it| it.0.passes).sum::<u32>(),
            passes,
            "{body}"
        );
    }
}

#[test]
fn lanes_combine_an_atomic_only_if_the_assembler_can_see_that_they_share_its_word() {
    for (code, is_combined) in [
        ("red.add.u32 [%m], %t;", true),
        ("red.add.f32 [%m], 1.0;", false),
        (
            "shr.u32 %r0, %t, 9; mad.wide.u32 %d0, %r0, 4, %m; red.add.u32 [%d0], 1;",
            false,
        ),
    ] {
        let found = events(code).into_iter().find_map(|event| match event {
            Event::Access(access) => Some(access.is_combined),
            _ => None,
        });
        assert_eq!(found, Some(is_combined), "{code}");
    }
}
