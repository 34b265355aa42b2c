//! Which shapes a check runs, and which a certificate needs.

use cohesim_protocols::Dimension::{
    self, Banks, Cores, Cus, Gpus, Lines, Modules, Queue, Warps, Words,
};
use cohesim_protocols::ir::{Level, Machine, MachineId};
use cohesim_protocols::{Delivery, Issue, Protocol, Scope, Shape, Topology};
use itertools::Itertools;

use crate::settings::Options;

/// The protocol's `verify` lines, or if it has none the least that certify it.
pub fn defaults(protocol: &Protocol) -> Vec<Shape> {
    let mut shapes = protocol.shapes.clone();
    if shapes.is_empty() {
        let is_flat = fan_outs(protocol).count() == 1;
        let base = if is_flat {
            doubled(&[Gpus])
        } else {
            Shape::default()
        };
        shapes.extend(
            fan_outs(protocol)
                .filter(|_| !is_flat)
                .map(|(_, dimension)| doubled(&[dimension])),
        );
        shapes.extend([&[Warps][..], &[Lines, Words]].map(|dimensions| double(base, dimensions)));
    }
    shapes.extend(missing_cores(protocol, &unconstrained(&shapes)));
    shapes.extend(missing_overlap(protocol, &unconstrained(&shapes)));
    shapes.extend(missing_banking(protocol, &unconstrained(&shapes)));
    shapes
}

/// The shape to add, if any, so that two cores are seen beside a GPU.
fn missing_cores(protocol: &Protocol, shapes: &[Shape]) -> Option<Shape> {
    let queue = shapes.first().map_or(0, |shape| shape.queue);
    (protocol.has_cores() && shapes.iter().all(|shape| shape.cores < 2))
        .then(|| doubled(&[Cores]).resized(Queue, queue))
}

/// A core beside one warp, and two, as far as one of `shapes` has so many.
pub fn with_cores(shapes: &[Shape]) -> Vec<Shape> {
    let widest = shapes
        .iter()
        .max_by_key(|shape| shape.cores)
        .copied()
        .unwrap_or_default();
    let base = Shape::default().resized(Queue, widest.queue);
    (1..=widest.cores.min(2))
        .map(|cores| base.resized(Cores, cores))
        .collect()
}

/// The shapes that a check with these options searches.
pub fn chosen(protocol: &Protocol, options: &Options) -> Vec<Shape> {
    (options.shape).map_or_else(|| defaults(protocol), |shape| vec![shape])
}

/// The ways in which two warps can lie apart.
pub const APART: [Dimension; 4] = [Gpus, Modules, Cus, Warps];

/// For each of these dimensions in which one of `shapes` has several, the shape with two there
/// alone.
pub fn pairs(shapes: &[Shape], dimensions: &[Dimension]) -> Vec<Shape> {
    let grown = shapes.iter().flat_map(|shape| {
        let grown = shape
            .sizes()
            .filter(|(dimension, size)| *size > 1 && dimensions.contains(dimension));
        grown.map(|(dimension, _)| doubled(&[dimension]).resized(Queue, shape.queue))
    });
    grown.unique().collect()
}

/// If a handler asks about scopes, a shape for each way of lying apart that `known` lack. Scopes
/// tell GPUs from CUs even where no cache does.
pub fn other_pairs(protocol: &Protocol, known: &[Shape]) -> Vec<Shape> {
    if !asks_scopes(protocol) {
        return Vec::new();
    }
    let has_modules = protocol.uses.local
        || (protocol.machines.iter()).any(|machine| machine.level == Level::Module);
    let is_lacking = |dimension: &Dimension| {
        let mut sizes = known.iter().flat_map(|pair| pair.sizes());
        (has_modules || *dimension != Modules) && !sizes.any(|size| size == (*dimension, 2))
    };
    let mut widest = doubled(&APART);
    widest.queue = known.first().map_or(0, |pair| pair.queue);
    pairs(
        &[widest],
        &APART.into_iter().filter(is_lacking).collect_vec(),
    )
}

fn asks_scopes(protocol: &Protocol) -> bool {
    let mut questions = protocol
        .op_classes()
        .cartesian_product(&protocol.uses.op_tests);
    questions.any(|(class, test)| {
        let widest = class.with_strength(class.order, Scope::Sys);
        test.contains(class) != test.contains(widest)
    })
}

/// The one shape of an export or an exploration, with the protocol at the values that it has there.
pub fn first<'a>(protocol: &'a Protocol, options: &Options) -> (&'a Protocol, Shape) {
    let protocol = if options.shape.is_some() {
        protocol
    } else {
        protocol.as_first_verified()
    };
    (protocol, chosen(protocol, options)[0])
}

/// What `shapes` lack for a certificate, if anything.
pub fn shortfall(protocol: &Protocol, shapes: &[Shape]) -> Option<String> {
    let unconstrained = unconstrained(shapes);
    let shortfall = missing_size(protocol, &unconstrained)?;
    Some(match unconstrained.len() == shapes.len() {
        true => shortfall,
        false => format!(
            "{shortfall}; shapes with `queue 1`, or fewer ways or MSHRs than lines, do not count"
        ),
    })
}

