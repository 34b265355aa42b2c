//! The lowering of branches, calls, barriers and operations among lanes.

use std::ops::Range;

use super::builder::{Builder, Lowered, Refusal};
use super::names::Meaning;
use crate::arithmetic::atomic::Combine;
use crate::arithmetic::modifiers::Modifiers;
use crate::cost::Cost;
use crate::error::quoted;
use crate::program::{Call, Collective, Meeting, Op, Shuffle, Special, ZERO};
use crate::syntax::Operand;
use crate::types::Type;

const SHUFFLES: [(&str, Shuffle); 4] = [
    ("up", Shuffle::Up),
    ("down", Shuffle::Down),
    ("bfly", Shuffle::Butterfly),
    ("idx", Shuffle::Index),
];

const VOTES: [(&str, Collective); 4] = [
    ("all", Collective::All),
    ("any", Collective::Any),
    ("uni", Collective::Uniform),
    ("ballot", Collective::Ballot),
];

impl<'m> Builder<'_, 'm> {
    fn label(&mut self, name: &'m str) -> Lowered<u32> {
        match self.look_up(name) {
            Some(Meaning::Label(label)) => Ok(label),
            _ => Err(Refusal::Because(format!(
                "there is no label {}",
                quoted(name)
            ))),
        }
    }

    pub(super) fn control(
        &mut self,
        opcode: &str,
        modifiers: &mut Modifiers<'_>,
        operands: &'m [Operand],
    ) -> Lowered {
        modifiers.take("uni");
        let (op, input) = match (opcode, operands) {
            ("bra", [Operand::Name(name, 0)]) => (Op::Branch(vec![self.label(name)?]), None),
            ("brx", [index, Operand::Name(list, 0)]) if modifiers.take("idx") => {
                let Some(Meaning::Targets(names @ [_, ..])) = self.look_up(list) else {
                    return Err(Refusal::Operands);
                };
                let targets = names.iter().map(|name| self.label(name));
                (Op::Branch(targets.collect::<Lowered<_>>()?), Some(index))
            }
            ("ret", []) if !self.source.is_entry => (Op::Return, None),
            ("ret" | "exit", []) => (Op::Exit, None),
            ("trap", []) => (Op::Trap("executes `trap`"), None),
            ("brkpt", []) => (Op::Trap("executes `brkpt`"), None),
            ("nanosleep", [time]) if modifiers.take("u32") => (Op::Sleep, Some(time)),
            _ => return Err(Refusal::Operands),
        };
        let input = input.map(|it| self.input(it, Type::B32)).transpose()?;
        self.emit(op, &[], input.as_slice(), Cost::SIMPLE);
        Ok(())
    }

    fn frame_places(&mut self, operands: &'m [Operand]) -> Lowered<Vec<Range<u32>>> {
        let place = |operand: &'m Operand| match operand {
            Operand::Name(name, 0) => match self.look_up(name) {
                Some(Meaning::Frame(bytes)) => Some(bytes),
                _ => None,
            },
            _ => None,
        };
        let places = operands.iter().map(place).collect::<Option<_>>();
        places
            .ok_or_else(|| Refusal::Because("arguments are supported only in `.param`".to_owned()))
    }

    pub(super) fn call(
        &mut self,
        modifiers: &mut Modifiers<'_>,
        operands: &'m [Operand],
    ) -> Lowered {
        modifiers.take("uni");
        let (results, rest) = match operands {
            [Operand::List(results), rest @ ..] => (&results[..], rest),
            _ => (&[][..], operands),
        };
        let (name, arguments) = match rest {
            [Operand::Name(name, 0), Operand::List(arguments), ..] => (name, &arguments[..]),
            [Operand::Name(name, 0), ..] => (name, &[][..]),
            _ => return Err(Refusal::Operands),
        };
        let module = self.linker.module;
        let callee = module
            .functions
            .get(name)
            .copied()
            .filter(|&it| !module.source.functions[it].is_entry);
        let pointer = match (callee, self.look_up(name), &**name) {
            (Some(_), ..) => None,
            (_, Some(Meaning::Register(pointer)), _) => Some(pointer),
            // What a kernel prints is dropped.
            (.., "vprintf") => return Ok(()),
            (.., "__assertfail" | "__assert_fail") => {
                self.emit(Op::Trap("fails an assertion"), &[], &[], Cost::SIMPLE);
                return Ok(());
            }
            _ => {
                return Err(Refusal::Because(format!(
                    "the function {} has no body in this file",
                    quoted(name)
                )));
            }
        };
        self.linker.calls_through_pointer |= pointer.is_some();
        let (arguments, results) = (self.frame_places(arguments)?, self.frame_places(results)?);
        let call = Call {
            caller: self.index,
            callee,
            arguments,
            results,
        };
        self.emit(
            Op::Call(Box::new(call)),
            &[],
            pointer.as_slice(),
            Cost::SIMPLE,
        );
        Ok(())
    }

    pub(super) fn barrier(
        &mut self,
        modifiers: &mut Modifiers<'_>,
        operands: &'m [Operand],
    ) -> Lowered {
        modifiers.take("cta");
        modifiers.take("aligned");
        let meeting = match modifiers.one_of(&["warp", "sync", "arrive", "red"]) {
            Some("warp") if modifiers.take("sync") => {
                let members = self.inputs(operands, &[Type::B32])?;
                self.emit(
                    Op::Collective(Collective::Sync),
                    &[],
                    &members,
                    Cost::SIMPLE,
                );
                return Ok(());
            }
            Some("sync") => Some(Meeting::Sync),
            Some("arrive") => Some(Meeting::Arrive),
            Some("red") if modifiers.ty().is_some() => modifiers.choice(&[
                ("popc", Meeting::Count),
                ("and", Meeting::All),
                ("or", Meeting::Any),
            ]),
            _ => None,
        };
        let meeting = meeting
            .filter(|_| modifiers.is_empty())
            .ok_or(Refusal::Unsupported)?;
        let (result, which, vote) = match (meeting, operands) {
            (Meeting::Sync | Meeting::Arrive, _) => (None, operands, ZERO),
            (_, [result, which @ .., vote]) => (
                Some(self.output(result)?),
                which,
                self.input(vote, Type::PREDICATE)?,
            ),
            _ => return Err(Refusal::Operands),
        };
        let mut inputs = self.inputs(which, &[Type::B32; 2][..which.len().clamp(1, 2)])?;
        inputs.resize(2, ZERO);
        inputs.push(vote);
        self.emit(
            Op::Barrier(meeting),
            result.as_slice(),
            &inputs,
            Cost::SIMPLE,
        );
        Ok(())
    }

    pub(super) fn collective(
        &mut self,
        opcode: &str,
        modifiers: &mut Modifiers<'_>,
        operands: &'m [Operand],
    ) -> Lowered {
        let (has_members, ty) = (modifiers.take("sync"), modifiers.ty().unwrap_or(Type::B32));
        let (result, mut sources) = operands.split_first().ok_or(Refusal::Operands)?;
        let results = self.outputs(result)?;
        let (collective, types): (_, &[Type]) = match opcode {
            "activemask" => {
                self.emit(
                    Op::Read(Special::ActiveMask),
                    &results[..1],
                    &[],
                    Cost::SIMPLE,
                );
                return Ok(());
            }
            "shfl" => (
                modifiers.choice(&SHUFFLES).map(Collective::Shuffle),
                &[Type::B32; 3],
            ),
            "vote" => (modifiers.choice(&VOTES), &[Type::PREDICATE]),
            "match" => (
                modifiers.choice(&[
                    ("any", Collective::MatchAny(ty)),
                    ("all", Collective::MatchAll(ty)),
                ]),
                &[Type::B64],
            ),
            "redux" => (
                Combine::read(modifiers).map(|it| Collective::Reduce(it, ty)),
                &[Type::B32],
            ),
            _ => (Some(Collective::Elect), &[]),
        };
        let collective = collective.ok_or(Refusal::Unsupported)?;
        let members = match sources {
            [rest @ .., members] if has_members => {
                sources = rest;
                self.input(members, Type::B32)?
            }
            // The forms without `.sync` act among the lanes that happen to be together.
            _ => self.special(Special::ActiveMask),
        };
        let inputs = [vec![members], self.inputs(sources, types)?].concat();
        self.emit(Op::Collective(collective), &results, &inputs, Cost::VOTE);
        Ok(())
    }
}
