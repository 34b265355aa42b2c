//! The floor: the configurations that every full check searches, whatever the `verify` lines say.
//!
//! Most faults need a writer, a reader and a third party, or a second line. So the floor has three warps
//! at every pair of distances that the protocol can tell apart, and two lines in two caches, also where
//! the caches have room for only one. A core is one more distance: from a warp, and from another core.

use cohesim_protocols::Dimension::{
    self, Banks, Cores, Cus, Gpus, Lines, Modules, Mshrs, Queue, Regions, Warps, Ways, Words,
};
use cohesim_protocols::ir::{Level, Promise, Trigger};
use cohesim_protocols::{OpClass, Protocol, Scope, Shape};
use itertools::Itertools;

use crate::model::drivers::alphabet::are_alike;
use crate::model::shapes::banks_matter;
use crate::settings::{Configuration, WarpRole};

/// The most caches under one parent that a check adds in search of a branch that it has not taken.
pub const MOST_CACHES: usize = 8;

/// A warp's number in each of the dimensions that set warps apart, the farthest first.
type Position = [usize; 4];
const TIERS: [Dimension; 4] = [Gpus, Modules, Cus, Warps];

/// The ways in which two warps can lie apart that differ for the protocol or for its promise, the nearest
/// first. Where two ways are alike, the one that scopes ask more of stands for both.
pub fn distances(protocol: &Protocol) -> Vec<Dimension> {
    let has = |level| {
        protocol
            .machines
            .iter()
            .any(|machine| machine.level == level)
    };
    let is_scoped = matches!(protocol.promise, Promise::Ptx | Promise::Drf);
    let tells_gpu_from_sys = protocol.op_classes().any(|class| {
        class.scope == Scope::Gpu
            && !are_alike(
                protocol,
                class,
                OpClass {
                    scope: Scope::Sys,
                    ..class
                },
            )
    });
    let has_modules = has(Level::Module) || protocol.uses.local && !has(Level::Gpu);
    // Whether each distance differs from the next nearer one.
    let steps = [
        (Modules, has_modules),
        (Gpus, has(Level::Gpu) || is_scoped && tells_gpu_from_sys),
    ];
    let mut distances = vec![Warps, Cus];
    distances.extend(
        steps
            .into_iter()
            .filter_map(|(it, differs)| differs.then_some(it)),
    );
    if !is_scoped {
        distances.pop();
        distances.push(Gpus);
    }
    distances
}

/// The last of the [`distances`].
pub fn farthest(protocol: &Protocol) -> Dimension {
    (distances(protocol).pop()).expect("two caches are always apart")
}

/// The [`distances`] before the farthest.
pub fn nearer(protocol: &Protocol) -> Vec<Dimension> {
    let mut distances = distances(protocol);
    distances.pop();
    distances
}

/// The dimensions that put more caches under one parent.
pub fn crowds(protocol: &Protocol) -> Vec<Dimension> {
    let mut dimensions = distances(protocol).split_off(1);
    dimensions.extend(protocol.has_cores().then_some(Cores));
    dimensions
}

/// The `queue` of the shapes that the checker chooses. A protocol whose `listed` shapes all have finite
/// queues may need them to hold its messages back.
pub fn queue(listed: &[Shape]) -> usize {
    let queues = listed.iter().map(|shape| shape.queue);
    match queues.clone().all(|queue| queue != 0) {
        true => queues.fold(2, usize::max),
        false => 0,
    }
}

/// The least shape that has these sizes, with the [`queue`] that goes with the `listed` shapes.
pub fn sized(listed: &[Shape], sizes: &[(Dimension, usize)]) -> Shape {
    let least = Shape::default().resized(Queue, queue(listed));
    (sizes.iter()).fold(least, |shape, &(it, size)| shape.resized(it, size))
}

fn position(distance: Dimension, number: usize) -> Position {
    TIERS.map(|tier| if tier == distance { number } else { 0 })
}

