//! The memory system behind the home: it steers each request through the memory-side L2 and DRAM.
//!
//! Values reach `memory` at once, within the step. Only the time of a request is modelled here, by
//! holding back the messages that depend on it.

pub(crate) mod dram;
mod l2_access;
mod l2_bank;
mod merge_queue;
mod posted_writes;
mod request;
mod start;
mod transport;

use cohesim_protocols::Line;
use foldhash::HashMap;

use crate::binding::Binding;
use crate::binding::address::{BankMap, Site, owned_by, owner};
use crate::config::interconnect::NodeId;
use crate::events::Context;
use crate::events::packet::{Consumer, MemoryStage, PacketId, Phase};
use crate::network::Network;
use crate::stats::breakdown::Cause;
use crate::storage::cache_array::CacheArray;
use dram::Dram;
use l2_bank::L2Bank;
use posted_writes::PostedWrites;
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
    /// The node of the first of those.
    first_bank: NodeId,
    /// For each controller, the lines that it caches whose reads have yet to return, and how many.
    fills: Vec<HashMap<Line, u32>>,
    /// For each controller, its posted writes that are on their way.
    posted: Vec<PostedWrites>,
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
            first_bank: binding.interconnect.endpoints.l2,
            fills: vec![HashMap::default(); binding.controllers.len()],
            posted: Vec::from_iter(binding.controllers.iter().map(|_| PostedWrites::default())),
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
        (node - self.first_bank) as usize
    }

    /// Whether a controller holds a line whose data is still on its way from memory.
    pub fn is_filling(&self, controller: u32, line: Line) -> bool {
        let fills = &self.fills[controller as usize];
        !fills.is_empty() && fills.contains_key(&line)
    }

    /// Makes a message that has no line wait for its sender's latest posted write that is due, as the
    /// answer to a fence must. Gives whether there is one.
    pub fn hold_behind_writes(&mut self, message: PacketId, context: &mut Context<'_>) -> bool {
        let write = self.posted[context.packets[message].from as usize].due(context.now());
        if write != 0 {
            context.packets[message].next =
                std::mem::replace(&mut context.packets[write].next, message);
        }
        write != 0
    }

    /// Runs the stage of a request whose time has come.
    #[inline(never)]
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
            MemoryStage::Lookup | MemoryStage::Refill => self.enter_bank(id, network, context),
            MemoryStage::Dram | MemoryStage::Writeback => self.access_dram(id, network, context),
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

    #[inline(never)]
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
