//! Divergence, waits, the time that code takes, and the faults of a running kernel.

use cohesim_ptx::{AccessKind, Event, Order, Scope};

use crate::support::{kernel, run, run_body};

fn events(body: &str) -> Vec<Event> {
    run_body(body, 32)
        .unwrap()
        .events
        .into_iter()
        .map(|it| it.1)
        .collect()
}

#[test]
fn paths_join_although_one_is_printed_after_the_join() {
    let body = "setp.lt.u32 %p0, %t, 5; @%p0 bra COLD;
        JOIN: activemask.b32 %r0; st.u32 [%own], %r0; ret;
        COLD: add.u32 %r1, %t, 1; bra JOIN;";
    assert_eq!(run_body(body, 32).unwrap().memory[..32], [u32::MAX; 32]);
}

#[test]
fn lanes_wait_after_a_loop_for_those_still_in_it() {
    let body = "mov.u32 %r1, 0; bra LOOP;
        AFTER: activemask.b32 %r0; add.u32 %r0, %r0, %r1; st.u32 [%own], %r0; ret;
        LOOP: setp.ge.u32 %p0, %r1, %t; @%p0 bra AFTER; add.u32 %r1, %r1, 1; bra LOOP;";
    let expected = Vec::from_iter((0..32u32).map(|it| it.wrapping_sub(1)));
    assert_eq!(run_body(body, 32).unwrap().memory[..32], expected);
}

#[test]
fn an_indexed_branch_sends_each_lane_to_its_target() {
    let body = "and.b32 %r1, %t, 1; list: .branchtargets A, B; brx.idx %r1, list;
        A: st.u32 [%own], 7; ret; B: st.u32 [%own], 9;";
    assert_eq!(run_body(body, 3).unwrap().memory[..4], [7, 9, 7, 0]);
}

#[test]
fn independent_loads_start_together_and_a_use_waits_only_for_its_own() {
    let events = events(
        "ld.global.u32 %r0, [%own]; add.u32 %r2, %r0, 1;
         ld.global.u32 %r1, [%own+128]; add.u32 %r2, %r2, %r1; st.global.u32 [%own], %r2;",
    );
    use Event::{Access, Exit, Wait};
    assert!(matches!(
        events[..],
        [
            Access(_),
            Access(_),
            Wait { pending: 1 },
            Wait { pending: 0 },
            Access(_),
            Exit
        ]
    ));
}

#[test]
fn accesses_keep_their_order_and_scope() {
    use {AccessKind::*, Order::*};
    for (code, expected) in [
        ("ld.volatile.u32 %r0, [%m]", (Load, Relaxed, Scope::Sys)),
        ("ld.global.cg.u32 %r0, [%m]", (Load, Relaxed, Scope::Gpu)),
        (
            "ld.acquire.cluster.u32 %r0, [%m]",
            (Load, Acquire, Scope::Gpu),
        ),
        ("st.release.cta.u32 [%m], 1", (Store, Release, Scope::Cta)),
        (
            "atom.add.u32 %r0, [%m], 1",
            (Reduction, Relaxed, Scope::Gpu),
        ),
        (
            "atom.sys.acq_rel.add.u32 %r0, [%m], 1",
            (Atomic, AcqRel, Scope::Sys),
        ),
        ("st.u8 [%own], 1", (Reduction, Relaxed, Scope::Gpu)),
        (
            "mad.wide.u32 %d0, %t, 1, %m; st.u8 [%d0], 1",
            (Store, Weak, Scope::Cta),
        ),
    ] {
        let Event::Access(access) = events(&format!("{code};"))[0] else {
            panic!("{code}")
        };
        assert_eq!(
            (access.kind, access.order, access.scope),
            expected,
            "{code}"
        );
    }
    assert_eq!(events("membar.gl;")[0], Event::Fence(Sc, Scope::Gpu));
}

#[test]
fn a_release_to_shared_memory_waits_for_earlier_global_stores() {
    let events =
        events(".shared .u32 flag; st.u32 [%own], 1; st.release.cta.shared.u32 [flag], 1;");
    assert_eq!(
        events[1..3],
        [Event::Fence(Order::Release, Scope::Cta), Event::Drain]
    );
}

#[test]
fn a_fault_names_the_thread_and_the_line() {
    for (body, cause) in [
        (
            "setp.eq.u32 %p0, %t, 40; @%p0 trap;",
            "thread 40 of block 0 executes `trap`",
        ),
        (
            "st.u32 [%own+16200], 1;",
            "thread 46 of block 0 writes 4 bytes at offset 16384 of `buffer`, which has 16384",
        ),
        ("ld.u32 %r0, [%m+-4];", "offset -4 of `buffer`"),
        ("ld.u32 %r0, [0];", "address 0x0, which is in no buffer"),
        (
            "ld.u64 %d0, [%own];",
            "thread 1 of block 0 accesses 8 bytes at an address that is not",
        ),
        (
            ".shared .u32 s[2]; st.shared.u32 [s+8], 1;",
            "byte 8 of shared memory, which has 8 bytes",
        ),
        ("ld.local.u32 %r0, [0];", "local memory, which has 0 bytes"),
        (
            "bar.sync 1, 96;",
            "at barrier 1, which only 2 of the 3 warps",
        ),
        ("bar.sync 16;", "names barrier 16"),
        (
            "setp.eq.u32 %p0, %t, 0; @%p0 bar.warp.sync -1; bar.sync 0;",
            "for lanes 0xfffffffe",
        ),
        (
            ".shared .u32 s; L: ld.volatile.shared.u32 %r0, [s]; setp.eq.u32 %p0, %r0, 0; @%p0 bra L;",
            "loops for ever",
        ),
        ("L: bra L;", "loops for ever"),
    ] {
        let error = run_body(body, 64).err().expect(body);
        assert!(
            error.starts_with("test.ptx:2: in `k`, thread") && error.contains(cause),
            "{error}"
        );
    }
}

#[test]
fn a_loop_on_the_clock_is_not_endless() {
    let body =
        "L: mov.u64 %d0, %clock64; setp.lt.u64 %p0, %d0, 20000; @%p0 bra L; st.u64 [%m], %d0;";
    assert!((20000..20100).contains(&run_body(body, 1).unwrap().memory[0]));
}

#[test]
fn inlined_code_counts_as_the_line_that_called_it() {
    let body = ".loc 1 7 1\n.loc 2 90 1, function_name f, inlined_at 1 7 1\n.loc 2 30 1, function_name g, inlined_at 2 90 1\ntrap;";
    let text = kernel(body) + "\n.file 1 \"/home/me/ring.cu\"\n.file 2 \"atomic.h\"";
    let error = run(&text, "k", [1, 1], &[]).err().unwrap();
    assert!(error.starts_with("ring.cu:7 (test.ptx:5)"), "{error}");
}

#[test]
fn endless_recursion_overflows_the_stack() {
    let text = kernel("call f;") + ".func f { call f; }";
    assert!(
        run(&text, "k", [1, 1], &[])
            .err()
            .unwrap()
            .contains("overflows its stack")
    );
}
