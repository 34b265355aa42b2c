//! Accesses to global memory: their coalescing into lines, and the loads that are in flight.

use std::collections::VecDeque;

use super::change::{self, Change};
use super::event::{Access, AccessKind, Event, LineRequest};
use super::executor::{Executor, Step, value};
use super::warp::State;
use crate::arithmetic::atomic::Combine;
use crate::arithmetic::rounding::Format;
use crate::arithmetic::{LANES, Lanes, lanes_of};
use crate::program::{Action, Grouping, Instruction, Memory, Op, Order, Program, SINK, ZERO};

/// An address this near to a buffer is taken for a wrong index into it.
const NEAR: u64 = 1 << 28;

/// A load or an atomic whose results have not all come back.
struct InFlight {
    pc: u32,
    outstanding: u32,
    /// The lanes of each request.
    lanes: [u32; LANES],
    /// Each lane's offset in its line.
    offsets: [u8; LANES],
    /// For an atomic, the change of each request, which tells what each lane found.
    changes: Vec<Change>,
}

#[derive(Default)]
pub(super) struct Global {
    pub requests: Vec<LineRequest>,
    pub changes: Vec<Change>,
    /// The loads from the oldest that is incomplete on.
    in_flight: VecDeque<InFlight>,
    /// How many loads came before those.
    retired: u64,
}

impl Global {
    pub fn reset(&mut self) {
        self.in_flight.clear();
        self.retired = 0;
    }

    #[inline(always)]
    pub fn has_loads(&self) -> bool {
        !self.in_flight.is_empty()
    }

    pub fn latest_load(&self) -> u64 {
        self.retired + self.in_flight.len() as u64
    }

    #[inline(always)]
    pub fn wait_for(&self, load: u64) -> Option<Event> {
        (load > self.retired).then(|| Event::Wait {
            pending: (self.latest_load() - load) as u32,
        })
    }

    /// Writes one request's results to their registers, which nothing touches until all have come.
    pub fn deliver(
        &mut self,
        program: &Program,
        registers: &mut [Lanes],
        (ticket, request): (u32, usize),
        line: &[u32],
    ) {
        let load = &mut self.in_flight[ticket.wrapping_sub((self.retired + 1) as u32) as usize];
        let instruction = &program.code[load.pc as usize];
        let Op::Memory(Memory { ty, .. }) = instruction.op else {
            return;
        };
        let (lanes, width) = (load.lanes[request], ty.width());
        if let Some(change) = load.changes.get(request) {
            let mut copy = [0; 64];
            copy[..line.len()].copy_from_slice(line);
            let mut places = lanes_of(lanes)
                .flat_map(|lane| instruction.outputs.iter().map(move |&slot| (slot, lane)));
            change.replay(&mut copy, |old| {
                if let Some((slot, lane)) = places.next() {
                    registers[slot as usize][lane] = width.extend(old);
                }
            });
        } else {
            for (element, &slot) in instruction.outputs.iter().enumerate() {
                let (register, skipped) =
                    (&mut registers[slot as usize], element * ty.bytes() as usize);
                for lane in lanes_of(lanes) {
                    register[lane] = width.extend(change::read(
                        line,
                        usize::from(load.offsets[lane]) + skipped,
                        ty,
                    ));
                }
            }
        }
        load.outstanding -= 1;
        while self.in_flight.front().is_some_and(|it| it.outstanding == 0) {
            self.in_flight.pop_front();
            self.retired += 1;
        }
    }
}

