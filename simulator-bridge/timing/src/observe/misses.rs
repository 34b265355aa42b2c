//! The classification of misses, from the states that each cache's lines pass through.

use cohesim_protocols::ir::{Machine, MachineId, StateId, StateSet, Trigger, Type};
use cohesim_protocols::{Line, OpKind, Order};

use super::observer::Miss;
use crate::binding::Binding;
use crate::binding::address::number;
use crate::hash::GOLDEN_RATIO;
use crate::operation::Op;
use crate::stats::run::TrafficClass;
use crate::storage::huge_pages::{self, HugeVec};
use crate::storage::prefetch::prefetch_at;

/// What is known of the caches of one machine.
struct History {
    /// The states that have data.
    with_data: StateSet,
    /// The states that have both data and a timestamp.
    with_time: StateSet,
    first_controller: usize,
    /// For each controller, a direct-mapped table of the lines that it lost other than by eviction, and
    /// how. It is a few times the size of the cache, so a line that it forgets would have been evicted
    /// anyway.
    lost: HugeVec<(u32, Miss)>,
    lost_shift: u32,
    /// Whether any line has been lost. Until then the table, which is too large to stay cached, is left alone.
    has_lost: bool,
}

fn has(set: StateSet, state: StateId) -> bool {
    set >> state & 1 == 1
}

fn states_with(machine: &Machine, ty: Type) -> StateSet {
    let states = machine.states.iter().enumerate();
    let members = states.filter(|(_, state)| state.fields.iter().any(|field| field.ty == ty));
    members.fold(0, |set, (state, _)| set | 1 << state)
}

impl History {
    /// The index and the tag of a line in `lost`.
    fn entry(&self, controller: u32, line: Line) -> (usize, u32) {
        let tag = number(line) >> self.lost_shift;
        let index = (line ^ tag.wrapping_mul(GOLDEN_RATIO) >> 32) as usize;
        let table = (controller as usize - self.first_controller) << self.lost_shift;
        (table | index & ((1 << self.lost_shift) - 1), tag as u32)
    }

    /// Why a cache whose line is in `state` would miss.
    #[inline(always)]
    fn miss(&self, controller: u32, line: Line, state: StateId, op: &Op) -> Miss {
        let is_weak_load = op.class.kind == OpKind::Load && op.class.order == Order::Weak;
        if !has(self.with_data, state) && !self.has_lost {
            Miss::Absent
        } else if !has(self.with_data, state) {
            let (index, tag) = self.entry(controller, line);
            let (lost, how) = self.lost[index];
            if lost == tag { how } else { Miss::Absent }
        } else if is_weak_load && has(self.with_time, state) {
            Miss::Expired
        } else {
            Miss::Insufficient
        }
    }
}

pub(super) struct MissClassifier<'a> {
    binding: &'a Binding<'a>,
    /// There is one for each machine that holds data, and for the L1s in any case.
    machines: Vec<Option<History>>,
}

impl<'a> MissClassifier<'a> {
    pub fn new(binding: &'a Binding<'a>) -> Self {
        let history = |(id, machine): (usize, &Machine)| {
            let (with_data, controllers) =
                (states_with(machine, Type::Data), binding.controllers_of(id));
            let lines = binding.machines[id].entries;
            let lost_shift = (4 * lines).next_power_of_two().ilog2().clamp(6, 16);
            (machine.level.is_first() || with_data != 0).then(|| History {
                with_data,
                with_time: with_data & states_with(machine, Type::Time),
                first_controller: controllers.start,
                lost: huge_pages::collect(std::iter::repeat_n(
                    (0, Miss::Absent),
                    controllers.len() << lost_shift,
                )),
                lost_shift,
                has_lost: false,
            })
        };
        let machines = binding.protocol.machines.iter().enumerate();
        Self {
            binding,
            machines: machines.map(history).collect(),
        }
    }

    #[inline(always)]
    pub fn prefetch(&self, machine: MachineId, controller: u32, line: Line) {
        if let Some(history) = self.machines[machine].as_ref().filter(|it| it.has_lost) {
            prefetch_at(&history.lost, history.entry(controller, line).0);
        }
    }

    /// Why an access would miss in its L1, a controller of `machine`, where its line is in `state`.
    pub fn at_l1(&self, op: &Op, machine: MachineId, state: StateId) -> Miss {
        let l1 = self.machines[machine].as_ref();
        l1.map_or(Miss::Absent, |it| it.miss(op.cu, op.line, state, op))
    }

    /// Whether [`Self::line_changed`] can make anything of such a change at a machine.
    #[inline(always)]
    pub fn heeds(&self, machine: MachineId, [old, new]: [StateId; 2]) -> bool {
        self.machines[machine].as_ref().is_some_and(|history| {
            let (had, has) = (has(history.with_data, old), has(history.with_data, new));
            let may_explain = history.has_lost || had;
            had && !has || may_explain && (has != had || machine > 0 && old != new)
        })
    }

    /// Remembers why a cache lost a line's data, if this change of state on `trigger` did that. `op` is
    /// the operation that the event serves. If that is a load, and a shared cache begins to fetch its
    /// line, gives the reason.
    pub fn line_changed(
        &mut self,
        controller: u32,
        (line, [old, new]): (Line, [StateId; 2]),
        trigger: Trigger,
        op: Option<&Op>,
    ) -> Option<Miss> {
        let binding = self.binding;
        let machine = binding.controllers[controller as usize].machine as usize;
        let (history, cache) = (self.machines[machine].as_mut()?, &binding.machines[machine]);
        let load = op.filter(|op| op.line == line && op.class.kind == OpKind::Load);
        let is_shared = controller >= binding.l1_count;
        let is_fetching = is_shared && !cache.is_transient(old) && cache.is_transient(new);
        let miss = (load.filter(|_| is_fetching)).map(|op| history.miss(controller, line, old, op));
        let (index, tag) = history.entry(controller, line);
        let is_request = || binding.events[trigger.index()].class == TrafficClass::Request;
        let how = match ([old, new].map(|it| has(history.with_data, it)), trigger) {
            ([false, true], _) if history.has_lost && history.lost[index].0 == tag => Miss::Absent,
            ([true, true] | [false, _], _) | (_, Trigger::Evict) => return miss,
            (_, Trigger::Message(_)) if !binding.protocol.has_line(trigger) => Miss::Flushed,
            (_, Trigger::Message(_)) if miss == Some(Miss::Expired) => Miss::Expired,
            (_, Trigger::Message(_)) if is_shared && is_request() => Miss::Displaced,
            (_, Trigger::Message(_)) => Miss::Invalidated,
            (_, Trigger::Op(OpKind::Load)) if has(history.with_time, old) => Miss::Expired,
            (_, Trigger::Op(kind)) if kind != OpKind::Fence => Miss::Displaced,
            _ => Miss::Flushed,
        };
        (history.lost[index], history.has_lost) = ((tag, how), true);
        miss
    }
}
