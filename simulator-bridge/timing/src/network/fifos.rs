//! The FIFO queues of ordered networks, as linked lists of the messages in flight.
//!
//! Order is enforced at the receiver. Each message links to the next of its FIFO, which waits there
//! until the earlier one has been handled. So only each FIFO's last message has to be found. Most
//! FIFOs have one message at a time, and a direct-mapped table finds that without comparing keys.

use cohesim_protocols::Fifo;
use foldhash::HashMap;

use crate::binding::Binding;
use crate::events::packet::{Packet, PacketId, Phase};
use crate::hash::GOLDEN_RATIO;
use crate::storage::huge_pages::{self, HugeVec};
use crate::storage::pool::Pool;

/// A receiver, one of the protocol's networks, and a FIFO of that network.
type Key = (u32, usize, Fifo);

/// The table has about this many slots for each controller.
const SLOTS_PER_CONTROLLER: usize = 64;

#[derive(Clone, Copy, Default, PartialEq)]
struct Slot {
    /// The last message of a FIFO, or 0.
    tail: PacketId,
    /// How many other FIFOs map to this slot, and are in the overflow table.
    overflowed: u32,
}

pub(super) struct Fifos<'a> {
    binding: &'a Binding<'a>,
    slots: HugeVec<Slot>,
    /// The shift that turns a hash into the index of a slot.
    shift: u32,
    overflow: HashMap<Key, PacketId>,
}

impl<'a> Fifos<'a> {
    pub fn new(binding: &'a Binding<'a>) -> Self {
        let slots = (binding.controllers.len() * SLOTS_PER_CONTROLLER).next_power_of_two();
        Self {
            binding,
            slots: huge_pages::collect(std::iter::repeat_n(Slot::default(), slots)),
            shift: u64::BITS - slots.ilog2(),
            overflow: HashMap::default(),
        }
    }

    #[inline(always)]
    fn fifo(packet: &Packet) -> Option<Fifo> {
        packet.delivery?.fifo(packet.from as usize, packet.line())
    }

    fn key(&self, packet: &Packet) -> Key {
        let network = self.binding.events[usize::from(packet.event)].network;
        (
            packet.to,
            network,
            Self::fifo(packet).expect("the network keeps an order"),
        )
    }

    #[inline(always)]
    fn slot_of(&self, packet: &Packet) -> usize {
        let mix = |fifo: Fifo| fifo.line.unwrap_or(0) ^ (fifo.sender.unwrap_or(0) as u64) << 40;
        let key = Self::fifo(packet).map_or(0, mix) ^ u64::from(packet.to) << 28;
        (key.wrapping_mul(GOLDEN_RATIO) >> self.shift) as usize
    }

    /// Puts a message of an ordered network at the end of its FIFO.
    #[inline(always)]
    pub fn join(&mut self, id: PacketId, packets: &mut Pool<Packet>) {
        let index = self.slot_of(&packets[id]);
        match &mut self.slots[index] {
            slot if *slot == Slot::default() => slot.tail = id,
            _ => self.join_used_slot(index, id, packets),
        }
    }

    #[inline(never)]
    fn join_used_slot(&mut self, index: usize, id: PacketId, packets: &mut Pool<Packet>) {
        let (key, tail) = (self.key(&packets[id]), self.slots[index].tail);
        let earlier = match tail != 0 && self.key(&packets[tail]) == key {
            true => Some(std::mem::replace(&mut self.slots[index].tail, id)),
            false => self.overflow.insert(key, id),
        };
        match earlier {
            Some(earlier) => (packets[earlier].follower, packets[id].follows) = (id, true),
            None => self.slots[index].overflowed += 1,
        }
    }

    /// Takes a handled message out of its FIFO, and gives the next one if that was waiting for it.
    #[inline(never)]
    pub fn leave(&mut self, id: PacketId, packets: &mut Pool<Packet>) -> Option<PacketId> {
        let packet = &packets[id];
        if let next @ 1.. = packet.follower {
            packets[next].follows = false;
            return (packets[next].phase == Phase::Behind).then_some(next);
        }
        let index = self.slot_of(packet);
        match &mut self.slots[index] {
            slot if slot.tail == id => slot.tail = 0,
            _ => self.leave_overflow(index, packet),
        }
        None
    }

    #[cold]
    fn leave_overflow(&mut self, index: usize, packet: &Packet) {
        self.slots[index].overflowed -= 1;
        self.overflow.remove(&self.key(packet));
    }
}
