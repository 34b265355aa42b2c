//! Syntax tree to lowered form: names, types and the rules of the language.

mod expressions;
mod handlers;
mod machines;
mod operators;
mod scope;
mod statements;

use std::collections::HashSet;

use crate::diagnostic::{Problem, Sources, Span};
use crate::ir::{Field, Level, Message, Network, Promise, Protocol, Type, Uses};
use crate::issue::Issue;
use crate::shape::Shape;
use crate::step::Code;
use crate::syntax::ast::{self, ExprKind, Item, Name, Operator};

/// The most parameters, networks or messages, and the most members of a machine.
const DECLARATION_LIMIT: usize = 1024;
const FIELD_LIMIT: usize = 16;
/// After so many errors no more handlers are lowered. One mistake is met once for each state.
const ERROR_LIMIT: usize = 1024;

/// Names that expressions give a meaning of their own.
const RESERVED: [&str; 14] = [
    "sender",
    "parent",
    "children",
    "self",
    "memory",
    "none",
    "nothing",
    "true",
    "false",
    "every_word",
    "now",
    "local",
    "not",
    "max",
];

type Lowered<T> = Result<T, Problem>;

/// The protocol and its warnings, or its errors.
pub fn protocol(
    sources: &Sources,
    items: &ast::File,
    settings: &[(String, i64)],
) -> Result<(Protocol, Vec<Problem>), Vec<Problem>> {
    within_limits(items).map_err(|problem| vec![problem])?;
    let mut lowering = Lowering {
        sources,
        protocol: Protocol {
            name: String::new(),
            promise: Promise::None,
            assumes_coherence: false,
            issue: Issue::InOrder,
            params: Vec::new(),
            shapes: Vec::new(),
            networks: Vec::new(),
            messages: Vec::new(),
            machines: Vec::new(),
            handlers: Vec::new(),
            uses: Uses::default(),
        },
        errors: Vec::new(),
        declared: Vec::new(),
        used: HashSet::new(),
        performing: HashSet::default(),
        retrying: HashSet::default(),
        performs: [None; 2],
        budget: 1_000_000,
    };
    lowering.heading(items);
    // Messages name networks, wherever those are declared.
    for messages in [false, true] {
        for written in items
            .iter()
            .filter(|written| matches!(written.item, Item::Message(_)) == messages)
        {
            let result = lowering.declaration(&written.item, settings);
            lowering.note(result);
        }
    }
    if lowering.errors.is_empty() {
        lowering.machines(items);
    }
    lowering.finish()
}

/// Refuses a file with too many declarations, machines or members.
pub fn within_limits(items: &ast::File) -> Lowered<()> {
    let too_many = |extra: Option<Span>, most, what| match extra {
        Some(span) => Err(Problem::new(span, format!("more than {most} {what}"))),
        None => Ok(()),
    };
    let extra = items.get(DECLARATION_LIMIT).map(|it| it.text);
    too_many(extra, DECLARATION_LIMIT, "declarations")?;
    let mut machines = items.iter().filter_map(|written| match &written.item {
        Item::Machine(machine) => Some(machine),
        _ => None,
    });
    for machine in machines.by_ref().take(Level::NAMES.len()) {
        let extra = machine.members.get(DECLARATION_LIMIT).map(|it| it.text);
        too_many(extra, DECLARATION_LIMIT, "members")?;
    }
    let extra = machines.next().map(|it| it.name.span);
    too_many(extra, Level::NAMES.len(), "machines; each level has one")
}

struct Lowering<'a> {
    sources: &'a Sources,
    protocol: Protocol,
    errors: Vec<Problem>,
    /// What to warn of unless it is used: a key for `used`, the name, and what "used" means.
    declared: Vec<(String, Name, &'static str)>,
    used: HashSet<String>,
    /// A `perform` without `at`, and one with it.
    performs: [Option<Span>; 2],
    /// The machines that may perform an access, and those that retry a queue.
    performing: HashSet<usize>,
    retrying: HashSet<usize>,
    /// How many more statements and expressions may be made, since inlining multiplies them.
    budget: usize,
}