/// The least shape that has these warps, with every other warp idle.
fn holding(warps: &[(Position, WarpRole)]) -> Configuration {
    let sizes: Position =
        std::array::from_fn(|tier| warps.iter().map(|it| it.0[tier] + 1).max().unwrap_or(1));
    let shape = (TIERS.iter().zip(sizes)).fold(Shape::default(), |shape, (&tier, size)| {
        shape.resized(tier, size)
    });
    let mut roles = vec![WarpRole::Idle; sizes.iter().product()];
    for (position, role) in warps {
        roles[position
            .iter()
            .zip(sizes)
            .fold(0, |index, (at, size)| index * size + at)] = *role;
    }
    if roles.iter().all(|&role| role == WarpRole::Any) {
        roles.clear();
    }
    Configuration {
        shape,
        roles,
        cap: None,
    }
}

/// A configuration with cores in these roles beside its warps.
fn beside(warps: &Configuration, cores: &[WarpRole]) -> Configuration {
    let roles = warps.shape.warp_slots().map(|warp| warps.role(warp));
    let mut roles = roles.chain(cores.iter().copied()).collect_vec();
    if roles.iter().all(|&role| role == WarpRole::Any) {
        roles.clear();
    }
    Configuration {
        shape: warps.shape.resized(Cores, cores.len()),
        roles,
        cap: None,
    }
}

/// So many cores, with the GPU idle.
fn only_cores(cores: &[WarpRole]) -> Configuration {
    beside(&holding(&[([0; 4], WarpRole::Idle)]), cores)
}

/// A core and a warp, and two cores, with two of this dimension. There are none if the protocol has no cores.
fn pairs_with_cores(protocol: &Protocol, dimension: Dimension) -> Vec<Configuration> {
    let any = WarpRole::Any;
    let warps = with_each_home(protocol, &[([0; 4], any)]);
    let pairs = warps
        .iter()
        .map(|it| beside(it, &[any]))
        .chain([only_cores(&[any; 2])]);
    pairs
        .filter(|_| protocol.has_cores())
        .map(|it| resized(it, dimension, 2))
        .collect()
}

fn resized(configuration: Configuration, dimension: Dimension, size: usize) -> Configuration {
    Configuration {
        shape: configuration.shape.resized(dimension, size),
        ..configuration
    }
}

/// Three parties of which one, two or all are cores, each with what stands in for it. The warps are at each
/// distance, and in the stand-ins a core takes each role in turn.
fn three_with_cores(protocol: &Protocol) -> Vec<(Configuration, Vec<Configuration>)> {
    use WarpRole::{Any, Consumer, Producer, Relay};
    let pairs = distances(protocol)
        .into_iter()
        .map(|it| vec![[0; 4], position(it, 1)]);
    let mut all = Vec::new();
    for positions in [vec![[0; 4]]].into_iter().chain(pairs) {
        let with_roles = |roles: [WarpRole; 3]| {
            let warps = with_each_home(
                protocol,
                &positions.iter().copied().zip(roles).collect_vec(),
            );
            warps
                .iter()
                .map(|it| beside(it, &roles[positions.len()..]))
                .collect_vec()
        };
        let casts = [
            [Producer, Relay, Consumer],
            [Relay, Consumer, Producer],
            [Consumer, Producer, Relay],
        ];
        let mut stand_ins = casts.into_iter().flat_map(with_roles).collect_vec();
        for whole in with_roles([Any; 3]) {
            all.push((whole, std::mem::take(&mut stand_ins)));
        }
    }
    all.push((only_cores(&[Any; 3]), Vec::new()));
    all
}

/// The sizes of the random walks that have cores.
pub fn walks_with_cores(protocol: &Protocol) -> Vec<Vec<(Dimension, usize)>> {
    let far = farthest(protocol);
    let mut all = vec![
        vec![(Cores, 1), (Lines, 2)],
        vec![(Cores, 2), (Lines, 2), (Words, 2)],
        vec![(far, 2), (Warps, 2), (Cores, 2), (Lines, 2)],
        vec![(far, 2), (Cores, 3), (Lines, 4), (Ways, 2), (Mshrs, 2)],
        vec![(Warps, 3), (Cores, 2), (Lines, 5), (Banks, 2)],
        vec![(Cores, 10)],
    ];
    all.push(
        crowds(protocol)
            .into_iter()
            .map(|it| (it, 2))
            .chain([(Words, 2)])
            .collect(),
    );
    all.retain(|_| protocol.has_cores());
    all
}