/// The shapes whose buffers can hold two messages that race, and every line at once.
fn unconstrained(shapes: &[Shape]) -> Vec<Shape> {
    let is_unconstrained = |shape: &Shape| {
        let binds = |limit| (1..shape.lines).contains(&limit);
        shape.queue != 1 && !binds(shape.ways) && !binds(shape.mshrs)
    };
    shapes.iter().copied().filter(is_unconstrained).collect()
}

fn missing_size(protocol: &Protocol, shapes: &[Shape]) -> Option<String> {
    let has = |test: &dyn Fn(&Shape) -> bool| shapes.iter().any(test);
    let cores = missing_cores(protocol, shapes).map(|_| "no shape has `cores 2`".to_owned());
    for (pair, dimension) in fan_outs(protocol) {
        let has_siblings = |shape: &Shape| {
            let topology = Topology::new(protocol, [shape.gpus, shape.modules, shape.cus], |_| 1);
            topology
                .units()
                .iter()
                .any(|unit| unit.machine == pair[1] && unit.children.len() > 1)
        };
        if !has(&has_siblings) {
            let [child, parent] = pair.map(|machine| &protocol.machines[machine].name);
            return Some(format!(
                "no shape has two of `{child}` under one `{parent}` (`{} 2`)",
                dimension.name()
            ));
        }
    }
    let lacking = [Warps, Lines, Words]
        .into_iter()
        .find(|&dimension| !has(&|shape| shape.size(dimension) > 1));
    let banking = || {
        missing_banking(protocol, shapes)
            .map(|banking| format!("two lines are needed in one bank and in two (`{banking}`)"))
    };
    lacking
        .map(|dimension| format!("no shape has `{} 2`", dimension.name()))
        .or(cores)
        .or_else(banking)
}

/// Each machine of the GPUs with its parent, and a dimension that puts several of it under one of those.
fn fan_outs(protocol: &Protocol) -> impl Iterator<Item = ([MachineId; 2], Dimension)> {
    let chain = std::iter::successors(Some(0), |&machine| protocol.parent_of(machine));
    chain.tuple_windows().map(|(child, parent)| {
        let dimension = match [child, parent].map(|it| protocol.machines[it].level) {
            [_, Level::System] => Gpus,
            [Level::Cu, _] => Cus,
            _ => Modules,
        };
        ([child, parent], dimension)
    })
}

fn orders_across_lines(protocol: &Protocol) -> bool {
    let mut networks = protocol.networks.iter();
    networks.any(|network| {
        matches!(
            network.delivery,
            Delivery::Fifo | Delivery::FifoPerReceiver | Delivery::FifoOnArrival
        )
    })
}

/// The shape to add, if any, so that two lines are in use at once wherever lines affect each other
/// in a controller or a channel. A warp that keeps to program order cannot do that alone.
fn missing_overlap(protocol: &Protocol, shapes: &[Shape]) -> Option<Shape> {
    let couples = |machine: &Machine| machine.couples_lines || orders_across_lines(protocol);
    let meet_in = |shape: &Shape, id: usize| {
        let topology = Topology::new(protocol, [shape.gpus, shape.modules, shape.cus], |_| 1);
        let mut units = topology.units().iter();
        (!protocol.machines[id].banked || shape.banks < shape.lines)
            && units.any(|unit| unit.machine == id && unit.cus.len() * shape.warps > 1)
    };
    let with_lines = || shapes.iter().filter(|shape| shape.lines > 1);
    // A core has one thread, so no shape with more warps brings two lines together there.
    let mut coupling = protocol
        .machines
        .iter()
        .positions(|it| it.level != Level::Core && couples(it));
    let is_missing = coupling.any(|id| !with_lines().any(|shape| meet_in(shape, id)));
    let overlap = doubled(&[Warps, Lines]).resized(Queue, with_lines().next()?.queue);
    (protocol.issue == Issue::InOrder && is_missing).then_some(overlap)
}

/// Whether lines affect each other within a bank, and not across banks. Lines in different banks are also
/// in different regions.
pub fn banks_matter(protocol: &Protocol) -> bool {
    protocol.region_lines > 1
        || (protocol.machines.iter()).any(|machine| {
            machine.banked && (machine.couples_lines || orders_across_lines(protocol))
        })
}

/// The shape to add, if any, so that where banks matter two lines are seen both in one bank and in
/// two.
fn missing_banking(protocol: &Protocol, shapes: &[Shape]) -> Option<Shape> {
    let mut with_lines = shapes
        .iter()
        .filter(|shape| banks_matter(protocol) && shape.lines > 1);
    let first = *with_lines.next()?;
    let is_banked = first.banks > 1;
    let banking = first.resized(Banks, if is_banked { 1 } else { 2 });
    with_lines
        .all(|other| (other.banks > 1) == is_banked)
        .then_some(banking)
}

fn doubled(dimensions: &[Dimension]) -> Shape {
    double(Shape::default(), dimensions)
}

fn double(shape: Shape, dimensions: &[Dimension]) -> Shape {
    dimensions
        .iter()
        .fold(shape, |shape, &dimension| shape.resized(dimension, 2))
}
