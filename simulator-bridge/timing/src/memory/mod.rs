//! The memory system behind the home: it steers each request through the memory-side L2 and DRAM.
//!
//! Values reach `memory` at once, within the step. Only the time of a request is modelled here, by
//! holding back the messages that depend on it.

pub(crate) mod dram;
mod l2_bank;
mod merge_queue;
mod request;

use cohesim_protocols::Line;
use foldhash::HashMap;

use crate::binding::Binding;
use crate::binding::address::{BankMap, HOST, Site, owned_by, owner};
use crate::config::interconnect::NodeId;
use crate::events::Context;
use crate::events::packet::{Consumer, MemoryStage, MemoryUse, PacketId, Phase};
use crate::network::{Network, Progress};
use crate::stats::breakdown::{Breakdown, Cause};
use crate::storage::cache_array::CacheArray;
use crate::vm::VirtualMemory;
use dram::Dram;
use l2_bank::{L2Bank, Outcome, Writeback};
use request::Request;

/// A reply that its controller has received.
pub(crate) struct Reply {
    pub controller: u32,
    /// The line that has stopped filling, so that its events may be retried.
    pub filled: Option<Line>,
}

pub(crate) struct Memory<'a> {
    binding: &'a Binding<'a>,
    dram: Dram<'a>,
    bank_map: BankMap,
    /// The banks of the memory-side L2. There are none if the protocol's own caches fill the L2.
    banks: Vec<L2Bank>,
    /// For each controller, the lines that it caches whose reads have yet to return, and how many.
    fills: Vec<HashMap<Line, u32>>,
    /// For each controller, its latest posted write if that is still on its way, and otherwise 0.
    last_posted: Vec<PacketId>,
}

impl<'a> Memory<'a> {
    pub fn new(binding: &'a Binding<'a>) -> Self {
        let (spec, l2) = (binding.spec, binding.memory_side_l2);
        let bank = |_| Some(L2Bank::new(binding, l2?));
        Self {
            binding,
            dram: Dram::new(binding),
            bank_map: l2.map_or_else(BankMap::one_bank, |it| it.bank_map),
            banks: (0..spec.gpus * spec.l2.banks).filter_map(bank).collect(),
            fills: vec![HashMap::default(); binding.controllers.len()],
            last_posted: vec![0; binding.controllers.len()],
        }
    }

