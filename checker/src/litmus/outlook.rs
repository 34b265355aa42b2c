//! The agents of one state of a warp, as far as they do not depend on the rest of the world.
//!
//! An entry that cannot move before some one other is no agent of its own. That other stands for it,
//! and takes on its prospect. So a thread in program order is one agent, however long its window.

use cohesim_models::{Barrier, Value};
use itertools::Itertools;
use smallvec::SmallVec;

use super::agents::{Agent, Can, Who};
use super::program::Tag;
use super::stubborn::members;
use super::tables::{Id, Interner};
use super::warp::{Entries, Input, Standing, Warp};

/// Some pieces of one thread.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Pieces {
    pub thread: usize,
    pub tags: SmallVec<[Tag; 8]>,
    /// All the code from this piece on, too.
    pub onwards: Option<usize>,
}

/// What is known of one state of a warp.
pub struct Outlook {
    /// In program order, each with the letter that it would send if it is ready to.
    pub agents: Vec<(Agent, Option<Id>)>,
    /// What holds the last agent, if that is up to other threads.
    pub hold: Option<Hold>,
    /// By [`Input::key`].
    pub successors: SmallVec<[((u16, Value), Id); 2]>,
}

#[derive(Clone, Copy)]
pub enum Hold {
    Meeting(Barrier<Value>),
    Gated,
}

/// An agent in the making.
struct Role {
    /// In the window, or just past it.
    index: usize,
    standing: Standing,
    /// The earlier roles that block it.
    blockers: u64,
    prospect: Pieces,
}

impl Outlook {
    /// Each entry comes with its standing and its letter. Sets of pieces are numbered in `sets`.
    pub fn new(
        (thread, warp): (usize, &Warp),
        entries: &[(Standing, Option<Id>)],
        beyond: Standing,
        sets: &mut Interner<Pieces>,
    ) -> Self {
        let standings = entries.iter().map(|entry| entry.0).chain([beyond]);
        let roles = cast(thread, warp, standings);
        let mut number = |pieces| sets.insert_full(pieces).0 as Id;
        let of_entries = |entries: Entries| Pieces {
            thread,
            tags: (members(entries.into()).map(|index| warp.window[index].tag)).collect(),
            onwards: None,
        };
        let agent = |(place, role): (usize, Role)| {
            let can = match role.standing {
                Standing::Forwards(stores) => Can::Forward(number(of_entries(stores))),
                Standing::Turning => Can::Turn,
                Standing::Issued => Can::AwaitAnswer(number(of_entries(1 << role.index))),
                Standing::Blocked(_) if role.blockers != 0 => {
                    Can::AwaitAll((role.blockers << (Entries::BITS as usize - place)) as Entries)
                }
                _ => Can::AwaitAnything,
            };
            let (thread, index) = (thread as u8, role.index as u8);
            let who = match warp.window.get(role.index) {
                Some(entry) => Who::Entry {
                    thread,
                    index,
                    tag: entry.tag,
                },
                None => Who::Beyond { thread },
            };
            let prospect = Agent::prospect_of_pieces(number(role.prospect));
            let ready = entries.get(role.index).filter(|it| it.0 == Standing::Ready);
            (Agent { who, can, prospect }, ready.and_then(|it| it.1))
        };
        Self {
            agents: roles.into_iter().enumerate().map(agent).collect(),
            hold: match beyond {
                Standing::Meeting(barrier) => Some(Hold::Meeting(barrier)),
                Standing::Gated => Some(Hold::Gated),
                _ => None,
            },
            successors: SmallVec::new(),
        }
    }

    #[inline]
    pub fn after(&self, input: Input) -> Option<Id> {
        let key = input.key();
        let known = self.successors.iter().find(|known| known.0 == key);
        known.map(|known| known.1)
    }
}

fn cast(thread: usize, warp: &Warp, standings: impl Iterator<Item = Standing>) -> Vec<Role> {
    let (mut roles, mut role_of) = (Vec::<Role>::new(), Vec::<usize>::new());
    for (index, standing) in standings.enumerate() {
        let blockers = match standing {
            Standing::Finished => break,
            Standing::Blocked(entries) => (members(entries.into()))
                .filter_map(|entry| role_of.get(entry))
                .fold(0_u64, |all, role| all | 1 << role),
            _ => 0,
        };
        let role = members(blockers).exactly_one().unwrap_or_else(|_| {
            let prospect = Pieces {
                thread,
                ..Pieces::default()
            };
            roles.push(Role {
                index,
                standing,
                blockers,
                prospect,
            });
            roles.len() - 1
        });
        role_of.push(role);
        match (warp.window.get(index), standing) {
            (_, Standing::Issued) => {}
            (Some(entry), _) => roles[role].prospect.tags.push(entry.tag),
            (None, _) => roles[role].prospect.onwards = Some(warp.at),
        }
    }
    // What only waits for the last answers leads to nothing, so no set ever needs it.
    let is_idle = |role: &Role| role.prospect.tags.is_empty() && role.prospect.onwards.is_none();
    while roles.pop_if(|role| is_idle(role)).is_some() {}
    roles
}
