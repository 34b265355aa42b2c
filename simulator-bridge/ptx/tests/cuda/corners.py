"""Records what the first NVIDIA GPU computes for each form of an instruction. It needs CuPy.

    python3 corners.py [FOLDER] > corners.txt

Each line has a form and a digest of its results in corners.ptx. FOLDER gets the results themselves.
"""

import re
import sys
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import cupy

# `<a|b>` stands for each of its choices in turn.
ROUND = "<rn|rz|rm|rp>"
WHOLE = "<rni|rzi|rmi|rpi>"
FLOAT_TESTS = "<eq|ne|lt|ge|equ|neu|leu|gtu|num|nan>"
PATTERNS = f"""
<add|sub|min|max|mul.lo|mul.hi|div|rem>.<s|u>16 %s, %sa, %sb
<add|sub|min|max|mul.lo|mul.hi|div|rem|mul24.lo|mul24.hi>.<s|u>32 %r, %ia, %ib
<add|sub|min|max|mul.lo|mul.hi|div|rem>.<s|u>64 %l, %la, %lb
<add|sub>.sat.s32 %r, %ia, %ib
<min|max>.relu.<s32|s16x2> %r, %ia, %ib
<add|min|max>.<s|u>16x2 %r, %ia, %ib
mul.wide.<s|u>16 %r, %sa, %sb
mad.wide.<s|u>32 %l, %ia, %ib, %lc
<mad.lo|mad.hi|mad24.lo|mad24.hi|sad>.<s|u>32 %r, %ia, %ib, %ic
<mad|mad24>.hi.sat.s32 %r, %ia, %ib, %ic
<mad.lo|mad.hi|sad>.<s|u>64 %l, %la, %lb, %lc
<abs.s16|neg.s16|not.b16|cnot.b16> %s, %sa
<abs.s32|neg.s32|cnot.b32|popc.b32|clz.b32|brev.b32> %r, %ia
<abs.s64|neg.s64|brev.b64> %l, %la
<popc|clz>.b64 %r, %la
bfind<|.shiftamt>.<s|u>32 %r, %ia
bfind<|.shiftamt>.<s|u>64 %r, %la
<shl.b|shr.s|shr.u>16 %s, %sa, %ib
<shl.b|shr.s|shr.u>32 %r, %ia, %ib
<shl.b|shr.s|shr.u>64 %l, %la, %ib
shf.<l|r>.<clamp|wrap>.b32 %r, %ia, %ic, %ib
bfe.<s|u>32 %r, %ic, %ia, %ib
and.b32 %ia, %ia, 255; and.b32 %ib, %ib, 255; bfe.<s|u>64 %l, %lc, %ia, %ib
bfi.b32 %r, %ic, %fc, %ia, %ib
and.b32 %ia, %ia, 255; and.b32 %ib, %ib, 255; bfi.b64 %l, %lc, %dc, %ia, %ib
<bmsk.clamp.b|bmsk.wrap.b|szext.clamp.s|szext.clamp.u|szext.wrap.s|szext.wrap.u>32 %r, %ia, %ib
sub.s32 %c, %c, 16; fns.b32 %r, %ia, %b, %c
lop3.b32 %r, %ia, %ib, %ic, <0x1a|0xe8|0x96>
prmt.b32<|.f4e|.b4e|.rc8|.ecl|.ecr|.rc16> %r, %ia, %fc, %ib
<dp4a|dp2a.lo|dp2a.hi>.<s|u>32.<s|u>32 %r, %ia, %ib, %ic
vabsdiff4.u32.u32.u32<|.add> %r, %ia, %ib, %ic
add.cc.u32 %a, %ia, %ib; addc.cc.u32 %r, %ic, %ia; addc.u32 %r, %r, 0
sub.cc.u64 %at, %la, %lb; subc.cc.u64 %l, %lc, %la; subc.u64 %l, %l, 0
mad.lo.cc.<s|u>32 %a, %ia, %ib, %ic; madc.hi.<s|u>32 %r, %ia, %ib, %ic
setp.<eq|lt|ge>.<s|u>16 %p, %sa, %sb
setp.<ne|le|gt>.<s|u>64 %p, %la, %lb
setp.lt.<and|or|xor>.s32 %q|%p, %ia, %ib, !%q
setp.{FLOAT_TESTS}<|.ftz>.f32 %p, %fa, %fb
setp.{FLOAT_TESTS}.f64 %p, %da, %db
setp.<lt|neu><|.ftz>.f16 %p, %ha, %hb
setp.<lt|neu>.bf16 %p, %ga, %gb
set.<lt|neu>.<u32|f32>.f32 %r, %fa, %fb
set.<lt|neu>.<u32|f16x2>.f16x2 %r, %Ha, %Hb
set.lt.<u16|f16>.f16 %s, %ha, %hb
slct.b32.s32 %r, %ia, %ic, %ib
slct<|.ftz>.b32.f32 %r, %ia, %ic, %fb
<add|sub|mul>.{ROUND}<|.ftz|.sat>.f32 %r, %fa, %fb
fma.{ROUND}<|.ftz|.sat>.f32 %r, %fa, %fb, %fc
div.{ROUND}<|.ftz>.f32 %r, %fa, %fb
<sqrt|rcp>.{ROUND}<|.ftz>.f32 %r, %fa
<min|max><|.ftz><|.NaN><|.xorsign.abs>.f32 %r, %fa, %fb
<abs|neg><|.ftz>.f32 %r, %fa
copysign.f32 %r, %fa, %fb
testp.<finite|infinite|number|notanumber|normal|subnormal>.f32 %p, %fa
<add|sub|mul|div>.{ROUND}.f64 %l, %da, %db
fma.{ROUND}.f64 %l, %da, %db, %dc
<sqrt|rcp>.{ROUND}.f64 %l, %da
<min|max|copysign>.f64 %l, %da, %db
<abs|neg>.f64 %l, %da
testp.<finite|normal|subnormal>.f64 %p, %da
<add|sub|mul><|.ftz|.sat>.f16 %s, %ha, %hb
<add|mul|min|max|min.NaN>.f16x2 %r, %Ha, %Hb
fma.rn<|.ftz|.sat|.relu>.f16x2 %r, %Ha, %Hb, %Hc
<abs|neg><|.ftz>.f16x2 %r, %Ha
<add|sub|mul|min|max>.bf16 %s, %ga, %gb
fma.rn<|.relu>.bf16x2 %r, %Ga, %Gb, %Gc
<abs|neg>.bf16 %s, %ga
cvt<|.sat>.<s8|u8|s16|u16>.<s|u>32 %r, %ia
cvt<|.sat>.<s|u>32.<s|u>64 %r, %la
cvt.<s|u>64.<s8|u8|s16|u16|s32|u32> %l, %ia
cvt.{ROUND}.f32.<s|u>32 %r, %ia
cvt.{ROUND}.f32.<s|u>64 %r, %la
cvt.{ROUND}.f64.<s|u>64 %l, %la
cvt.{ROUND}.<f16|bf16>.<s|u>32 %s, %ia
cvt.{WHOLE}<|.ftz>.<s32|u32|f32>.f32 %r, %fa
cvt.<rni|rzi>.<s8|u8|s16|u16>.f32 %s, %fa
cvt.{WHOLE}.<s|u>64.f32 %l, %fa
cvt.{WHOLE}.<s|u>32.f64 %r, %da
cvt.rzi.<s|u>16.f64 %s, %da
cvt.{WHOLE}.<s64|u64|f64>.f64 %l, %da
cvt.{WHOLE}.<s16|u16|f16>.f16 %s, %ha
cvt.rzi.<s|u>32.f16 %r, %ha
cvt.rzi.<s|u>64.f16 %l, %ha
cvt.rzi.<s|u>32.bf16 %r, %ga
cvt.{ROUND}<|.ftz|.sat>.f32.f64 %r, %da
cvt<|.ftz>.f64.f32 %l, %fa
cvt<.ftz|.sat>.f32.f32 %r, %fa
cvt.{ROUND}.<f16|bf16>.f32 %s, %fa
cvt.{ROUND}.<f16|bf16>.f64 %s, %da
cvt.<rn|rz><|.relu>.<f16x2|bf16x2>.f32 %r, %fa, %fb
cvt.f32.f16 %r, %ha
cvt.f64.f16 %l, %ha
cvt.f32.bf16 %r, %ga
cvt.pack.sat.<s|u>16.s32 %r, %ia, %ib
cvt.pack.sat.<s|u><8|4>.s32.b32 %r, %ia, %ib, %ic
shfl.sync.<up|down|bfly|idx>.b32 %r|%p, %ia, %ic, <0|31|0x181f|0x1000|0x0c05>, -1
vote.sync.<all|any|uni>.pred %p, <|!>%q, -1
vote.sync.ballot.b32 %r, %q, -1
match.any.sync.b32 %r, %ia, -1
match.any.sync.b64 %r, %la, -1
match.all.sync.b32 %r|%p, <%ia|%ib>, -1
add.s32 %ia, %ia, %ib; redux.sync.<add.s|min.s|min.u|max.s|max.u|and.b|or.b|xor.b>32 %r, %ia, -1
"""
# An atomic finds operand a in memory, and its result is what it leaves there.
ATOMICS = [
    ("<add.u|min.s|min.u|max.s|max.u|inc.u|dec.u|and.b|or.b|xor.b|exch.b>32", "%r", "%ia", "%ib"),
    ("cas.b32", "%r", "%ia", "%ib, %ic"),
    ("cas.b16", "%s", "%sa", "%sb, %sc"),
    ("<add.u|min.s|max.u>64", "%l", "%la", "%lb"),
    ("add.f32", "%r", "%fa", "%fb"),
    ("add.f64", "%l", "%da", "%db"),
    ("add.noftz.f16", "%s", "%ha", "%hb"),
    ("add.noftz.f16x2", "%r", "%Ha", "%Hb"),
    ("add.noftz.bf16x2", "%r", "%Ga", "%Gb"),
]


