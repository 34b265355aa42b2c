//! Credit-based flow control, which bounds what each CU has in flight.
//!
//! Packets are counted as well as operations, because a posted store completes at once and leaves
//! its packets in the network.

use std::collections::VecDeque;

use crate::config::spec::Spec;
use crate::stats::breakdown::Breakdown;

#[derive(Clone, Default)]
struct Account {
    /// The CU's operations that have not completed.
    ops: u32,
    /// The packets in flight that the CU's operations caused.
    packets: u32,
    /// The warps that wait for a credit, oldest first.
    waiting: VecDeque<u32>,
}

impl Account {
    fn is_below(&self, limit: u32) -> bool {
        self.ops.max(self.packets) < limit
    }

    #[inline(always)]
    fn next_warp(&mut self, limit: u32) -> Option<u32> {
        let may_issue = !self.waiting.is_empty() && self.is_below(limit);
        may_issue.then(|| self.waiting.pop_front())?
    }
}

pub(crate) struct Credits {
    limit: u32,
    accounts: Vec<Account>,
}

impl Credits {
    pub fn new(spec: &Spec) -> Self {
        Self {
            limit: spec.cu.in_flight,
            accounts: vec![Account::default(); spec.l1_count() as usize],
        }
    }

    /// Takes credits for `count` operations of one instruction if the CU has any credit left.
    /// Otherwise queues the warp and gives `false`.
    pub fn take_for_ops(&mut self, cu: u32, warp: u32, count: u32) -> bool {
        let account = &mut self.accounts[cu as usize];
        let has_credit = account.is_below(self.limit);
        match has_credit {
            true => account.ops += count,
            false => account.waiting.push_back(warp),
        }
        has_credit
    }

    /// Counts a new packet against the CU whose operation caused it, if any did.
    pub fn take_for_packet(&mut self, breakdown: &Breakdown) {
        self.accounts[usize::from(breakdown.cu)].packets += u32::from(breakdown.op != 0);
    }

    /// Returns an operation's credit, and gives the warp that may now try to issue.
    pub fn return_for_op(&mut self, cu: u32) -> Option<u32> {
        let account = &mut self.accounts[cu as usize];
        account.ops -= 1;
        account.next_warp(self.limit)
    }

    /// Returns a packet's credit, and gives the warp that may now try to issue.
    #[inline(always)]
    pub fn return_for_packet(&mut self, cu: u32) -> Option<u32> {
        let account = &mut self.accounts[cu as usize];
        account.packets -= 1;
        account.next_warp(self.limit)
    }

    pub fn any_op_in_flight(&self) -> bool {
        self.accounts.iter().any(|account| account.ops != 0)
    }
}
