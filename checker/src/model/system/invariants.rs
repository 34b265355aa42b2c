//! The evaluation of the user's invariants on a state.

use cohesim_protocols::ir::{
    Binary, Expr, MachineId, Property, Quantifier, StateId, Subject, Term, Unary,
};
use cohesim_protocols::{ControllerId, Line, Node, UnitId, Word};
use itertools::Itertools;
use smallvec::SmallVec;

use super::System;
use super::parts::{Part, PartId};
use crate::model::fabric::{Controller, Fabric, Times, line_name, value_of, words_of};
use crate::model::monitors::witness::Witness;
use crate::report::{Failure, Kind};

/// The lines whose last store wrote 1 to the watched word, one bit each. A given program has none of
/// that, since no witness follows it.
type Written = Option<u8>;

impl System {
    /// The first invariant that a state breaks. It reads only the controllers and the witness.
    pub fn broken_invariant<'a>(
        &self,
        part: &dyn Fn(PartId) -> &'a Part,
        times: &mut dyn Times,
    ) -> Option<Failure> {
        self.invariant_broken_without(0, part, times)
    }

    /// As [`Self::broken_invariant`], where no quantifier ranges over the `hidden` units, one bit each.
    pub fn invariant_broken_without<'a>(
        &self,
        hidden: u64,
        part: &dyn Fn(PartId) -> &'a Part,
        times: &mut dyn Times,
    ) -> Option<Failure> {
        let written = match *part(self.witness_part()) {
            Part::Witness(Witness::After { line, .. }) => 1 << line,
            _ => 0,
        };
        let controller = |id| part(id).controller().expect("controllers come first");
        let written = self.program.is_none().then_some(written);
        self.first_broken(&controller, written, hidden, times)
    }

    /// As [`Self::broken_invariant`], from the controllers.
    pub fn invariant_broken_by<'a>(
        &self,
        controller: &dyn Fn(ControllerId) -> &'a Controller,
        written: Written,
        times: &mut dyn Times,
    ) -> Option<Failure> {
        self.first_broken(controller, written, 0, times)
    }

    fn first_broken<'a>(
        &self,
        controller: &dyn Fn(ControllerId) -> &'a Controller,
        written: Written,
        hidden: u64,
        times: &mut dyn Times,
    ) -> Option<Failure> {
        let fabric = &self.fabric;
        for property in &fabric.protocol.invariants {
            for line in 0..fabric.shape.lines as Line {
                let bound = SmallVec::new();
                let mut reader = Reader {
                    fabric,
                    property,
                    controller,
                    written,
                    hidden,
                    times,
                    line,
                    bound,
                };
                if reader.value(&property.condition) == 0 {
                    let (name, origin) = (&property.name, &property.origin);
                    let culprits = reader.culprits().into_iter().join(", ");
                    let with = if culprits.is_empty() { "" } else { ", with " };
                    let line = match (fabric.shape.lines, &self.program) {
                        (2.., None) => format!(" for {}", line_name(line)),
                        _ => String::new(),
                    };
                    let message =
                        format!("`{name}` ({origin}) does not hold{line}{with}{culprits}");
                    return Some(Failure::new(Kind::Invariant, message));
                }
            }
        }
        None
    }
}

/// Evaluates one property for one line.
struct Reader<'r, 'a> {
    fabric: &'r Fabric,
    property: &'r Property,
    controller: &'r dyn Fn(ControllerId) -> &'a Controller,
    written: Written,
    hidden: u64,
    times: &'r mut dyn Times,
    line: Line,
    /// The instance of each enclosing quantifier, outermost first.
    bound: SmallVec<[UnitId; 4]>,
}

impl<'r, 'a> Reader<'r, 'a> {
    fn value(&mut self, expr: &Expr) -> Word {
        match expr {
            Expr::Const(value, _) => *value,
            Expr::Local(term) => self.term(&self.property.terms[*term]),
            Expr::EveryWord => (1 << self.fabric.shape.words) - 1,
            Expr::Unary(function, operand) => unary(*function, self.value(operand)),
            Expr::Binary(function, operands) => match (function, self.value(&operands[0])) {
                (Binary::And, 0) => 0,
                (Binary::Or, 1) => 1,
                (_, left) => {
                    let right = self.value(&operands[1]);
                    self.binary(*function, left, right)
                }
            },
            Expr::Variable(..)
            | Expr::Memory
            | Expr::Sender
            | Expr::Here
            | Expr::Parent
            | Expr::Children
            | Expr::Now
            | Expr::IsLocal
            | Expr::Any(_)
            | Expr::Choice(_) => unreachable!("only a handler has {expr:?}"),
        }
    }

