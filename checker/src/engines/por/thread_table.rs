//! Memoisation of threads: each state of one is interned with its transitions and its successors.
//!
//! An entry that cannot move before one particular other is no transition of its own. That other
//! stands for it, and may cause whatever it may. So a thread in program order is one transition,
//! however long its window.

use cohesim_models::Value;
use itertools::Itertools;
use smallvec::SmallVec;

use super::step_table::{Id, Interner};
use super::transition::{Owner, Status, Transition, members};
use crate::model::drivers::given_program::{
    Entries, Pause, Readiness, Tag, ThreadInput, ThreadState,
};

/// Some micro-operations of one thread.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct OpSet {
    pub thread: usize,
    pub tags: SmallVec<[Tag; 8]>,
    /// All the code from this micro-operation on belongs to the set too.
    pub onwards: Option<usize>,
}

#[derive(Default)]
pub struct ThreadTable {
    pub states: Interner<ThreadState>,
    /// By state.
    pub cached: Vec<CachedTransitions>,
}

/// The transitions of one state of a thread, as far as they do not depend on the rest of the system.
pub struct CachedTransitions {
    /// In program order, each with the event that it gives to the L1 if it is ready to.
    pub transitions: Vec<(Transition, Option<Id>)>,
    /// Whether other threads decide if the last transition is enabled.
    pub waits_for_others: bool,
    /// The next state by [`ThreadInput::key`], for the inputs that have been met.
    pub successors: SmallVec<[((u16, Value), Id); 2]>,
}

/// An entry that gets a transition of its own, with the later ones that it stands for.
struct Leader {
    /// Its index in the window, or the window's length for the code that is not yet fetched.
    index: usize,
    readiness: Readiness,
    /// The earlier leaders that block it, one bit each.
    blockers: u64,
    may_cause: OpSet,
}

impl CachedTransitions {
    /// `entries` has the readiness and the event of each entry of the window, and `fetch` the
    /// readiness of the rest of the code.
    pub fn new(
        (thread, state): (usize, &ThreadState),
        entries: &[(Readiness, Option<Id>)],
        fetch: Readiness,
        op_sets: &mut Interner<OpSet>,
    ) -> Self {
        let leaders = leaders(thread, state, entries.iter().map(|it| it.0).chain([fetch]));
        let mut number = |set| op_sets.insert_full(set).0 as Id;
        let set_of = |entries: Entries| OpSet {
            thread,
            tags: (members(entries.into()).map(|index| state.window[index].tag)).collect(),
            onwards: None,
        };
        let transition = |(place, leader): (usize, Leader)| {
            let status = match leader.readiness {
                Readiness::Forwards(stores) => Status::Forward(number(set_of(stores))),
                Readiness::Paused(Pause::LoopBack) => Status::LoopBack,
                Readiness::Issued => Status::AwaitsReply(number(set_of(1 << leader.index))),
                Readiness::Blocked(_) if leader.blockers != 0 => {
                    let from_the_top = leader.blockers << (Entries::BITS as usize - place);
                    Status::AwaitsEarlier(from_the_top as Entries)
                }
                _ => Status::AwaitsAnything,
            };
            let thread = thread as u8;
            let owner = (state.window.get(leader.index)).map_or(Owner::Fetch { thread }, |entry| {
                let tag = entry.tag;
                Owner::Entry { thread, tag }
            });
            let transition = Transition {
                owner,
                status,
                may_cause: Transition::caused_by_ops(number(leader.may_cause)),
            };
            let ready = (entries.get(leader.index)).filter(|it| it.0 == Readiness::Ready);
            (transition, ready.and_then(|it| it.1))
        };
        Self {
            transitions: leaders.into_iter().enumerate().map(transition).collect(),
            waits_for_others: matches!(state.pause, Some(Pause::Barrier(_) | Pause::Lockstep)),
            successors: SmallVec::new(),
        }
    }

    #[inline]
    pub fn successor(&self, input: ThreadInput) -> Option<Id> {
        let key = input.key();
        let known = self.successors.iter().find(|known| known.0 == key);
        known.map(|known| known.1)
    }
}

fn leaders(
    thread: usize,
    state: &ThreadState,
    readinesses: impl Iterator<Item = Readiness>,
) -> Vec<Leader> {
    let (mut leaders, mut leader_of) = (Vec::<Leader>::new(), Vec::<usize>::new());
    for (index, readiness) in readinesses.enumerate() {
        let blockers = match readiness {
            Readiness::Finished => break,
            Readiness::Blocked(entries) => (members(entries.into()))
                .filter_map(|entry| leader_of.get(entry))
                .fold(0_u64, |all, leader| all | 1 << leader),
            _ => 0,
        };
        let leader = members(blockers).exactly_one().unwrap_or_else(|_| {
            let may_cause = OpSet {
                thread,
                ..OpSet::default()
            };
            leaders.push(Leader {
                index,
                readiness,
                blockers,
                may_cause,
            });
            leaders.len() - 1
        });
        leader_of.push(leader);
        match (state.window.get(index), readiness) {
            (_, Readiness::Issued) => {}
            (Some(entry), _) => leaders[leader].may_cause.tags.push(entry.tag),
            (None, _) => leaders[leader].may_cause.onwards = Some(state.next),
        }
    }
    // An entry that only waits for the last replies causes nothing, so no stubborn set needs it.
    let causes_nothing =
        |it: &Leader| it.may_cause.tags.is_empty() && it.may_cause.onwards.is_none();
    while leaders.pop_if(|it| causes_nothing(it)).is_some() {}
    leaders
}
