//! The input buffers of switches, with credit-based flow control.
//!
//! A packet takes a link only once the switch at its end has room for it, and keeps that room until
//! it takes its next link. So a congested output fills the buffers behind it, and then holds up
//! packets for other outputs too. Each virtual network has its own buffers. So has each hop of a
//! route, which keeps rings and meshes free of deadlock: a packet waits only for a later hop's.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use crate::events::Wakeup;
use crate::events::calendar::Calendar;
use crate::events::packet::PacketId;

/// The most departures that are left uncounted, however large a buffer is.
const MOST_RECENT: usize = 64;

/// The room of one virtual channel at one input of a switch. A packet that need not wait touches only its first 64 bytes.
#[derive(Default)]
#[repr(C, align(64))]
pub(super) struct Buffer {
    /// The hop of the buffer that a packet enters from this one. From none, it enters hop 0.
    pub next_hop: u16,
    /// Whether the first packet that waits has no wakeup, since no departure was known.
    is_head_asleep: bool,
    /// The bytes that are in the buffer or on their way to it, and those of the listed departures.
    used: u32,
    /// The cycle in which each packet that has been given its next link leaves, with its bytes.
    /// These are looked at only when the buffer seems full, and most have passed by then.
    recent_departures: Vec<(u64, u16)>,
    /// The packets that wait for room, oldest first.
    waiting: VecDeque<PacketId>,
    /// The departures that had not passed when they were looked at.
    departures: BinaryHeap<Reverse<(u64, u16)>>,
}

impl Buffer {
    /// Gives a packet room among `window` bytes, for its transfer in cycle `start`. Otherwise queues
    /// it and gives `false`; it will be woken to ask again.
    #[inline(always)]
    pub fn reserve(
        &mut self,
        (id, bytes): (PacketId, u16),
        (window, start): (u32, u64),
        calendar: &mut Calendar<Wakeup>,
    ) -> bool {
        let enters = self.waiting.is_empty() && self.used + u32::from(bytes) <= window
            || self.take_turn((id, bytes), (window, start), calendar);
        self.used += u32::from(enters) * u32::from(bytes);
        enters
    }

    /// Frees the room of the packets that have left by cycle `start`.
    #[cold]
    fn count_departures(&mut self, start: u64) {
        while let Some((time, bytes)) = self.recent_departures.pop() {
            match time <= start {
                true => self.used -= u32::from(bytes),
                false => self.departures.push(Reverse((time, bytes))),
            }
        }
        while let Some(&Reverse((time, bytes))) = self.departures.peek()
            && time <= start
        {
            self.departures.pop();
            self.used -= u32::from(bytes);
        }
    }

    #[cold]
    fn take_turn(
        &mut self,
        (id, bytes): (PacketId, u16),
        (window, start): (u32, u64),
        calendar: &mut Calendar<Wakeup>,
    ) -> bool {
        self.count_departures(start);
        let fits = self.used == 0 || self.used + u32::from(bytes) <= window;
        if fits && self.waiting.is_empty() {
            return true;
        }
        if self.waiting.front() != Some(&id) {
            self.waiting.push_back(id);
            if self.waiting.len() > 1 {
                return false;
            }
        }
        if fits {
            self.waiting.pop_front();
            if let Some(&next) = self.waiting.front() {
                calendar.schedule(calendar.now(), Wakeup::Packet(next));
            }
        } else if let Some(&Reverse((time, _))) = self.departures.peek() {
            calendar.schedule(time, Wakeup::Packet(id));
        } else {
            self.is_head_asleep = true;
        }
        fits
    }

    /// Notes that a packet of `bytes` leaves the buffer in cycle `time`.
    #[inline(always)]
    pub fn release(&mut self, bytes: u16, time: u64, calendar: &mut Calendar<Wakeup>) {
        match time <= calendar.now() {
            true => self.used -= u32::from(bytes),
            false => self.recent_departures.push((time, bytes)),
        }
        if self.recent_departures.len() == MOST_RECENT {
            self.count_departures(calendar.now());
        }
        if self.is_head_asleep {
            self.wake_head(time, calendar);
        }
    }

    #[cold]
    fn wake_head(&mut self, time: u64, calendar: &mut Calendar<Wakeup>) {
        self.is_head_asleep = false;
        if let Some(&head) = self.waiting.front() {
            calendar.schedule(time, Wakeup::Packet(head));
        }
    }
}
