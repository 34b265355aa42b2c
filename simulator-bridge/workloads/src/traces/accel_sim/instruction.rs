//! Parsing one instruction line of an Accel-Sim kernel file.

use std::ops::Range;

use cohesim_protocols::{OpKind, Order, Scope};

use super::addresses::{Addresses, read_bulk_copy};
use super::header::Header;
use super::operands::{Operands, cluster_barrier};
use crate::input::LineError;
use crate::input::tokens::{Tokens, decimal, hexadecimal};
use crate::stream::{BarrierRole, Emitter};
use crate::traces::recording::{Action, LaneMasks, Mbarrier, Opcode, OpcodeClass, Record};

/// The most registers on either side of an instruction.
const OPERAND_LIMIT: u64 = 64;
/// The register `RZ`, which reads as zero and is never written.
const ZERO_REGISTER: u64 = 255;
/// The columns of a raw line that give its cluster, its block's place in that, and its rank.
const CLUSTER_COLUMNS: u8 = 7;
/// The columns that give the SM and the warp's slot.
const CORE_COLUMNS: u8 = 2;
/// PTX allows no longer sleep, in nanoseconds.
const LONGEST_SLEEP: u64 = 1_000_000;
/// Takes no time: a line that stands for no instruction.
const NOTHING: Action = Action::Compute(0);

/// Counts of the instructions that replay cannot time in full.
#[derive(Default)]
pub(super) struct Untimed {
    /// Accesses with an unknown opcode, or without their addresses.
    pub accesses: u64,
    /// Waits that may be for another warp at an mbarrier, or for another block of a cluster.
    pub waits: u64,
}

/// Parses instruction lines, from after any block and warp ids.
pub(super) struct Parser<'h> {
    header: &'h Header,
    /// Whether the file is the tracer's own, and not grouped by the post-processor.
    is_raw: bool,
    /// Whether the file says to which cluster each block belongs.
    pub has_clusters: bool,
    /// The decimal columns before the PC, once the first line has shown how many there are.
    leading: Option<u8>,
    /// Whether the last line was dropped as the shared operand of a load into shared memory.
    follows_shared_operand: bool,
    registers: Vec<u8>,
    pub untimed: Untimed,
}

impl<'h> Parser<'h> {
    pub fn new(header: &'h Header, is_raw: bool) -> Self {
        Self {
            header,
            is_raw,
            has_clusters: false,
            leading: None,
            follows_shared_operand: false,
            registers: Vec::new(),
            untimed: Untimed::default(),
        }
    }

    /// Returns the line's record and lanes, and adds its global addresses to `touched`.
    #[inline]
    pub fn parse(
        &mut self,
        mut tokens: Tokens,
        touched: &mut Emitter,
    ) -> Result<(Record<'_>, LaneMasks), LineError> {
        let line = tokens.clone();
        self.registers.clear();
        let mask = match self.leading.map(|it| read_mask(&mut tokens, it)) {
            Some(Ok(mask)) => mask,
            // A marker has none of the optional columns, so it says nothing about them.
            _ if is_marker(line.clone()) => {
                return Ok(self.record(NOTHING, 0, LaneMasks::default()));
            }
            Some(Err(error)) => return Err(error),
            None => {
                let leading = self.count_leading(&line);
                read_mask(&mut tokens, leading)?
            }
        };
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
        let action = self.read_action(opcode, class, mask, tokens, touched)?;
        let lanes = LaneMasks {
            ran: if action == NOTHING { 0 } else { mask },
            exited: if class == OpcodeClass::Exit { mask } else { 0 },
        };
        Ok(self.record(action, written, lanes))
    }

    #[inline(always)]
    fn record(&self, action: Action, written: usize, lanes: LaneMasks) -> (Record<'_>, LaneMasks) {
        let record = Record {
            action,
            registers: &self.registers,
            written: written as u8,
        };
        (record, lanes)
    }

