//! Topology generation: expands the `[switches]` and `[links]` of a system file into a graph.

use std::ops::Range;

use super::entries::suggest;
use super::interconnect::{Endpoints, Interconnect, Link, NodeId};
use super::reader::Reader;
use super::spec::Spec;
use super::units::{self, ServiceTime, bytes, choice, count, power_of_two_bytes};
use crate::hash::GOLDEN_RATIO;

const MOST_LINKS: usize = 1 << 20;
const MOST_SWITCHES: u32 = 1 << 16;
/// The host's index in [`Wiring::kinds`].
const HOST: usize = 4;

/// The nodes of one name. Every group of `span` modules has `copies` of them.
struct NodeKind {
    name: String,
    span: u32,
    copies: u32,
    latency: u64,
    /// The bytes that a switch buffers for each input and virtual network, if they are limited.
    buffer: Option<u64>,
}

/// How the switches of one name are joined to each other.
#[derive(Clone, Copy)]
enum Pattern {
    Chain,
    Ring,
    Mesh,
    All,
}

struct LinkRule {
    name: String,
    ends: [String; 2],
    pattern: Option<Pattern>,
    /// The pattern is repeated for each group of this many modules.
    within: u32,
    link: Link,
    /// The time for a byte from the first end to the second, if that direction is the slower.
    outward_byte_time: Option<ServiceTime>,
    /// How much longer the longest of these links takes than the shortest.
    spread: u64,
}

pub(super) struct Wiring {
    /// The CUs, the L1.5 banks, the L2 banks, the DRAM banks, the host, and then the switches.
    kinds: Vec<NodeKind>,
    rules: Vec<LinkRule>,
}

impl LinkRule {
    /// The latency from one node of the first end. Multiples of the golden ratio spread any run of
    /// nodes evenly over the range, and the first node has the least.
    fn latency_from(&self, node: u32) -> u64 {
        let fraction = u64::from(node).wrapping_mul(GOLDEN_RATIO);
        self.link.latency + ((u128::from(fraction) * u128::from(self.spread + 1)) >> 64) as u64
    }
}

impl Wiring {
    pub fn read(keys: &mut Reader<'_>, spec: &Spec) -> Self {
        let modules = spec.modules;
        let endpoints = [
            ("cu", 1, spec.cus / modules),
            ("l15", 1, spec.l15.map_or(0, |cache| cache.banks)),
            ("l2", 1, spec.l2.banks / modules),
            ("dram", 1, spec.dram.banks / modules),
            ("host", 1, 1),
        ];
        let mut kinds = Vec::from(endpoints.map(|(name, span, copies)| NodeKind {
            name: name.to_owned(),
            span,
            copies,
            latency: 0,
            buffer: None,
        }));
        let spans = [
            ("module", 1),
            ("gpu", modules),
            ("system", spec.all_modules()),
        ];
        for name in keys.children("switches") {
            let key = |key| format!("switches.{name}.{key}");
            if endpoints.iter().any(|endpoint| endpoint.0 == name) {
                keys.refuse(&key("per"), format!("`{name}` is taken; rename the switch"));
            }
            let span = keys.required(&key("per"), choice(&spans));
            kinds.push(NodeKind {
                name: name.to_owned(),
                span: span * keys.optional(&key("group"), count(1..=1024)).unwrap_or(1),
                copies: 1,
                latency: keys.required(&key("latency"), spec.clock.cycles(0)),
                buffer: keys.optional(&key("buffer"), bytes(1..=1 << 30)),
            });
        }
        let patterns = [
            ("chain", Pattern::Chain),
            ("ring", Pattern::Ring),
            ("mesh", Pattern::Mesh),
            ("all", Pattern::All),
        ];
        let mut rules = Vec::new();
        for (class, name) in keys.children("links").into_iter().enumerate() {
            let key = |key| format!("links.{name}.{key}");
            rules.push(LinkRule {
                name: name.to_owned(),
                ends: ["from", "to"]
                    .map(|end| keys.required(&key(end), units::name).to_lowercase()),
                pattern: keys.optional(&key("pattern"), choice(&patterns)),
                within: keys
                    .optional(&key("within"), choice(&spans))
                    .unwrap_or(spec.all_modules()),
                link: Link {
                    to: 0,
                    class: class as u32,
                    latency: keys.required(&key("latency"), spec.clock.cycles(0)),
                    byte_time: keys.optional(&key("bandwidth"), spec.clock.bandwidth()),
                    overhead: keys.optional(&key("overhead"), bytes(0..=256)).unwrap_or(0) as u16,
                    flit: (keys.optional(&key("flit"), power_of_two_bytes(1..=256))).unwrap_or(1)
                        as u16,
                    window: 0,
                },
                outward_byte_time: keys.optional(&key("outward_bandwidth"), spec.clock.bandwidth()),
                spread: keys
                    .optional(&key("spread"), spec.clock.cycles(0))
                    .unwrap_or(0),
            });
        }
        Self { kinds, rules }
    }

