//! One controller's state, as a flat vector of words and its parked events.

use cohesim_protocols::ir::{MachineId, QueueId, StateId, Trigger, Type, VariableId};
use cohesim_protocols::{ControllerId, HeldEvent, Line, Protocol, Shape, Word};

use super::Fabric;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Controller {
    /// As [`Layout`] says. Fields that a line's state lacks are 0.
    pub words: Vec<Word>,
    /// Sorted by queue and line, and within those oldest first.
    pub parked: Vec<(QueueId, Option<Line>, HeldEvent)>,
}

/// Where things are among a controller's words: each line's state and fields, the variables, a
/// copy of the physical clock if the protocol reads it, and in the last machine each line's memory.
pub(super) struct Layout {
    pub line_stride: usize,
    pub variables: Vec<usize>,
    now: Option<usize>,
    pub memory: usize,
    len: usize,
}

impl Layout {
    pub fn new(protocol: &Protocol, id: MachineId, shape: Shape) -> Self {
        let machine = &protocol.machines[id];
        let line_stride = 1 + machine.line_width();
        let mut memory = line_stride * shape.lines;
        let mut variables = Vec::new();
        for variable in &machine.variables {
            variables.push(memory);
            memory += if variable.per_warp { shape.warps } else { 1 };
        }
        let now = protocol.uses.now.then_some(memory);
        memory += usize::from(now.is_some());
        let is_home = id + 1 == protocol.machines.len();
        Self {
            line_stride,
            variables,
            now,
            memory,
            len: memory + if is_home { shape.lines } else { 0 },
        }
    }
}

impl Fabric {
    pub(super) fn layout(&self, controller: ControllerId) -> &Layout {
        &self.layouts[self.machine_id(controller)]
    }

    /// A controller at the start.
    pub fn initial(&self, controller: ControllerId) -> Controller {
        let layout = self.layout(controller);
        let mut words = vec![0; layout.memory];
        for (variable, warp) in self.variables(controller) {
            let at = self.variable_index(controller, variable, warp.unwrap_or(0));
            words[at] = self.machine(controller).variables[variable]
                .ty
                .first_value();
        }
        words.extend(&self.initial_memory[..layout.len - layout.memory]);
        Controller {
            words,
            parked: Vec::new(),
        }
    }