/// The configuration of these warps. Line 0 has its home in module 0, so if the protocol asks whether a
/// line is `local`, also those in which another warp's module has that number.
fn with_each_home(protocol: &Protocol, warps: &[(Position, WarpRole)]) -> Vec<Configuration> {
    let swapped = |home: &Position| {
        let swap = |own: usize, first: usize| {
            if own == first {
                0
            } else if own == 0 {
                first
            } else {
                own
            }
        };
        let moved = warps.iter().map(|&([gpu, module, cu, warp], role)| {
            let module = if gpu == home[0] {
                swap(module, home[1])
            } else {
                module
            };
            ([swap(gpu, home[0]), module, cu, warp], role)
        });
        holding(&moved.collect_vec())
    };
    let homes = warps
        .iter()
        .take(if protocol.uses.local { warps.len() } else { 1 });
    let mut all = homes.map(|it| swapped(&it.0)).unique().collect_vec();
    // Warps in one module may also be far from the home.
    if protocol.uses.local && warps.iter().all(|it| it.0[..2] == [0, 0]) {
        all.push(swapped(&position(Gpus, 1)));
    }
    all
}

/// Two warps at one distance, and a third at the same or a greater one.
fn triples(protocol: &Protocol) -> impl Iterator<Item = [Position; 3]> {
    let pairs = distances(protocol)
        .into_iter()
        .combinations_with_replacement(2);
    pairs.map(|it| {
        [
            [0; 4],
            position(it[0], 1),
            position(it[1], 1 + usize::from(it[0] == it[1])),
        ]
    })
}

/// Three warps that may issue anything, in each way of setting them apart. Each comes with the
/// configurations that stand in for it if it is too large, in which the three have roles.
pub fn three_warps(protocol: &Protocol) -> Vec<(Configuration, Vec<Configuration>)> {
    use WarpRole::{Any, Consumer, Producer, Relay};
    let with_roles = |positions: [Position; 3], roles: [WarpRole; 3]| {
        with_each_home(protocol, &positions.into_iter().zip(roles).collect_vec())
    };
    let mut all = Vec::new();
    for positions in triples(protocol) {
        let are_siblings = positions[2].contains(&2);
        let casts = [
            [Producer, Relay, Consumer],
            [Consumer, Consumer, Producer],
            [Producer, Producer, Consumer],
        ];
        let casts = casts.into_iter().take(if are_siblings { 1 } else { 3 });
        let mut stand_ins = casts
            .flat_map(|roles| with_roles(positions, roles))
            .collect_vec();
        for whole in with_roles(positions, [Any; 3]) {
            all.push((whole, std::mem::take(&mut stand_ins)));
        }
    }
    if protocol.has_cores() {
        all.extend(three_with_cores(protocol));
    }
    all
}

/// Four warps in the roles that cumulativity needs: a writer, a relay that has a neighbour with fences of
/// its own, and a consumer far away.
pub fn four_warps(protocol: &Protocol) -> Vec<Configuration> {
    let (distances, far) = (distances(protocol), farthest(protocol));
    let with_writer_at = |&distance: &Dimension| {
        let warps = [
            ([0; 4], WarpRole::Relay),
            (position(Warps, 1), WarpRole::Fencer),
            (
                position(distance, 1 + usize::from(distance == Warps)),
                WarpRole::Writer,
            ),
            (
                position(far, 1 + usize::from(distance == far)),
                WarpRole::Consumer,
            ),
        ];
        with_each_home(protocol, &warps)
    };
    distances.iter().flat_map(with_writer_at).collect()
}

