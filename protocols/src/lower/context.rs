//! The lowering context: the protocol so far, its errors, and the record of unused names.

use std::collections::{HashMap, HashSet};

use crate::ir::{MachineId, Promise, Protocol, Uses};
use crate::semantics::issue::Issue;
use crate::syntax::ast::Name;
use crate::syntax::problem::Problem;
use crate::syntax::source_map::{SourceMap, Span};

/// The most fields of a state or a message, and the most values in one list.
pub const MAX_FIELDS: usize = 16;
/// After so many errors no more handlers are lowered. One mistake is met once for each state.
const MAX_ERRORS: usize = 1024;

pub type Lowered<T> = Result<T, Problem>;

/// Where a name is declared. Two namespaces may each have the same name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Namespace {
    Params,
    Networks,
    Messages,
    Members(MachineId),
}

/// The values that a `verify` line gives to parameters.
pub struct Verified {
    /// Sorted by name.
    pub values: Vec<(String, i64)>,
    /// The first of those names.
    pub span: Span,
}

pub struct Lowering<'a> {
    pub sources: &'a SourceMap,
    pub protocol: Protocol,
    pub errors: Vec<Problem>,
    /// Each declared name, with the word for using it, such as `sent` for a message.
    declared: Vec<(Namespace, Name, &'static str)>,
    used: HashSet<(Namespace, String)>,
    /// The first `perform` without `at`, and the first with it.
    pub first_performs: [Option<Span>; 2],
    /// For each `if` and `either` of each machine, the index of the first of its arms in the protocol.
    pub first_arms: HashMap<(MachineId, Span), usize>,
    /// The machines that may perform an access.
    pub performing: HashSet<MachineId>,
    /// The machines that retry a queue.
    pub retrying: HashSet<MachineId>,
    /// How many more statements and expressions may be made, since inlining multiplies them.
    pub budget: usize,
    /// Whether the file has a `region` line.
    pub has_regions: bool,
    /// The settings that give a parameter another value than its own.
    pub overrides: Vec<(String, i64)>,
    /// What follows `with` on each `verify` line.
    pub verified_at: Vec<Verified>,
}

impl<'a> Lowering<'a> {
    pub fn new(sources: &'a SourceMap) -> Self {
        Self {
            sources,
            protocol: Protocol {
                name: String::new(),
                promise: Promise::None,
                is_only_tested: false,
                assumes_coherence: false,
                issue: Issue::InOrder,
                core_issue: None,
                params: Vec::new(),
                shapes: Vec::new(),
                valuations: Vec::new(),
                region_lines: 1,
                region_order: false,
                seed: 1,
                tables: Vec::new(),
                limits: Vec::new(),
                longest_variable_lease: 0,
                spontaneous: Vec::new(),
                invariants: Vec::new(),
                queries: Vec::new(),
                networks: Vec::new(),
                messages: Vec::new(),
                machines: Vec::new(),
                handlers: Vec::new(),
                arms: Vec::new(),
                uses: Uses::default(),
            },
            errors: Vec::new(),
            declared: Vec::new(),
            used: HashSet::new(),
            first_performs: [None; 2],
            first_arms: HashMap::new(),
            performing: HashSet::new(),
            retrying: HashSet::new(),
            budget: 1_000_000,
            has_regions: false,
            overrides: Vec::new(),
            verified_at: Vec::new(),
        }
    }

    /// Records an error and goes on, so that one run finds several.
    pub fn report<T>(&mut self, result: Lowered<T>) -> Option<T> {
        result.map_err(|problem| self.errors.push(problem)).ok()
    }

    pub fn has_given_up(&self) -> bool {
        self.budget == 0 || self.errors.len() >= MAX_ERRORS
    }

    /// The names of the parameters and of the tables.
    pub fn constant_names(&self) -> impl Iterator<Item = &str> {
        let tables = self.protocol.tables.iter().map(|it| it.name.as_str());
        self.param_names().chain(tables)
    }

    pub fn param_names(&self) -> impl Iterator<Item = &str> {
        self.protocol.params.iter().map(|(name, _)| name.as_str())
    }

    /// The name of each of [`Protocol::triggers`].
    pub fn event_names(&self) -> impl Iterator<Item = &str> + Clone {
        (self.protocol.triggers()).map(|trigger| self.protocol.trigger_name(trigger))
    }

    pub fn declare(&mut self, namespace: Namespace, name: &Name, verb: &'static str) {
        self.declared.push((namespace, name.clone(), verb));
    }

    pub fn mark_used(&mut self, namespace: Namespace, name: &str) {
        self.used.insert((namespace, name.to_owned()));
    }

    /// A warning for each unused name of the protocol's own file, but not of those that it extends.
    pub fn unused_names(&self) -> Vec<Problem> {
        let unused = self.declared.iter().filter(|(namespace, name, _)| {
            name.span.file == 0 && !self.used.contains(&(*namespace, name.text.clone()))
        });
        let warnings = unused.map(|(_, name, verb)| {
            Problem::new(name.span, format!("`{}` is never {verb}", name.text))
        });
        warnings.collect()
    }
}
