//! Accel-Sim's kernel lists: the copies and launches of one CUDA context each, in program order.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::kernel;
use crate::input::tokens::{decimal, hexadecimal, within_limit};
use crate::input::{AtLine, COMPRESSED, LineError, Lines, Separator, quoted, without_compression};
use crate::stream::{Buffer, Distribution, Error, Step, Steps, Transfer};
use crate::traces::contexts::Contexts;
use crate::traces::recording::ReplayOptions;

const COPY: &[u8] = b"MemcpyHtoD";
const KERNEL: &[u8] = b"kernel";
const COPY_LIMIT: u64 = 1 << 40;
const COMMAND_LIMIT: usize = 1 << 22;

enum Command {
    Copy(Transfer),
    Launch(PathBuf),
}

/// A context's part in one round: a launch with the copies before it, or the copies that end a list.
struct Turn {
    copies: Vec<Transfer>,
    kernel: Option<PathBuf>,
}

/// A command of the whole program, with the GPUs that it is for.
enum Task {
    Copy(u32, Transfer),
    Launch(Vec<(u32, PathBuf)>),
}

pub(crate) fn is_command(line: &[u8]) -> bool {
    is_copy(line) || (line.starts_with(KERNEL) && names_a_trace(line))
}

pub(super) fn is_launch(line: &[u8]) -> bool {
    !is_copy(line) && (line.starts_with(KERNEL) || names_a_trace(line))
}

fn is_copy(line: &[u8]) -> bool {
    line.get(..COPY.len())
        .is_some_and(|start| start.eq_ignore_ascii_case(COPY))
}

/// Whether the line is the path of a kernel file. One that was renamed or moved must not be skipped
/// as an unknown command.
fn names_a_trace(line: &[u8]) -> bool {
    !line.starts_with(b"#")
        && !line.contains(&b',')
        && memchr::memmem::find(line, b".trace").is_some()
}

/// Reads the lists of a program's contexts, of which the first must launch a kernel.
pub(crate) fn read_lists(
    lists: impl Iterator<Item = Result<Lines, Error>>,
    options: ReplayOptions,
) -> Result<Steps, Error> {
    // The lists are read whole, so that a missing file is found before hours of simulation.
    let mut turns = Vec::new();
    for lines in lists {
        let mut lines = lines?;
        let own = turns_of(commands(&mut lines)?);
        if turns.is_empty() && own.iter().all(|turn| turn.kernel.is_none()) {
            return Err(lines.damaged("the list names no kernel file"));
        }
        turns.push(own);
    }
    let contexts = Contexts::new(turns.len(), options);
    let tasks = contexts.rounds(turns).into_iter().flat_map(tasks_of);
    let mut named = BTreeMap::new();
    Ok(Steps::new(tasks.flat_map(move |task| match task {
        Task::Copy(gpu, copy) => {
            let buffers = name_new_bytes(&mut named, copy, contexts.distribution(gpu));
            let steps = buffers.into_iter().map(Step::Allocate);
            steps.chain([Step::CopyIn(copy)]).map(Ok).collect()
        }
        Task::Launch(paths) => {
            let options = &contexts.options;
            let kernels = paths.into_iter().map(|(gpu, path)| {
                Ok((
                    gpu,
                    kernel::read(Lines::open(&path, &options.stop)?, options)?,
                ))
            });
            let kernels: Result<_, Error> = kernels.collect();
            vec![kernels.map(|kernels| Step::Kernel(contexts.launch(kernels)))]
        }
    })))
}

fn turns_of(commands: Vec<Command>) -> Vec<Turn> {
    let (mut turns, mut copies) = (Vec::new(), Vec::new());
    for command in commands {
        match command {
            Command::Copy(copy) => copies.push(copy),
            Command::Launch(path) => turns.push(Turn {
                copies: std::mem::take(&mut copies),
                kernel: Some(path),
            }),
        }
    }
    let kernel = None;
    turns.extend((!copies.is_empty()).then_some(Turn { copies, kernel }));
    turns
}

/// The copies of a round, and then its launch.
fn tasks_of(round: Vec<(u32, Turn)>) -> Vec<Task> {
    let (mut tasks, mut kernels) = (Vec::new(), Vec::new());
    for (gpu, turn) in round {
        tasks.extend(turn.copies.into_iter().map(|copy| Task::Copy(gpu, copy)));
        kernels.extend(turn.kernel.map(|path| (gpu, path)));
    }
    tasks.extend((!kernels.is_empty()).then_some(Task::Launch(kernels)));
    tasks
}

