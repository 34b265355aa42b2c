//! DRAM banks and the host's memory, each a queueing server with a fixed latency.
//!
//! A bank keeps some rows open. An access to another row occupies the bank for at least the time
//! from one activation to the next, so scattered accesses get less than its bandwidth.

use cohesim_protocols::Line;

use super::request::Request;
use crate::binding::Binding;
use crate::binding::address::{BankMap, Divisor, HOST, owner};
use crate::binding::sector::SectorMask;
use crate::config::interconnect::{Endpoints, NodeId};
use crate::config::spec::Spec;
use crate::config::units::ServiceTime;
use crate::events::server::Server;
use crate::hash::scramble;
use crate::stats::breakdown::{Breakdown, Cause, Served};

pub(crate) struct Dram<'a> {
    binding: &'a Binding<'a>,
    spec: &'a Spec,
    endpoints: Endpoints,
    bank_map: BankMap,
    burst: SectorMask,
    write_burst: SectorMask,
    row_lines: Divisor,
    /// For each bank, a direct-mapped table of its open rows.
    open_rows: Vec<u64>,
    /// The DRAM banks, and then the host's memory.
    banks: Vec<Server>,
    accesses: u64,
}

impl<'a> Dram<'a> {
    pub(super) fn new(binding: &'a Binding<'a>) -> Self {
        let spec = binding.spec;
        let (banks, rows) = (spec.gpus * spec.dram.banks, spec.dram.rows);
        Self {
            binding,
            spec,
            endpoints: binding.interconnect.endpoints,
            bank_map: BankMap::by_owner(spec, spec.dram.banks, spec.dram.banking, false),
            burst: SectorMask::new(spec.dram.burst),
            write_burst: SectorMask::new(spec.dram.write_burst),
            row_lines: Divisor::new(rows.map_or(1, |it| it.size / spec.line)),
            open_rows: vec![u64::MAX; (banks * rows.map_or(0, |it| it.open)) as usize],
            banks: vec![Server::default(); banks as usize + 1],
            accesses: 0,
        }
    }

    /// The node of the bank that holds a line. The line must have its site as its owner.
    pub(super) fn node_of(&self, line: Line) -> NodeId {
        match owner(line) {
            HOST => self.endpoints.host,
            _ => self.endpoints.dram + self.bank_map.bank(line),
        }
    }

    /// The words of the whole bursts that have any of `words`.
    pub(super) fn bursts(&self, words: u32) -> u32 {
        self.burst.cover(words)
    }

    /// Serves a request that has just reached the bank at `node`, and charges its breakdown. `line`
    /// has its site as its owner.
    pub(super) fn access(
        &mut self,
        (node, line): (NodeId, Line),
        request: &Request,
        breakdown: &mut Breakdown,
    ) {
        let (read, written) = match (request.fetching, request.written) {
            (0, 0) => (self.burst.cover(request.wanted), 0),
            (0, written) => (
                self.write_burst.cover(request.wanted),
                self.write_burst.cover(written),
            ),
            (fetching, _) => (fetching, 0),
        };
        // A write that follows a read has waited in the write queue, where it meets the same
        // neighbours. So it has to open its row if the read had to.
        let opens_row = self.open_row(node, line);
        let rows = self.spec.dram.rows.filter(|_| opens_row);
        let activations = rows.map_or_else(Default::default, |it| [it.activate, it.write_activate]);
        let mut end = breakdown.time;
        for (words, activation) in [read, written].into_iter().zip(activations) {
            if words != 0 {
                let work = (self.binding.bytes_in(words), activation);
                end = self.occupy(node, work, breakdown.time, false);
                self.accesses += 1;
            }
        }
        self.charge(node, end, breakdown);
    }

    /// Serves a load of the CPU, whose line is in no open row.
    pub fn load_for_cpu(&mut self, node: NodeId, breakdown: &mut Breakdown, overtakes: bool) {
        let rows = self.spec.dram.rows.filter(|_| node != self.endpoints.host);
        let work = (
            self.spec.line as u32,
            rows.map(|it| it.activate).unwrap_or_default(),
        );
        let end = self.occupy(node, work, breakdown.time, overtakes);
        self.charge(node, end, breakdown);
    }

    /// Opens the row of a line in the bank at `node`, and gives whether it was closed.
    fn open_row(&mut self, node: NodeId, line: Line) -> bool {
        let Some(rows) = self.spec.dram.rows.filter(|_| node != self.endpoints.host) else {
            return false;
        };
        let row = self.row_lines.divide(self.bank_map.index(line)).0;
        let first = (node - self.endpoints.dram) * rows.open;
        let slot = first as usize + scramble(row, rows.open.into()) as usize;
        std::mem::replace(&mut self.open_rows[slot], row) != row
    }

    /// Queues a transfer at the bank at `node`, and gives the cycle by which its bytes have moved.
    /// The bank stays busy for at least the time of the `activation`.
    fn occupy(
        &mut self,
        node: NodeId,
        (bytes, activation): (u32, ServiceTime),
        now: u64,
        overtakes: bool,
    ) -> u64 {
        let spec = self.spec;
        let byte_time = match spec.host.memory {
            Some(host) if node == self.endpoints.host => host.bandwidth,
            _ => spec.dram.bandwidth,
        };
        let (bank, work) = (
            &mut self.banks[(node - self.endpoints.dram) as usize],
            byte_time.times(bytes),
        );
        let (_, end) = match overtakes {
            true => bank.overtake(now, work, byte_time.times(spec.line as u32)),
            false => bank.serve(now, work),
        };
        bank.serve(now, activation.beyond(work));
        end
    }

    fn charge(&self, node: NodeId, end: u64, breakdown: &mut Breakdown) {
        let (latency, place) = match self.spec.host.memory {
            Some(host) if node == self.endpoints.host => (host.latency, Served::Host),
            _ => (self.spec.dram.latency, Served::Dram),
        };
        breakdown.charge_until(Cause::Dram, end + latency);
        breakdown.reach(place);
    }

    /// The reads and writes that the GPUs have made.
    pub fn accesses(&self) -> u64 {
        self.accesses
    }
}
