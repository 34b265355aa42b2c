//! The TLBs and page walkers of a system.

use super::reader::Reader;
use super::units::{Clock, choice, count};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Translation {
    /// The TLB of each CU.
    pub l1: Tlb,
    /// The TLB of each GPU.
    pub l2: Tlb,
    pub walk: u64,
    pub walkers: u32,
    /// Whether all GPUs share the host's walkers. Otherwise each GPU has its own.
    pub at_host: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Tlb {
    pub entries: u32,
    pub ways: u32,
    pub mshrs: u32,
    pub latency: u64,
}

impl Translation {
    /// Gives `None` if translation is free.
    pub(super) fn read(keys: &mut Reader<'_>, clock: Clock) -> Option<Self> {
        let has_tlbs = !keys.children("tlb").is_empty();
        let choices = [("free", false), ("charged", true)];
        let charged = keys.optional("translation", choice(&choices));
        if charged == Some(true) && !has_tlbs {
            keys.refuse(
                "translation",
                "this also needs [tlb], as in the system `tsm`".to_owned(),
            );
        }
        let translation = has_tlbs.then(|| Self {
            l1: Tlb::read(keys, "tlb.l1", clock),
            l2: Tlb::read(keys, "tlb.l2", clock),
            walk: keys.required("tlb.walk.latency", clock.cycles(0)),
            walkers: keys.required("tlb.walk.walkers", count(1..=1024)),
            at_host: keys.required("tlb.walk.at", choice(&[("host", true), ("gpu", false)])),
        });
        translation.filter(|_| charged != Some(false))
    }
}

impl Tlb {
    fn read(keys: &mut Reader<'_>, section: &str, clock: Clock) -> Self {
        let key = |name| format!("{section}.{name}");
        let entries = keys.required(&key("entries"), count(1..=1 << 24));
        Self {
            entries,
            ways: keys.required(&key("ways"), |text| match count(1..=1024)(text)? {
                ways if entries.is_multiple_of(ways) => Ok(ways),
                _ => Err(format!(
                    "{entries} entries do not make whole sets of that many"
                )),
            }),
            mshrs: keys.required(&key("mshrs"), count(1..=1024)),
            latency: keys.required(&key("latency"), clock.cycles(0)),
        }
    }
}