impl Lowering<'_> {
    fn note<T>(&mut self, result: Lowered<T>) -> Option<T> {
        result.map_err(|problem| self.errors.push(problem)).ok()
    }

    fn has_given_up(&self) -> bool {
        self.budget == 0 || self.errors.len() >= ERROR_LIMIT
    }

    fn declare(&mut self, owner: &str, name: &Name, unless: &'static str) {
        self.declared
            .push((format!("{owner}.{}", name.text), name.clone(), unless));
    }

    fn mark_used(&mut self, owner: &str, name: &str) {
        self.used.insert(format!("{owner}.{name}"));
    }

    fn heading(&mut self, items: &ast::File) {
        let mut seen = Vec::new();
        for written in items {
            let (keyword, name, result) = match &written.item {
                Item::Protocol(name) => {
                    self.protocol.name.clone_from(&name.text);
                    ("protocol", name, Ok(()))
                }
                Item::Promises(name) => (
                    "promises",
                    name,
                    keyword(name, "memory model", &Promise::NAMES)
                        .map(|p| self.protocol.promise = p),
                ),
                Item::Assumes(name) => (
                    "assumes",
                    name,
                    keyword(name, "assumption", &[("coherence", true)])
                        .map(|it| self.protocol.assumes_coherence = it),
                ),
                Item::Issue(name) => (
                    "issue",
                    name,
                    keyword(name, "rule of issue", &Issue::NAMES).map(|i| self.protocol.issue = i),
                ),
                _ => continue,
            };
            self.note(result);
            if seen.contains(&keyword) {
                self.errors.push(
                    Problem::new(name.span, format!("a second `{keyword}` line")).hint("keep one"),
                );
            }
            seen.push(keyword);
        }
        let missing = [
            ("protocol", "protocol my-protocol"),
            ("promises", "promises sc"),
        ];
        if let Some((keyword, example)) = missing
            .into_iter()
            .find(|(keyword, _)| !seen.contains(keyword))
        {
            let problem = Problem::new(Span::default(), format!("there is no `{keyword}` line"));
            self.errors
                .push(problem.hint(format!("add one at the top, such as `{example}`")));
        }
    }

    fn declaration(&mut self, item: &Item, settings: &[(String, i64)]) -> Lowered<()> {
        match item {
            Item::Param(name, value) => {
                fresh(
                    name,
                    self.protocol
                        .params
                        .iter()
                        .map(|(name, _)| name.as_str())
                        .chain(RESERVED),
                )?;
                let own = self.constant(value)?;
                let setting = settings.iter().rfind(|(key, _)| *key == name.text);
                let value = setting.map_or(own, |&(_, value)| value);
                self.protocol
                    .params
                    .push((name.text.clone(), in_range(Some(value), name.span)?));
                self.declare("param", name, "used");
            }
            Item::Verify(sizes) => self.protocol.shapes.push(shape(sizes)?),
            Item::Network(name, delivery) => {
                fresh(
                    name,
                    self.protocol
                        .networks
                        .iter()
                        .map(|network| network.name.as_str()),
                )?;
                self.protocol.networks.push(Network {
                    name: name.text.clone(),
                    delivery: *delivery,
                });
                self.declare("network", name, "used");
            }
            Item::Message(ast::Message {
                name,
                fields,
                network,
                has_line,
            }) => {
                fresh(
                    name,
                    self.protocol
                        .triggers()
                        .map(|trigger| self.protocol.trigger_name(trigger)),
                )?;
                let names = self
                    .protocol
                    .networks
                    .iter()
                    .map(|network| network.name.as_str());
                let index = position(network, "network", names)?;
                let lowered = self.fields(fields)?;
                if let Some(data) = fields
                    .iter()
                    .find(|field| !has_line && field.ty.text == "data")
                {
                    return Err(Problem::new(
                        data.ty.span,
                        "a message without a line cannot carry data",
                    ));
                }
                self.protocol.messages.push(Message {
                    name: name.text.clone(),
                    fields: lowered,
                    network: index,
                    has_line: *has_line,
                    sender_is_read: false,
                });
                self.mark_used("network", &network.text);
                self.declare("message", name, "sent");
            }
            _ => {}
        }
        Ok(())
    }

    fn fields(&mut self, fields: &[ast::Field]) -> Lowered<Vec<Field>> {
        if let Some(extra) = fields.get(FIELD_LIMIT) {
            return Err(Problem::new(
                extra.name.span,
                format!("more than {FIELD_LIMIT} fields"),
            ));
        }
        let mut lowered: Vec<Field> = Vec::new();
        for field in fields {
            fresh(&field.name, lowered.iter().map(|field| field.name.as_str()))?;
            if field.ty.text == "clock" {
                return Err(
                    Problem::new(field.ty.span, "only a `var` can be a clock").hint("use `time`")
                );
            }
            let ty = keyword(&field.ty, "type", &Type::NAMES)?;
            self.protocol.uses.time |= ty == Type::Time;
            lowered.push(Field {
                name: field.name.text.clone(),
                ty,
            });
        }
        Ok(lowered)
    }

    fn param(&mut self, name: &str) -> Option<i64> {
        let value = self
            .protocol
            .params
            .iter()
            .find(|(known, _)| known == name)?
            .1;
        self.mark_used("param", name);
        Some(value)
    }

    /// Arithmetic on numbers and parameters.
    fn constant(&mut self, expr: &ast::Expr) -> Lowered<i64> {
        match &expr.kind {
            ExprKind::Number(value) => Ok(*value),
            ExprKind::Name(name) => self.param(name).ok_or_else(|| {
                let params = self.protocol.params.iter().map(|(name, _)| name.as_str());
                Problem::unknown(expr.span, "parameter", name, params)
            }),
            ExprKind::Binary(
                operator @ (Operator::Plus | Operator::Minus | Operator::Times),
                left,
                right,
            ) => fold(
                *operator,
                self.constant(left)?,
                self.constant(right)?,
                expr.span,
            ),
            _ => Err(Problem::new(expr.span, "expected a number or a parameter")),
        }
    }

    fn finish(mut self) -> Result<(Protocol, Vec<Problem>), Vec<Problem>> {
        match self.performs {
            [Some(without), Some(with)] => {
                let message = format!(
                    "this `perform` has no `at`, but the one at {} has",
                    self.sources.origin(with)
                );
                self.errors.push(
                    Problem::new(without, message)
                        .hint("name a logical time on all of them or on none"),
                );
            }
            [None, Some(with)] => {
                self.protocol.uses.logical_order = true;
                self.protocol.uses.time = true;
                let has_clock = self
                    .protocol
                    .machines
                    .first()
                    .is_some_and(|l1| l1.variables.iter().any(|v| v.clock));
                if self.protocol.promise == Promise::Sc && !has_clock {
                    let problem =
                        Problem::new(with, "logical times need a clock in the `per cu` machine");
                    self.errors.push(problem.hint(
                        "declare `var cts: clock` there; it keeps a warp's accesses in order",
                    ));
                }
            }
            _ => {}
        }
        if !self.errors.is_empty() {
            // An empty message stands for a consequence of another error.
            self.errors.retain(|problem| !problem.message.is_empty());
            return Err(self.errors);
        }
        for id in 0..self.protocol.machines.len() {
            self.protocol.machines[id].code = Code::of(&self.protocol, &self.protocol.machines[id]);
        }
        let unused = self
            .declared
            .iter()
            .filter(|(key, name, _)| name.span.file == 0 && !self.used.contains(key));
        let warnings = unused.map(|(_, name, unless)| {
            Problem::new(name.span, format!("`{}` is never {unless}", name.text))
        });
        Ok((self.protocol, warnings.collect()))
    }
}

