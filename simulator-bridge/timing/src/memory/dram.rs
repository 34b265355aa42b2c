//! DRAM banks and the host's memory, each a queueing server with a fixed latency.

use cohesim_protocols::Line;

use super::request::Request;
use crate::binding::Binding;
use crate::binding::address::{BankMap, HOST, owner};
use crate::binding::sector::SectorMask;
use crate::config::interconnect::{Endpoints, NodeId};
use crate::config::spec::Spec;
use crate::events::server::Server;
use crate::stats::breakdown::{Breakdown, Cause, Served};

pub(crate) struct Dram<'a> {
    spec: &'a Spec,
    endpoints: Endpoints,
    bank_map: BankMap,
    burst: SectorMask,
    /// The DRAM banks, and then the host's memory.
    banks: Vec<Server>,
    accesses: u64,
}

impl<'a> Dram<'a> {
    pub(super) fn new(binding: &Binding<'a>) -> Self {
        let spec = binding.spec;
        Self {
            spec,
            endpoints: binding.interconnect.endpoints,
            bank_map: BankMap::by_owner(spec, spec.dram.banks, spec.dram.interleave, false),
            burst: SectorMask::new(spec.dram.burst, spec.line),
            banks: vec![Server::default(); (spec.gpus * spec.dram.banks + 1) as usize],
            accesses: 0,
        }
    }

    /// The node of the bank that holds a line. The line must have its site as its owner.
    pub(super) fn node_of(&self, line: Line) -> NodeId {
        match owner(line) {
            HOST => self.endpoints.host,
            _ => self.endpoints.dram + self.bank_map.locate(line).0,
        }
    }

    /// The words of the whole bursts that have any of `words`.
    pub(super) fn bursts(&self, words: u32) -> u32 {
        self.burst.cover(words)
    }

    /// Serves a request that has just reached the bank at `node`, and charges its breakdown.
    pub(super) fn access(&mut self, node: NodeId, request: &Request, breakdown: &mut Breakdown) {
        let masks = match request.fetching {
            0 => [request.wanted, request.written],
            fetching => [fetching, 0],
        };
        let [read, written] = masks.map(|words| self.bursts(words).count_ones());
        self.transfer(node, 4 * (read + written), breakdown, false);
        self.accesses += u64::from(read != 0) + u64::from(written != 0);
    }

    /// Occupies the bank at `node` for `bytes`, from the time that `breakdown` has reached.
    pub fn transfer(
        &mut self,
        node: NodeId,
        bytes: u32,
        breakdown: &mut Breakdown,
        overtakes: bool,
    ) {
        let (spec, now) = (self.spec, breakdown.time);
        let (latency, byte_time, place) = match spec.host.memory {
            Some(host) if node == self.endpoints.host => {
                (host.latency, host.bandwidth, Served::Host)
            }
            _ => (spec.dram.latency, spec.dram.bandwidth, Served::Dram),
        };
        let (bank, work) = (
            (node - self.endpoints.dram) as usize,
            byte_time.times(bytes),
        );
        let (_, end) = match overtakes {
            true => self.banks[bank].overtake(now, work, byte_time.times(spec.line as u32)),
            false => self.banks[bank].serve(now, work),
        };
        breakdown.charge_until(Cause::Dram, end + latency);
        breakdown.reach(place);
    }

    /// The reads and writes that the GPUs have made.
    pub fn accesses(&self) -> u64 {
        self.accesses
    }
}
