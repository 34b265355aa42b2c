//! The ordering rules of networks: which messages share a FIFO, and so suffer head-of-line blocking
//! behind a stalled one.

use serde::Serialize;

use super::value::{ControllerId, Line};

/// The order in which a network delivers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Delivery {
    /// Any order.
    Unordered,
    /// In order for each sender, receiver and line.
    FifoPerLine,
    /// In order for each sender and receiver.
    Fifo,
    /// One queue at each receiver, in the order of sending, whoever sent.
    FifoPerReceiver,
    /// Messages cross the network in any order, and then wait in one queue at their receiver.
    FifoOnArrival,
}

/// One first-in first-out queue of a network at a receiver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fifo {
    /// The sender whose messages it holds, unless it holds everyone's.
    pub sender: Option<ControllerId>,
    /// The line whose messages it holds, if it holds only one line's.
    pub line: Option<Line>,
}

impl Delivery {
    /// The spelling in a `.coh` file.
    pub fn name(self) -> &'static str {
        [
            "unordered",
            "fifo per line",
            "fifo",
            "fifo per receiver",
            "fifo on arrival",
        ][self as usize]
    }

    /// Whether some messages stay in the order of their sending.
    pub fn keeps_order(self) -> bool {
        !matches!(self, Self::Unordered | Self::FifoOnArrival)
    }

    /// The queue that a message joins at its receiver, or `None` if it may pass any other. It joins
    /// when it is sent if the network [keeps order](Self::keeps_order), and otherwise when it arrives.
    pub fn fifo(self, sender: ControllerId, line: Option<Line>) -> Option<Fifo> {
        let (sender, line) = match self {
            Self::Unordered => return None,
            Self::FifoPerLine => (Some(sender), line),
            Self::Fifo => (Some(sender), None),
            Self::FifoPerReceiver | Self::FifoOnArrival => (None, None),
        };
        Some(Fifo { sender, line })
    }
}
