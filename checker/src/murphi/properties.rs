//! The user's invariants, and the `reachable` queries as Rumur's `cover`s. Murphi cannot count, so each
//! quantifier is written out for every instance.

use cohesim_protocols::ir::{Expr, Property, Quantifier, Subject, Term};
use cohesim_protocols::{Line, UnitId};
use itertools::Itertools;

use super::Exporter;

/// A property for one line, with the instance of each enclosing quantifier.
#[derive(Clone, Copy)]
struct Scope<'a> {
    property: &'a Property,
    line: Line,
    bound: &'a [UnitId],
}

impl Exporter<'_> {
    pub(super) fn properties(&mut self) -> String {
        let (protocol, lines) = (self.protocol, self.system.fabric.shape.lines as Line);
        let kinds = [
            ("invariant", "invariant", "&", &protocol.invariants),
            ("cover", "reachable", "|", &protocol.queries),
        ];
        let mut text = String::new();
        for (keyword, kind, connective, properties) in kinds {
            for property in properties {
                let scopes = (0..lines).map(|line| Scope {
                    property,
                    line,
                    bound: &[],
                });
                let mut conditions = scopes.map(|it| self.formula(&property.condition, it));
                let condition = conditions.join(&format!("\n  {connective} "));
                text += &format!(
                    "\n{keyword} \"{kind}: {}\"\n  {condition};\n",
                    property.name
                );
            }
        }
        text
    }

    fn formula(&mut self, expr: &Expr, scope: Scope<'_>) -> String {
        let terms = expr.parts().into_iter().filter_map(|part| {
            let &Expr::Local(index) = part else {
                return None;
            };
            Some((index, self.term(&scope.property.terms[index], scope)))
        });
        let terms = terms.collect_vec();
        let mut compiler = self.compiler(0);
        terms
            .into_iter()
            .for_each(|(index, text)| compiler.bind(index, text));
        compiler.operand(expr)
    }

    fn term(&mut self, term: &Term, scope: Scope<'_>) -> String {
        let (fabric, line) = (&self.system.fabric, scope.line);
        match *term {
            Term::Quantified {
                quantifier,
                machine,
                ref body,
                ..
            } => {
                let mut answers = fabric.units_of(machine).map(|unit| {
                    let bound = &[scope.bound, &[unit]].concat();
                    self.formula(body, Scope { bound, ..scope })
                });
                let all = match quantifier {
                    _ if answers.len() == 0 => match quantifier {
                        Quantifier::All => "true",
                        Quantifier::Some => "false",
                        Quantifier::Count => "0",
                    }
                    .to_owned(),
                    Quantifier::All => answers.join(" & "),
                    Quantifier::Some => answers.join(" | "),
                    Quantifier::Count => answers.map(|it| format!("({it} ? 1 : 0)")).join(" + "),
                };
                format!("({all})")
            }
            Term::Node(subject) => (fabric.instance(subject, scope.bound) + 1).to_string(),
            Term::InState(subject, states) => {
                let record = self.line_record(subject, scope);
                let states = (0..self.protocol.machines[subject.machine].states.len())
                    .filter(|it| states >> it & 1 == 1);
                let tests = states
                    .map(|it| format!("{record}.state = {}", self.state(subject.machine, it)));
                format!(
                    "({})",
                    tests.pad_using(1, |_| "false".to_owned()).join(" | ")
                )
            }
            Term::Field(subject, ref indices) => {
                let mut states = self.protocol.machines[subject.machine]
                    .states
                    .iter()
                    .zip(indices);
                let field = states.find_map(|(state, index)| Some(&state.fields[(*index)?]));
                let field = self.names.field(field.expect("some state has the field"));
                format!("{}.{field}", self.line_record(subject, scope))
            }
            Term::Variable(subject, variable) => {
                format!(
                    "{}.{}",
                    self.record(subject, scope),
                    self.variable(subject.machine, variable)
                )
            }
            Term::Memory => format!("memory[{line}]"),
            Term::IsLatest(ref data) => format!("is_latest({}, {line})", self.formula(data, scope)),
        }
    }

    /// The record of the controller that has the line at an instance.
    fn record(&mut self, subject: Subject, scope: Scope<'_>) -> String {
        let fabric = &self.system.fabric;
        let controller = fabric.bank_of(fabric.instance(subject, scope.bound), scope.line);
        format!("{}[{controller}]", self.instances(subject.machine))
    }

    fn line_record(&mut self, subject: Subject, scope: Scope<'_>) -> String {
        let entry = self.entry(subject.machine, &scope.line.to_string());
        format!("{}.line[{entry}]", self.record(subject, scope))
    }
}
