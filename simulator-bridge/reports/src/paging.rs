//! What unified memory did in a run, as text.

use std::cmp::Reverse;
use std::fmt;

use cohesim_timing::Paging;

use crate::format::{Table, bytes, counted, printable};

/// How many buffers are shown, the busiest first.
const BUFFERS: usize = 12;

pub(crate) struct PagingView<'a>(pub &'a Paging);

impl fmt::Display for PagingView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = self.0;
        writeln!(
            f,
            "faults     {} in {}, and {} on the host",
            all.faults,
            counted(all.batches, "batch"),
            all.host_faults
        )?;
        writeln!(
            f,
            "pages      {} to GPUs, {} between them, {} to the host, of which {} were evicted",
            all.pages_to_gpus, all.pages_between_gpus, all.pages_to_host, all.pages_evicted
        )?;
        writeln!(
            f,
            "moved      {}, of which {} was never used",
            bytes(all.bytes_moved),
            bytes(all.bytes_unused)
        )?;
        if all.throttles + all.pins > 0 {
            writeln!(
                f,
                "thrashing  {} and {}",
                counted(all.throttles, "throttle"),
                counted(all.pins, "pin")
            )?;
        }
        let mut buffers: Vec<_> = all.buffers.iter().collect();
        buffers.sort_by_key(|(_, it)| Reverse((it.pages_moved, it.faults)));
        let mut table = Table::new(
            1,
            &[
                "paging",
                "faults",
                "pages moved",
                "never used",
                "ping-pongs",
            ],
        );
        for (name, it) in buffers.into_iter().take(BUFFERS) {
            let [faults, moved, returns] =
                [it.faults, it.pages_moved, it.ping_pongs].map(|n| n.to_string());
            table.row([
                printable(name),
                faults,
                moved,
                bytes(it.bytes_unused),
                returns,
            ]);
        }
        write!(f, "\n{table}")
    }
}
