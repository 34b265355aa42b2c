//! Memoisation of controller steps: states and events are interned, and each pair is run once.

use cohesim_protocols::ir::HandlerId;
use cohesim_protocols::{ControllerId, Fifo, Outcome, Word};
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use smallvec::SmallVec;

use crate::engines::memo::Memo;
use crate::model::drivers::given_program::{GivenProgram, Reply};
use crate::model::fabric::{Concrete, Controller, Effect, Event, Fabric, Picks, Response, Scripts};
use crate::report::Failure;

pub type Id = u32;
pub type Interner<T> = IndexSet<T, RandomState>;

/// An event, and the controller that it is for.
pub type Addressed = (ControllerId, Event);

/// What the search needs to know of an event, without looking at it.
#[derive(Clone, Copy)]
pub struct EventInfo {
    pub to: u32,
    /// Events with the same queue arrive in order.
    pub queue: Id,
    /// The number of its [kind](Fabric::kind_of) at its controller.
    pub kind: Id,
}

#[derive(PartialEq, Eq, Hash)]
enum Queue {
    /// A first-in first-out fifo of a network, at a controller.
    Fifo(ControllerId, usize, Fifo),
    /// This event may pass any other, so it queues only with its own copies.
    Alone(Id),
}

/// What one event does to one state of its controller, in one way of making its choices.
pub struct Step {
    /// This step and the next ones, so many in all, are ways of one transition.
    pub ways: Id,
    pub picks: Picks,
    /// The number of its kind and its picks together. A fair run owes each.
    pub label: Id,
    pub event: Id,
    pub info: EventInfo,
    pub before: Id,
    pub after: Id,
    /// Whether the event is consumed, unless the step fails.
    pub is_consumed: Result<bool, Box<Failure>>,
    /// As [`Response::now`](crate::model::fabric::Response::now).
    pub now: Option<Word>,
    pub sends: SmallVec<[Id; 4]>,
    pub replies: SmallVec<[Reply; 2]>,
    pub fired: SmallVec<[HandlerId; 2]>,
}

impl Step {
    /// Whether it leaves its event in place to no effect, which is as good as a stall.
    fn stalls(&self) -> bool {
        matches!(self.is_consumed, Ok(false))
            && (self.after, self.now) == (self.before, None)
            && self.sends.len() + self.replies.len() == 0
    }
}

pub struct StepTable {
    /// The states of each controller.
    controllers: Vec<Interner<Controller>>,
    pub events: Interner<Addressed>,
    /// By event.
    pub infos: Vec<EventInfo>,
    pub steps: Vec<Step>,
    kinds: Interner<Addressed>,
    queues: Interner<Queue>,
    labels: Interner<(Id, Picks)>,
    /// By event and state: twice the first step, plus one if every way stalls.
    step_of: Memo<Id>,
    times: Concrete,
}

impl StepTable {
    pub fn new(fabric: &Fabric, times: Concrete) -> Self {
        Self {
            controllers: fabric.controllers().map(|_| Interner::default()).collect(),
            events: Interner::default(),
            infos: Vec::new(),
            steps: Vec::new(),
            kinds: Interner::default(),
            queues: Interner::default(),
            labels: Interner::default(),
            step_of: Memo::default(),
            times,
        }
    }

    pub fn intern_controller(&mut self, id: ControllerId, controller: Controller) -> Id {
        self.controllers[id].insert_full(controller).0 as Id
    }

    pub fn controller(&self, id: ControllerId, state: Id) -> &Controller {
        &self.controllers[id][state as usize]
    }

    pub fn intern_event(&mut self, fabric: &Fabric, addressed: Addressed) -> Id {
        let (id, is_new) = self.events.insert_full(addressed);
        if is_new {
            let (to, ref event) = self.events[id];
            let queue = match event {
                Event::Deliver(packet) => match fabric.fifo(packet) {
                    (network, Some(fifo)) => Queue::Fifo(to, network, fifo),
                    (_, None) => Queue::Alone(id as Id),
                },
                _ => Queue::Alone(id as Id),
            };
            self.infos.push(EventInfo {
                to: to as u32,
                queue: self.queues.insert_full(queue).0 as Id,
                kind: self.kinds.insert_full((to, fabric.kind_of(event))).0 as Id,
            });
        }
        id as Id
    }

    /// The first step of `event` on a state of its controller, and whether it stalls.
    #[inline(always)]
    pub fn step(&mut self, model: (&Fabric, &GivenProgram), before: Id, event: Id) -> (Id, bool) {
        let known = self.step_of.get(event, before);
        let both = known.unwrap_or_else(|| self.add_step(model, before, event));
        (both / 2, both % 2 == 1)
    }

    #[cold]
    fn add_step(
        &mut self,
        (fabric, program): (&Fabric, &GivenProgram),
        before: Id,
        event: Id,
    ) -> Id {
        let (first, mut scripts) = (self.steps.len(), Scripts::default());
        let mut responses = Vec::<(Id, Response)>::new();
        while let Some(picks) = scripts.take() {
            let (to, ref taken) = self.events[event as usize];
            let mut controller = self.controller(to, before).clone();
            let writer = &mut |op, _, old| program.write(op, old);
            let response = fabric.step(
                to,
                &mut controller,
                (taken, &picks),
                &mut { self.times },
                writer,
            );
            if !scripts.is_one_way(&picks, &response.choices) {
                continue;
            }
            let after = match controller == *self.controller(to, before) {
                true => before,
                false => self.intern_controller(to, controller),
            };
            if !responses
                .iter()
                .any(|it| it.0 == after && it.1.is_like(&response))
            {
                responses.push((after, response));
            }
        }
        let (info, count) = (self.infos[event as usize], responses.len() as Id);
        for ((after, response), ways) in responses.into_iter().zip((1..=count).rev()) {
            let (mut sends, mut replies) = (SmallVec::new(), SmallVec::new());
            for effect in response.effects {
                replies.extend(program.reply(&effect));
                if let Effect::Send { to, packet } = effect {
                    sends.push(self.intern_event(fabric, (to, Event::Deliver(packet))));
                }
            }
            let picks = response.choices.made;
            self.steps.push(Step {
                ways,
                label: self.labels.insert_full((info.kind, picks.clone())).0 as Id,
                picks,
                event,
                info,
                before,
                after,
                is_consumed: (response.outcome.map(|outcome| outcome == Outcome::Done))
                    .map_err(|fault| Box::new(fault.as_ref().into())),
                now: response.now,
                sends,
                replies,
                fired: response.fired,
            });
        }
        let both = 2 * first as Id + Id::from(self.steps[first..].iter().all(Step::stalls));
        self.step_of.insert(event, before, both);
        both
    }

    /// An estimate of the memory in use, which takes each entry at a typical size.
    pub fn bytes(&self, fabric: &Fabric) -> usize {
        let states: usize = self.controllers.iter().map(Interner::len).sum();
        states * (140 + 48 * fabric.shape.lines)
            + self.events.len() * 200
            + size_of_val(&self.steps[..])
            + self.step_of.bytes()
    }
}