    pub fn dram(&mut self) -> &mut Dram<'a> {
        &mut self.dram
    }

    /// The array of the L2 bank at `node`.
    pub fn l2_lines(&self, node: NodeId) -> &CacheArray {
        self.banks[self.bank_at(node)].lines()
    }

    fn bank_at(&self, node: NodeId) -> usize {
        (node - self.binding.interconnect.endpoints.l2) as usize
    }

    /// Whether a controller holds a line whose data is still on its way from memory.
    pub fn is_filling(&self, controller: u32, line: Line) -> bool {
        let fills = &self.fills[controller as usize];
        !fills.is_empty() && fills.contains_key(&line)
    }

    /// Makes a message that has no line wait for its sender's latest posted write, as the answer to
    /// a fence must. Gives whether there is one.
    pub fn hold_behind_writes(&self, message: PacketId, context: &mut Context<'_>) -> bool {
        let write = self.last_posted[context.packets[message].from as usize];
        if write != 0 {
            context.packets[message].next =
                std::mem::replace(&mut context.packets[write].next, message);
        }
        write != 0
    }

    /// Starts the request for a step's use of memory.
    pub fn request(
        &mut self,
        controller: u32,
        usage: &MemoryUse,
        vm: &VirtualMemory<'_>,
        network: &mut Network<'_>,
        context: &mut Context<'_>,
    ) {
        let (binding, line) = (self.binding, usage.line);
        let place = binding.controllers[controller as usize];
        let caches = binding.machines[place.machine as usize].fills_from_memory;
        // A step that only writes part of a line has read it just to merge the new words in.
        let wanted = match (usage.read, usage.used, usage.written) {
            (false, ..) | (true, 0, 1..) => 0,
            (true, used @ 1.., _) if !caches => used,
            _ => binding.every_word,
        };
        let (mut node, mut source, mut near) = (place.node, owner(line), owner(line));
        let mut breakdown = usage.breakdown;
        if vm.relocates() {
            let cu = match usage.breakdown.op {
                0 => owner(line) * (binding.spec.cus / binding.spec.modules),
                _ => usage.breakdown.cu.into(),
            };
            source = vm.site(line, cu);
            near = binding.nearest_copy(source, cu);
            node = binding.home_node(node, line, near);
            if usage.written != 0 && near != source {
                // A write passes through the near bank, which needs no MSHR or way for it.
                breakdown.charge(Cause::L2, binding.spec.l2.latency);
                near = source;
            }
        }
        if caches && wanted != 0 {
            *self.fills[controller as usize].entry(line).or_default() += 1;
        }
        let request = Request {
            line,
            wanted: binding.sector.cover(wanted),
            written: usage.written,
            fetching: 0,
            source,
            near,
            is_posted: usage.waiting[0] == 0 && (wanted == 0 || usage.written != 0 && !caches),
        };
        let stage = match !self.banks.is_empty() && source != HOST {
            true => MemoryStage::Lookup,
            // A home that is beside its DRAM bank, and keeps no data, needs no packet to reach it.
            false
                if !caches
                    && !request.is_posted
                    && breakdown.time == context.now()
                    && node == self.dram.node_of(owned_by(line, source)) =>
            {
                let place = (node, owned_by(line, source));
                self.dram.access(place, &request, &mut breakdown);
                return release_messages(usage.waiting[0], &breakdown, network, context);
            }
            false => MemoryStage::Dram,
        };
        let id = context.packets.allocate();
        let packet = &mut context.packets[id];
        packet.reset(0, owned_by(line, near), &breakdown, &request.pack());
        (packet.from, packet.to, packet.at) = (node, controller, node);
        packet.next = usage.waiting[0];
        context.credits.take_for_packet(&breakdown);
        if request.is_posted {
            self.last_posted[controller as usize] = id;
        }
        self.send(id, stage, network, context);
    }

    /// Addresses a request to its next stage, and sends it there.
    fn send(
        &mut self,
        id: PacketId,
        stage: MemoryStage,
        network: &mut Network,
        context: &mut Context,
    ) {
        let (sizes, l2) = (
            self.binding.spec.messages,
            self.binding.interconnect.endpoints.l2,
        );
        let packet = &mut context.packets[id];
        let request = Request::unpack(&packet.args);
        let bank = || l2 + self.bank_map.bank(packet.line);
        let dram = || self.dram.node_of(packet.line);
        let (destination, address, words) = match stage {
            MemoryStage::Lookup => (bank(), sizes.address, request.written),
            MemoryStage::Refill => (bank(), 0, request.fetching),
            MemoryStage::Dram if request.fetching != 0 => (dram(), sizes.address, 0),
            MemoryStage::Dram | MemoryStage::Writeback => (dram(), sizes.address, request.written),
            MemoryStage::Reply | MemoryStage::WritebackDone => (packet.from, 0, request.wanted),
        };
        (packet.consumer, packet.destination) = (Consumer::Memory(stage), destination);
        packet.bytes = (sizes.header + address + 4 * words.count_ones()) as u16;
        self.travel(id, stage, network, context);
    }

    /// Moves a request through the network. On arrival, a stage that needs no event runs at once.
    fn travel(
        &mut self,
        id: PacketId,
        stage: MemoryStage,
        network: &mut Network,
        context: &mut Context,
    ) {
        let (l2, now) = (&self.binding.spec.l2, context.now());
        let progress = network.advance(id, context);
        let packet = &mut context.packets[id];
        if progress == Progress::Waiting {
            return;
        } else if progress == Progress::Arrived {
            match stage {
                MemoryStage::Lookup => packet.breakdown.charge(Cause::L2, l2.latency),
                MemoryStage::Refill => packet.breakdown.charge(Cause::L2, l2.return_latency),
                MemoryStage::Dram if packet.breakdown.time == now => {
                    return self.access_dram(id, network, context);
                }
                MemoryStage::Reply if self.fills[packet.to as usize].is_empty() => {
                    return self.end_request(id, network, context);
                }
                _ => {}
            }
        }
        context.schedule_packet(id);
    }

    /// Runs the stage of a request whose time has come.
    pub fn wake(
        &mut self,
        id: PacketId,
        stage: MemoryStage,
        network: &mut Network<'_>,
        context: &mut Context<'_>,
    ) -> Option<Reply> {
        let (now, packet) = (context.now(), &mut context.packets[id]);
        match stage {
            _ if packet.phase == Phase::Travelling => self.travel(id, stage, network, context),
            MemoryStage::Lookup => {
                let bank = self.bank_at(packet.at);
                if packet.phase == Phase::Arrived {
                    let granted = self.banks[bank].request_port(now);
                    packet.phase = Phase::Granted;
                    packet.breakdown.charge_until(Cause::L2, granted);
                    if granted != now {
                        context.schedule_packet(id);
                        return None;
                    }
                }
                self.look_up(bank, id, network, context);
            }
            MemoryStage::Dram | MemoryStage::Writeback => self.access_dram(id, network, context),
            MemoryStage::Refill => {
                let (bank, request) = (self.bank_at(packet.at), Request::unpack(&packet.args));
                let at_source = owned_by(packet.line, request.source);
                let is_copy = packet.line != at_source;
                let secondary = self.banks[bank].mshrs(is_copy).end_miss(at_source);
                self.respond(bank, id, request.fetching, true, network, context);
                for id in secondary {
                    context.packets[id]
                        .breakdown
                        .charge_until(Cause::Coherence, now);
                    self.look_up(bank, id, network, context);
                }
                self.unblock(bank, is_copy, network, context);
            }
            MemoryStage::WritebackDone => {
                let (bank, request) = (self.bank_at(packet.from), Request::unpack(&packet.args));
                let is_copy = request.near != request.source;
                if request.wanted != 0 {
                    self.banks[bank].end_completion(packet.line);
                }
                context.retire(id);
                while let Some(id) = self.banks[bank].next_merged() {
                    context.packets[id].breakdown.charge_until(Cause::L2, now);
                    self.answer(id, network, context);
                }
                self.banks[bank].mshrs(is_copy).end_writeback();
                self.unblock(bank, is_copy, network, context);
            }
            MemoryStage::Reply => {
                let (controller, request) = (packet.to, Request::unpack(&packet.args));
                self.end_request(id, network, context);
                let filled = self.end_fill(controller, &request);
                return Some(Reply { controller, filled });
            }
        }
        None
    }

    /// Counts a read as returned, and gives its line if that was the last one outstanding.
    fn end_fill(&mut self, controller: u32, request: &Request) -> Option<Line> {
        let fills = &mut self.fills[controller as usize];
        let outstanding = fills
            .get_mut(&request.line)
            .filter(|_| request.wanted != 0)?;
        *outstanding -= 1;
        (*outstanding == 0).then(|| fills.remove(&request.line))?;
        Some(request.line)
    }

    fn access_dram(&mut self, id: PacketId, network: &mut Network, context: &mut Context) {
        let packet = &mut context.packets[id];
        let request = Request::unpack(&packet.args);
        (self.dram).access((packet.at, packet.line), &request, &mut packet.breakdown);
        if packet.consumer == Consumer::Memory(MemoryStage::Writeback) {
            packet.consumer = Consumer::Memory(MemoryStage::WritebackDone);
            context.schedule_packet(id);
        } else if request.fetching == 0 {
            self.reply(id, &request, network, context);
        } else {
            self.send(id, MemoryStage::Refill, network, context);
        }
    }

    /// Answers a request that is done. A posted write needs no answer, and only ends.
    fn reply(
        &mut self,
        id: PacketId,
        request: &Request,
        network: &mut Network<'_>,
        context: &mut Context<'_>,
    ) {
        if !request.is_posted {
            return self.send(id, MemoryStage::Reply, network, context);
        }
        let packet = &mut context.packets[id];
        if packet.breakdown.time > context.calendar.now() {
            (packet.consumer, packet.phase) =
                (Consumer::Memory(MemoryStage::Reply), Phase::Arrived);
            return context.schedule_packet(id);
        }
        self.end_request(id, network, context);
    }

    /// Retires a request whose reply has arrived, and sends the messages that waited for it.
    fn end_request(&mut self, id: PacketId, network: &mut Network, context: &mut Context) {
        let packet = &context.packets[id];
        let (breakdown, first) = (packet.breakdown, packet.next);
        let last_posted = &mut self.last_posted[packet.to as usize];
        if *last_posted == id {
            *last_posted = 0;
        }
        context.retire(id);
        release_messages(first, &breakdown, network, context);
    }

    fn look_up(&mut self, bank: usize, id: PacketId, network: &mut Network, context: &mut Context) {
        let packet = &mut context.packets[id];
        let mut request = Request::unpack(&packet.args);
        match self.banks[bank].look_up(id, packet.line, &request) {
            Outcome::Hit => self.respond(bank, id, 0, true, network, context),
            Outcome::Merging => self.respond(bank, id, 0, false, network, context),
            Outcome::Miss(missing) if owner(packet.line) == request.source => {
                request.fetching = self.dram.bursts(missing);
                packet.args.copy_from_slice(&request.pack());
                self.send(id, MemoryStage::Dram, network, context);
            }
            Outcome::Miss(_) => {
                packet.line = owned_by(packet.line, request.source);
                self.send(id, MemoryStage::Lookup, network, context);
            }
            Outcome::Queued => {}
        }
    }

    /// Looks up the requests that have waited at a bank, for as long as it can take them.
    fn unblock(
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
    fn answer(&mut self, id: PacketId, network: &mut Network, context: &mut Context) {
        let packet = &mut context.packets[id];
        let mut request = Request::unpack(&packet.args);
        if owner(packet.line) == request.near {
            return self.reply(id, &request, network, context);
        }
        (packet.line, request.fetching) = (owned_by(packet.line, request.near), request.wanted);
        packet.args.copy_from_slice(&request.pack());
        self.send(id, MemoryStage::Refill, network, context);
    }

    /// Applies a request to a bank that has its data, and writes back any dirty victim. The request is
    /// answered `at_once`, or else when it leaves the merge queue.
    fn respond(
        &mut self,
        bank: usize,
        id: PacketId,
        fetched: u32,
        at_once: bool,
        network: &mut Network<'_>,
        context: &mut Context<'_>,
    ) {
        let packet = &mut context.packets[id];
        let (line, node, request) = (packet.line, packet.at, Request::unpack(&packet.args));
        let (asker, is_copy) = (packet.from, owner(line) != request.source);
        let writeback = self.banks[bank].fill(line, fetched, request.written);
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
            self.send(id, MemoryStage::Writeback, network, context);
        }
    }

    /// Invalidates the copies that a GPU's other modules have of a line, given with its source as
    /// its owner, apart from that of the `spared` module.
    fn invalidate_copies(&mut self, line: Line, spared: Option<Site>) {
        if self.binding.copies_far_lines {
            let modules = self.binding.spec.modules;
            let first = owner(line) / modules * modules;
            let is_stale = |&module: &Site| module != owner(line) && Some(module) != spared;
            for module in (first..first + modules).filter(is_stale) {
                self.invalidate(owned_by(line, module));
            }
        }
    }

    fn invalidate(&mut self, line: Line) {
        if let Some(bank) = self.banks.get_mut(self.bank_map.bank(line) as usize) {
            bank.invalidate(line);
        }
    }

    /// Invalidates pages in the L2 of the modules that they have left. The cost of each move already
    /// covers any dirty lines.
    pub fn invalidate_pages(&mut self, departed: Vec<(u64, Site)>) {
        let lines = self.binding.spec.page / self.binding.spec.line;
        for (page, module) in departed {
            for line in page * lines..(page + 1) * lines {
                self.invalidate(owned_by(line, module));
                self.invalidate_copies(owned_by(line, module), None);
            }
        }
    }
}

/// Sends a list of messages, whose wait for memory has ended with `breakdown`.
fn release_messages(
    mut id: PacketId,
    breakdown: &Breakdown,
    network: &mut Network,
    context: &mut Context,
) {
    while id != 0 {
        let message = &mut context.packets[id];
        if message.breakdown.origin() == breakdown.origin() {
            message.breakdown = *breakdown;
        } else {
            let time = breakdown.time.max(message.breakdown.time);
            message.breakdown.charge_until(Cause::Coherence, time);
        }
        let next = message.next;
        network.deliver(id, context);
        id = next;
    }
}
