//! What real compilers emit: stored output of nvcc, and random kernels that clang compiles for both
//! the GPU and the host.

use std::fmt::Write;
use std::process::Command;

use cohesim_ptx::Module;
use fastrand::Rng;

use crate::support::run;

/// The PTX is from `nvcc -ptx -arch=sm_80 features.cu`, with CUDA 12.9.
#[test]
fn the_kernels_of_every_feature_pass_their_own_checks() {
    let text = include_str!("../cuda/features.ptx");
    let module = Module::parse(text).unwrap();
    assert_eq!(module.kernel_names().len(), 10);
    for name in module.kernel_names() {
        assert_eq!(
            run(text, name, [4, 64], &[]).map(|it| it.memory[0]),
            Ok(256),
            "{name}"
        );
    }
}

const INTEGERS: [&str; 8] = [
    "signed char",
    "unsigned char",
    "short",
    "unsigned short",
    "int",
    "unsigned",
    "long long",
    "unsigned long long",
];
const VARIABLES: usize = 6;

/// An expression of type `u64` with no undefined behaviour.
fn expression(random: &mut Rng, depth: u32) -> String {
    if depth == 0 {
        return match random.u32(..5) {
            0 => format!("{}ull", random.u64(..) >> random.u32(..64)),
            _ => format!("v[{}]", random.usize(..VARIABLES)),
        };
    }
    let [a, b, c] = [depth - 1, random.u32(..depth), 0].map(|depth| expression(random, depth));
    let (ty, real) = (
        INTEGERS[random.usize(..8)],
        ["float", "double"][random.usize(..2)],
    );
    let kind = random.u32(..12);
    let mut pick = |options: &[&'static str]| options[random.usize(..options.len())];
    let text = match kind {
        0..=2 => format!("({ty})({a} {} {b})", pick(&["+", "-", "*", "&", "|", "^"])),
        3 => format!("({ty})({a}) {} ({ty})(({b} & 63) + 1)", pick(&["/", "%"])),
        // The amount is never constant: clang 16 drops the sign of some such shifts, in a `bfe.u64`.
        4 => format!("({ty})({a}) >> (({b} + v[0]) % (8 * sizeof({ty})))"),
        5 => format!(
            "({ty})({a} << ({b} & 63)) / {}",
            pick(&["1", "3", "7", "-10"])
        ),
        6 => format!(
            "({ty})({a}) {} ({ty})({b}) ? {c} : {b}",
            pick(&["<", "<=", "==", ">"])
        ),
        7 => format!(
            "__builtin_{}({a} | 256)",
            pick(&["popcountll", "clzll", "ctz", "bswap32", "bitreverse64"])
        ),
        8 => format!("__builtin_rotateleft32({a}, {b})"),
        9 => format!(
            "bits(({real})({ty})({a}) {} (({real})(int)({b}) + 0.25f))",
            pick(&["+", "-", "*", "/"])
        ),
        10 => format!(
            "(long long)__builtin_{}(({real})(int)({a}) / 7)",
            pick(&["floor", "ceil", "trunc", "rint", "fabs"])
        ),
        _ => format!("(unsigned __int128)({a}) * ({b}) >> 61"),
    };
    format!("(u64)({text})")
}

fn statement(random: &mut Rng, depth: u32) -> String {
    let (target, value) = (random.usize(..VARIABLES), expression(random, 3));
    let kind = if depth == 0 { 0 } else { random.u32(..5) };
    let mut inner = || statement(random, depth - 1);
    match kind {
        0 => format!("v[{target}] += {value};\n"),
        1 => format!(
            "if ({value} & 4) {{ {} }} else {{ {} }}\n",
            inner(),
            inner()
        ),
        2 => format!(
            "for (int n = {value} & 3; n > 0; n--) {{ {} if (v[{target}] % 5 == 0) break; {} }}\n",
            inner(),
            inner()
        ),
        3 => format!(
            "switch ({value} & 3) {{ case 0: {} case 1: {} break; default: {} }}\n",
            inner(),
            inner(),
            inner()
        ),
        _ => format!("v[{value} % {VARIABLES}] ^= mix(v[{target}], v[0] & 3);\n"),
    }
}

const PRELUDE: &str = "
using u64 = unsigned long long;
#ifdef __CUDA__
#define DEVICE __attribute__((device))
#else
#define DEVICE
#endif
DEVICE static u64 bits(double value) { return __builtin_bit_cast(u64, value); }
DEVICE __attribute__((noinline)) u64 mix(u64 value, int n) { return n ? mix(value * 3, n - 1) ^ mix(value + 1, n - 1) >> 1 : value; }
";

const DRIVERS: &str = r#"
#ifdef __CUDA__
extern "C" __attribute__((global)) void k(u64* out) { int t = __nvvm_read_ptx_sreg_tid_x(); out[t] = compute(t); }
#else
extern "C" int printf(const char*, ...);
int main() { for (int t = 0; t < 64; t++) printf("%llu\n", compute(t)); }
#endif
"#;

fn output(command: &mut Command) -> String {
    let output = command.output().expect("clang++ must be installed");
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs clang++"]
fn random_kernels_compute_what_the_host_does() {
    let folder = tempfile::tempdir().unwrap();
    let (source, host) = (folder.path().join("random.cc"), folder.path().join("host"));
    for seed in 0..24 {
        let mut random = Rng::with_seed(seed);
        let mut text = format!(
            "{PRELUDE} DEVICE u64 compute(u64 t) {{ u64 v[{VARIABLES}]; for (u64& it : v) it = t = (t + 1) * 0x9e3779b97f4a7c15;\n"
        );
        (0..10).for_each(|_| text += &statement(&mut random, 2));
        write!(
            text,
            "for (u64 it : v) t = t * 31 + it; return t; }} {DRIVERS}"
        )
        .unwrap();
        std::fs::write(&source, text).unwrap();
        let clang = |flags: &str| {
            let mut command = Command::new("clang++");
            command
                .args(["-w", "-ffp-contract=off"])
                .args(flags.split(' '))
                .arg(&source);
            command
        };
        output(clang("-O0").arg("-o").arg(&host));
        let expected = Vec::from_iter(
            output(&mut Command::new(&host))
                .lines()
                .map(|it| it.parse::<u64>().unwrap()),
        );
        for level in ["-O0 -g", "-O2"] {
            let flags = format!(
                "-x cuda --cuda-device-only -nocudainc -nocudalib --cuda-gpu-arch=sm_70 -S -o - {level}"
            );
            let memory = run(&output(&mut clang(&flags)), "k", [1, 64], &[])
                .unwrap()
                .memory;
            let found = memory[..128]
                .chunks(2)
                .map(|it| u64::from(it[0]) | u64::from(it[1]) << 32);
            assert_eq!(Vec::from_iter(found), expected, "seed {seed}, {level}");
        }
    }
}
