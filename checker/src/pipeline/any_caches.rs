//! The proofs for any number of caches: which are tried, and within what budgets.

use cohesim_protocols::Dimension::{self, Cus, Gpus, Lines, Modules, Warps, Words};
use cohesim_protocols::ir::{Level, Promise};
use cohesim_protocols::{Issue, Protocol, Shape};
use cohesim_text::number::grouped;
use serde::{Deserialize, Serialize};

use super::floor;
use super::rung::{allowing_posted_stores, monitor_of, monitored};
use super::write_back::with_coherence_order;
use crate::engines::views::{self, Doubt};
use crate::model::monitors::knowledge::Coherence;
use crate::model::system::{Monitor, System, lines_to_watch};
use crate::report::{CheckFailure, ViewProof};
use crate::settings::{Configuration, Halt, Options, ResourceLimits};

/// By the nodes of a view, from 1, the views that the first proof may have, and those of each further one.
const BUDGETS: [[u64; 2]; views::WIDEST] = [[30_000, 30_000], [1_200_000, 150_000], [400_000, 0]];

/// What holds of a protocol for any number of caches.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Generality {
    /// The first is for GPUs of the least size.
    pub proofs: Vec<ViewProof>,
    /// Why there is none, or else the first alarm on larger GPUs.
    pub reason: Option<String>,
    /// Whether a fault that needs many caches may be why there is none.
    pub may_be_fault: bool,
}

impl From<Doubt> for Generality {
    fn from(doubt: Doubt) -> Self {
        Self {
            proofs: Vec::new(),
            reason: Some(doubt.to_string()),
            may_be_fault: doubt.may_be_fault,
        }
    }
}

/// The stage of a full check that proves safety for any number of caches, by itself. Gives `None` if it is
/// interrupted or runs out of memory.
pub fn any_caches(protocol: &Protocol, options: &Options) -> Option<Generality> {
    prove(protocol, &with_coherence_order(protocol, options)).ok()
}

pub(super) fn prove(protocol: &Protocol, options: &Options) -> Result<Generality, CheckFailure> {
    if protocol.promise != Promise::None && monitor_of(protocol, options).is_none() {
        return Ok(Doubt::outside("no monitor proves the promise").into());
    } else if protocol.uses.time && !options.zones {
        return Ok(Doubt::outside("the proof needs zones").into());
    }
    let mut prover = Prover {
        protocol,
        options,
        has_early_values: protocol.uses.early_values,
        has_physical_order: false,
    };
    let mut first = prover.least_family()?;
    // Caches that serve every access in one physical order keep `ptx`, if fences wait for the accesses before
    // them. The monitor of that order needs no facts, so it fits views of several nodes.
    let is_causal = monitor_of(protocol, options) == Some(Monitor::Causality(Coherence::Performed));
    if first.is_err() && is_causal && !protocol.uses.time && protocol.issue != Issue::StoreBuffer {
        prover.has_physical_order = true;
        first = prover.least_family()?.or(first);
    }
    first.map_or_else(|doubt| Ok(doubt.into()), |it| prover.with_larger_nodes(it))
}

/// The shapes that have any size in one dimension, and the others' sizes.
type Family = (Dimension, Shape);

struct Prover<'a> {
    protocol: &'a Protocol,
    options: &'a Options,
    has_early_values: bool,
    /// Whether the witness of a physical order stands in for the promise's own monitor.
    has_physical_order: bool,
}