    /// Builds the graph, or refuses a key and gives `None`.
    pub fn lay_out(&self, keys: &mut Reader<'_>, spec: &Spec) -> Option<Interconnect> {
        let mut nodes: Vec<Range<NodeId>> = Vec::new();
        for kind in &self.kinds {
            let first = nodes.last().map_or(0, |last| last.end);
            // There is one host, which counts as serving the first module.
            let groups = if nodes.len() == HOST {
                1
            } else {
                spec.all_modules().div_ceil(kind.span)
            };
            let end = first + groups * kind.copies;
            if (nodes.get(HOST)).is_some_and(|host| end - host.end > MOST_SWITCHES) {
                let cause =
                    format!("the system has more than the limit of {MOST_SWITCHES} switches");
                keys.refuse(&format!("switches.{}.per", kind.name), cause);
                return None;
            }
            nodes.push(first..end);
        }
        let mut links = Vec::new();
        for rule in &self.rules {
            let [from, to] = [0, 1].map(|end| self.kind(keys, rule, end));
            let (from, to) = (from?, to?);
            let key = |key| format!("links.{}.{key}", rule.name);
            let pairs: Box<dyn Iterator<Item = (u32, u32)>> = match (from == to, rule.pattern) {
                (true, Some(pattern)) => {
                    let NodeKind { span, copies, .. } = self.kinds[from];
                    let (all, run) = (
                        nodes[from].len() as u32,
                        rule.within.div_ceil(span) * copies,
                    );
                    Box::new((0..all).step_by(run as usize).flat_map(move |first| {
                        pattern
                            .pairs(run.min(all - first))
                            .map(move |(a, b)| (first + a, first + b))
                    }))
                }
                (false, None) => Box::new(self.overlapping(from, to, &nodes)),
                _ => {
                    let cause = "a link has a `pattern` (chain, ring, mesh or all) exactly when \
                                 `from` and `to` are the same";
                    keys.refuse(&key("to"), cause.to_owned());
                    return None;
                }
            };
            for (a, b) in pairs {
                if links.len() == 2 * MOST_LINKS {
                    let cause = format!("the system has more than the limit of {MOST_LINKS} links");
                    keys.refuse(&key("to"), cause);
                    return None;
                }
                let ways = [(to, b, rule.outward_byte_time), (from, a, None)];
                links.extend(ways.map(|(kind, index, slower)| {
                    let latency = rule.latency_from(a) + self.kinds[kind].latency;
                    let byte_time = rule.link.byte_time.max(slower);
                    Link {
                        to: nodes[kind].start + index,
                        latency,
                        byte_time,
                        window: window(self.kinds[kind].buffer, byte_time, latency),
                        ..rule.link
                    }
                }));
            }
        }
        let endpoints = Endpoints {
            l15: nodes[1].start,
            l2: nodes[2].start,
            dram: nodes[3].start,
            host: nodes[HOST].start,
        };
        let classes = self.rules.iter().map(|rule| rule.name.clone()).collect();
        let interconnect = Interconnect::new(nodes.last()?.end, links, classes, endpoints);
        if let Some(node) =
            interconnect.unreachable(0..endpoints.host + u32::from(spec.needs_host()))
        {
            if node == endpoints.host {
                let cause = "no route joins GPU 0 to the `host`; add a link from it under [links]";
                keys.refuse("links", cause.to_owned());
                return None;
            }
            let kind = nodes.iter().position(|nodes| nodes.contains(&node))?;
            let NodeKind {
                name, span, copies, ..
            } = &self.kinds[kind];
            let gpu = (node - nodes[kind].start) / copies * span / spec.modules;
            let cause = format!(
                "no route joins the first `cu` of GPU 0 to a `{name}` of GPU {gpu}; \
                 add a link under [links]"
            );
            keys.refuse("links", cause);
            return None;
        }
        Some(interconnect)
    }

    fn kind(&self, keys: &mut Reader<'_>, rule: &LinkRule, end: usize) -> Option<usize> {
        let name = &rule.ends[end];
        let present = |kind: &&NodeKind| kind.copies > 0;
        let mut kinds = self.kinds.iter();
        let found = kinds.position(|kind| kind.name == *name && present(&kind));
        if found.is_none() {
            let known = self.kinds.iter().filter(present).map(|kind| &*kind.name);
            let cause = format!("nothing has this name; {}", suggest(name, known.collect()));
            keys.refuse(
                &format!("links.{}.{}", rule.name, ["from", "to"][end]),
                cause,
            );
        }
        found
    }

    /// The pairs of nodes that serve a common module. Each node is numbered within its kind.
    fn overlapping(
        &self,
        from: usize,
        to: usize,
        nodes: &[Range<NodeId>],
    ) -> impl Iterator<Item = (u32, u32)> {
        let (near, far) = (&self.kinds[from], &self.kinds[to]);
        let far_count = nodes[to].len() as u32;
        (0..nodes[from].len() as u32).flat_map(move |a| {
            let first = a / near.copies * near.span;
            let groups = first / far.span..(first + near.span).div_ceil(far.span);
            let others = groups.start * far.copies..(groups.end * far.copies).min(far_count);
            others.map(move |b| (a, b))
        })
    }
}

/// A buffer, plus the bytes that a link and its switch have in their pipelines at full rate. So a
/// small buffer does not slow a link whose packets move on at once.
fn window(buffer: Option<u64>, byte_time: Option<ServiceTime>, latency: u64) -> u32 {
    buffer.zip(byte_time).map_or(0, |(buffer, byte_time)| {
        let in_flight = (latency + 2) as f64 / byte_time.cycles(1);
        (buffer as f64 + in_flight).min(f64::from(u32::MAX / 2)) as u32
    })
}

impl Pattern {
    fn pairs(self, nodes: u32) -> impl Iterator<Item = (u32, u32)> {
        let width = f64::from(nodes).sqrt().ceil() as u32;
        (0..nodes).flat_map(move |a| {
            // Node `a` is joined to the `next` nodes that follow it, and perhaps to one `other`.
            let (next, other) = match self {
                Self::Chain => (1, None),
                Self::Ring => (1, (a == 0 && nodes > 2).then_some(nodes - 1)),
                Self::Mesh => (usize::from((a + 1) % width != 0), Some(a + width)),
                Self::All => (usize::MAX, None),
            };
            let later = (a + 1..nodes)
                .take(next)
                .chain(other.filter(|&b| b < nodes));
            later.map(move |b| (a, b))
        })
    }
}
