//! Lowering of the chain of machines, and of each one's states, variables and queues.

use super::context::{Lowered, Lowering, Namespace};
use super::names::{RESERVED, require_unique, resolve_keyword};
use crate::ir::{Level, Machine, Promise, Queue, State, StateSet, Type, Variable};
use crate::semantics::issue::Issue;
use crate::syntax::ast::{self, Member, Name};
use crate::syntax::problem::{Problem, error};
use crate::syntax::source_map::Span;

impl Lowering<'_> {
    pub fn machines(&mut self, items: &ast::File) {
        let mut machines: Vec<(Level, &ast::Machine)> = Vec::new();
        for machine in ast::machines(items) {
            let level = level(machine, &machines);
            machines.extend(self.report(level).map(|level| (level, machine)));
        }
        machines.sort_by_key(|&(level, _)| (!level.is_first(), level));
        for (end, role) in [
            (Level::Cu, "takes the warps' operations"),
            (Level::System, "is the home of memory"),
        ] {
            if self.errors.is_empty() && machines.iter().all(|&(level, _)| level != end) {
                let span = machines
                    .first()
                    .map_or_else(Span::default, |(_, machine)| machine.name.span);
                let problem =
                    Problem::new(span, format!("there is no machine `per {}`", end.name()));
                self.errors
                    .push(problem.hint(format!("add one: it {role}")));
            }
        }
        for &(level, machine) in &machines {
            self.machine(level, machine);
        }
        if self.errors.is_empty() {
            for (id, (_, machine)) in machines.into_iter().enumerate() {
                self.handlers(id, machine);
            }
        }
        // A retried queue runs several handlers in one step.
        self.protocol.uses.early_values |= !self.performing.is_disjoint(&self.retrying);
    }

    fn machine(&mut self, level: Level, syntax: &ast::Machine) {
        let mut machine = Machine {
            name: syntax.name.text.clone(),
            level,
            banked: syntax.banked,
            by_region: syntax.by_region.is_some() && !level.is_first(),
            states: Vec::new(),
            variables: Vec::new(),
            queues: Vec::new(),
            tick_period: None,
            couples_lines: false,
            table: Vec::new(),
            code: Default::default(),
        };
        if let Some(span) = syntax.by_region {
            let result = match level {
                Level::Cu | Level::Core => Err(Problem::new(
                    span,
                    format!(
                        "the `per {}` machine keeps a state for each line",
                        level.name()
                    ),
                )
                .hint("visit a line's neighbours with `each Valid in region { … }`")),
                Level::Module | Level::Gpu | Level::System => {
                    self.require_regions(span, "`by region`")
                }
            };
            self.report(result);
        }
        let issue = self.core_issue(level, syntax);
        if let Some(issue) = self.report(issue).filter(|_| level == Level::Core) {
            self.protocol.core_issue = Some(issue);
        }
        let params = self.constant_names().chain(RESERVED);
        let mut taken: Vec<String> = params.map(str::to_owned).collect();
        for member in &syntax.members {
            let Some(name) = member.item.name() else {
                continue;
            };
            let result = require_unique(name, taken.iter().map(String::as_str))
                .and_then(|()| self.member(&mut machine, &member.item));
            self.report(result);
            taken.push(name.text.clone());
        }
        for member in &syntax.members {
            if let Member::State(state) = &member.item {
                for field in &state.fields {
                    let names = taken.iter().map(String::as_str);
                    self.report(require_unique(&field.name, names));
                }
            }
        }
        if machine.states.is_empty() && self.errors.is_empty() {
            let problem = Problem::new(syntax.name.span, "this machine has no state");
            self.errors.push(
                problem.hint("declare one, such as `state Invalid`; the first means \"not here\""),
            );
        }
        let rows = self.protocol.triggers().map(|trigger| {
            let has_line = self.protocol.has_line(trigger);
            vec![Vec::new(); if has_line { machine.states.len() } else { 1 }]
        });
        machine.table = rows.collect();
        machine.couples_lines = machine.by_region
            || machine.variables.iter().any(|variable| !variable.clock)
            || machine.queues.iter().any(|queue| !queue.per_line);
        self.protocol.machines.push(machine);
    }

    /// The rule of issue that a machine gives, as only the one `per core` may.
    fn core_issue(&self, level: Level, syntax: &ast::Machine) -> Lowered<Issue> {
        let mut lines = syntax
            .members
            .iter()
            .filter_map(|member| match &member.item {
                Member::Issue(name) => Some(name),
                Member::Variable { .. }
                | Member::State(_)
                | Member::Procedure(_)
                | Member::Handler(_) => None,
            });
        let Some(name) = lines.next() else {
            return Ok(Issue::InOrder);
        };
        let refuse = |at: &Name, message, hint| Err(Problem::new(at.span, message).hint(hint));
        if level != Level::Core {
            return refuse(
                name,
                "only a machine `per core` has a rule of issue of its own",
                "move this `issue` line out of the machine, where it is the warps'",
            );
        } else if let Some(second) = lines.next() {
            return refuse(second, "a second `issue` line", "keep one");
        }
        match resolve_keyword(name, "rule of issue", &Issue::NAMES)? {
            Issue::Relaxed => refuse(
                name,
                "cores keep `tso`, which `issue relaxed` cannot",
                "write `issue store_buffer` or `issue in_order`",
            ),
            Issue::StoreBuffer if self.protocol.promise == Promise::Sc => refuse(
                name,
                "a store buffer breaks `sc`, which this protocol promises",
                "write `issue in_order` here, or `promises tso`",
            ),
            issue @ (Issue::InOrder | Issue::StoreBuffer) => Ok(issue),
        }
    }

    /// Declares a member of the machine that is being lowered, and so has not been added yet.
    fn declare_member(&mut self, name: &Name, verb: &'static str) {
        self.declare(Namespace::Members(self.protocol.machines.len()), name, verb);
    }

    fn member(&mut self, machine: &mut Machine, member: &Member) -> Lowered<()> {
        match member {
            Member::State(state) => self.state(machine, state)?,
            Member::Variable { field, per } => self.variable(machine, field, per.as_ref())?,
            Member::Procedure(procedure) => self.declare_member(&procedure.name, "called"),
            Member::Issue(_) | Member::Handler(_) => {}
        }
        Ok(())
    }

    fn state(&mut self, machine: &mut Machine, state: &ast::State) -> Lowered<()> {
        let name = &state.name;
        let fields = self.fields(&state.fields)?;
        if machine.states.len() == StateSet::BITS as usize {
            return error(name.span, format!("more than {} states", StateSet::BITS));
        }
        for (field, written) in fields.iter().zip(&state.fields) {
            let refuse = |message, hint| Err(Problem::new(written.ty.span(), message).hint(hint));
            if machine.by_region && field.ty == Type::Data {
                return refuse(
                    "`data` is one line's, but this state is a whole region's",
                    "keep the data in `memory`, or in a machine that is not `by region`",
                );
            } else if machine.states.is_empty() && field.ty.first_value() != 0 {
                return refuse(
                    "the fields of the first state start at 0, which this range lacks",
                    "let the range begin at 0, or keep the field in other states only",
                );
            }
        }
        if !machine.states.is_empty() {
            self.declare_member(name, "entered");
        } else if state.transient || fields.iter().any(|field| field.ty == Type::Op) {
            let message = "the first state can neither be transient nor hold an operation";
            let hint = "every line starts in it; declare a state such as `Invalid` first";
            return Err(Problem::new(name.span, message).hint(hint));
        }
        let name = name.text.clone();
        machine.states.push(State {
            name,
            fields,
            transient: state.transient,
            readable: state.readable,
            writable: state.writable,
        });
        Ok(())
    }

    fn variable(
        &mut self,
        machine: &mut Machine,
        field: &ast::Field,
        per: Option<&Name>,
    ) -> Lowered<()> {
        const TYPES: [(&str, Option<Type>); 8] = [
            ("bool", Some(Type::Bool)),
            ("count", Some(Type::Count)),
            ("time", Some(Type::Time)),
            ("clock", Some(Type::Time)),
            ("mask", Some(Type::Mask)),
            ("node", Some(Type::Node)),
            ("set", Some(Type::Set)),
            ("queue", None),
        ];
        if let Some(kind) = ["data", "op"].into_iter().find(|it| field.ty.is(it)) {
            let message = format!("a variable cannot hold `{kind}`");
            let hint = "make it a field of the states that need it";
            return Err(Problem::new(field.ty.span(), message).hint(hint));
        }
        let name = field.name.text.clone();
        self.declare_member(&field.name, "used");
        let ty = match &field.ty {
            ast::Type::Named(name) => resolve_keyword(name, "type", &TYPES)?,
            ast::Type::Range(range) => Some(Type::Range(self.range(range)?)),
        };
        let Some(ty) = ty else {
            let key = if machine.by_region { "region" } else { "line" };
            per.map(|per| resolve_keyword(per, "key of a queue", &[(key, ())]))
                .transpose()?;
            machine.queues.push(Queue {
                name,
                per_line: per.is_some(),
            });
            return Ok(());
        };
        if let Some(per) = per {
            resolve_keyword(per, "key of a variable", &[("warp", ())])?;
            if machine.level == Level::Core {
                return Err(
                    Problem::new(per.span, "a core has one thread, and no warps")
                        .hint("leave `per warp` out, or declare the variable again without it"),
                );
            } else if machine.level != Level::Cu {
                return error(per.span, "only the `per cu` machine has warps");
            }
        }
        self.protocol.uses.time |= ty == Type::Time;
        machine.variables.push(Variable {
            name,
            ty,
            clock: field.ty.is("clock"),
            per_warp: per.is_some(),
        });
        Ok(())
    }
}

fn level(machine: &ast::Machine, earlier: &[(Level, &ast::Machine)]) -> Lowered<Level> {
    let taken = earlier.iter().map(|it| it.1.name.text.as_str());
    require_unique(&machine.name, taken)?;
    let Some(name) = &machine.level else {
        let problem = Problem::new(machine.name.span, "this machine has no level");
        return Err(
            problem.hint("add `per cu`, `per core`, `per module`, `per gpu` or `per system`")
        );
    };
    let level = resolve_keyword(name, "level", &Level::NAMES)?;
    if earlier.iter().any(|&(taken, _)| taken == level) {
        let message = format!("a second machine `per {}`", name.text);
        return Err(Problem::new(name.span, message).hint("each level has one"));
    }
    if level.is_first() && machine.banked {
        return error(
            name.span,
            format!("the `per {}` machine cannot be banked", level.name()),
        );
    }
    Ok(level)
}