    /// A line's state and fields.
    pub fn line<'a>(
        &self,
        id: ControllerId,
        controller: &'a Controller,
        line: Line,
    ) -> (StateId, &'a [Word]) {
        let at = self.layout(id).line_stride * self.entry_of(id, line) as usize;
        let state = controller.words[at] as StateId;
        (
            state,
            &controller.words[at + 1..][..self.machine(id).states[state].fields.len()],
        )
    }

    /// A line of DRAM, if this controller is a home.
    pub fn memory(&self, id: ControllerId, controller: &Controller, line: Line) -> Option<Word> {
        controller
            .words
            .get(self.layout(id).memory + line as usize)
            .copied()
    }

    /// The physical clock. Every controller holds a copy, so that a step reads only its controller.
    pub fn now(&self, id: ControllerId, controller: &Controller) -> Word {
        self.layout(id).now.map_or(0, |at| controller.words[at])
    }

    /// Advances one copy of the physical clock; a move must advance them all.
    pub fn set_now(&self, id: ControllerId, controller: &mut Controller, time: Word) {
        if let Some(at) = self.layout(id).now {
            controller.words[at] = time;
        }
    }

    /// Whether a step from `before` to `after` fits in the shape's ways and MSHRs.
    ///
    /// A flush or a `retry` may make more lines transient than there are MSHRs. So a step needs only one: a
    /// free one, or that of its event's `line`. Any further lines wait their turn for theirs.
    pub fn has_room(
        &self,
        id: ControllerId,
        line: Option<Line>,
        [before, after]: [&Controller; 2],
    ) -> bool {
        let (machine, Shape { ways, mshrs, .. }) = (self.machine(id), self.shape);
        let count = |controller, counts: &dyn Fn(StateId) -> bool| {
            let entries = self.entries_of(id);
            entries
                .filter(|&line| counts(self.line(id, controller, line).0))
                .count()
        };
        let busy = |controller| count(controller, &|state| machine.states[state].transient);
        let holds_one = |line| machine.states[self.line(id, before, line).0].transient;
        (mshrs == 0
            || busy(before) < mshrs
            || busy(after) <= busy(before)
            || line.is_some_and(holds_one))
            && (ways == 0
                || !machine.handles(Trigger::Evict)
                || count(after, &|state| state != 0) <= ways)
    }

    /// Where a variable is; `warp` matters only if it is `per warp`.
    pub(super) fn variable_index(
        &self,
        id: ControllerId,
        variable: VariableId,
        warp: usize,
    ) -> usize {
        let per_warp = self.machine(id).variables[variable].per_warp;
        self.layout(id).variables[variable] + if per_warp { warp % self.shape.warps } else { 0 }
    }

    pub fn variable(
        &self,
        id: ControllerId,
        controller: &Controller,
        variable: VariableId,
        warp: usize,
    ) -> Word {
        controller.words[self.variable_index(id, variable, warp)]
    }

    pub fn set_variable(
        &self,
        id: ControllerId,
        controller: &mut Controller,
        variable: VariableId,
        warp: usize,
        value: Word,
    ) {
        controller.words[self.variable_index(id, variable, warp)] = value;
    }

    /// Each variable of a controller, once for every warp if it is `per warp`.
    pub fn variables(
        &self,
        id: ControllerId,
    ) -> impl Iterator<Item = (VariableId, Option<usize>)> + use<'_> {
        let warps = self.shape.warps;
        self.machine(id)
            .variables
            .iter()
            .enumerate()
            .flat_map(move |(variable, declared)| {
                let copies = if declared.per_warp { warps } else { 1 };
                (0..copies)
                    .map(move |copy| (variable, declared.per_warp.then_some(id * warps + copy)))
            })
    }

    /// The masks of the lines that are readable here, and of those that are writable.
    pub fn permissions(&self, id: ControllerId, controller: &Controller) -> [u8; 2] {
        self.lines_of(id)
            .fold([0, 0], |[readable, writable], line| {
                let state = &self.machine(id).states[self.line(id, controller, line).0];
                [
                    readable | u8::from(state.readable) << line,
                    writable | u8::from(state.writable) << line,
                ]
            })
    }

    /// Visits every value that a controller holds, in a fixed order.
    pub fn visit(
        &self,
        id: ControllerId,
        controller: &mut Controller,
        visit: &mut impl FnMut(Type, &mut Word),
    ) {
        let machine = self.machine(id);
        for line in self.entries_of(id) {
            let at = self.layout(id).line_stride * line as usize;
            let fields = &machine.states[controller.words[at] as StateId].fields;
            for (field, word) in fields.iter().zip(&mut controller.words[at + 1..]) {
                visit(field.ty, word);
            }
        }
        for (variable, warp) in self.variables(id) {
            let at = self.variable_index(id, variable, warp.unwrap_or(0));
            visit(machine.variables[variable].ty, &mut controller.words[at]);
        }
        if let Some(at) = self.layout(id).now {
            visit(Type::Time, &mut controller.words[at]);
        }
        for (_, _, event) in &mut controller.parked {
            visit(Type::Node, &mut event.sender);
            for (index, word) in event.args.iter_mut().enumerate() {
                visit(self.argument_type(event.trigger, index), word);
            }
        }
    }

    /// A controller with every time in it 0.
    pub fn untimed_controller(&self, id: ControllerId, controller: &Controller) -> Controller {
        let mut untimed = controller.clone();
        self.visit(id, &mut untimed, &mut |ty, word| {
            if ty == Type::Time {
                *word = 0;
            }
        });
        untimed
    }

    fn argument_type(&self, trigger: Trigger, index: usize) -> Type {
        match trigger {
            Trigger::Message(message) => self.protocol.messages[message].fields[index].ty,
            _ => Type::Op,
        }
    }
}
