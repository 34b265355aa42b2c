//! Credit-based flow control, which bounds what each CU has in flight.
//!
//! Packets are counted as well as operations, because a posted store completes at once and leaves
//! its packets in the network.

use std::collections::VecDeque;

use crate::config::spec::Spec;
use crate::stats::breakdown::Breakdown;
use crate::storage::table::Table;

#[derive(Clone, Copy, Default)]
#[repr(align(16))]
struct Account {
    /// The CU's operations that have not completed.
    ops: u32,
    /// The packets in flight that the CU's operations caused.
    packets: u32,
    /// The limit while any warp waits for a credit, and otherwise 0.
    wakes_below: u32,
}

impl Account {
    fn is_below(&self, limit: u32) -> bool {
        self.ops.max(self.packets) < limit
    }
}

pub(crate) struct Credits {
    limit: u32,
    accounts: Table<Account>,
    /// For each CU, the warps that wait for a credit, oldest first.
    waiting: Vec<VecDeque<u32>>,
}

impl Credits {
    pub fn new(spec: &Spec) -> Self {
        Self {
            limit: spec.cu.in_flight,
            accounts: Table::new(spec.l1_count() as usize),
            waiting: vec![VecDeque::new(); spec.l1_count() as usize],
        }
    }

    /// Takes credits for `count` operations of one instruction and for their packets, if the CU has any
    /// credit left. Otherwise queues the warp and gives `false`.
    pub fn take_for_ops(&mut self, cu: u32, warp: u32, count: u32) -> bool {
        let account = &mut self.accounts[cu];
        let has_credit = account.is_below(self.limit);
        if has_credit {
            account.ops += count;
            account.packets += count;
        } else {
            account.wakes_below = self.limit;
            self.waiting[cu as usize].push_back(warp);
        }
        has_credit
    }

    /// Counts a new packet against the CU whose operation caused it, if any did.
    #[inline(always)]
    pub fn take_for_packet(&mut self, breakdown: &Breakdown) {
        self.accounts[breakdown.cu.into()].packets += u32::from(breakdown.op != 0);
    }

    /// Returns an operation's credit, and gives the warp that may now try to issue.
    #[inline(always)]
    pub fn return_for_op(&mut self, cu: u32) -> Option<u32> {
        self.accounts[cu].ops -= 1;
        self.next_warp(cu)
    }

    /// Returns a packet's credit, and gives the warp that may now try to issue.
    #[inline(always)]
    pub fn return_for_packet(&mut self, cu: u32) -> Option<u32> {
        self.accounts[cu].packets -= 1;
        self.next_warp(cu)
    }

    /// Gives the warp that may try to issue, if the CU has a credit for it.
    #[inline(always)]
    pub fn next_warp(&mut self, cu: u32) -> Option<u32> {
        let account = &self.accounts[cu];
        account
            .is_below(account.wakes_below)
            .then(|| self.take_waiting(cu))?
    }

    #[cold]
    fn take_waiting(&mut self, cu: u32) -> Option<u32> {
        let waiting = &mut self.waiting[cu as usize];
        self.accounts[cu].wakes_below *= u32::from(waiting.len() > 1);
        waiting.pop_front()
    }

    pub fn any_op_in_flight(&self) -> bool {
        self.accounts.items().iter().any(|account| account.ops != 0)
    }
}
