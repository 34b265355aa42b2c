//! The agents of one state of a warp, as far as they do not depend on the rest of the world.

use cohesim_models::{Barrier, Value};
use smallvec::SmallVec;

use super::tables::Id;
use super::warp::{Input, Standing};
use super::world::{Agent, Can, Who};

/// What is known of one state of a warp.
pub struct Outlook {
    /// Each entry, and then what is beyond.
    pub agents: Vec<Agent>,
    /// Those of them that depend on the rest of the state, by index.
    pub open: SmallVec<[(usize, Open); 2]>,
    pub successors: SmallVec<[(Input, Id); 2]>,
}

impl Outlook {
    /// Each agent comes with the letter that it would send.
    pub fn new(standings: &[(Who, Standing, Id)], prospects: usize) -> Self {
        let mut open = SmallVec::new();
        let agent = |(index, &(who, standing, letter)): (usize, &(Who, Standing, Id))| {
            let (can, enabled) = match standing {
                Standing::Ready => {
                    open.push((index, Open::Ready(letter)));
                    (Can::Nothing, false)
                }
                Standing::Meeting(barrier) => {
                    open.push((index, Open::Meeting(barrier)));
                    (Can::AwaitAnything, false)
                }
                Standing::Gated => {
                    open.push((index, Open::Gated));
                    (Can::AwaitAnything, false)
                }
                Standing::Forwards(stores) => (Can::Forward(stores), true),
                Standing::Turning => (Can::Turn, true),
                Standing::Full => (Can::AwaitAnything, false),
                Standing::Issued => (Can::AwaitAnswer, false),
                Standing::Blocked(blockers) => (Can::AwaitAll(blockers), false),
                Standing::Finished => (Can::Nothing, false),
            };
            let prospect = match (who, can) {
                (Who::Letter { .. }, _) | (_, Can::AwaitAnswer) => 0,
                (Who::Entry { tag, .. }, _) => prospects + 2 * usize::from(tag),
                (Who::Beyond { at, .. }, _) => prospects + 2 * usize::from(at) + 1,
            };
            Agent {
                who,
                can,
                enabled,
                prospect: prospect as u32,
            }
        };
        Self {
            agents: standings.iter().enumerate().map(agent).collect(),
            open,
            successors: SmallVec::new(),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Open {
    Ready(Id),
    Meeting(Barrier<Value>),
    Gated,
}