impl Executor<'_> {
    pub(super) fn access_global(
        &mut self,
        instruction: &Instruction,
        memory: &Memory,
        lanes: u32,
        addresses: &Lanes,
    ) -> Step<Event> {
        let offsets = self.coalesce(memory, lanes, addresses)?;
        self.note_changes(instruction, memory, &offsets);
        let (mut order, mut scope) = (memory.order, memory.scope);
        // The protocol moves whole words. Threads anywhere may own the other bytes of a word, so
        // only an atomic that all of them see can change a part of it.
        let splits_a_word = self.state.global.changes.iter().any(Change::splits_a_word);
        if splits_a_word {
            scope = self.launch.widest_scope;
            order = if order == Order::Weak {
                Order::Relaxed
            } else {
                order
            };
        }
        let is_unused = instruction.outputs.iter().all(|&slot| slot == SINK) && !order.acquires();
        let kind = match memory.action {
            Action::Load => AccessKind::Load,
            Action::Store if !splits_a_word => AccessKind::Store,
            Action::Atomic(_) if !is_unused => AccessKind::Atomic,
            Action::Store | Action::Atomic(_) => AccessKind::Reduction,
        };
        let address = addresses[lanes.trailing_zeros() as usize];
        let reads = matches!(kind, AccessKind::Load | AccessKind::Atomic);
        self.note_access(address, reads && order != Order::Weak);
        if reads {
            let State {
                global,
                readiness,
                progress,
                paths,
                must_drain,
                ..
            } = &mut *self.state;
            let mut load = InFlight {
                pc: paths.pc - 1,
                outstanding: global.requests.len() as u32,
                lanes: [0; LANES],
                offsets,
                changes: global.changes.clone(),
            };
            load.lanes
                .iter_mut()
                .zip(&global.requests)
                .for_each(|(lanes, request)| *lanes = request.lanes);
            global.in_flight.push_back(load);
            for &slot in instruction.outputs.iter().filter(|&&slot| slot != SINK) {
                readiness[slot as usize].load = global.latest_load();
            }
            *must_drain |= order.acquires();
            progress.last_poll = Some((instruction.site, address));
        }
        let ticket = self.state.global.latest_load() as u32;
        Ok(Event::Access(Access {
            kind,
            order,
            scope,
            ticket,
            is_combined: memory.grouping == Grouping::Lanes
                && lanes_of(lanes).all(|lane| addresses[lane] == address),
        }))
    }

    /// Checks each lane's address, and makes a request for each line. Gives the offsets in those.
    fn coalesce(&mut self, memory: &Memory, lanes: u32, addresses: &Lanes) -> Step<[u8; LANES]> {
        let (bytes, within) = (
            u64::from(memory.bytes()),
            u64::from(self.launch.line_bytes - 1),
        );
        let (words, mut offsets) = ((1u64 << bytes.div_ceil(4)) - 1, [0; LANES]);
        // The addresses at which the access fits the extent that was last looked up.
        let mut valid = 0..0;
        let mut current = LineRequest {
            address: u64::MAX,
            words: 0,
            lanes: 0,
        };
        self.state.global.requests.clear();
        for lane in lanes_of(lanes) {
            let address = addresses[lane];
            if !valid.contains(&address) {
                let extent = self.launch.extent_below(address);
                valid = extent.map_or(0..0, |it| {
                    it.address..(it.address + it.bytes + 1).saturating_sub(bytes)
                });
                if !valid.contains(&address) {
                    return Err(self.outside_buffers(lane, memory, address));
                }
            }
            if address & !within != current.address {
                self.add_request(current);
                current = LineRequest {
                    address: address & !within,
                    words: 0,
                    lanes: 0,
                };
            }
            offsets[lane] = (address & within) as u8;
            current.words |= words << (offsets[lane] / 4);
            current.lanes |= 1 << lane;
        }
        self.add_request(current);
        Ok(offsets)
    }

    fn add_request(&mut self, request: LineRequest) {
        let requests = &mut self.state.global.requests;
        match requests.iter_mut().find(|it| it.address == request.address) {
            Some(same) => {
                (same.words, same.lanes) = (same.words | request.words, same.lanes | request.lanes)
            }
            None if request.lanes != 0 => requests.push(request),
            None => {}
        }
    }

    fn note_changes(&mut self, instruction: &Instruction, memory: &Memory, offsets: &[u8; LANES]) {
        let State {
            global, registers, ..
        } = &mut *self.state;
        global.changes.clear();
        let combine = match memory.action {
            Action::Load => return,
            Action::Store => Combine::Exchange,
            Action::Atomic(Combine::Add) if memory.ty.format() == Some(Format::Single) => {
                Combine::FlushingAdd
            }
            Action::Atomic(combine) => combine,
        };
        let operand = |index| {
            value(
                self.program,
                registers,
                instruction.inputs.get(index).copied().unwrap_or(ZERO),
            )
        };
        let (count, size, second) = (
            memory.elements as usize,
            memory.ty.bytes() as usize,
            operand(2),
        );
        for request in &global.requests {
            let (mut lanes, mut lane, mut element) = (lanes_of(request.lanes), 0, count);
            // A range has a known length, so this fills its allocation in place.
            let elements = (0..request.lanes.count_ones() as usize * count).map(|_| {
                if element == count {
                    (lane, element) = (lanes.next().unwrap_or(0), 0);
                }
                element += 1;
                (
                    offsets[lane] + ((element - 1) * size) as u8,
                    [operand(element)[lane], second[lane]],
                )
            });
            global.changes.push(Change {
                combine,
                ty: memory.ty,
                elements: elements.collect(),
            });
        }
    }

    fn outside_buffers(&self, lane: usize, memory: &Memory, address: u64) -> Box<crate::Fault> {
        let verb = if memory.action == Action::Load {
            "reads"
        } else {
            "writes"
        };
        let distance = |it: &&super::Extent| {
            it.address
                .abs_diff(address)
                .min((it.address + it.bytes).abs_diff(address))
        };
        let nearest = self.launch.extents.iter().min_by_key(distance);
        let place = match nearest.filter(|it| distance(it) < NEAR) {
            Some(it) => format!(
                "offset {} of `{}`, which has {} bytes",
                address.wrapping_sub(it.address) as i64,
                it.name,
                it.bytes
            ),
            None => format!("address {address:#x}, which is in no buffer"),
        };
        self.fault(lane, format!("{verb} {} bytes at {place}", memory.bytes()))
    }
}
