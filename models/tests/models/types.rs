//! Widths and signs, in instructions, declarations and claims.

use cohesim_models::{Model, Test, Verdict};

use crate::dialects::after;
use crate::{ptx, states, verdict};

#[test]
fn ptx_arithmetic_has_the_width_and_sign_of_its_type() {
    for (code, expected) in [
        ("add.u32 r0, 0xffffffff, 1", "0"),
        ("add.s32 r0, 0x7fffffff, 1", "-2147483648"),
        ("add r0, 0xffffffff, 1", "4294967296"),
        ("sub.u32 r0, 0, 1U", "4294967295"),
        ("sub.u64 r0, 0, 1", "18446744073709551615"),
        ("add.u16 r0, 0xffff, 0b11", "2"),
        ("min.u32 r0, -1, 5", "5"),
        ("min.s32 r0, 0xffffffff, 5", "-1"),
        ("max.u64 r0, -2, 5", "18446744073709551614"),
        ("shr.u32 r0, -8, 1", "2147483644"),
        ("shr.b32 r0, -8, 32", "0"),
        ("shr.s32 r0, -8, 99", "-1"),
        ("shl.b32 r0, 3, 31", "2147483648"),
        ("shl.b64 r0, 1, 64", "0"),
        ("div r0, -7, 2", "-3"),
        ("div.u32 r0, -7, 2", "2147483644"),
        ("div.s32 r0, 0x80000000, -1", "-2147483648"),
        ("div.u32 r0, 7, 0", "4294967295"),
        ("rem.s32 r0, -7, 2", "-1"),
        ("mul.lo.u32 r0, 0x10000, 0x10001", "65536"),
        ("mul.hi.u64 r0, -1, -1", "18446744073709551614"),
        ("mul.hi.s32 r0, -1, 2", "-1"),
        ("mul.wide.u32 r0, -1, 2", "8589934590"),
        ("mad.wide.s32 r0, 0xffffffff, 2, 1", "-1"),
        ("mad.lo.s32 r0, 2, 3, 4", "10"),
        ("not.b32 r0, 0", "4294967295"),
        ("neg.s32 r1, 5; abs.s32 r0, r1", "5"),
        ("mov.u32 r1, -1; cvt.s64.s32 r0, r1", "-1"),
        ("mov.s32 r1, -1; cvt.u64.u32 r0, r1", "4294967295"),
        ("blt.u32 -1, 5, L; mov r0, 1; L:", "1"),
    ] {
        assert_eq!(
            after("PTX", "", code, "0:r0"),
            format!("0:r0={expected};"),
            "{code}"
        );
    }
}

#[test]
fn accesses_have_the_width_and_sign_of_their_type() {
    for (initial, code, register, location) in [
        ("x=-1", "atom.min.u64 r0, x, 5", "18446744073709551615", "5"),
        ("x=-1", "atom.min.s32 r0, x, 5", "-1", "-1"),
        ("x=0xffffffff", "atom.add.u32 r0, x, 1", "4294967295", "0"),
        ("x=0xffffffff", "atom.cas.s32 r0, x, -1, 3", "-1", "3"),
        ("x=-1", "atom.inc.u32 r0, x, 0xffffffff", "4294967295", "0"),
        ("", "st.s32 x, -1; ld.u32 r0, x", "4294967295", "-1"),
        ("", "st.u32 x, 0x100000002; ld.weak r0, x", "2", "2"),
        ("x=0x100000002", "ld.u32 r0, x", "2", "4294967298"),
        ("int x", "st.u32 x, -1; ld.s32 r0, x", "-1", "-1"),
        ("unsigned char x=255", "atom.add r0, x, 2", "255", "1"),
        (
            ".global .u32 x = 0",
            "atom.sub r0, [x+0], 1",
            "0",
            "4294967295",
        ),
    ] {
        let expected = format!("0:r0={register}; [x]={location};");
        assert_eq!(after("PTX", initial, code, "0:r0; x"), expected, "{code}");
    }
}

#[test]
fn a_location_has_one_width() {
    for program in [
        "{ } P0 | P1; st.u32 x, 1 | ld.u64 r0, x;",
        "{ x=0x100000000 } P0; st.u32 x, 1;",
        "{ int64_t x=-1 } P0; st.u32 x, 1;",
        "\nmacro put\nst.u16 x, 1\nend\n{ } P0 | P1; put | ld.u32 r0, x;",
    ] {
        let error = Test::parse(&format!("PTX T {program}")).unwrap_err();
        assert!(
            error.to_string().contains("unsupported mixed-size"),
            "{error}"
        );
    }
}

#[test]
fn a_claim_compares_the_bits_of_its_variable() {
    let threads = [
        "st.u32 x, -1; mov.u64 r1, -1",
        "st.s32 x, -1; mov.s32 r0, -1; mov.u32 r1, -1",
    ];
    for (claim, expected) in [
        ("x=-1", Verdict::Holds),
        ("x=0xffffffff", Verdict::Holds),
        ("x=0x1ffffffff", Verdict::Fails),
        ("1:r0=1:r1", Verdict::Holds),
        ("0:r1=1:r1", Verdict::Fails),
        ("0:r1>5", Verdict::Holds),
    ] {
        let test = ptx(&threads, &format!("forall {claim}"));
        assert_eq!(verdict(Model::Ptx, &test), expected, "{claim}");
    }
    for (shown, expected) in [("x", "[x]=-1;"), ("x uint32_t", "[x]=4294967295;")] {
        let test = ptx(&threads, &format!("locations [{shown}]"));
        assert_eq!(states(Model::Ptx, &test), [expected]);
    }
}

#[test]
fn x86_wraps_at_the_width_of_its_operands() {
    for (code, expected) in [
        ("MOV EAX,0x7fffffff; INC EAX", "-2147483648"),
        ("MOV EAX,0xffffffff; ADD EAX,2", "1"),
        ("MOV EAX,1; SHL EAX,33", "2"),
        ("MOV EBX,0xffffffff; INC EBX; JE L; MOV EAX,1; L:", "0"),
        ("MOV EBX,0x7fffffff; ADD EBX,EBX; JL L; MOV EAX,1; L:", "1"),
        ("MOV EBX,0x7fffffff; ADD EBX,EBX; JS L; MOV EAX,1; L:", "0"),
        ("MOV EBX,0x80000000; CMP EBX,1; JL L; MOV EAX,1; L:", "0"),
        ("MOV EBX,0x80000000; CMP EBX,1; JS L; MOV EAX,1; L:", "1"),
    ] {
        assert_eq!(
            after("X86", "", code, "0:EAX"),
            format!("0:EAX={expected};"),
            "{code}"
        );
    }
    for (initial, code, expected) in [
        ("", "movl $-1,%eax", "0:rax=-1; [x]=0;"),
        (
            "uint64_t 0:rax",
            "movl $-1,%eax",
            "0:rax=4294967295; [x]=0;",
        ),
        (
            "x=-1",
            "movl (x),%eax; incq %rax",
            "0:rax=4294967296; [x]=-1;",
        ),
        ("uint64_t x", "decl (x)", "0:rax=0; [x]=4294967295;"),
    ] {
        assert_eq!(
            after("X86_64", initial, code, "0:rax; x"),
            expected,
            "{code}"
        );
    }
}
