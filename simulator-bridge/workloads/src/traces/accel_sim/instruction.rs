//! Parsing one instruction line of an Accel-Sim kernel file.

use std::ops::Range;

use cohesim_protocols::OpKind;

use super::header::Header;
use crate::input::LineError;
use crate::input::tokens::{
    Tokens, decimal, hexadecimal, signed, within_limit, without_hex_prefix,
};
use crate::stream::Emitter;
use crate::traces::recording::{Action, LaneMasks, Opcode, OpcodeClass, Record};

/// The most registers on either side of an instruction.
const OPERAND_LIMIT: u64 = 64;
/// The register `RZ`, which reads as zero and is never written.
const ZERO_REGISTER: u64 = 255;

/// Parses instruction lines, from after any block and warp ids.
pub(super) struct Parser<'h> {
    header: &'h Header,
    /// Whether a load into shared memory has both of its lines, as in raw files.
    paired: bool,
    /// The decimal columns before the PC, once the first line has shown how many there are.
    leading: Option<u8>,
    registers: Vec<u8>,
    /// How many lines have had addresses but an unknown opcode.
    pub unknown: u64,
}

impl<'h> Parser<'h> {
    pub fn new(header: &'h Header, paired: bool) -> Self {
        Self {
            header,
            paired,
            leading: None,
            registers: Vec::new(),
            unknown: 0,
        }
    }

    /// Returns the line's record and lanes, and adds its global addresses to `touched`.
    #[inline]
    pub fn parse(
        &mut self,
        mut tokens: Tokens,
        touched: &mut Emitter,
    ) -> Result<(Record<'_>, LaneMasks), LineError> {
        let leading = *self
            .leading
            .get_or_insert_with(|| count_leading(self.header, &tokens));
        let mask = read_mask(&mut tokens, leading)?;
        self.registers.clear();
        self.read_registers(&mut tokens)?;
        let opcode = tokens.parse("an opcode", Opcode::new)?;
        let class = opcode.class();
        if let (OpcodeClass::Global(_) | OpcodeClass::Generic(_), 1) = (class, self.registers.len())
        {
            self.widen(0..1, opcode);
        }
        let written = self.registers.len();
        let after_first = self.read_registers(&mut tokens)?;
        if let OpcodeClass::Global(kind) | OpcodeClass::Generic(kind) | OpcodeClass::Private(kind) =
            class
            && kind.writes()
        {
            // The address comes first, and then the data, of which a compare-and-swap has two.
            let end = self.registers.len().min(after_first + 2);
            self.widen(after_first..end, opcode);
        }
        let has_addresses = tokens.parse("the bytes per lane", decimal)? != 0;

        let accesses = matches!(
            class,
            OpcodeClass::Global(_) | OpcodeClass::Generic(_) | OpcodeClass::LoadToShared
        );
        if mask != 0 && has_addresses {
            let addresses = Addresses::read(&mut tokens, mask.count_ones() as usize)?;
            let elsewhere = matches!(class, OpcodeClass::Generic(_))
                && !self.header.is_global(addresses.first());
            if accesses && !elsewhere {
                addresses.touch(opcode.width(), touched)?;
            }
            self.unknown += u64::from(class == OpcodeClass::Other);
        } else if mask != 0 && accesses {
            return Err(LineError::damaged(
                "this memory instruction has active lanes but no addresses",
            ));
        }

        let action = match class {
            OpcodeClass::LoadToShared if self.paired => Action::Paired,
            _ if mask == 0 => Action::Compute(1),
            OpcodeClass::Global(kind) | OpcodeClass::Generic(kind) => opcode.action(kind),
            OpcodeClass::LoadToShared => opcode.action(OpKind::Load),
            OpcodeClass::Fence => opcode.action(OpKind::Fence),
            OpcodeClass::EndGroup => Action::EndGroup,
            // The count is the line's immediate, which older tracers leave out.
            OpcodeClass::AwaitLoads => {
                let spared = decimal(tokens.word()).and_then(|it| u8::try_from(it).ok());
                Action::AwaitLoads(spared.unwrap_or(0))
            }
            OpcodeClass::Invalidate => Action::Invalidate,
            OpcodeClass::Barrier => Action::Barrier,
            OpcodeClass::Other | OpcodeClass::Private(_) | OpcodeClass::Exit => Action::Compute(1),
        };
        let lanes = LaneMasks {
            ran: mask,
            exited: if class == OpcodeClass::Exit { mask } else { 0 },
        };
        let record = Record {
            action,
            registers: &self.registers,
            written: written as u8,
        };
        Ok((record, lanes))
    }

