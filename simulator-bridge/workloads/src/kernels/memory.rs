//! The memory of one run: where its buffers and variables lie, and what they hold at the start.

use std::sync::atomic::{AtomicBool, Ordering};

use cohesim_ptx::Extent;
use cohesim_text::name::printable;

use super::expression::{Environment, GPU, INDEX, shown};
use super::file::{Array, Data, Gpus, LaunchFile, Placement, Storage};
use super::npy::Npy;
use super::number::Number;
use crate::stream::{Buffer, Contents, Distribution, Error, Target, Transfer};

/// The unused addresses after each buffer, so that a wrong index does not land in the next.
const GAP: u64 = 1 << 28;
/// The end of the addresses that buffers may have, below the windows of the other state spaces.
const ADDRESS_LIMIT: u64 = 1 << 46;
/// The most bytes that a run may initialise, and likewise the most that it may read back.
const MOST_VALUE_BYTES: u64 = 1 << 30;
/// The size of the workspace on which cooperative groups synchronise a grid.
const WORKSPACE_BYTES: u64 = 8;

#[derive(Default)]
pub(super) struct Memory {
    pub buffers: Vec<Buffer>,
    pub extents: Vec<Extent>,
    /// The copies of each of the file's arrays. A constant has its place in the constant bank.
    pub copies: Vec<Vec<Transfer>>,
    /// The address of the PTX's variables: once, or for each GPU if a launch runs on each.
    pub variables: Vec<u64>,
    /// The address of each GPU's workspace, if a kernel needs one.
    pub workspaces: Vec<u64>,
    pub constants: Vec<u8>,
    pub contents: Contents,
    /// What the host copies in before the first launch.
    pub inputs: Vec<Transfer>,
    end: u64,
}

impl Memory {
    pub fn new(
        file: &LaunchFile,
        target: &Target,
        environment: &Environment,
        stop: &AtomicBool,
    ) -> Result<Self, Error> {
        let mut memory = Self {
            end: 1 << 32,
            ..Self::default()
        };
        memory.allocate_for_module(file, target);
        for array in &file.arrays {
            let copies = memory.allocate_array(file, array, target, environment)?;
            memory.copies.push(copies);
            if memory.end > ADDRESS_LIMIT {
                return Err(file.mistake(
                    array.line,
                    "the buffers need more than 2^46 addresses, the limit",
                ));
            }
        }
        let uses: [fn(&Array) -> bool; 2] = [
            |it| it.init.is_some(),
            |it| it.expect.is_some() || it.save.is_some(),
        ];
        for has_values in uses {
            let mut total = 0;
            for (array, copies) in file
                .arrays
                .iter()
                .zip(&memory.copies)
                .filter(|it| has_values(it.0))
            {
                total += copies.iter().map(|it| it.bytes).sum::<u64>();
                if total > MOST_VALUE_BYTES {
                    return Err(file.mistake(
                        array.line,
                        "at most 1 GiB may have an `init`, and at most 1 GiB be expected or saved",
                    ));
                } else if !copies[0].bytes.is_multiple_of(array.ty.bytes().into()) {
                    return Err(file.mistake(
                        array.line,
                        "the size is not a whole number of elements; give the `type`",
                    ));
                }
            }
        }
        memory.initialise(file, environment, stop)?;
        Ok(memory)
    }

    fn allocate(
        &mut self,
        name: String,
        bytes: u64,
        distribution: Distribution,
        target: &Target,
    ) -> u64 {
        let address = self.end;
        self.end = (address + bytes + GAP).next_multiple_of(target.page_bytes.max(256));
        self.buffers.push(Buffer {
            name,
            address,
            bytes,
            distribution,
            tracked: true,
        });
        address
    }

    fn allocate_whole(
        &mut self,
        name: String,
        bytes: u64,
        distribution: Distribution,
        target: &Target,
    ) -> Transfer {
        let address = self.allocate(name.clone(), bytes, distribution, target);
        self.extents.push(Extent {
            name: printable(&name),
            address,
            bytes,
        });
        Transfer { address, bytes }
    }

    fn allocate_for_module(&mut self, file: &LaunchFile, target: &Target) {
        let globals = || file.module.symbols().iter().filter(|it| !it.is_constant);
        let runs_on_each = file.launches.iter().any(|it| matches!(it.gpus, Gpus::Each));
        if let Some(bytes) = globals().map(|it| it.offset + it.bytes).max() {
            for gpu in 0..if runs_on_each { target.gpus } else { 1 } {
                let base = self.allocate(
                    format!("variables[{gpu}]"),
                    bytes,
                    Distribution::Gpu(gpu),
                    target,
                );
                let extents = globals().map(|it| Extent {
                    name: it.name.clone(),
                    address: base + it.offset,
                    bytes: it.bytes,
                });
                self.extents.extend(extents);
                self.variables.push(base);
            }
        }
        if file
            .launches
            .iter()
            .any(|it| it.code.program.needs_workspace)
        {
            for gpu in 0..target.gpus {
                let workspace = self.allocate_whole(
                    format!("grid barrier[{gpu}]"),
                    WORKSPACE_BYTES,
                    Distribution::Gpu(gpu),
                    target,
                );
                self.workspaces.push(workspace.address);
            }
        }
    }