impl Prover<'_> {
    fn system(
        &self,
        (any, shape): Family,
        width: usize,
        line: usize,
    ) -> Result<System, CheckFailure> {
        let configuration =
            Configuration::unrestricted(shape.resized(any, views::nodes_for(width)));
        let (protocol, watched) = (views::prepared(self.protocol, width), line..line + 1);
        match self.has_physical_order {
            true => Ok(System::configured(
                &protocol,
                &configuration,
                (Monitor::Fences, watched),
                self.options,
            )?),
            false => monitored(
                &protocol,
                (&configuration, watched),
                self.has_early_values,
                self.options,
            ),
        }
    }

    /// The proof for GPUs of the least size, or the doubt of the narrowest views. Wider views are more precise
    /// and far more, so only an alarm leads to them.
    fn least_family(&mut self) -> Result<Result<ViewProof, Doubt>, CheckFailure> {
        let family = (Gpus, Shape::default());
        let (mut width, widest) = match views::widths(&self.system(family, 1, 0)?) {
            Ok(widths) => widths.into_inner(),
            Err(doubt) => return Ok(Err(doubt)),
        };
        let first = self.attempt(family, width, BUDGETS[width - 1][0])?;
        let mut last = first.clone();
        while width < widest && last.as_ref().is_err_and(|it| it.is_alarm) {
            width += 1;
            last = self.attempt(family, width, BUDGETS[width - 1][0])?;
        }
        Ok(last.or(first))
    }

    fn attempt(
        &mut self,
        family: Family,
        width: usize,
        budget: u64,
    ) -> Result<Result<ViewProof, Doubt>, CheckFailure> {
        let mut has_early_values = self.has_early_values;
        let search = |has_early_values| {
            let prover = Prover {
                has_early_values,
                ..*self
            };
            prover.prove_every_line(family, width, budget)
        };
        let (proof, _) = allowing_posted_stores(&mut has_early_values, search, |it| it.1.as_ref())?;
        self.has_early_values = has_early_values;
        Ok(proof)
    }

    /// With a doubt comes the system whose views have raised it, if they have.
    fn prove_every_line(
        &self,
        family @ (any, shape): Family,
        width: usize,
        budget: u64,
    ) -> Result<(Result<ViewProof, Doubt>, Option<System>), CheckFailure> {
        let resources =
            ResourceLimits::new(self.options, "proving for any number of caches", shape);
        let mut views = 0;
        for line in lines_to_watch(self.protocol, shape, self.options) {
            let system = self.system(family, width, line)?;
            let outcome = views::prove(
                &system,
                width,
                resources.within(Some(budget.saturating_sub(views))),
            );
            tracing::info!(any = any.name(), %shape, width, ?outcome, "searched views");
            match outcome {
                Ok(Ok(more)) => views += more,
                Ok(Err(doubt)) => return Ok((Err(doubt), Some(system))),
                Err(Halt::Budget) => {
                    let why = format!("the proof outgrows its budget of {} views", grouped(budget));
                    return Ok((Err(Doubt::outside(why)), None));
                }
                Err(halt) => return Err(halt.into()),
            }
        }
        let proof = ViewProof {
            any: any.name().to_owned(),
            shape,
            width,
            views,
        };
        Ok((Ok(proof), None))
    }

    /// Adds the proofs for nodes with more in them, as far as those are likely to fit their budgets.
    fn with_larger_nodes(&mut self, first: ViewProof) -> Result<Generality, CheckFailure> {
        let (width, budget) = (first.width, BUDGETS[first.width - 1][1]);
        let families = larger_families(self.protocol, &first).into_iter();
        let likely = families.filter(|&(_, growth)| first.views * growth <= budget);
        let mut generality = Generality::default();
        for (family, _) in likely {
            match self.attempt(family, width, budget)? {
                Ok(proof) => generality.proofs.push(proof),
                Err(doubt) if doubt.may_be_fault => {
                    let family = ViewProof::name(family.0.name(), family.1);
                    (generality.reason).get_or_insert(format!("not on {family}, where {doubt}"));
                }
                Err(_) => {}
            }
        }
        generality.proofs.insert(0, first);
        Ok(generality)
    }
}

/// Each family beyond the least, with about the least factor by which it has more views.
fn larger_families(protocol: &Protocol, first: &ViewProof) -> Vec<(Family, u64)> {
    let doubled = |dimension| (Gpus, Shape::default().resized(dimension, 2));
    let top = protocol.machines[protocol.machines.len() - 2].level;
    // A second line or cache has its own states beside the first's, though less so where they share a home's.
    let second = if first.width == 1 {
        first.views / 12
    } else {
        first.views
    };
    let mut families = vec![
        (doubled(Warps), 2),
        (doubled(Words), 2),
        (doubled(Lines), second),
    ];
    for distance in floor::distances(protocol)
        .into_iter()
        .filter(|it| [Cus, Modules].contains(it))
    {
        // Caches that hang from the home may also share a GPU, which matters where scopes do.
        let is_top = [(Cus, Level::Cu), (Modules, Level::Module)].contains(&(distance, top));
        families.extend(is_top.then_some(((distance, Shape::default()), 1)));
        // A view of several nodes takes each child of the home for one.
        families.extend((first.width == 1 || !is_top).then_some((doubled(distance), second)));
    }
    families
}
