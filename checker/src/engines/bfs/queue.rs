//! Which thread takes which states of a level, and in which order.
//!
//! States that were found one after another share most of their table entries and take the same
//! branches. Sharing them out by hash parts them, so several threads also note the order in which
//! they found them, and each then takes a stretch of that, whoever stores it.

use std::ops::Range;

use itertools::Itertools;

use super::Place;
use super::store::Shard;

/// A [`Place`] in five bytes.
#[derive(Clone, Copy, Default)]
struct Ticket(u8, [u8; 4]);

/// What is left of a level.
#[derive(Default)]
pub struct Queue {
    /// By thread. They are of `order`, or without one, of the thread's own shard.
    pub stretches: Vec<Range<usize>>,
    order: Option<Vec<Ticket>>,
}

impl Queue {
    pub fn by_shard(shards: &[Shard], depth: usize) -> Self {
        Self {
            stretches: shards.iter().map(|shard| shard.level(depth)).collect(),
            order: None,
        }
    }

    /// The level that these threads have just found.
    pub fn in_order<'f>(finds: impl ExactSizeIterator<Item = &'f mut Finds>) -> Self {
        let (threads, mut order) = (finds.len(), Vec::new());
        finds.for_each(|finds| order.append(&mut finds.tickets));
        let start = |thread| order.len() * thread / threads;
        Self {
            stretches: (0..threads).map(|it| start(it)..start(it + 1)).collect(),
            order: Some(order),
        }
    }

    pub fn len(&self) -> usize {
        self.stretches.iter().map(Range::len).sum()
    }

    pub fn bytes(&self) -> usize {
        self.order.as_deref().map_or(0, size_of_val)
    }

    #[inline(always)]
    pub fn place(&self, thread: usize, at: usize) -> Place {
        match self.order.as_ref().map(|order| order[at]) {
            Some(Ticket(shard, position)) => (shard.into(), u32::from_le_bytes(position) as usize),
            None => (thread, at),
        }
    }

    /// Gives each thread that has run out the later half of the longest stretch.
    pub fn share_out(&mut self) {
        for thread in 0..self.stretches.len() {
            if self.order.is_some() && self.stretches[thread].is_empty() {
                let longest = self.stretches.iter().position_max_by_key(|it| it.len());
                let longest = &mut self.stretches[longest.unwrap_or(thread)];
                let later = longest.end - longest.len() / 2..longest.end;
                longest.end = later.start;
                self.stretches[thread] = later;
            }
        }
    }
}

/// The order in which one thread has found the states of a level.
#[derive(Default)]
pub struct Finds {
    /// The shard of each candidate that it has in its outboxes.
    pub dealt: Vec<u8>,
    tickets: Vec<Ticket>,
}

impl Finds {
    pub fn bytes(&self) -> usize {
        size_of_val(&self.tickets[..])
    }

    /// Each shard has stored those of its outbox that were new, in their order, at `positions`.
    #[inline(always)]
    pub fn note(
        &mut self,
        outboxes: &[Vec<u64>],
        stride: usize,
        shards: &[Shard],
        positions: impl Iterator<Item = Range<usize>>,
    ) {
        let mut rests = (outboxes.iter().map(|it| &it[..]).zip(positions)).collect_vec();
        let mut count = self.tickets.len();
        let all = count + rests.iter().map(|(_, new)| new.len()).sum::<usize>();
        // Whether one was new cannot be predicted, so each is written and then counted or not.
        self.tickets.resize(all, Ticket::default());
        for owner in self.dealt.drain(..) {
            let (outbox, new) = &mut rests[usize::from(owner)];
            let (candidate, later) = outbox.split_at(stride);
            *outbox = later;
            if new.start < new.end {
                self.tickets[count] = Ticket(owner, (new.start as u32).to_le_bytes());
                let is_new = shards[usize::from(owner)].holds(new.start, &candidate[1..]);
                new.start += usize::from(is_new);
                count += usize::from(is_new);
            }
        }
        assert_eq!(count, all, "every stored state must be expanded");
    }
}