fn shape(sizes: &[(Name, i64)]) -> Lowered<Shape> {
    let mut shape = Shape::default();
    for (index, (key, size)) in sizes.iter().enumerate() {
        fresh(key, sizes[..index].iter().map(|(key, _)| key.text.as_str()))?;
        if !(1..=Shape::MOST as i64).contains(size) {
            return Err(Problem::new(
                key.span,
                format!("`{}` must be from 1 to {}", key.text, Shape::MOST),
            ));
        }
        let resized = shape.with(&key.text, *size as usize);
        shape = resized
            .ok_or_else(|| Problem::unknown(key.span, "dimension", &key.text, Shape::KEYS))?;
    }
    Ok(shape)
}

fn fold(operator: Operator, left: i64, right: i64, span: Span) -> Lowered<i64> {
    let value = match operator {
        Operator::Plus => left.checked_add(right),
        Operator::Minus => left.checked_sub(right),
        _ => left.checked_mul(right),
    };
    in_range(value, span)
}

fn in_range(value: Option<i64>, span: Span) -> Lowered<i64> {
    value
        .filter(|value| value.unsigned_abs() <= u32::MAX.into())
        .ok_or_else(|| {
            Problem::new(span, "this number is too large").hint("constants stay below 2^32")
        })
}

fn keyword<T: Copy>(name: &Name, what: &str, known: &[(&str, T)]) -> Lowered<T> {
    position(name, what, known.iter().map(|entry| entry.0)).map(|index| known[index].1)
}

fn position<'a>(
    name: &Name,
    what: &str,
    known: impl Iterator<Item = &'a str> + Clone,
) -> Lowered<usize> {
    known
        .clone()
        .position(|known| known == name.text)
        .ok_or_else(|| Problem::unknown(name.span, what, &name.text, known))
}

fn fresh<'a>(name: &Name, mut taken: impl Iterator<Item = &'a str>) -> Lowered<()> {
    if taken.any(|taken| taken == name.text) {
        return Err(Problem::new(
            name.span,
            format!("the name `{}` is already taken", name.text),
        )
        .hint("choose another"));
    }
    Ok(())
}
