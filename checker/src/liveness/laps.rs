//! Progress where the bound on times cuts it off.
//!
//! The search on integers takes a state whose messages would pass the bound as one that can finish.
//! A retry that raises a timestamp on each lap always gets there. So from each such state the work
//! must finish when it is given more time. One that does not is only a suspect: it might with more.

use itertools::Itertools;

use crate::native::{Labelled, Link, Node};
use crate::progress::{self, Graph};
use crate::system::{Stimulus, System};
use crate::watch::{Halt, Watch};

/// How far a suspect is followed to learn which messages keep coming.
const STEPS_SHOWN: usize = 200;

/// The messages that keep coming in work that does not finish. The system is [`System::unwatched`].
pub fn search(system: &System, watch: Watch<'_>) -> Result<Option<Vec<String>>, Halt> {
    let is_cut = |graph: &mut Labelled<'_>, node| graph.is_cut(node, |it| it.kind.is_internal());
    let mut work = Work {
        graph: Labelled::among(system, watch, &|_, _| true, &is_cut)?,
        watch,
        steps: 0,
        links: Vec::new(),
    };
    let starts = 0..work.graph.len();
    work.graph.lift_time_bound();
    let suspect = progress::first_doomed(&mut work, starts, watch)?;
    Ok(suspect.map(|node| work.recurring_messages(node)))
}

struct Work<'a, 'b> {
    graph: Labelled<'b>,
    watch: Watch<'a>,
    steps: usize,
    links: Vec<Link>,
}

impl Work<'_, '_> {
    fn recurring_messages(&mut self, mut node: Node) -> Vec<String> {
        let (messages, mut names) = (&self.graph.system().fabric.protocol.messages, Vec::new());
        for _ in 0..STEPS_SHOWN {
            self.graph.unaided_links(node, &mut self.links);
            let Some(&link) = self.links.last() else {
                break;
            };
            if let Stimulus::Deliver(packet) = self.graph.made(link).offer.stimulus {
                names.push(messages[packet.message].name.clone());
            }
            node = link.to.unwrap_or(node);
        }
        names.into_iter().duplicates().collect()
    }
}

impl Graph for Work<'_, '_> {
    fn settles(&mut self, node: Node, successors: &mut Vec<Node>) -> Result<bool, Halt> {
        self.steps += 1;
        if self.steps.is_multiple_of(4096) {
            self.graph.poll(self.watch)?;
        }
        if self.graph.is_quiet(node) {
            return Ok(true);
        }
        self.graph.unaided_links(node, &mut self.links);
        successors.extend(self.links.iter().filter_map(|link| link.to));
        Ok(false)
    }
}