    /// Adds the other registers of wide operands, of which the trace names only the first.
    #[inline]
    fn widen(&mut self, operands: Range<usize>, opcode: Opcode) {
        for operand in operands {
            let first = u64::from(self.registers[operand]);
            let rest = first + 1..ZERO_REGISTER.min(first + opcode.width() / 4);
            self.registers.extend(rest.map(|number| number as u8));
        }
    }

    /// Reads a list of operands, and returns where in `registers` its second operand begins.
    #[inline(always)]
    fn read_registers(&mut self, tokens: &mut Tokens) -> Result<usize, LineError> {
        let mut after_first = self.registers.len();
        let count = |word| decimal(word).filter(|&count| count <= OPERAND_LIMIT);
        for operand in 0..tokens.parse("a count of registers", count)? {
            // Uniform and predicate registers never hold a global load's result.
            let number = tokens.parse("a register", |word| match word {
                [b'R', digits @ ..] => Some(decimal(digits).unwrap_or(ZERO_REGISTER)),
                [b'A'..=b'Z', ..] => Some(ZERO_REGISTER),
                _ => None,
            })?;
            if number < ZERO_REGISTER {
                self.registers.push(number as u8);
                after_first += usize::from(operand == 0);
            }
        }
        Ok(after_first)
    }
}

/// Counts the decimal columns before the PC. One option of the tracer adds the SM and the warp slot
/// without saying so in the header.
#[cold]
fn count_leading(header: &Header, tokens: &Tokens) -> u8 {
    let announced = u8::from(header.line_numbers);
    let fits = |&leading: &u8| read_mask(&mut tokens.clone(), leading).is_ok();
    [announced, announced + 2]
        .into_iter()
        .find(fits)
        .unwrap_or(announced)
}

#[inline(always)]
fn read_mask(tokens: &mut Tokens, leading: u8) -> Result<u32, LineError> {
    for _ in 0..leading {
        tokens.parse("a decimal number before the PC", decimal)?;
    }
    tokens.parse("an instruction's PC in hexadecimal", hexadecimal)?;
    let mask = |word: &[u8]| hexadecimal(word).filter(|_| word.len() == 8);
    Ok(tokens.parse("a mask of 8 hexadecimal digits", mask)? as u32)
}

/// The addresses of the active lanes.
#[expect(
    clippy::large_enum_variant,
    reason = "it lives on the stack for one line"
)]
enum Addresses {
    Strided {
        base: u64,
        stride: i64,
        count: usize,
    },
    Listed {
        addresses: [u64; 32],
        count: usize,
    },
}

impl Addresses {
    #[inline]
    fn read(tokens: &mut Tokens, count: usize) -> Result<Self, LineError> {
        let address = |word| without_hex_prefix(word).and(hexadecimal(word));
        let mode = tokens.parse("address mode 0, 1 or 2", |word| {
            decimal(word).filter(|&m| m <= 2)
        })?;
        let base = tokens.parse("an address that starts with 0x", address)?;
        if mode == 1 {
            return Ok(Self::Strided {
                base,
                stride: tokens.parse("a stride", signed)?,
                count,
            });
        }
        let mut addresses = [base; 32];
        for lane in 1..count {
            addresses[lane] = if mode == 0 {
                tokens.parse("an address for each active lane", address)?
            } else {
                let delta = tokens.parse("a delta for each active lane after the first", signed)?;
                addresses[lane - 1].wrapping_add_signed(delta)
            };
        }
        Ok(Self::Listed { addresses, count })
    }

    fn first(&self) -> u64 {
        match self {
            Self::Strided { base, .. } => *base,
            Self::Listed { addresses, .. } => addresses[0],
        }
    }

    #[inline]
    fn touch(&self, width: u64, touched: &mut Emitter) -> Result<(), LineError> {
        match *self {
            Self::Strided {
                base,
                stride,
                count,
            } => {
                let reach = stride.checked_mul(count as i64 - 1);
                let last = reach.and_then(|reach| base.checked_add_signed(reach));
                let last =
                    last.ok_or_else(|| LineError::damaged("the stride leaves the address space"))?;
                within_limit(base.max(last))?;
                touched.strided(base.min(last), width, stride.unsigned_abs(), count as u64);
            }
            Self::Listed {
                ref addresses,
                count,
            } => {
                for &address in &addresses[..count] {
                    touched.span_anywhere(within_limit(address)?, width);
                }
            }
        }
        Ok(())
    }
}
