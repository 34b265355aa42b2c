//! A microbenchmark of sustained rates: every warp makes one kind of access, at random places. Its
//! settings move the bottleneck from a CU's link to a bank, an atomic unit or the DRAM's rows.

use cohesim_protocols::{OpKind, Order, Scope};

use super::micro::OCCUPANCY;
use crate::builder::{Generator, HostProgram, WORD};
use crate::parameters::{Parameter, Settings, choice_names};
use crate::stream::{Error, Flow, Kernel, Steps};

/// Each kind of access, with whether it returns nothing although it is an atomic.
const KINDS: [(&str, (OpKind, Order, bool)); 5] = [
    ("load", (OpKind::Load, Order::Weak, false)),
    ("strong-load", (OpKind::Load, Order::Relaxed, false)),
    ("store", (OpKind::Store, Order::Weak, false)),
    ("atomic", (OpKind::Atomic, Order::Relaxed, false)),
    ("reduction", (OpKind::Atomic, Order::Relaxed, true)),
];
/// The accesses that a warp makes before it waits for their results.
const UNROLLED: u64 = 4;

pub(super) const THROUGHPUT: Generator = Generator {
    name: "throughput",
    summary: "microbenchmark: accesses of one kind at random places, for a sustained rate",
    parameters: &[
        Parameter::number("size", 64, [1, 1 << 30]).about("accesses by each warp"),
        Parameter::choice("op", &choice_names(&KINDS)).about("the kind of access"),
        Parameter::number("blocks", 0, [0, 1 << 30]).about("blocks, or 0 for one on each CU"),
        OCCUPANCY,
        Parameter::number("span", 1 << 20, [WORD, 1 << 32]).about("bytes in the buffer"),
        Parameter::number("lanes", 32, [1, 64]).about("active lanes, if a warp has so many"),
        Parameter::number("groups", 1, [1, 64]).about("groups of lanes, each at its own place"),
        Parameter::number("stride", 1, [0, 1 << 10]).about("words between the lanes of a group"),
        Parameter::number("align", 128, [WORD, 1 << 30]).about("bytes between places"),
    ],
    open: throughput,
};

/// A number below `bound`, by the hash that the CUDA program uses.
fn scramble(a: u64, b: u64, bound: u64) -> u64 {
    let mixed = (a * 0x9e37_79b1).wrapping_add(b * 0x85eb_ca6b) as u32;
    (u64::from((mixed ^ mixed >> 15).wrapping_mul(0x2c1b_3c6d)) * bound) >> 32
}

fn throughput(settings: &Settings, mut host: HostProgram) -> Result<Steps, Error> {
    let size = settings.multiple_of("size", UNROLLED, "the loop is unrolled")?;
    let align = settings.multiple_of("align", WORD, "a place is a word")?;
    let [span, groups, stride, warps] = settings.numbers(["span", "groups", "stride", "occupancy"]);
    let lanes = settings.multiple_of("lanes", groups, "the groups are of one size")?;
    if span < align {
        return Err(settings.refuse("span", format!("expected at least `align`, here {align}")));
    }
    let (target, (kind, order, is_reduction)) = (host.target, settings.choice("op", &KINDS));
    let (group_lanes, lanes) = (lanes / groups, lanes.min(target.lanes.into()));
    let blocks = Some(settings.number("blocks")).filter(|&blocks| blocks != 0);
    let blocks = blocks.unwrap_or(target.total_cus());
    let data = host.split("data", span / WORD + lanes * stride);
    let kernel = Kernel::new(
        "throughput",
        &target,
        blocks,
        warps as u32,
        move |state, out| {
            let first_thread =
                (state.block * warps + u64::from(state.warp)) * u64::from(target.lanes);
            for step in UNROLLED * state.iteration..UNROLLED * (state.iteration + 1) {
                out.compute(8);
                for lane in 0..lanes {
                    let group = u64::from((first_thread + lane / group_lanes) as u32);
                    let place = align * scramble(group, step, span / align);
                    let address = place + data.at(lane % group_lanes * stride);
                    match kind {
                        OpKind::Atomic => out.atomic_lane(address, WORD),
                        _ => out.span_anywhere(address, WORD),
                    };
                }
                out.access(kind, order, Scope::Gpu);
                if is_reduction {
                    out.without_result();
                }
            }
            out.wait();
            Flow::more_if(UNROLLED * (state.iteration + 1) < size)
        },
    );
    host.launch([kernel])
}
