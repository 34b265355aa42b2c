//! The threads' columns: their labels, their macro calls, and where each instruction came from.

use std::cmp::Reverse;

use cohesim_protocols::ir::Origin;
use itertools::Itertools;

use super::architecture::Dialect;
use super::error::{Parsed, Problem, malformed, offset_in};
use super::expand::{ExpandedLine, Expander};
use super::macros::Definitions;
use super::reader::Reader;
use super::text::split_label;
use super::x86::reads_flags;
use crate::test::{Instruction, Provenance};

/// An instruction's place in the text: the path of its line, and how many more instructions that
/// line was lowered to. A line's access comes last, so the accesses of a row share a place.
type Place = (Vec<usize>, Reverse<usize>);

impl<'a> Reader<'a> {
    /// Reads a thread's cells, and gives the cell of each instruction.
    pub(super) fn column(&mut self, thread: usize, cells: &[&'a str]) -> Parsed<'a, Vec<usize>> {
        let keep_flags = self.dialect_of(thread) != Dialect::Ptx
            && cells.iter().any(|cell| reads_flags(split_label(cell).1));
        let mut labels: Vec<(&str, usize)> = Vec::new();
        let mut cell_of = Vec::new();
        for (index, cell) in cells.iter().enumerate() {
            let (label, instruction) = split_label(cell);
            labels.extend(label.map(|label| (label, cell_of.len())));
            match self.dialect_of(thread) {
                _ if instruction.is_empty() => {}
                Dialect::Ptx => self.ptx(thread, instruction)?,
                _ => self.x86(thread, instruction, keep_flags)?,
            }
            cell_of.resize(self.test.threads[thread].code.len(), index);
        }
        for (pc, label) in self.jumps.drain(..) {
            let place = match label {
                Some(label) => resolve_label(&labels, label, thread, pc)?,
                None => cell_of.len(),
            };
            if let Instruction::Branch { target, .. } | Instruction::Jump { target } =
                &mut self.test.threads[thread].code[pc]
            {
                *target = place;
            }
        }
        Ok(cell_of)
    }

    /// Reads all the columns through their macros. `file` is the text that the cells are cut from.
    pub(super) fn expanded(
        &mut self,
        columns: &[Vec<&'a str>],
        definitions: &Definitions,
        file: &str,
    ) -> Parsed<'a, ()> {
        let declared = (self.test.locations.iter().map(|cell| cell.name.clone())).collect_vec();
        let breaks = file.match_indices('\n').map(|it| it.0).collect_vec();
        let name = self.test.name.clone();
        let origin = |cell| {
            let above = breaks.partition_point(|&end| end < offset_in(file, cell));
            Origin::new(&name, above + 1)
        };
        // Every error names the line of its cell, so a message names its origin only if that
        // differs.
        let malformed_at = |cell, at: &Origin, cause: String| match *at == origin(cell) {
            true => Problem::Malformed(cell, cause),
            false => Problem::Malformed(cell, format!("{at}: {cause}")),
        };
        let mut threads: Vec<Vec<(Place, Origin)>> = Vec::new();
        for (thread, cells) in columns.iter().enumerate() {
            let mut expander = Expander::new(definitions, cells, &declared);
            for (row, &cell) in cells.iter().enumerate() {
                (expander.cell(row, cell, &origin(cell)))
                    .map_err(|(at, cause)| malformed_at(cell, &at, cause))?;
            }
            let lines = expander.lines;
            let kept = self.lines(thread, &lines).map_err(|(line, problem)| {
                let cell = cells[line.path[0]];
                match problem {
                    Problem::Unsupported(_, what) if line.path.len() == 1 => {
                        Problem::Unsupported(cell, what)
                    }
                    Problem::Unsupported(_, what) => {
                        Problem::Unsupported(cell, format!("{what} at {}", line.origin))
                    }
                    Problem::Malformed(_, cause) => malformed_at(cell, &line.origin, cause),
                }
            })?;
            let mut places = Vec::new();
            for parts in kept.chunk_by(usize::eq) {
                let line = &lines[parts[0]];
                let to_come = (0..parts.len()).rev().map(Reverse);
                places.extend(to_come.map(|it| ((line.path.clone(), it), line.origin.clone())));
            }
            threads.push(places);
        }
        let paths = threads.iter().flatten().map(|(path, _)| path);
        let paths = paths.sorted().dedup().collect_vec();
        for (thread, places) in self.test.threads.iter_mut().zip(&threads) {
            let provenance = |(path, origin): &(Place, Origin)| Provenance {
                rank: paths.partition_point(|other| *other < path),
                origin: origin.clone(),
            };
            thread.provenance = places.iter().map(provenance).collect();
        }
        Ok(())
    }

    /// As [`Reader::column`], for text that does not last as long as the file's.
    fn lines<'l>(
        &mut self,
        thread: usize,
        lines: &'l [ExpandedLine],
    ) -> Result<Vec<usize>, (&'l ExpandedLine, Problem<'l>)> {
        let mut reader = Reader::new();
        reader.declared = self.declared;
        reader.other_dialects.clone_from(&self.other_dialects);
        std::mem::swap(&mut reader.test, &mut self.test);
        std::mem::swap(&mut reader.widths, &mut self.widths);
        let cells = lines.iter().map(|line| line.text.as_str()).collect_vec();
        let read = reader.column(thread, &cells);
        (self.test, self.widths) = (reader.test, reader.widths);
        read.map_err(|problem| {
            let (Problem::Malformed(at, _) | Problem::Unsupported(at, _)) = problem;
            let holds = |line: &&ExpandedLine| offset_in(&line.text, at) <= line.text.len();
            (lines.iter().find(holds).unwrap_or(&lines[0]), problem)
        })
    }
}

/// Where a jump at `pc` leads: `>name` is the next label of that name, and `<name` the last.
fn resolve_label<'a>(
    labels: &[(&'a str, usize)],
    label: &'a str,
    thread: usize,
    pc: usize,
) -> Parsed<'a, usize> {
    let name = label.trim_start_matches(['<', '>']);
    let mut namesakes = labels.iter().filter(|(known, _)| *known == name);
    let (found, side) = match label.as_bytes().first() {
        Some(b'>') => (namesakes.find(|it| it.1 > pc), " below this line"),
        Some(b'<') => (namesakes.rfind(|it| it.1 <= pc), " above this line"),
        _ => match (namesakes.next(), namesakes.next()) {
            (_, Some(&(second, _))) => {
                return malformed(
                    second,
                    format!(
                        "P{thread} has two labels `{name}`; rename one, or jump to `>{name}` or `<{name}`"
                    ),
                );
            }
            (only, None) => (only, ""),
        },
    };
    match found {
        Some(&(_, place)) => Ok(place),
        None => malformed(
            label,
            format!("P{thread} has no label `{name}`{side}; add `{name}:` to its column"),
        ),
    }
}
