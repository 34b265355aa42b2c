//! Reading a kernel file for replay, and the checks that it is whole.

use super::body::{Body, Sink, Tally};
use super::header::Header;
use super::tracez;
use crate::input::Lines;
use crate::stream::{Counts, Emitter, Error, Kernel};
use crate::traces::recording::{LaneMasks, Record, RecordSorter, ReplayOptions, WarpId};

impl Sink for RecordSorter {
    #[inline]
    fn touched(&mut self) -> &mut Emitter {
        &mut self.touched
    }

    #[inline]
    fn push(&mut self, id: WarpId, lanes: LaneMasks, record: Record) -> Result<(), Error> {
        RecordSorter::push(self, id, lanes, record)
    }
}

pub(super) fn read(lines: Lines, options: &ReplayOptions) -> Result<Kernel, Error> {
    let mut lines = tracez::unpack(lines)?;
    let header = Header::read(&mut lines)?;
    let mut sorter = RecordSorter::new(&options.target);
    let Tally { groups, untimed } = Body::new(&mut lines, &header, &mut sorter).read()?;
    for (name, count) in [
        (Counts::UNKNOWN, untimed.accesses),
        (Counts::PARTIAL_WAITS, untimed.waits),
    ] {
        if count > 0 {
            options.counts.add(name, count);
        }
    }
    let raw = groups == 0;

    let (mut warps, mut unfinished) = (0, None);
    let recording = sorter.finish(&mut |id, lanes| {
        warps += 1;
        if lanes.ran & !lanes.exited != 0 {
            unfinished.get_or_insert(id);
        }
    })?;
    let Some((_, kernel)) = recording.into_kernels(options, None).next() else {
        return Err(lines.damaged("the file has no warps"));
    };
    let (found, promised) = (kernel.blocks(), header.blocks);
    if groups > found {
        return Err(lines.damaged("a thread block appears twice"));
    }
    let promised_warps = promised * header.warps;
    let missing = if found < promised {
        Some(format!(
            "after {found} of the grid's {promised} thread blocks"
        ))
    } else if raw && warps < promised_warps {
        Some(format!(
            "after {warps} of the grid's {promised_warps} warps"
        ))
    } else {
        let unfinished = unfinished.filter(|_| raw);
        unfinished.map(|id| format!("before warp {} of block {} reaches EXIT", id.warp, id.block))
    };
    if let Some(place) = missing.filter(|_| !options.accept_partial) {
        let fix = "the file looks cut: copy or record it again, or use --set partial=accept if it \
                   is a sample on purpose";
        return Err(lines.error(format!("the file ends {place}"), fix));
    }
    let kernel = kernel.named(&header.name).with_warps(header.warps as u32);
    Ok(kernel.with_resources(header.shared_bytes, header.registers))
}
