//! The order witness and the kernel-boundary rule.
//!
//! Data is opaque, so two values are enough. The search guesses one store to one watched word:
//! stores performed before it write 0, and it and all later ones write 1. Any load that sees a
//! wrong version is wrong about some such store, and every store is guessed in some run.

use cohesim_protocols::Word;

use crate::model::fabric::{Stop, Times, line_name};
use crate::report::{Failure, Kind};

/// The memory order that accesses are held to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The order in which they are performed.
    Physical,
    /// The order of their `at` times, with ties in physical order.
    Logical,
    /// Causality, which [`knowledge`](super::knowledge) watches. Here only atomics are checked.
    Causal,
    /// Causality with no total order of writes. The guessed store is the only one to write 2, and
    /// nothing is checked here.
    Partial,
    /// None, apart from kernel boundaries.
    Unchecked,
}

impl Order {
    /// The value of a write before the guessed store, which writes 1 more.
    pub fn least_value(self) -> u8 {
        u8::from(self == Self::Partial)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Witness {
    /// The guessed store is yet to come. Under a logical order, each watched line's latest access.
    Before(Vec<Word>),
    After {
        line: u8,
        /// The guessed store's logical time.
        at: Word,
        /// No load may return 0 any more.
        sealed: bool,
    },
}

/// An access to the watched word of a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub line: u8,
    pub read: Option<u8>,
    pub wrote: Option<u8>,
    pub is_by_core: bool,
    pub at: Word,
}

impl Witness {
    pub fn new(order: Order, watched_lines: usize) -> Self {
        Self::Before(vec![
            0;
            if order == Order::Logical {
                watched_lines
            } else {
                0
            }
        ])
    }

    /// Drops a run in which writing `value` to `line` contradicts the guess.
    fn admits(&self, line: u8, value: u8) -> Result<(), Stop> {
        match *self {
            Self::After { line: guessed, .. } if (guessed == line) != (value == 1) => {
                Err(Stop::Pruned)
            }
            _ => Ok(()),
        }
    }

    /// A write is issued with its value settled. Under a partial order, only one may be the guessed store.
    pub fn intend(&mut self, line: u8, value: u8, order: Order) -> Result<(), Stop> {
        match (order, &*self, value) {
            (Order::Partial, _, 0) => {}
            (Order::Partial, Self::After { .. }, _) => return Err(Stop::Pruned),
            (Order::Partial, Self::Before(_), _) => {
                *self = Self::After {
                    line,
                    at: 0,
                    sealed: false,
                }
            }
            _ => self.admits(line, value)?,
        }
        Ok(())
    }

    pub fn access(
        &mut self,
        access: Access,
        order: Order,
        times: &mut dyn Times,
    ) -> Result<(), Stop> {
        let Access {
            line,
            read,
            wrote,
            is_by_core,
            at,
        } = access;
        if order == Order::Partial {
            return Ok(());
        }
        wrote.map_or(Ok(()), |value| self.admits(line, value))?;
        if let Some(value) = read {
            // An atomic reads the write just before its own, whatever a load may do.
            // A core reads no write before it is performed, since another core could then miss it.
            let is_physical =
                order == Order::Causal && (wrote.is_some() || is_by_core && value == 1);
            self.check_read(
                line,
                value,
                at,
                if is_physical { Order::Physical } else { order },
                times,
            )
            .map_err(Stop::Failed)?;
        }
        let Self::Before(latest) = self else {
            return Ok(());
        };
        if let Some(latest) = latest.get_mut(usize::from(line)) {
            if wrote != Some(1) {
                *latest = times.max(*latest, at);
            } else if !times.not_after(*latest, at) {
                let line = line_name(line.into());
                let message = format!(
                    "{line} is overwritten at time {at}, but its old value was already in use at time {latest}"
                );
                return Err(Stop::Failed(Failure::new(Kind::Consistency, message)));
            }
        }
        if wrote == Some(1) {
            *self = Self::After {
                line,
                at,
                sealed: order == Order::Physical,
            };
        }
        Ok(())
    }

    fn check_read(
        &self,
        line: u8,
        value: u8,
        at: Word,
        order: Order,
        times: &mut dyn Times,
    ) -> Result<(), Failure> {
        let guessed = match *self {
            Self::After {
                line: guessed,
                at,
                sealed,
            } if guessed == line => Some((at, sealed)),
            _ => None,
        };
        let (kind, why) = match (value, guessed, order) {
            (0, Some(_), Order::Physical) => (
                Kind::Consistency,
                "after a write of 1 was performed".to_owned(),
            ),
            (0, Some((_, true)), _) => (
                Kind::Launch,
                "although an earlier kernel wrote 1".to_owned(),
            ),
            (0, Some((written, _)), Order::Logical) if times.not_after(written, at) => (
                Kind::Consistency,
                format!("at time {at}, but 1 was written at time {written}"),
            ),
            (1, Some((written, _)), Order::Logical) if !times.not_after(written, at) => (
                Kind::Consistency,
                format!("at time {at}, but that was only written at time {written}"),
            ),
            (1, None, Order::Physical | Order::Logical) => (
                Kind::Consistency,
                "before that write is performed".to_owned(),
            ),
            _ => return Ok(()),
        };
        Err(Failure::new(
            kind,
            format!("{} is read as {value} {why}", line_name(line.into())),
        ))
    }

    pub fn launch(&mut self) {
        if let Self::After { sealed, .. } = self {
            *sealed = true;
        }
    }
}
