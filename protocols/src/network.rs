//! The rules of networks: which messages stay in order, and so which a stalled one holds up.

use crate::step::Line;
use crate::topology::ControllerId;

/// The order in which a network delivers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Delivery {
    /// Any order.
    Unordered,
    /// In order for each sender, receiver and line.
    FifoPerLine,
    /// In order for each sender and receiver.
    Fifo,
    /// One queue at each receiver, in the order of sending, whoever sent.
    FifoPerReceiver,
}

/// One first-in first-out queue of a network at a receiver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lane {
    /// The sender whose messages it holds, unless it holds everyone's.
    pub sender: Option<ControllerId>,
    /// The line whose messages it holds, if it holds only one line's.
    pub line: Option<Line>,
}

impl Delivery {
    /// The spelling in a `.coh` file.
    pub fn name(self) -> &'static str {
        ["unordered", "fifo per line", "fifo", "fifo per receiver"][self as usize]
    }

    /// The queue that a message joins at its receiver, or `None` if it may pass any other.
    pub fn lane(self, sender: ControllerId, line: Option<Line>) -> Option<Lane> {
        match self {
            Self::Unordered => None,
            Self::FifoPerLine => Some(Lane {
                sender: Some(sender),
                line,
            }),
            Self::Fifo => Some(Lane {
                sender: Some(sender),
                line: None,
            }),
            Self::FifoPerReceiver => Some(Lane {
                sender: None,
                line: None,
            }),
        }
    }
}