pub(crate) fn kernel_files(mut lines: Lines) -> Result<Vec<PathBuf>, Error> {
    let launched = |command| match command {
        Command::Launch(path) => Some(path),
        Command::Copy(_) => None,
    };
    Ok(commands(&mut lines)?
        .into_iter()
        .filter_map(launched)
        .collect())
}

fn commands(lines: &mut Lines) -> Result<Vec<Command>, Error> {
    let mut commands = Vec::new();
    while lines.advance()? {
        let line = lines.line();
        let command = if is_copy(line) {
            read_copy(line).map(|copy| (copy.bytes > 0).then_some(Command::Copy(copy)))
        } else if is_launch(line) {
            find_kernel(lines.path(), line).map(|path| Some(Command::Launch(path)))
        } else if lines.is_unterminated() && (COPY.starts_with(line) || KERNEL.starts_with(line)) {
            Err(LineError::expected("a whole command", line))
        } else {
            Ok(None)
        };
        commands.extend(command.at_line(lines)?);
        if commands.len() > COMMAND_LIMIT {
            let cause =
                format!("the list is past the limit of {COMMAND_LIMIT} copies and launches");
            return Err(lines.error(cause, "simulate a part of it"));
        }
    }
    Ok(commands)
}

fn read_copy(line: &[u8]) -> Result<Transfer, LineError> {
    let mut fields = Separator::Delimiter(b',').split(line).skip(1);
    let address = fields.next().and_then(hexadecimal);
    let fields = address.zip(fields.next().and_then(decimal));
    let (address, bytes) =
        fields.ok_or_else(|| LineError::expected("`MemcpyHtoD,0xADDRESS,BYTES`", line))?;
    if bytes > COPY_LIMIT {
        return Err(LineError::damaged(format!(
            "a copy of {bytes} bytes is past the limit of 1 TiB"
        )));
    }
    Ok(Transfer {
        address: within_limit(address)?,
        bytes,
    })
}

/// Finds a kernel file with or without the extension of a compressor, and as `.traceg` or `.tracez`,
/// since lists are often left as they were when their files were compressed or unpacked.
fn find_kernel(list: &Path, line: &[u8]) -> Result<PathBuf, LineError> {
    let name = String::from_utf8_lossy(line);
    let stem = without_compression(&name);
    let twin = match stem.rsplit_once('.') {
        Some((base, "tracez")) => Some(format!("{base}.traceg")),
        Some((base, "traceg")) => Some(format!("{base}.tracez")),
        _ => None,
    };
    let stems = std::iter::once(stem).chain(twin.as_deref());
    let others = stems.flat_map(|stem| {
        let endings = std::iter::once("").chain(COMPRESSED);
        endings.map(move |ending| format!("{stem}{ending}"))
    });
    let names = std::iter::once(name.to_string()).chain(others);
    let mut paths = names.map(|name| list.with_file_name(name));
    paths.find(|path| path.is_file()).ok_or_else(|| {
        LineError::new(
            format!("the kernel file {} is missing", quoted(line)),
            "put it in the list's folder, plain or with .xz, .zst or .gz after its name",
        )
    })
}

/// Makes a buffer of each part of `copy` that no earlier copy covered. `named` maps the end of each
/// buffer to its start.
fn name_new_bytes(
    named: &mut BTreeMap<u64, u64>,
    copy: Transfer,
    distribution: Distribution,
) -> Vec<Buffer> {
    let end = copy.address + copy.bytes;
    let later = named.range(copy.address + 1..);
    let overlapping = later
        .map(|(&end, &start)| start..end)
        .take_while(|old| old.start < end);
    let (mut buffers, mut address) = (Vec::new(), copy.address);
    for old in overlapping.chain(std::iter::once(end..end)) {
        if address < old.start {
            let (name, bytes) = (format!("{address:#x}"), old.start - address);
            buffers.push(Buffer {
                name,
                address,
                bytes,
                distribution,
                tracked: false,
            });
        }
        address = old.end;
    }
    for new in &buffers {
        named.insert(new.address + new.bytes, new.address);
    }
    buffers
}
