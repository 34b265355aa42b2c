//! The threads' columns: their labels, their macro calls, and where each instruction came from.

use itertools::Itertools;

use super::macros::{Definitions, Expander, Line};
use super::text::{Fault, Parsed, malformed, offset_in};
use super::{Dialect, Reader, split_label, x86};
use crate::{Instruction, Origin};

impl<'a> Reader<'a> {
    /// Reads a thread's cells, and gives the cell of each instruction.
    pub(super) fn column(&mut self, thread: usize, cells: &[&'a str]) -> Parsed<'a, Vec<usize>> {
        let reads_flags = self.dialect != Dialect::Ptx
            && cells
                .iter()
                .any(|cell| x86::reads_flags(split_label(cell).1));
        let mut labels: Vec<(&str, usize)> = Vec::new();
        let mut cell_of = Vec::new();
        for (index, cell) in cells.iter().enumerate() {
            let (label, instruction) = split_label(cell);
            labels.extend(label.map(|label| (label, cell_of.len())));
            match self.dialect {
                _ if instruction.is_empty() => {}
                Dialect::Ptx => self.ptx(thread, instruction)?,
                _ => self.x86(thread, instruction, reads_flags)?,
            }
            cell_of.resize(self.test.threads[thread].code.len(), index);
        }
        for (pc, label) in self.jumps.drain(..) {
            let place = find(&labels, label, thread, pc)?;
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
        let source = |cell| {
            let above = breaks.partition_point(|&end| end < offset_in(file, cell));
            format!("{name}:{}", above + 1)
        };
        // The fault's own line is named anyway.
        let tidy = |cell, message: String| {
            let own = format!("{}: ", source(cell));
            (message.strip_prefix(&own).map(str::to_owned)).unwrap_or(message)
        };
        let mut threads: Vec<Vec<(Vec<usize>, String)>> = Vec::new();
        for (thread, cells) in columns.iter().enumerate() {
            let mut expander = Expander::new(definitions, cells, &declared);
            for (row, &cell) in cells.iter().enumerate() {
                (expander.cell(row, cell, &source(cell)))
                    .or_else(|message| malformed(cell, tidy(cell, message)))?;
            }
            let lines = expander.lines;
            let kept = self.lines(thread, &lines).map_err(|(line, fault)| {
                let cell = cells[line.path[0]];
                match fault {
                    Fault::Unsupported(_, what) if line.path.len() == 1 => {
                        Fault::Unsupported(cell, what)
                    }
                    Fault::Unsupported(_, what) => {
                        Fault::Unsupported(cell, format!("{what} at {}", line.source))
                    }
                    Fault::Malformed(_, cause) => {
                        Fault::Malformed(cell, tidy(cell, format!("{}: {cause}", line.source)))
                    }
                }
            })?;
            let origin = |index: usize| (lines[index].path.clone(), lines[index].source.clone());
            threads.push(kept.into_iter().map(origin).collect());
        }
        let paths = threads.iter().flatten().map(|origin| &origin.0);
        let paths = paths.sorted().dedup().collect_vec();
        for (thread, origins) in self.test.threads.iter_mut().zip(&threads) {
            let origin = |(path, source): &(Vec<usize>, String)| Origin {
                rank: paths.partition_point(|other| *other < path),
                source: source.clone(),
            };
            thread.origins = origins.iter().map(origin).collect();
        }
        Ok(())
    }

    /// As [`Reader::column`], for text that does not last as long as the file's.
    fn lines<'l>(
        &mut self,
        thread: usize,
        lines: &'l [Line],
    ) -> Result<Vec<usize>, (&'l Line, Fault<'l>)> {
        let mut reader = Reader::new();
        reader.declared = self.declared;
        std::mem::swap(&mut reader.test, &mut self.test);
        let cells = lines.iter().map(|line| line.text.as_str()).collect_vec();
        let read = reader.column(thread, &cells);
        self.test = reader.test;
        read.map_err(|fault| {
            let (Fault::Malformed(at, _) | Fault::Unsupported(at, _)) = fault;
            let holds = |line: &&Line| offset_in(&line.text, at) <= line.text.len();
            (lines.iter().find(holds).unwrap_or(&lines[0]), fault)
        })
    }
}

/// Where a jump at `pc` leads: `>name` is the next label of that name, and `<name` the last.
fn find<'a>(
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
