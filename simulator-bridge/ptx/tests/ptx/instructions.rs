//! Single instructions, at the corners that the PTX ISA defines.

use crate::support::run_body;

/// Each line is instructions that leave a result in `%r0`, and that result.
const WORDS: &str = "
add.sat.s32 %r0, 0x7fffffff, 5 => 7fffffff
sub.sat.s32 %r0, -5, 0x7fffffff => 80000000
mul.hi.s32 %r0, -2, 3 => ffffffff
mul.hi.u32 %r0, -2, 3 => 2
mul.wide.s16 %r0, -2, 3 => fffffffa
mul24.hi.u32 %r0, 0xffffff, 0x1000002 => 1ff
mad24.lo.s32 %r0, 0xffffff, 2, 1 => ffffffff
div.s32 %r0, -7, 2 => fffffffd
rem.s32 %r0, -7, 2 => ffffffff
div.s32 %r0, 0x80000000, -1 => 80000000
div.u32 %r0, 1, 0 => ffffffff
sad.s32 %r0, -3, 4, 1 => 8
min.s32 %r0, -1, 1 => ffffffff
min.u32 %r0, -1, 1 => 1
shl.b32 %r0, 1, 32 => 0
shr.s32 %r0, 0x80000000, 99 => ffffffff
shr.u32 %r0, -1, 31 => 1
shf.r.clamp.b32 %r0, 1, 2, 40 => 2
shf.l.wrap.b32 %r0, 0x80000000, 1, 33 => 3
bfe.s32 %r0, 0xf0, 4, 4 => ffffffff
bfe.u32 %r0, -1, 28, 8 => f
bfe.s32 %r0, 0x80000000, 40, 3 => ffffffff
bfi.b32 %r0, -1, 0, 28, 8 => f0000000
bfind.s32 %r0, -2 => 0
bfind.u32 %r0, 0 => ffffffff
bfind.shiftamt.u32 %r0, 4 => 1d
clz.b32 %r0, 0 => 20
bmsk.wrap.b32 %r0, 1, 2 => 6
szext.wrap.s32 %r0, 0x18, 4 => fffffff8
fns.b32 %r0, 0xaaaaaaaa, 3, -1 => 3
fns.b32 %r0, 0xaaaaaaaa, 2, 2 => 5
lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0x1a => 1a
prmt.b32 %r0, 0x33228011, 0x77665544, 0x9740 => ff774411
prmt.b32.f4e %r0, 0x33221100, 0x77665544, 1 => 44332211
dp2a.hi.s32.u32 %r0, 0xffff0002, 0x03040000, 1 => 6
add.cc.u32 %r1, -1, 1; addc.u32 %r0, 1, 1 => 3
sub.cc.u32 %r1, 0, 1; subc.u32 %r0, 5, 1 => 3
mad.lo.cc.u32 %r1, -1, -1, -1; madc.hi.u32 %r0, -1, -1, 0 => ffffffff
setp.lt.and.s32 %p0|%p1, 2, 1, 1; selp.b32 %r1, 1, 0, %p0; selp.b32 %r0, 2, %r1, %p1 => 2
set.ltu.f32.f32 %r0, 0f7FC00000, 0f00000000 => 3f800000
set.ne.u32.f32 %r0, 0f7FC00000, 0f00000000 => 0
set.gt.u32.f16x2 %r0, 0x3c000000, 0 => ffff0000
slct.b32.f32 %r0, 1, 2, 0f80000000 => 1
mov.b32 {%h0, %h1}, 0x12345678; mov.b32 %r0, {%h1, %h0} => 56781234
cvt.sat.u8.s32 %r0, 300 => ff
cvt.s32.s8 %r0, 0x180 => ffffff80
cvt.rzi.u32.f32 %r0, -1.5 => 0
cvt.rmi.s32.f32 %r0, -1.5 => fffffffe
cvt.rzi.s32.f32 %r0, 1e20 => 7fffffff
cvt.rzi.s32.f32 %r0, 0f7FC00000 => 0
cvt.rz.f32.u32 %r0, -1 => 4f7fffff
cvt.rn.f32.u64 %r0, 0x8000008000000001 => 5f000001
cvt.rz.f32.f64 %r0, 1e300 => 7f7fffff
cvt.rp.f32.f64 %r0, 1e-300 => 1
cvt.rn.f16x2.f32 %r0, 65520.0, 6e-8 => 7c000001
cvt.sat.f32.f32 %r0, 0f7FC00000 => 0
add.f32 %r0, 0f7F800000, 0fFF800000 => 7fffffff
add.rm.f32 %r0, 1.0, -1.0 => 80000000
add.rz.f32 %r0, 1.0, -1e-30 => 3f7fffff
add.ftz.f32 %r0, 0f00000001, 0f00000001 => 0
mul.f32 %r0, 0f00800000, 0.5 => 400000
fma.rn.f32 %r0, 0f3F800001, 0f3F800001, 0fBF800002 => 28800000
fma.rp.f32 %r0, 0f3F800001, 0f3F800001, 0.0 => 3f800003
div.rz.f32 %r0, 1.0, 3.0 => 3eaaaaaa
sqrt.rp.f32 %r0, 2.0 => 3fb504f4
min.f32 %r0, 0f7FC00000, 1.0 => 3f800000
min.f32 %r0, 0.0, -0.0 => 80000000
max.NaN.f32 %r0, 0f7FC00000, 1.0 => 7fffffff
copysign.f32 %r0, -1.0, 2.0 => c0000000
neg.f16x2 %r0, 0x3c00bc00 => bc003c00
testp.subnormal.f32 %p0, 0f00000001; selp.b32 %r0, 1, 0, %p0 => 1
mul.hi.s64 %d0, -2, 3; cvt.u32.u64 %r0, %d0 => ffffffff
add.rp.f64 %d0, 1.0, 1e-300; cvt.u32.u64 %r0, %d0 => 1
mul.rz.f64 %d0, 1e300, 1e300; mov.b64 {_, %r0}, %d0 => 7fefffff
max.s16x2 %r0, 0xffff0002, 0x00010001 => 10002
vabsdiff4.u32.u32.u32.add %r0, 0x0105, 0x0302, 1 => 6
mov.u32 %r0, 017 => f
";

