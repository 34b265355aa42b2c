//! Which shapes a check runs, and which a certificate needs.

use cohesim_protocols::ir::Level;
use cohesim_protocols::{Delivery, Issue, Protocol, Shape, Topology};
use itertools::Itertools;

/// The protocol's `verify` lines, or if it has none the least that certify it.
pub fn defaults(protocol: &Protocol) -> Vec<Shape> {
    let mut shapes = protocol.shapes.clone();
    if shapes.is_empty() {
        let is_flat = protocol.machines.len() == 2;
        let base = if is_flat {
            doubled(&["gpus"])
        } else {
            Shape::default()
        };
        shapes.extend(
            fan_outs(protocol)
                .filter(|_| !is_flat)
                .map(|key| doubled(&[key])),
        );
        shapes.extend([&["warps"][..], &["lines", "words"]].map(|keys| double(base, keys)));
    }
    shapes.extend(missing_overlap(protocol, &shapes));
    shapes.extend(missing_bank_twin(protocol, &shapes));
    shapes
}

/// The shapes that a check with these options searches.
pub fn chosen(protocol: &Protocol, options: &crate::Options) -> Vec<Shape> {
    (options.shape).map_or_else(|| defaults(protocol), |shape| vec![shape])
}

/// One shape for each way in which two warps of `shapes` can lie apart, on one word.
pub fn pairs(shapes: &[Shape]) -> Vec<Shape> {
    let grown = shapes.iter().flat_map(|shape| {
        shape
            .dimensions()
            .map(|(key, size)| (key, size, shape.queue))
    });
    let apart = grown
        .filter(|&(key, size, _)| size > 1 && matches!(key, "gpus" | "modules" | "cus" | "warps"));
    apart
        .filter_map(|(key, _, queue)| Shape::default().with(key, 2)?.with("queue", queue))
        .unique()
        .collect()
}

/// The one shape of an export or an exploration.
pub fn first(protocol: &Protocol, options: &crate::Options) -> Shape {
    chosen(protocol, options)[0]
}

/// What `shapes` lack for a certificate, if anything.
pub fn lack(protocol: &Protocol, shapes: &[Shape]) -> Option<String> {
    let roomy = shapes.iter().copied().filter(is_roomy).collect_vec();
    lack_of_size(protocol, shapes).or_else(|| {
        let lack = lack_of_size(protocol, &roomy)?;
        Some(format!(
            "{lack}, apart from those with `queue 1`, or fewer ways or MSHRs than lines"
        ))
    })
}

/// Whether its buffers can hold two messages that race, and every line at once.
fn is_roomy(shape: &Shape) -> bool {
    let binds = |limit| (1..shape.lines).contains(&limit);
    shape.queue != 1 && !binds(shape.ways) && !binds(shape.mshrs)
}

fn lack_of_size(protocol: &Protocol, shapes: &[Shape]) -> Option<String> {
    let has = |test: &dyn Fn(&Shape) -> bool| shapes.iter().any(test);
    for (below, key) in fan_outs(protocol).enumerate() {
        let has_siblings = |shape: &Shape| {
            let topology = Topology::new(protocol, [shape.gpus, shape.modules, shape.cus], |_| 1);
            topology
                .units()
                .iter()
                .any(|unit| unit.machine == below + 1 && unit.children.len() > 1)
        };
        if !has(&has_siblings) {
            let [child, parent] =
                [below, below + 1].map(|machine| &protocol.machines[machine].name);
            return Some(format!(
                "no shape has two of `{child}` under one `{parent}` (`{key} 2`)"
            ));
        }
    }
    let lacking = ["warps", "lines", "words"]
        .into_iter()
        .find(|&key| !has(&|shape| shape.dimensions().any(|size| size.0 == key && size.1 > 1)));
    let twin = || {
        missing_bank_twin(protocol, shapes)
            .map(|twin| format!("two lines are needed in one bank and in two (`{twin}`)"))
    };
    lacking
        .map(|key| format!("no shape has `{key} 2`"))
        .or_else(twin)
}

/// For each machine but the last, a dimension that puts several of it under one parent.
fn fan_outs(protocol: &Protocol) -> impl Iterator<Item = &'static str> {
    protocol
        .machines
        .windows(2)
        .map(|pair| match (pair[0].level, pair[1].level) {
            (_, Level::System) => "gpus",
            (Level::Cu, _) => "cus",
            _ => "modules",
        })
}

/// Where lines affect each other in a controller, two must be in use there at once. A warp that keeps
/// to program order cannot do that alone.
fn missing_overlap(protocol: &Protocol, shapes: &[Shape]) -> Option<Shape> {
    let first = (protocol.machines.iter()).position(|machine| machine.couples_lines)?;
    let has_two_users = |shape: &Shape| {
        let topology = Topology::new(protocol, [shape.gpus, shape.modules, shape.cus], |_| 1);
        let mut units = topology.units().iter();
        units.any(|unit| unit.machine == first && unit.cus.len() * shape.warps > 1)
    };
    let mut with_lines = shapes.iter().filter(|shape| shape.lines > 1).peekable();
    let shape = with_lines.peek()?;
    let overlap = double(Shape::default(), &["warps", "lines"]).with("queue", shape.queue);
    overlap.filter(|_| protocol.issue == Issue::InOrder && !with_lines.any(has_two_users))
}

/// Where lines affect each other within a bank but not across banks, two lines must be seen both
/// together and apart.
fn missing_bank_twin(protocol: &Protocol, shapes: &[Shape]) -> Option<Shape> {
    let orders_across_lines = protocol
        .networks
        .iter()
        .any(|network| matches!(network.delivery, Delivery::Fifo | Delivery::FifoPerReceiver));
    let banks_matter = protocol
        .machines
        .iter()
        .any(|machine| machine.banked && (machine.couples_lines || orders_across_lines));
    let mut with_lines = shapes
        .iter()
        .filter(|shape| banks_matter && shape.lines > 1);
    let first = *with_lines.next()?;
    let is_banked = first.banks > 1;
    first
        .with("banks", if is_banked { 1 } else { 2 })
        .filter(|_| with_lines.all(|other| (other.banks > 1) == is_banked))
}

fn doubled(keys: &[&str]) -> Shape {
    double(Shape::default(), keys)
}

fn double(shape: Shape, keys: &[&str]) -> Shape {
    keys.iter()
        .fold(shape, |shape, key| shape.with(key, 2).unwrap_or(shape))
}
