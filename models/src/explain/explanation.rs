//! An explanation, which is a broken axiom with its cycle, and its form as text.

use std::fmt;

use crate::axiomatic::axioms::model::Model;

/// An execution that a model forbids. Of those with its outcome, it passes the most axioms.
///
/// It prints as text, and [`Explanation::to_svg`] draws it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explanation {
    /// The model that forbids the execution.
    pub model: Model,
    /// The outcome in herd7's spelling.
    pub outcome: String,
    /// The name of the axiom that is broken.
    pub axiom: &'static str,
    /// The axiom, such as `irreflexive(cause ; fr)`.
    pub definition: String,
    /// The cycle that breaks the axiom. Each edge starts where the one before it ends.
    pub cycle: Vec<Edge>,
    /// Each event's thread, unless it is an initial write, and its description.
    pub(crate) events: Vec<(Option<usize>, String)>,
    pub(crate) threads: Vec<String>,
    pub(crate) reads_from: Vec<(usize, usize)>,
}

/// A step of a cycle, between two events that [`Explanation::event_name`] names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Edge {
    /// The event that the edge leaves.
    pub from: usize,
    /// The relation's name, such as `po` or `fr`.
    pub relation: &'static str,
    /// The event that the edge enters.
    pub to: usize,
}

impl Explanation {
    /// An end of an [`Edge`] with its thread, such as `P1: R.acquire.gpu y=1`.
    pub fn event_name(&self, event: usize) -> String {
        match &self.events[event] {
            (Some(thread), text) => format!("P{thread}: {text}"),
            (None, text) => format!("init: {text}"),
        }
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            out,
            "{} is forbidden under {} by {}: {}",
            self.outcome, self.model, self.axiom, self.definition
        )?;
        let names = self.cycle.iter().map(|edge| self.event_name(edge.from));
        let width = names.map(|name| name.len()).max().unwrap_or(0);
        self.cycle.iter().try_for_each(|edge| {
            let [from, to] = [edge.from, edge.to].map(|event| self.event_name(event));
            let arrow = format!("-{}->", edge.relation);
            writeln!(out, "  {from:width$}  {arrow:^10}  {to}")
        })
    }
}