#[test]
fn instructions_give_what_the_isa_defines() {
    for (code, expected) in WORDS.lines().filter_map(|line| line.split_once(" => ")) {
        let found = run_body(&format!("{code}; st.global.u32 [%m], %r0;"), 1);
        let found = found.map(|it| format!("{:x}", it.memory[0]));
        assert_eq!(found.as_deref(), Ok(expected), "{code}");
    }
}

/// `.sat` and the directed roundings take the portable route, and the plain forms the host's.
#[test]
fn rounding_in_software_brackets_the_hosts() {
    let mut random = fastrand::Rng::with_seed(1);
    for opcode in ["add", "mul", "div", "fma"] {
        let third = if opcode == "fma" { ", %r3" } else { "" };
        let results = ["rm", "rn", "rp"].iter().zip(1..).map(|(mode, row)| {
            format!(
                "{opcode}.{mode}.f32 %r0, %r1, %r2{third}; st.u32 [%own+{}], %r0;",
                1024 * (3 + row)
            )
        });
        let body = "ld.u32 %r1, [%own]; ld.u32 %r2, [%own+1024]; ld.u32 %r3, [%own+2048];"
            .to_owned()
            + &String::from_iter(results);
        let input = Vec::from_iter((0..768).map(|_| random.u32(..) & !(1 << 30)));
        let memory = crate::support::run(&crate::support::kernel(&body), "k", [1, 256], &input)
            .unwrap()
            .memory;
        for thread in 0..256 {
            let [down, nearest, up] =
                [4, 5, 6].map(|row| f32::from_bits(memory[256 * row + thread]));
            assert!(
                down == up || down.next_up() == up,
                "{opcode}: {down} and {up}"
            );
            assert!(
                nearest == down || nearest == up,
                "{opcode}: {nearest} outside {down} and {up}"
            );
        }
    }
}

/// The digests are what corners.py printed on an H100.
#[test]
fn instructions_give_what_an_h100_does_on_every_pair_of_corners() {
    let recorded = include_str!("../cuda/corners.txt").lines();
    let wrong = recorded.filter_map(|line| {
        let (form, expected) = line.split_once(" => ").unwrap();
        let text = include_str!("../cuda/corners.ptx").replace("FORM", form);
        let found = crate::support::run(&text, "k", [1, 1024], &[]).map(|it| {
            let values = it.memory[..2048].chunks(2);
            let values = values.map(|it| u64::from(it[0]) | u64::from(it[1]) << 32);
            let mix = |state: u64, value: u64| {
                (state ^ state >> 32 ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15)
            };
            format!("{:016x}", values.fold(0, mix))
        });
        (found.as_deref() != Ok(expected)).then(|| format!("{form}: {found:?}"))
    });
    assert_eq!(Vec::from_iter(wrong), [""; 0]);
}