def patterns() -> Iterator[str]:
    yield from PATTERNS.strip().splitlines()
    for space, at in (("global", "[%own]"), ("shared", "[%near]")):
        for operation, result, old, operands in ATOMICS:
            bits = {"%s": 16, "%r": 32, "%l": 64}[result]
            atomic = f"atom.{space}.{operation} {result}, {at}, {operands}"
            yield f"st.{space}.b{bits} {at}, {old}; {atomic}; ld.{space}.b{bits} {result}, {at}"


def expand(pattern: str) -> Iterator[str]:
    parts = re.split(r"<(.*?)>", pattern)
    choices = (part.split("|") if index % 2 else [part] for index, part in enumerate(parts))
    return map("".join, product(*choices))


def results(form: str) -> cupy.ndarray:
    out = cupy.zeros(1024, cupy.uint64)
    with tempfile.NamedTemporaryFile("w", suffix=".ptx") as file:
        file.write(Path(__file__).with_suffix(".ptx").read_text().replace("FORM", form))
        file.flush()
        cupy.RawModule(path=file.name).get_function("k")((1,), (1024,), (out,))
    return out


def digest(values: list[int]) -> int:
    state = 0
    for value in values:
        state = (state ^ state >> 32 ^ value) * 0x9E3779B97F4A7C15 % 2**64
    return state


def main() -> None:
    for number, form in enumerate(form for it in patterns() for form in expand(it)):
        try:
            values = results(form)
        except cupy.cuda.driver.CUDADriverError as error:
            print(f"{form}: {error}", file=sys.stderr)
            continue
        print(f"{form} => {digest(values.tolist()):016x}")
        if len(sys.argv) > 1:
            Path(sys.argv[1], f"{number}.txt").write_text(f"{form}\n{values.tolist()}\n")


if __name__ == "__main__":
    main()