/// Two neighbours and a warp far away, in roles, with two lines or two words. One neighbour's fence or fill
/// may then be under way for the one while the other works on the other.
pub fn busy_neighbours(protocol: &Protocol) -> Vec<Configuration> {
    use WarpRole::{Consumer, Producer, Relay, Writer};
    let far = farthest(protocol);
    let positions = [[0; 4], position(Warps, 1), position(far, 1)];
    let casts = [
        (Lines, [Producer, Producer, Consumer]),
        (Lines, [Consumer, Consumer, Producer]),
        (Words, [Consumer, Producer, Producer]),
        (Words, [Consumer, Writer, Relay]),
    ];
    let casts = casts
        .into_iter()
        .filter(|it| it.0 == Lines || protocol.uses.masks);
    let doubled = |(dimension, roles): (Dimension, [WarpRole; 3])| {
        let configuration = holding(&positions.into_iter().zip(roles).collect_vec());
        resized(configuration, dimension, 2)
    };
    casts.map(doubled).collect()
}

/// Two warps at each distance with two lines, in one bank, and in two where that differs. Lines that can
/// share a region also lie in two regions of one bank, for the farthest warps.
pub fn two_lines(protocol: &Protocol) -> Vec<Configuration> {
    let banks = 1..=1 + usize::from(banks_matter(protocol));
    let with_cores = itertools::iproduct!(pairs_with_cores(protocol, Lines), banks.clone())
        .map(|(it, banks)| resized(it, Banks, banks));
    let shapes = itertools::iproduct!(distances(protocol), banks)
        .map(|(distance, banks)| pair(distance).resized(Lines, 2).resized(Banks, banks));
    let apart = (protocol.region_lines > 1).then(|| {
        pair(farthest(protocol))
            .resized(Lines, 2)
            .resized(Regions, 2)
    });
    shapes
        .chain(apart)
        .map(Configuration::unrestricted)
        .chain(with_cores)
        .collect()
}

/// One warp, and two far apart, with three words, if handlers look at words. Masks can then overlap in part.
/// Cores get two words in any case, since a load may pass a store to its own line.
pub fn three_words(protocol: &Protocol) -> Vec<Configuration> {
    let shapes = [Shape::default(), pair(farthest(protocol))]
        .into_iter()
        .filter(|_| protocol.uses.masks);
    shapes
        .map(|it| Configuration::unrestricted(it.resized(Words, 3)))
        .chain(pairs_with_cores(protocol, Words))
        .collect()
}

/// Three caches that write two lines, if lines can hold each other up. Two wait for each other only if a
/// third asks for what each is waiting for.
pub fn crossed_writes(protocol: &Protocol) -> Vec<Configuration> {
    let far = farthest(protocol);
    let banks = 1 + usize::from(banks_matter(protocol));
    let mut shapes = vec![Shape::default().resized(far, 3)];
    shapes.extend(protocol.has_cores().then(|| pair(Cores)));
    shapes.retain(|_| banks > 1 || protocol.machines.iter().any(|it| it.couples_lines));
    let writing = |shape: Shape| Configuration {
        shape: shape.resized(Lines, 2).resized(Banks, banks),
        roles: vec![WarpRole::Producer; 3],
        cap: None,
    };
    shapes.into_iter().map(writing).collect()
}

/// Two warps at each distance with two lines, of which a controller can hold one, or wait for one.
pub fn little_room(protocol: &Protocol) -> Vec<Configuration> {
    let evicts = protocol
        .machines
        .iter()
        .any(|machine| machine.handles(Trigger::Evict));
    let limits = [Ways, Mshrs]
        .into_iter()
        .filter(|&limit| limit == Mshrs || evicts);
    let pairs = distances(protocol)
        .into_iter()
        .map(|it| Configuration::unrestricted(pair(it).resized(Lines, 2)));
    let pairs = pairs.chain(pairs_with_cores(protocol, Lines));
    itertools::iproduct!(pairs, limits)
        .map(|(it, limit)| resized(it, limit, 1))
        .collect()
}

/// So many caches under one parent.
pub fn many_caches(level: Dimension, caches: usize) -> Configuration {
    Configuration::unrestricted(Shape::default().resized(level, caches))
}

fn pair(distance: Dimension) -> Shape {
    Shape::default().resized(distance, 2)
}