    /// Reads what follows the registers.
    #[inline(always)]
    fn read_action(
        &mut self,
        opcode: Opcode,
        class: OpcodeClass,
        mask: u32,
        mut tokens: Tokens,
        touched: &mut Emitter,
    ) -> Result<Action, LineError> {
        let may_be_global_operand = std::mem::take(&mut self.follows_shared_operand);
        // These three classes may have fields of their own where the others have their addresses.
        let has_own_fields = matches!(
            class,
            OpcodeClass::Bulk(_) | OpcodeClass::Opaque | OpcodeClass::OnChip
        );
        let width = match has_own_fields {
            true => tokens
                .clone()
                .parse("a number after the registers", decimal)?,
            false => tokens.parse("the bytes per lane", decimal)?,
        };
        let addresses = match mask != 0 && width != 0 && !has_own_fields {
            true => Some(Addresses::read(&mut tokens, mask.count_ones() as usize)?),
            false => None,
        };
        let addresses = addresses.as_ref();
        let mbarrier = || Mbarrier::at(addresses.map_or(0, Addresses::first));
        Ok(match class {
            OpcodeClass::LoadToShared => {
                if !may_be_global_operand && self.is_shared_operand(addresses) {
                    self.follows_shared_operand = true;
                    return Ok(NOTHING);
                } else if mask != 0 {
                    self.touch_generic(opcode, addresses, touched)?;
                }
                match self.is_raw {
                    true => opcode.paired_action(),
                    false => opcode.action(OpKind::Load),
                }
            }
            _ if mask == 0 => Action::Compute(1),
            OpcodeClass::Global(kind) => {
                required(addresses)?.touch(
                    (opcode.width(), kind == OpKind::Atomic),
                    |_| true,
                    touched,
                )?;
                opcode.action(kind)
            }
            OpcodeClass::Generic(kind) => {
                self.touch_generic(opcode, addresses, touched)?;
                opcode.action(kind)
            }
            // The copy engine works on the L2, as a strong access at the GPU's scope does.
            OpcodeClass::Bulk(kind) => match read_bulk_copy(&mut tokens, touched)? {
                Some(mbarrier) if kind == OpKind::Load && !opcode.is_prefetch() => {
                    Action::BulkLoad(Mbarrier::at(mbarrier))
                }
                Some(_) => Action::Operation(kind, Order::Relaxed, Scope::Gpu),
                None => self.unknown_access(),
            },
            OpcodeClass::Opaque => self.unknown_access(),
            OpcodeClass::Other if addresses.is_some() => self.unknown_access(),
            OpcodeClass::Fence => opcode.action(OpKind::Fence),
            OpcodeClass::EndGroup => Action::EndGroup,
            OpcodeClass::AwaitLoads => {
                let spared = Operands::read(tokens).immediates[0];
                Action::AwaitLoads(spared.try_into().unwrap_or(0))
            }
            OpcodeClass::AttachLoads => Action::AttachLoads(mbarrier()),
            OpcodeClass::AwaitMbarrier => {
                self.untimed.waits += u64::from(self.header.warps > 1);
                Action::AwaitMbarrier(mbarrier())
            }
            OpcodeClass::Invalidate => Action::Invalidate,
            OpcodeClass::Barrier(role) => {
                Action::Barrier(Operands::read(tokens).barrier(role, self.header.warps))
            }
            OpcodeClass::ClusterBarrier(role) => {
                self.untimed.waits +=
                    u64::from(role == BarrierRole::Wait && self.header.blocks > 1);
                Action::Barrier(cluster_barrier(role))
            }
            OpcodeClass::Sleep => match Operands::read(tokens).immediates[0] {
                0 => Action::Compute(1),
                nanoseconds => Action::Sleep(nanoseconds.min(LONGEST_SLEEP) as u32),
            },
            OpcodeClass::Marker => NOTHING,
            OpcodeClass::Other
            | OpcodeClass::Private(_)
            | OpcodeClass::OnChip
            | OpcodeClass::Exit => Action::Compute(1),
        })
    }

    fn unknown_access(&mut self) -> Action {
        self.untimed.accesses += 1;
        Action::Compute(1)
    }

    #[inline]
    fn touch_generic(
        &self,
        opcode: Opcode,
        addresses: Option<&Addresses>,
        touched: &mut Emitter,
    ) -> Result<(), LineError> {
        let is_global = |address| self.header.is_global(address, self.has_clusters);
        let is_atomic = opcode.class() == OpcodeClass::Generic(OpKind::Atomic);
        required(addresses)?.touch((opcode.width(), is_atomic), is_global, touched)
    }

    /// Whether a grouped file has here the first of the two lines of a load into shared memory.
    ///
    /// The post-processor drops that line, unless columns before the PC keep it from finding the
    /// opcode. Under a few masks it finds the opcode even then, so the address must tell.
    fn is_shared_operand(&self, addresses: Option<&Addresses>) -> bool {
        let is_shared = |it: u64| it >> 32 == 0 || !self.header.is_global(it, self.has_clusters);
        !self.is_raw && self.leading > Some(0) && addresses.is_none_or(|it| is_shared(it.first()))
    }

    /// Counts the decimal columns before the PC. The header announces only the line number.
    #[cold]
    fn count_leading(&mut self, tokens: &Tokens) -> u8 {
        let announced = u8::from(self.header.line_numbers);
        let fits = |extra: &u8| read_mask(&mut tokens.clone(), announced + extra).is_ok();
        let both = CLUSTER_COLUMNS + CORE_COLUMNS;
        let mut choices = [0, CORE_COLUMNS, CLUSTER_COLUMNS, both].into_iter();
        let extra = choices.find(fits).unwrap_or(0);
        self.has_clusters |= extra >= CLUSTER_COLUMNS;
        *self.leading.insert(announced + extra)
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

#[inline(always)]
fn required(addresses: Option<&Addresses>) -> Result<&Addresses, LineError> {
    let cause = "this memory instruction has active lanes but no addresses";
    addresses.ok_or_else(|| LineError::unknown(cause))
}

#[cold]
fn is_marker(mut tokens: Tokens) -> bool {
    let mut words = std::iter::repeat_with(|| tokens.word()).take_while(|it| !it.is_empty());
    (words.find_map(Opcode::new)).is_some_and(|it| it.class() == OpcodeClass::Marker)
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
