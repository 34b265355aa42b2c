//! The FIFO queues of ordered networks, as linked lists of the messages in flight.
//!
//! Order is enforced at the receiver. Each message links to the next of its FIFO, which waits there
//! until the earlier one has been handled. So only each FIFO's last message has to be found. Most
//! FIFOs have one message at a time, and a table of fingerprints tells that without reading any other.

use cohesim_protocols::Fifo;
use wide::u8x16;

use crate::binding::Binding;
use crate::events::packet::{Packet, PacketId, Phase};
use crate::hash::GOLDEN_RATIO;
use crate::storage::pool::Pool;
use crate::storage::table::Table;

/// A receiver, one of the protocol's networks, and a FIFO of that network.
type Key = (u32, usize, Fifo);

/// The slots of a bucket.
const LANES: u32 = 16;
/// The fingerprint of a slot that is free.
const FREE: u8 = 0;
/// Marks a [`Packet::follower`] as the slot of its FIFO, whose last message this is.
const LAST: u32 = 1 << 31;

pub(super) struct Fifos<'a> {
    binding: &'a Binding<'a>,
    /// For each bucket, a byte of the hash of each FIFO in it.
    fingerprints: Table<[u8; LANES as usize]>,
    /// For each slot that is in use, the last message of its FIFO.
    tails: Table<PacketId>,
}

impl<'a> Fifos<'a> {
    pub fn new(binding: &'a Binding<'a>) -> Self {
        Self::with_buckets(binding, 1)
    }

    fn with_buckets(binding: &'a Binding<'a>, buckets: usize) -> Self {
        Self {
            binding,
            fingerprints: Table::new(buckets),
            tails: Table::new(buckets * LANES as usize),
        }
    }

    #[inline(always)]
    fn key(&self, packet: &Packet) -> Key {
        let network = self.binding.events[usize::from(packet.event)].network;
        let fifo = (packet.delivery).and_then(|it| it.fifo(packet.from as usize, packet.line()));
        (
            packet.to,
            network,
            fifo.expect("the network keeps an order"),
        )
    }

    /// The bucket and the fingerprint of a FIFO.
    #[inline(always)]
    fn place(&self, (receiver, network, fifo): Key) -> (u32, u8) {
        let ends = (fifo.sender.unwrap_or(0) as u64) << 32 | u64::from(receiver);
        let mixed =
            (fifo.line.unwrap_or(0) ^ (network as u64) << 40).wrapping_mul(GOLDEN_RATIO) ^ ends;
        let hash = (mixed ^ mixed >> 32).wrapping_mul(GOLDEN_RATIO);
        let bucket = (hash >> 28) as u32 & self.fingerprints.last_index();
        (bucket, ((hash >> 56) as u8).max(FREE + 1))
    }

    #[inline(always)]
    fn lanes_with(&self, bucket: u32, fingerprint: u8) -> u32 {
        let fingerprints = u8x16::from(self.fingerprints[bucket]);
        fingerprints.simd_eq(u8x16::splat(fingerprint)).to_bitmask()
    }

    /// Puts a message of an ordered network at the end of its FIFO.
    #[inline(always)]
    pub fn join(&mut self, id: PacketId, packets: &mut Pool<Packet>) {
        let packet = &mut packets[id];
        let (bucket, fingerprint) = self.place(self.key(packet));
        match [fingerprint, FREE].map(|it| self.lanes_with(bucket, it)) {
            [0, free @ (1..)] => self.begin((id, packet), (bucket, fingerprint), free),
            _ => self.join_slowly(id, packets),
        }
    }

    /// Gives a FIFO that has no slot the first of the `free` lanes of its bucket.
    #[inline(always)]
    fn begin(
        &mut self,
        (id, packet): (PacketId, &mut Packet),
        (bucket, fingerprint): (u32, u8),
        free: u32,
    ) {
        let lane = free.trailing_zeros() % LANES;
        self.fingerprints[bucket][lane as usize] = fingerprint;
        (self.tails[bucket * LANES + lane], packet.follower) = (id, LAST | (bucket * LANES + lane));
    }

    #[inline(never)]
    fn join_slowly(&mut self, id: PacketId, packets: &mut Pool<Packet>) {
        let key = self.key(&packets[id]);
        let (bucket, fingerprint) = self.place(key);
        let mut lanes = self.lanes_with(bucket, fingerprint);
        while lanes != 0 {
            let slot = bucket * LANES + lanes.trailing_zeros();
            if self.key(&packets[self.tails[slot]]) == key {
                packets[std::mem::replace(&mut self.tails[slot], id)].follower = id;
                (packets[id].follower, packets[id].follows) = (LAST | slot, true);
                return;
            }
            lanes &= lanes - 1;
        }
        match self.lanes_with(bucket, FREE) {
            0 => {
                self.double(packets);
                self.join_slowly(id, packets);
            }
            free => self.begin((id, &mut packets[id]), (bucket, fingerprint), free),
        }
    }

    #[cold]
    fn double(&mut self, packets: &mut Pool<Packet>) {
        let doubled = Self::with_buckets(self.binding, 2 * self.fingerprints.items().len());
        let old = std::mem::replace(self, doubled);
        let slots = old
            .fingerprints
            .items()
            .as_flattened()
            .iter()
            .zip(old.tails.items());
        for (_, &tail) in slots.filter(|it| *it.0 != FREE) {
            self.join_slowly(tail, packets);
        }
    }

    /// Takes a handled message out of its FIFO, and gives the next one if that was waiting for it.
    #[inline(always)]
    pub fn leave(&mut self, id: PacketId, packets: &mut Pool<Packet>) -> Option<PacketId> {
        let next = packets[id].follower;
        if next & LAST != 0 {
            self.fingerprints[(next ^ LAST) / LANES][(next % LANES) as usize] = FREE;
            return None;
        }
        packets[next].follows = false;
        (packets[next].phase == Phase::Behind).then_some(next)
    }
}
