//! The architectures that a title can name, and the registers of the x86 ones.

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    X86,
    X86_64,
    Ptx,
}

impl Dialect {
    /// The register that `cmpxchg` compares with.
    pub fn accumulator(self) -> &'static str {
        if self == Self::X86 { "EAX" } else { "rax" }
    }
}

/// Each register's 64-bit and 32-bit names.
const REGISTERS: [(&str, &str); 16] = [
    ("rax", "EAX"),
    ("rbx", "EBX"),
    ("rcx", "ECX"),
    ("rdx", "EDX"),
    ("rsi", "ESI"),
    ("rdi", "EDI"),
    ("rbp", "EBP"),
    ("rsp", "ESP"),
    ("r8", "R8D"),
    ("r9", "R9D"),
    ("r10", "R10D"),
    ("r11", "R11D"),
    ("r12", "R12D"),
    ("r13", "R13D"),
    ("r14", "R14D"),
    ("r15", "R15D"),
];

/// The name under which a register is shown, and its width in bytes.
pub(super) fn x86_register(dialect: Dialect, name: &str) -> Option<(&'static str, u8)> {
    REGISTERS.iter().find_map(|&(wide, narrow)| match dialect {
        Dialect::X86 => narrow.eq_ignore_ascii_case(name).then_some((narrow, 4)),
        _ if wide.eq_ignore_ascii_case(name) => Some((wide, 8)),
        _ => narrow.eq_ignore_ascii_case(name).then_some((wide, 4)),
    })
}
