//! A request's stages at a bank of the memory-side L2: the port, the lookup, the refill and the answer.

use super::Memory;
use super::l2_bank::{Outcome, Writeback};
use super::request::Request;
use crate::binding::address::{owned_by, owner};
use crate::events::packet::{Consumer, MemoryStage, PacketId, Phase};
use crate::events::{Context, Wakeup};
use crate::network::Network;
use crate::stats::breakdown::{Breakdown, Cause};
use crate::storage::cache_array::Location;

impl Memory<'_> {
    /// Takes a request through the port of the L2 bank that it has reached, or refills that bank.
    #[inline(never)]
    pub fn enter_bank(&mut self, id: PacketId, network: &mut Network, context: &mut Context) {
        let (now, packet) = (context.now(), &mut context.packets[id]);
        let bank = self.bank_at(packet.at);
        if packet.consumer == Consumer::Memory(MemoryStage::Refill) {
            return self.refill(bank, id, network, context);
        } else if packet.phase == Phase::Arrived {
            let granted = self.banks[bank].request_port(now);
            if granted != now {
                packet.phase = Phase::Granted;
                packet.breakdown.charge_until(Cause::L2, granted);
                return context.calendar.schedule(granted, Wakeup::Bank(id));
            }
        }
        match packet.consumer == Consumer::Controller {
            true => self.look_up_lent(bank, id, network, context),
            false => self.look_up(bank, id, network, context),
        }
    }

    /// Looks up the read for which a message [stands in](Self::lend).
    #[inline(always)]
    fn look_up_lent(
        &mut self,
        bank: usize,
        message: PacketId,
        network: &mut Network,
        context: &mut Context,
    ) {
        let packet = &mut context.packets[message];
        let (line, Breakdown { op, cu, .. }) = (packet.line, packet.breakdown);
        let request = Request {
            line,
            wanted: std::mem::take(&mut packet.buffer),
            source: owner(line),
            near: owner(line),
            ..Request::default()
        };
        packet.phase = Phase::Travelling;
        let location = self.banks[bank].lines().find(line);
        if self.banks[bank].read_at_once(location, &request) {
            context.return_credit(op, cu);
            return network.dispatch(message, context);
        }
        let (breakdown, node, controller) = (packet.breakdown, packet.at, packet.from);
        let id = context.packets.allocate();
        let packet = &mut context.packets[id];
        packet.reset(0, line, &breakdown, &request.pack());
        (packet.from, packet.to, packet.at, packet.next) = (node, controller, node, message);
        self.look_up_at((bank, id), location, network, context);
    }

    #[inline(never)]
    fn look_up(&mut self, bank: usize, id: PacketId, network: &mut Network, context: &mut Context) {
        let location = self.banks[bank].lines().find(context.packets[id].line);
        self.look_up_at((bank, id), location, network, context);
    }

    #[inline(never)]
    fn look_up_at(
        &mut self,
        (bank, id): (usize, PacketId),
        location: Location,
        network: &mut Network,
        context: &mut Context,
    ) {
        let packet = &mut context.packets[id];
        let mut request = Request::unpack(&packet.args);
        match self.banks[bank].look_up(id, location, &request) {
            Outcome::Hit(writeback) => self.respond((bank, id), writeback, true, network, context),
            Outcome::Merging(writeback) => {
                self.respond((bank, id), writeback, false, network, context)
            }
            Outcome::Miss(missing) if owner(packet.line) == request.source => {
                request.fetching = self.dram.bursts(missing);
                packet.args.copy_from_slice(&request.pack());
                self.send(id, MemoryStage::Dram, network, context);
            }
            Outcome::Miss(_) => {
                packet.line = owned_by(packet.line, request.source);
                self.send_any(id, MemoryStage::Lookup, network, context);
            }
            Outcome::Queued => {}
        }
    }

    /// Fills a bank with the line that a request has fetched, and serves all that waited for it.
    #[inline(never)]
    fn refill(&mut self, bank: usize, id: PacketId, network: &mut Network, context: &mut Context) {
        let (now, packet) = (context.now(), &context.packets[id]);
        let request = Request::unpack(&packet.args);
        context.packets.prefetch(packet.next);
        let at_source = owned_by(packet.line, request.source);
        let is_copy = packet.line != at_source;
        let secondary = self.banks[bank].mshrs(is_copy).end_miss(at_source);
        let writeback = self.banks[bank].fill(packet.line, request.fetching, request.written);
        self.respond((bank, id), writeback, true, network, context);
        for &id in &secondary {
            (context.packets[id].breakdown).charge_until(Cause::Coherence, now);
            self.look_up(bank, id, network, context);
        }
        self.unblock(bank, is_copy, network, context);
    }

    /// Looks up the requests that have waited at a bank, for as long as it can take them.
    #[inline(always)]
    pub(super) fn unblock(
        &mut self,
        bank: usize,
        for_copies: bool,
        network: &mut Network<'_>,
        context: &mut Context<'_>,
    ) {
        let now = context.now();
        while let Some(id) = self.banks[bank].next_ready(for_copies) {
            context.packets[id]
                .breakdown
                .charge_until(Cause::Capacity, now);
            self.look_up(bank, id, network, context);
        }
    }

    /// Sends the answer to a request that a bank has served, through the near bank if that keeps a copy.
    #[inline(never)]
    pub(super) fn answer(&mut self, id: PacketId, network: &mut Network, context: &mut Context) {
        let packet = &mut context.packets[id];
        let mut request = Request::unpack(&packet.args);
        if owner(packet.line) == request.near {
            return self.reply(id, &request, network, context);
        }
        (packet.line, request.fetching) = (owned_by(packet.line, request.near), request.wanted);
        packet.args.copy_from_slice(&request.pack());
        self.send_any(id, MemoryStage::Refill, network, context);
    }

    /// Ends a request that a bank has applied, and writes back any dirty victim. The request is
    /// answered `at_once`, or else when it leaves the merge queue.
    fn respond(
        &mut self,
        (bank, id): (usize, PacketId),
        writeback: Option<Writeback>,
        at_once: bool,
        network: &mut Network<'_>,
        context: &mut Context<'_>,
    ) {
        let packet = &mut context.packets[id];
        let (line, node, request) = (packet.line, packet.at, Request::unpack(&packet.args));
        let (asker, is_copy) = (packet.from, owner(line) != request.source);
        if at_once {
            self.answer(id, network, context);
        }
        if request.written != 0 && self.binding.copies_far_lines {
            // A store has updated the copy that it passed on its way. An atomic cannot have.
            let module = self.bank_at(asker) as u32 / self.bank_map.stride;
            let updated = (request.wanted == 0).then_some(module);
            self.invalidate_copies(owned_by(line, request.source), updated);
        }
        if let Some(Writeback {
            line,
            read,
            written,
        }) = writeback
        {
            self.banks[bank].mshrs(is_copy).begin_writeback();
            // Its `near` differs from its `source` if it has taken over the MSHR of a copy.
            let request = Request {
                wanted: read,
                written,
                source: owner(line),
                near: if is_copy { request.source } else { owner(line) },
                ..Request::default()
            };
            let (id, breakdown) = (context.packets.allocate(), Breakdown::at(context.now()));
            let packet = &mut context.packets[id];
            packet.reset(0, line, &breakdown, &request.pack());
            (packet.from, packet.at) = (node, node);
            self.send_any(id, MemoryStage::Writeback, network, context);
        }
    }
}
