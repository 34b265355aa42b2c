//! Writes a microbenchmark as Accel-Sim's tracer would, with registers in place of its waits.
//!
//! It supports only what those kernels have: one launch, 32 lanes, and plain loads, stores and arithmetic.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use cohesim_protocols::{OpKind, Order};
use cohesim_reports::error::check_interrupt;
use cohesim_timing::Options;
use cohesim_workloads::{Access, Instruction, Kernel, Request, Step, Target, Warp, Workload};
use flate2::{Compression, write::GzEncoder};
use itertools::Itertools;

use crate::error::Error;

const LANES: usize = 32;
/// Loads fill the registers from here on, and arithmetic uses one below.
const FIRST_LOAD_REGISTER: usize = 8;

pub(super) fn write(
    workload: &Workload,
    target: &Target,
    file: &File,
    options: &Options<'_>,
) -> Result<(), Error> {
    for step in workload.open(target)? {
        if let Step::Kernel(kernel) = step? {
            let written = write_kernel(&kernel, file, options);
            check_interrupt(options)?;
            written.map_err(Error::unwritable)?;
        }
    }
    Ok(())
}

fn write_kernel(kernel: &Kernel, file: &File, options: &Options<'_>) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, GzEncoder::new(file, Compression::fast()));
    let (mut warp, mut body) = (Warp::default(), Vec::new());
    let (blocks, threads) = (kernel.blocks(), kernel.warps_per_block() as usize * LANES);
    writeln!(out, "-kernel name = {}", kernel.name())?;
    writeln!(out, "-grid dim = ({blocks},1,1)")?;
    writeln!(out, "-block dim = ({threads},1,1)")?;
    writeln!(out, "-accelsim tracer version = 3\n")?;
    for block in 0..blocks {
        check_interrupt(options).map_err(io::Error::other)?;
        writeln!(out, "#BEGIN_TB\nthread block = {block},0,0")?;
        for index in 0..kernel.warps_per_block() {
            kernel.start(block, index, &mut warp);
            body.clear();
            let count = write_warp(&mut warp, &mut body)?;
            writeln!(out, "warp = {index}\ninsts = {count}")?;
            out.write_all(&body)?;
        }
        writeln!(out, "#END_TB")?;
    }
    out.into_inner().map_err(io::Error::from)?.finish()?;
    Ok(())
}

/// Writes a warp's instructions, and gives their number.
fn write_warp(warp: &mut Warp, out: &mut Vec<u8>) -> io::Result<usize> {
    // `loads` counts the loads in flight, and `awaited` those whose results the next instruction reads.
    let (mut count, mut loads, mut awaited) = (0, 0, 0);
    let mut begin_instruction =
        |out: &mut Vec<u8>, lanes: usize, operation: &dyn std::fmt::Display, reads: usize| {
            count += 1;
            write!(
                out,
                "0000 {:08x} {operation} {reads}",
                u32::MAX >> (LANES - lanes)
            )?;
            (FIRST_LOAD_REGISTER..FIRST_LOAD_REGISTER + reads)
                .try_for_each(|register| write!(out, " R{register}"))
        };
    while let Some(instruction) = warp.advance().map_err(io::Error::other)? {
        match instruction {
            Instruction::Wait { .. } => awaited = std::mem::take(&mut loads),
            Instruction::Compute(instructions) => {
                for _ in 0..instructions {
                    begin_instruction(out, LANES, &"1 R2 IADD3", std::mem::take(&mut awaited))?;
                    out.extend(b" 0\n");
                }
            }
            Instruction::Memory(Access { kind, order, .. }) if kind != OpKind::Atomic => {
                let (width, addresses) = lanes_of(warp.requests());
                let strength = if order == Order::Weak {
                    ""
                } else {
                    ".STRONG.GPU"
                };
                let operation = match kind {
                    OpKind::Load => format!("1 R{} LDG", FIRST_LOAD_REGISTER + loads),
                    _ => "0 STG".to_owned(),
                };
                let operation = format_args!("{operation}.E.{}{strength}", 8 * width);
                begin_instruction(
                    out,
                    addresses.len(),
                    &operation,
                    std::mem::take(&mut awaited),
                )?;
                loads += usize::from(kind == OpKind::Load);
                write_addresses(width, &addresses, out)?;
            }
            _ => {
                return Err(io::Error::other(
                    "only a microbenchmark can be written as a trace",
                ));
            }
        }
    }
    begin_instruction(out, LANES, &"0 EXIT", awaited)?;
    out.extend(b" 0\n");
    Ok(count)
}

/// The bytes for each lane and the lanes' addresses, which together touch the requests' words.
fn lanes_of(requests: &[Request]) -> (usize, Vec<u64>) {
    let words = requests.iter().flat_map(|request| {
        let words = (0..64).filter(|word| request.words >> word & 1 == 1);
        words.map(|word| request.address + 4 * word)
    });
    let words: Vec<_> = words.collect();
    let words_per_lane = words.len().div_ceil(LANES);
    let addresses = words.into_iter().step_by(words_per_lane);
    (4 * words_per_lane, addresses.collect())
}

/// Picks one of the format's three address modes by the cache line's number, so that a kernel
/// exercises every mode that can express its addresses.
fn write_addresses(width: usize, addresses: &[u64], out: &mut Vec<u8>) -> io::Result<()> {
    let base = addresses[0];
    let steps = (addresses.windows(2)).map(|it| it[1].wrapping_sub(it[0]) as i64);
    match (base / 128 % 17, steps.clone().all_equal_value()) {
        (0, _) => writeln!(out, " {width} 0 {:#x}", addresses.iter().format(" ")),
        (1, _) | (_, Err(_)) => writeln!(out, " {width} 2 {base:#x} {}", steps.format(" ")),
        (_, Ok(stride)) => writeln!(out, " {width} 1 {base:#x} {stride}"),
    }
}