    fn binary(&mut self, function: Binary, left: Word, right: Word) -> Word {
        match function {
            Binary::NotAfter => self.times.not_after(left, right).into(),
            Binary::Max => self.times.max(left, right),
            Binary::Min if self.times.not_after(left, right) => left,
            Binary::Min => right,
            Binary::Union => left | right,
            Binary::Without => left & !right,
            Binary::Member => (unary(Unary::Singleton, left) & right != 0).into(),
            Binary::And
            | Binary::Or
            | Binary::MaskUnion
            | Binary::MaskWithout
            | Binary::Equal
            | Binary::Add
            | Binary::Subtract
            | Binary::Multiply
            | Binary::Divide
            | Binary::AtMost
            | Binary::Least
            | Binary::Greatest => function.of_words(left, right).unwrap_or(0),
            Binary::Extend | Binary::Merge | Binary::Only => {
                unreachable!("only a handler has {function:?}")
            }
        }
    }

    fn term(&mut self, term: &Term) -> Word {
        let fabric = self.fabric;
        match term {
            Term::Quantified {
                quantifier,
                machine,
                body,
                ..
            } => {
                let mut answers = self
                    .instances(*machine)
                    .map(|unit| self.holds_at(unit, body));
                match quantifier {
                    Quantifier::All => answers.all(|it| it).into(),
                    Quantifier::Some => answers.any(|it| it).into(),
                    Quantifier::Count => answers.map(Word::from).sum(),
                }
            }
            Term::Node(subject) => Node::whole(fabric.instance(*subject, &self.bound)),
            Term::InState(subject, states) => states >> self.state(*subject).0 & 1,
            Term::Field(subject, indices) => {
                let (state, fields) = self.state(*subject);
                fields[indices[state].expect("lowering has shown that the state has the field")]
            }
            Term::Variable(subject, variable) => {
                let id = fabric.bank_of(fabric.instance(*subject, &self.bound), self.line);
                fabric.variable(id, (self.controller)(id), *variable, 0)
            }
            Term::Memory => {
                let id = fabric.bank_of(fabric.topology.units().len() - 1, self.line);
                fabric
                    .memory(id, (self.controller)(id), self.line)
                    .unwrap_or(0)
            }
            Term::IsLatest(data) => {
                let both = value_of(self.value(data), 0).zip(self.written);
                both.is_none_or(|(value, written)| value == written >> self.line & 1)
                    .into()
            }
        }
    }

    fn instances(&self, machine: MachineId) -> impl Iterator<Item = UnitId> + use<> {
        let hidden = self.hidden;
        (self.fabric.units_of(machine)).filter(move |unit| hidden >> unit & 1 == 0)
    }

    fn holds_at(&mut self, unit: UnitId, body: &Expr) -> bool {
        self.bound.push(unit);
        let holds = self.value(body) != 0;
        self.bound.pop();
        holds
    }

    fn state(&self, subject: Subject) -> (StateId, &'a [Word]) {
        let id = (self.fabric).bank_of(self.fabric.instance(subject, &self.bound), self.line);
        self.fabric.line(id, (self.controller)(id), self.line)
    }

    /// The instances for which the leading `forall`s of a broken invariant fail.
    fn culprits(&mut self) -> Vec<String> {
        let (fabric, property, mut culprits) = (self.fabric, self.property, Vec::new());
        let mut condition = &property.condition;
        while let Expr::Local(term) = *condition
            && let Term::Quantified {
                quantifier: Quantifier::All,
                name,
                machine,
                body,
            } = &property.terms[term]
            && let Some(unit) = self
                .instances(*machine)
                .find(|&it| !self.holds_at(it, body))
        {
            culprits.push(format!("{name} = {}", fabric.topology.units()[unit].name));
            self.bound.push(unit);
            condition = body;
        }
        culprits
    }
}

fn unary(function: Unary, value: Word) -> Word {
    match function {
        Unary::Not => value ^ 1,
        Unary::Singleton => Node::from_word(value).map_or(0, |node| 1 << node.unit),
        Unary::Size => value.count_ones().into(),
        Unary::DataWords => words_of(value),
        Unary::Later(_)
        | Unary::OpTest(_)
        | Unary::OpWords
        | Unary::AnyMember
        | Unary::Within(_)
        | Unary::Entry(_) => unreachable!("only a handler has {function:?}"),
    }
}