    fn allocate_array(
        &mut self,
        file: &LaunchFile,
        array: &Array,
        target: &Target,
        environment: &Environment,
    ) -> Result<Vec<Transfer>, Error> {
        let (bytes, placement) = match &array.storage {
            Storage::Buffer { bytes, placement } => (
                file.count("the size in bytes", bytes, environment, 1..=1 << 40)?,
                placement,
            ),
            Storage::Variable(index) => {
                let symbol = &file.module.symbols()[*index];
                let bases = if symbol.is_constant {
                    &[0]
                } else {
                    &self.variables[..]
                };
                return Ok(bases
                    .iter()
                    .map(|base| Transfer {
                        address: base + symbol.offset,
                        bytes: symbol.bytes,
                    })
                    .collect());
            }
        };
        let distribution = match placement {
            Placement::Split => Distribution::Split,
            Placement::Host => Distribution::Host,
            Placement::Gpu(gpu) => Distribution::Gpu(file.count(
                "the GPU",
                gpu,
                environment,
                0..=u64::from(target.gpus) - 1,
            )? as u32),
            Placement::Each => {
                let copy = |gpu| {
                    self.allocate_whole(
                        format!("{}[{gpu}]", array.name),
                        bytes,
                        Distribution::Gpu(gpu),
                        target,
                    )
                };
                return Ok((0..target.gpus).map(copy).collect());
            }
        };
        Ok(vec![self.allocate_whole(
            array.name.clone(),
            bytes,
            distribution,
            target,
        )])
    }

    fn initialise(
        &mut self,
        file: &LaunchFile,
        environment: &Environment,
        stop: &AtomicBool,
    ) -> Result<(), Error> {
        for symbol in file.module.symbols() {
            let initial = |base| file.module.initial_bytes(symbol, base).unwrap_or_default();
            if symbol.is_constant {
                self.constants.resize(symbol.offset as usize, 0);
                self.constants
                    .extend(initial(self.variables.first().copied().unwrap_or(0)));
                self.constants
                    .resize((symbol.offset + symbol.bytes) as usize, 0);
            } else {
                self.variables
                    .iter()
                    .for_each(|&base| self.contents.set(base + symbol.offset, initial(base)));
            }
        }
        for (array, copies) in file.arrays.iter().zip(&self.copies) {
            let Some(data) = &array.init else { continue };
            for (copy, bytes) in
                copies
                    .iter()
                    .zip(elements(file, (array, data), copies, environment, stop)?)
            {
                match array.storage {
                    Storage::Variable(index) if file.module.symbols()[index].is_constant => {
                        self.constants[copy.address as usize..][..bytes.len()]
                            .copy_from_slice(&bytes);
                    }
                    Storage::Variable(_) => self.contents.set(copy.address, bytes),
                    Storage::Buffer { .. } => {
                        self.contents.set(copy.address, bytes);
                        self.inputs.push(*copy);
                    }
                }
            }
        }
        Ok(())
    }
}

/// The bytes that `data` gives each copy of an array. A file holds one copy, or all in turn.
pub(super) fn elements(
    file: &LaunchFile,
    (array, data): (&Array, &Data),
    copies: &[Transfer],
    environment: &Environment,
    stop: &AtomicBool,
) -> Result<Vec<Vec<u8>>, Error> {
    let size = array.ty.bytes() as usize;
    let count = copies[0].bytes as usize / size;
    let fill = |line, element: &mut dyn FnMut(usize, usize) -> Result<Number, String>| {
        let mut all = vec![vec![0; count * size]; copies.len()];
        for (gpu, bytes) in all.iter_mut().enumerate() {
            for index in 0..count {
                let written = element(gpu, index)
                    .and_then(|it| it.write(array.ty, &mut bytes[index * size..]));
                written.map_err(|cause| {
                    file.mistake(
                        line,
                        format!("at element {index} of {}, {cause}", shown(&array.name)),
                    )
                })?;
                if index % 4096 == 0 && stop.load(Ordering::Relaxed) {
                    return Err(Error::Interrupted);
                }
            }
        }
        Ok(all)
    };
    match data {
        Data::Formula(formula) => {
            let mut environment = environment.clone();
            fill(formula.line, &mut |gpu, index| {
                environment.set(GPU, gpu as u64);
                environment.set(INDEX, index as u64);
                formula.expression.evaluate(&environment)
            })
        }
        Data::Npy(path) => {
            let unreadable = |cause| Error::Unreadable {
                path: path.clone(),
                cause,
            };
            let npy = Npy::open(path).map_err(unreadable)?;
            let (ty, given) = (npy.ty, npy.count as usize);
            if given != count && given != count * copies.len() {
                let cause = format!(
                    "{} has {given} elements, but {} has {count}",
                    path.display(),
                    shown(&array.name)
                );
                return Err(file.mistake(array.line, cause));
            }
            let bytes = npy.read().map_err(unreadable)?;
            if ty == array.ty {
                return Ok(bytes
                    .chunks(count * size)
                    .cycle()
                    .take(copies.len())
                    .map(Vec::from)
                    .collect());
            }
            fill(array.line, &mut |gpu, index| {
                Ok(Number::read(
                    ty,
                    &bytes[(gpu * count + index) % given * ty.bytes() as usize..],
                ))
            })
        }
    }
}
