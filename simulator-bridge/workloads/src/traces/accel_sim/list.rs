//! An Accel-Sim kernel list: the host's copies and launches, in program order.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::body;
use crate::input::tokens::{decimal, hexadecimal, within_limit};
use crate::input::{AtLine, LineError, Lines, Separator, quoted};
use crate::stream::{Buffer, Distribution, Error, Step, Steps, Transfer};
use crate::traces::recording::ReplayOptions;

const COPY: &[u8] = b"MemcpyHtoD";
const KERNEL: &[u8] = b"kernel";
const COPY_LIMIT: u64 = 1 << 40;
const COMMAND_LIMIT: usize = 1 << 22;

enum Command {
    Copy(Transfer),
    Launch(PathBuf),
}

pub(crate) fn is_command(line: &[u8]) -> bool {
    is_copy(line) || (line.starts_with(KERNEL) && names_a_trace(line))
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

pub(crate) fn read_list(mut lines: Lines, options: ReplayOptions) -> Result<Steps, Error> {
    // The list is read whole, so that a missing file is found before hours of simulation.
    let commands = commands(&mut lines)?;
    if !commands.iter().any(|it| matches!(it, Command::Launch(_))) {
        return Err(lines.damaged("the list names no kernel file"));
    }
    let mut named = BTreeMap::new();
    Ok(Steps::new(commands.into_iter().flat_map(
        move |command| match command {
            Command::Copy(copy) => {
                let buffers = name_new_bytes(&mut named, copy)
                    .into_iter()
                    .map(Step::Allocate);
                buffers.chain([Step::CopyIn(copy)]).map(Ok).collect()
            }
            Command::Launch(path) => {
                let kernel =
                    Lines::open(&path, &options.stop).and_then(|file| body::read(file, &options));
                vec![kernel.map(Step::Kernel)]
            }
        },
    )))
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
        } else if line.starts_with(KERNEL) || names_a_trace(line) {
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

/// Finds a kernel file with or without the extension of a compressor, since lists are often left as
/// they were when their files were compressed or unpacked.
fn find_kernel(list: &Path, line: &[u8]) -> Result<PathBuf, LineError> {
    let name = String::from_utf8_lossy(line);
    let stem = name
        .strip_suffix(".xz")
        .or(name.strip_suffix(".gz"))
        .unwrap_or(&name);
    let names = [
        name.to_string(),
        stem.to_owned(),
        format!("{stem}.xz"),
        format!("{stem}.gz"),
    ];
    let mut paths = names.iter().map(|name| list.with_file_name(name));
    paths.find(|path| path.is_file()).ok_or_else(|| {
        LineError::new(
            format!("the kernel file {} is missing", quoted(line)),
            "put it in the list's folder, plain or with .xz or .gz after its name",
        )
    })
}

/// Makes a buffer of each part of `copy` that no earlier copy covered. `named` maps the end of each
/// buffer to its start.
fn name_new_bytes(named: &mut BTreeMap<u64, u64>, copy: Transfer) -> Vec<Buffer> {
    let end = copy.address + copy.bytes;
    let later = named.range(copy.address + 1..);
    let overlapping = later
        .map(|(&end, &start)| start..end)
        .take_while(|old| old.start < end);
    let (mut buffers, mut address) = (Vec::new(), copy.address);
    for old in overlapping.chain(std::iter::once(end..end)) {
        if address < old.start {
            let (name, bytes) = (format!("{address:#x}"), old.start - address);
            let distribution = Distribution::Split;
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
