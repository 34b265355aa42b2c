//! The addresses on an instruction line: those of the active lanes, or of a bulk copy's elements.

use crate::input::LineError;
use crate::input::tokens::{
    Tokens, decimal, hexadecimal, signed, within_limit, without_hex_prefix,
};
use crate::stream::Emitter;

/// A bulk copy fills a part of a block's shared memory, which no GPU has so much of.
const BULK_BYTE_LIMIT: u64 = 1 << 20;
/// The most line requests that one instruction can have.
const REQUEST_LIMIT: usize = u16::MAX as usize;

#[inline(always)]
fn address(word: &[u8]) -> Option<u64> {
    without_hex_prefix(word).and(hexadecimal(word))
}

/// The addresses of the active lanes.
#[expect(
    clippy::large_enum_variant,
    reason = "it lives on the stack for one line"
)]
pub(super) enum Addresses {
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
    pub fn read(tokens: &mut Tokens, count: usize) -> Result<Self, LineError> {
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

    pub fn first(&self) -> u64 {
        match self {
            Self::Strided { base, .. } => *base,
            Self::Listed { addresses, .. } => addresses[0],
        }
    }

    /// Adds to `touched` so many bytes at each address that is global, and the conflicts between
    /// the lanes of an atomic.
    #[inline]
    pub fn touch(
        &self,
        (width, is_atomic): (u64, bool),
        is_global: impl Fn(u64) -> bool,
        touched: &mut Emitter,
    ) -> Result<(), LineError> {
        let mut touch_one = |address| {
            match (is_global(address), is_atomic) {
                (true, true) => _ = touched.atomic_lane(within_limit(address)?, width),
                (true, false) => _ = touched.span_anywhere(within_limit(address)?, width),
                (false, _) => {}
            }
            Ok(())
        };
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
                if is_atomic || !(is_global(base) && is_global(last)) {
                    let lane = |lane: i64| base.wrapping_add_signed(lane * stride);
                    return (0..count as i64).map(lane).try_for_each(touch_one);
                }
                within_limit(base.max(last))?;
                touched.strided(base.min(last), width, stride.unsigned_abs(), count as u64);
                Ok(())
            }
            Self::Listed {
                ref addresses,
                count,
            } => (addresses[..count].iter()).try_for_each(|&address| touch_one(address)),
        }
    }
}

/// Reads the fields of a bulk copy, from its width on, and adds its global bytes to `touched`.
/// Gives the shared address of its mbarrier or 0, and `None` if the tracer left out the bytes.
pub(super) fn read_bulk_copy(
    tokens: &mut Tokens,
    touched: &mut Emitter,
) -> Result<Option<u64>, LineError> {
    let width = tokens.parse("the bytes in an element", decimal)?;
    // Accel-Sim 2.0 goes on with the mbarrier, and its forerunners with the mode. The oldest tracers
    // give no addresses, or in the modes up to 2 those of the instruction's operands.
    let (mbarrier, bytes_outside) = match tokens.clone().word() {
        word if address(word).is_some() => read_bulk_details(tokens).map(|(a, b)| (a, Some(b)))?,
        b"0" | b"1" | b"2" => return Ok(None),
        _ if width == 0 => return Ok(None),
        _ => (0, None),
    };
    let is_listed = tokens.parse("address mode 3 or 4", |word| match word {
        b"3" => Some(true),
        b"4" => Some(false),
        _ => None,
    })?;
    let base = match is_listed {
        true => None,
        false => Some(tokens.parse("an address that starts with 0x", address)?),
    };
    let count = tokens.parse("a count of elements", decimal)?;
    if count.saturating_mul(width.max(1)) > BULK_BYTE_LIMIT {
        return Err(LineError::damaged(format!(
            "a bulk copy of {count} elements of {width} bytes is past the limit of 1 MiB"
        )));
    }

    // The tracer gives no address to an element outside the tensor, and no base to a lone element.
    let outside = bytes_outside.unwrap_or(0) / width.max(1);
    let recorded = count_addresses(tokens.clone(), is_listed, bytes_outside.is_some());
    if base == Some(0) && recorded <= 1 {
        return Ok((count <= outside).then_some(mbarrier));
    }
    // `count` may or may not include the elements outside. Some tracers write one immediate less.
    let slack = u64::from(!is_listed);
    let inside = match bytes_outside {
        None => Some(recorded.min(count)),
        Some(_) => {
            let choices = [count.saturating_sub(outside), count];
            let fits = |found| choices.into_iter().find(|&it| it == found);
            fits(recorded).or(fits(recorded + slack))
        }
    };
    let inside = inside.ok_or_else(|| {
        LineError::damaged(format!(
            "the bulk copy has {recorded} addresses for {count} elements, {outside} of them out of \
             bounds"
        ))
    })?;

    let mut runs = Vec::<(u64, u64)>::new();
    let mut last = None;
    for _ in 0..inside {
        let next = match (base, last) {
            (None, _) => tokens.parse("an address for each element", address)?,
            (Some(base), None) => base,
            (Some(_), Some(last)) => {
                let delta = tokens.parse("a delta for each element after the first", signed)?;
                u64::wrapping_add_signed(last, delta)
            }
        };
        last = Some(within_limit(next)?);
        match runs.last_mut() {
            Some((_, end)) if *end == next => *end += width,
            _ => runs.push((next, next + width)),
        }
    }
    runs.sort_unstable();
    let mut covered = 0;
    for (start, end) in runs {
        let start = start.max(covered);
        covered = covered.max(end);
        touched.span(start, covered - start);
    }
    if touched.requests.len() > REQUEST_LIMIT {
        let cause = format!("a bulk copy is past the limit of {REQUEST_LIMIT} lines");
        return Err(LineError::new(cause, "use a system with longer lines"));
    }
    Ok((width > 0 || inside == 0).then_some(mbarrier))
}

/// Counts the listed addresses, or the base and its deltas. Only the length of the line tells the
/// deltas from the immediates, of which there are two in Accel-Sim 2.0 and otherwise one.
fn count_addresses(mut rest: Tokens, is_listed: bool, has_two_immediates: bool) -> u64 {
    let words = std::iter::repeat_with(|| rest.word());
    if is_listed {
        return words.take_while(|it| address(it).is_some()).count() as u64;
    }
    let numbers = words.take_while(|it| signed(it).is_some()).count() as u64;
    numbers.saturating_sub(has_two_immediates.into())
}

/// Reads the mbarrier, the multicast and the sizes. Gives the first, and the bytes out of bounds.
fn read_bulk_details(tokens: &mut Tokens) -> Result<(u64, u64), LineError> {
    let mbarrier = tokens.parse("the address of an mbarrier", address)?;
    let flag = |word| decimal(word).filter(|&flag| flag <= 1);
    // A multicast reads its bytes once, whatever blocks receive them.
    if tokens.parse("a multicast flag of 0 or 1", flag)? == 1 {
        tokens.parse("a multicast's mask of blocks", hexadecimal)?;
    }
    tokens.parse("a count of bytes", decimal)?;
    let outside = tokens.parse("a count of bytes out of bounds", decimal)?;
    Ok((mbarrier, outside))
}
