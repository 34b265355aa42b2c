//! Lowering of a file's header lines, parameters, shapes, networks and events.

use super::constants::in_range;
use super::context::{Lowered, Lowering, MAX_FIELDS, Namespace, Verified};
use super::names::{RESERVED, require_unique, resolve, resolve_keyword};
use crate::ir::{Field, Message, Network, Promise, Spontaneous, Type};
use crate::semantics::issue::Issue;
use crate::semantics::shape::{Dimension, Shape};
use crate::syntax::ast::{self, Item, Name};
use crate::syntax::problem::{Problem, error};
use crate::syntax::source_map::Span;

/// The most lines in a region.
const MAX_REGION_LINES: i64 = 64;

impl Lowering<'_> {
    /// Lowers the lines that a file has at most once: `protocol`, `promises`, `assumes` and
    /// `issue`.
    pub fn header(&mut self, items: &ast::File) {
        let mut seen = Vec::new();
        for spanned in items {
            let protocol = &mut self.protocol;
            let (keyword, name, result) = match &spanned.item {
                Item::Protocol(name) => {
                    protocol.name.clone_from(&name.text);
                    ("protocol", name, Ok(()))
                }
                &Item::Promises(ref name, is_only_tested) => {
                    protocol.is_only_tested = is_only_tested;
                    let promise = resolve_keyword(name, "memory model", &Promise::NAMES);
                    ("promises", name, promise.map(|it| protocol.promise = it))
                }
                Item::Assumes(name) => {
                    protocol.assumes_coherence = true;
                    let known = resolve_keyword(name, "assumption", &[("coherence", ())]);
                    ("assumes", name, known)
                }
                Item::Issue(name) => {
                    let issue = resolve_keyword(name, "rule of issue", &Issue::NAMES);
                    ("issue", name, issue.map(|it| protocol.issue = it))
                }
                _ => continue,
            };
            self.report(result);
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

    pub fn declaration(&mut self, item: &Item, settings: &[(String, i64)]) -> Lowered<()> {
        match item {
            Item::Param(name, value) => {
                require_unique(name, self.param_names().chain(RESERVED))?;
                let own = self.constant(value)?;
                let setting = settings.iter().rfind(|(key, _)| *key == name.text);
                let value = in_range(Some(setting.map_or(own, |it| it.1)), name.span)?;
                self.protocol.params.push((name.text.clone(), value));
                self.overrides
                    .extend(setting.filter(|it| it.1 != own).cloned());
                self.declare(Namespace::Params, name, "used");
            }
            Item::Table(name, entries) => self.table(name, entries)?,
            Item::Verify(verify) => self.verify(verify)?,
            Item::Region(lines) => self.region(lines)?,
            Item::Seed(seed) => self.protocol.seed = self.constant(seed)? as u64,
            Item::Spontaneous(name, period) => self.spontaneous(name, period.as_ref())?,
            Item::Network(name, delivery) => {
                require_unique(name, self.network_names())?;
                self.protocol.networks.push(Network {
                    name: name.text.clone(),
                    delivery: *delivery,
                });
                self.declare(Namespace::Networks, name, "used");
            }
            Item::Message(message) => self.message(message)?,
            Item::Protocol(_)
            | Item::Promises(..)
            | Item::Assumes(_)
            | Item::Issue(_)
            | Item::Invariant(_)
            | Item::Reachable(_)
            | Item::Machine(_) => {}
        }
        Ok(())
    }

    fn verify(&mut self, ast::Verify { sizes, values }: &ast::Verify) -> Lowered<()> {
        if let Some((key, _)) = sizes
            .iter()
            .find(|it| it.0.text == Dimension::Regions.name())
        {
            self.require_regions(key.span, "`regions`")?;
        }
        let span = values.first().map_or_else(Span::default, |it| it.0.span);
        let mut verified = Verified {
            values: Vec::new(),
            span,
        };
        for (name, value) in values {
            if self.param_names().all(|known| known != name.text) {
                let problem =
                    Problem::unknown(name.span, "parameter", &name.text, self.param_names());
                return Err(match problem.hint {
                    Some(_) => problem,
                    None => problem.hint(format!("declare it, as in `param {} = 4`", name.text)),
                });
            }
            require_unique(name, verified.values.iter().map(|it| it.0.as_str()))
                .map_err(|problem| problem.hint("give it one value on each line"))?;
            verified
                .values
                .push((name.text.clone(), self.constant(value)?));
        }
        verified.values.sort();
        self.protocol.shapes.push(shape(sizes)?);
        self.verified_at.push(verified);
        Ok(())
    }

    /// Refuses a `verify` line with `cores`, unless a machine is for them.
    pub fn require_cores(&self, item: &Item) -> Lowered<()> {
        let Item::Verify(verify) = item else {
            return Ok(());
        };
        match verify
            .sizes
            .iter()
            .find(|it| it.0.text == Dimension::Cores.name())
        {
            Some((key, _)) if !self.protocol.has_cores() => Err(Problem::new(
                key.span,
                "`cores` needs a cache for them, and the protocol has none",
            )
            .hint("add one, as in `machine cpu per core { … }`")),
            _ => Ok(()),
        }
    }

    fn region(&mut self, size: &ast::Expr) -> Lowered<()> {
        if std::mem::replace(&mut self.has_regions, true) {
            return Err(Problem::new(size.span, "a second `region` line").hint("keep one"));
        }
        let lines = self.constant(size)?;
        if !(1..=MAX_REGION_LINES).contains(&lines) || lines.count_ones() != 1 {
            let problem = Problem::new(size.span, format!("a region cannot have {lines} lines"));
            return Err(problem.hint(format!("give it a power of two, up to {MAX_REGION_LINES}")));
        }
        self.protocol.region_lines = lines as u64;
        Ok(())
    }

    pub fn require_regions(&self, at: Span, what: &str) -> Lowered<()> {
        if self.has_regions {
            return Ok(());
        }
        let problem = Problem::new(
            at,
            format!("{what} needs regions, and the protocol has none"),
        );
        Err(problem.hint("give their size above the machines, as in `region 4 lines`"))
    }

    fn spontaneous(&mut self, name: &Name, period: Option<&ast::Expr>) -> Lowered<()> {
        require_unique(name, self.event_names())?;
        let cycles = |period: &ast::Expr| match self.constant(period)? {
            cycles @ 1.. => Ok(cycles as u64),
            _ => Err(Problem::new(period.span, "a period is at least 1 cycle")
                .hint("leave `every` out if the event is never to happen in the timing model")),
        };
        let period = period.map(cycles).transpose()?;
        self.protocol.spontaneous.push(Spontaneous {
            name: name.text.clone(),
            period,
        });
        self.declare(Namespace::Messages, name, "handled");
        Ok(())
    }

    fn network_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.protocol.networks.iter().map(|it| it.name.as_str())
    }

    fn message(&mut self, message: &ast::Message) -> Lowered<()> {
        require_unique(&message.name, self.event_names())?;
        let network = resolve(&message.network, "network", self.network_names())?;
        let fields = self.fields(&message.fields)?;
        let data = message.fields.iter().find(|field| field.ty.is("data"));
        if let Some(data) = data.filter(|_| !message.has_line) {
            return error(data.ty.span(), "a message without a line cannot carry data");
        }
        self.protocol.messages.push(Message {
            name: message.name.text.clone(),
            fields,
            network,
            has_line: message.has_line,
            sender_is_read: false,
        });
        self.mark_used(Namespace::Networks, &message.network.text);
        self.declare(Namespace::Messages, &message.name, "sent");
        Ok(())
    }

    pub fn fields(&mut self, fields: &[ast::Field]) -> Lowered<Vec<Field>> {
        if let Some(extra) = fields.get(MAX_FIELDS) {
            return error(extra.name.span, format!("more than {MAX_FIELDS} fields"));
        }
        let mut lowered: Vec<Field> = Vec::new();
        for field in fields {
            require_unique(&field.name, lowered.iter().map(|field| field.name.as_str()))?;
            let ty = self.value_type(&field.ty)?;
            lowered.push(Field {
                name: field.name.text.clone(),
                ty,
            });
        }
        Ok(lowered)
    }

    /// The type of a field or of a local.
    pub fn value_type(&mut self, ty: &ast::Type) -> Lowered<Type> {
        if ty.is("clock") {
            return Err(Problem::new(ty.span(), "only a `var` can be a clock").hint("use `time`"));
        }
        let ty = match ty {
            ast::Type::Named(name) => resolve_keyword(name, "type", &Type::NAMES)?,
            ast::Type::Range(range) => Type::Range(self.range(range)?),
        };
        self.protocol.uses.time |= ty == Type::Time;
        Ok(ty)
    }
}

fn shape(sizes: &[(Name, i64)]) -> Lowered<Shape> {
    let mut shape = Shape::default();
    for (index, (key, size)) in sizes.iter().enumerate() {
        require_unique(key, sizes[..index].iter().map(|(key, _)| key.text.as_str()))?;
        let most = Shape::MAX_SIZE;
        if !(1..=most as i64).contains(size) {
            return error(key.span, format!("`{}` must be from 1 to {most}", key.text));
        }
        let dimension = resolve_keyword(key, "dimension", &Dimension::NAMES)?;
        shape = shape.resized(dimension, *size as usize);
    }
    Ok(shape)
}
