//! The host's program for a launch file: its allocations, its copies and its kernels.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use cohesim_ptx::{Extent, Running, Scope};

use super::expression::{BUILT_IN_NAMES, Environment, GPU, ITERATION, ROUND, shown};
use super::file::{Formula, Gpus, Launch, LaunchFile};
use super::memory::Memory;
use super::number::Number;
use super::results::Results;
use super::threads;
use crate::parameters::Settings;
use crate::stream::{Counts, Error, Kernel, Step, Steps, Target};

/// CUDA's limits on the axes of a grid and of a block, and on a block's threads.
const MOST_GRID: [u64; 3] = [(1 << 31) - 1, 65535, 65535];
const MOST_BLOCK: [u64; 3] = [1024, 1024, 64];
const MOST_THREADS: u64 = 1024;
const MOST_BLOCKS: u64 = 1 << 40;
/// The most memory that running warps may take, if each CU holds as many as NVIDIA's do.
const MOST_WARP_BYTES: u64 = 8 << 30;
const CU_WARPS: u64 = 64;
const MOST_REPEATS: u64 = 1 << 24;

pub(crate) fn open(
    file: &Arc<LaunchFile>,
    settings: &Settings,
    target: &Target,
    stop: &Arc<AtomicBool>,
) -> Result<Steps, Error> {
    if target.line_bytes < 16 {
        return Err(Error::BadTarget(
            "CUDA kernels need lines of at least 16 bytes".to_owned(),
        ));
    }
    let mut environment = environment(file, settings, target)?;
    let memory = Memory::new(file, target, &environment, stop)?;
    environment.addresses = memory
        .copies
        .iter()
        .map(|it| it.iter().map(|it| it.address).collect())
        .collect();
    let results = Results::new(file, &memory.copies, &environment, stop)?;
    let counts = Counts::default();
    let mut launcher = Launcher {
        rounds: repeats(file, &file.repeat, &environment)?,
        file: Arc::clone(file),
        target: *target,
        environment,
        extents: memory.extents.into(),
        constants: memory.constants.into(),
        variables: memory.variables,
        workspaces: memory.workspaces,
        position: [0; 3],
        running: Vec::new(),
        counts: counts.clone(),
    };
    // Each launch is made once now, so that a mistake in a late one does not wait for the run.
    for first in (0..file.launches.len()).filter(|&it| !file.launches[it].with_previous) {
        if launcher.rounds > 0
            && repeats(file, &file.launches[first].repeat, &launcher.environment)? > 0
        {
            launcher.group(first)?;
        }
    }
    let before = memory
        .buffers
        .into_iter()
        .map(Step::Allocate)
        .chain(memory.inputs.into_iter().map(Step::CopyIn));
    let after = results.copies().into_iter().map(Step::CopyOut);
    let launches = std::iter::from_fn(move || launcher.next_kernel().transpose());
    let steps = before
        .map(Ok)
        .chain(launches.map(|it| it.map(Step::Kernel)))
        .chain(after.map(Ok));
    Ok(Steps::new(steps).counting(counts).executing(
        memory.contents,
        file.sources.clone(),
        results.inspection(target),
    ))
}

/// The values of the built-in names, the parameters and the file's own values.
fn environment(
    file: &LaunchFile,
    settings: &Settings,
    target: &Target,
) -> Result<Environment, Error> {
    let system = [
        target.gpus.into(),
        target.cus.into(),
        target.line_bytes.into(),
        target.page_bytes.into(),
    ];
    let mut numbers = Vec::from(system.map(Number::Whole));
    numbers.resize(BUILT_IN_NAMES.len(), Number::Whole(0));
    numbers.extend(
        file.parameters
            .iter()
            .map(|it| match settings.real(it.key) {
                Some(real) => Number::Real(real),
                None => Number::Whole(settings.number(it.key).into()),
            }),
    );
    let mut environment = Environment {
        numbers,
        addresses: Vec::new(),
    };
    for value in &file.values {
        let number = file.evaluate(value, &environment)?;
        environment.numbers.push(number);
    }
    Ok(environment)
}

fn repeats(
    file: &LaunchFile,
    formula: &Option<Formula>,
    environment: &Environment,
) -> Result<u64, Error> {
    formula.as_ref().map_or(Ok(1), |it| {
        file.count("`repeat`", it, environment, 0..=MOST_REPEATS)
    })
}

struct Launcher {
    file: Arc<LaunchFile>,
    target: Target,
    environment: Environment,
    extents: Arc<[Extent]>,
    constants: Arc<[u8]>,
    variables: Vec<u64>,
    workspaces: Vec<u64>,
    rounds: u64,
    /// The round, the launch and its iteration that come next.
    position: [u64; 3],
    /// The grids of the latest kernel, whose instructions have yet to be counted.
    running: Vec<Arc<Running>>,
    counts: Counts,
}

impl Launcher {
    fn next_kernel(&mut self) -> Result<Option<Kernel>, Error> {
        let instructions = self.running.drain(..).map(|it| it.instructions());
        self.counts
            .add(Counts::WARP_INSTRUCTIONS, instructions.sum());
        loop {
            let [round, index, iteration] = self.position;
            self.environment.set(ROUND, round);
            self.environment.set(ITERATION, iteration);
            match self.file.launches.get(index as usize) {
                _ if round == self.rounds => return Ok(None),
                None => self.position = [round + 1, 0, 0],
                Some(it)
                    if it.with_previous
                        || iteration == repeats(&self.file, &it.repeat, &self.environment)? =>
                {
                    self.position = [round, index + 1, 0];
                }
                Some(_) => {
                    self.position[2] += 1;
                    return self.group(index as usize).map(Some);
                }
            }
        }
    }

    /// The kernel for a launch and those that run with it.
    fn group(&mut self, first: usize) -> Result<Kernel, Error> {
        let (file, gpus) = (Arc::clone(&self.file), self.target.gpus);
        let others = file.launches[first + 1..]
            .iter()
            .take_while(|it| it.with_previous)
            .count();
        let mut kernels = Vec::<(u32, Kernel)>::new();
        for launch in &file.launches[first..=first + others] {
            let range = match &launch.gpus {
                Gpus::All if others == 0 => return self.kernel(launch, None),
                Gpus::Each if others == 0 => 0..gpus,
                Gpus::All | Gpus::Each => {
                    return Err(file.mistake(
                        launch.line,
                        "launches that run together each need `on = GPU`",
                    ));
                }
                Gpus::One(gpu) => {
                    let gpu =
                        file.count("the GPU", gpu, &self.environment, 0..=u64::from(gpus) - 1)?
                            as u32;
                    gpu..gpu + 1
                }
            };
            for gpu in range {
                if others > 0 && kernels.iter().any(|it| it.0 == gpu) {
                    return Err(file.mistake(
                        launch.line,
                        format!("two launches would run together on GPU {gpu}"),
                    ));
                }
                kernels.push((gpu, self.kernel(launch, Some(gpu))?));
            }
        }
        Ok(match <[_; 1]>::try_from(kernels) {
            Ok([(gpu, kernel)]) => kernel.on_gpu(gpu),
            Err(kernels) => Kernel::side_by_side(kernels, &self.target),
        })
    }

    fn dimensions(
        &self,
        what: &str,
        formulas: &[Formula],
        limits: [u64; 3],
        most: u64,
    ) -> Result<[u32; 3], Error> {
        let mut sizes = [1; 3];
        for (axis, formula) in formulas.iter().enumerate() {
            sizes[axis] = self.file.count(
                &format!("the {what}"),
                formula,
                &self.environment,
                1..=limits[axis],
            )? as u32;
        }
        match sizes.iter().map(|&it| u64::from(it)).product::<u64>() {
            all if all > most => Err(self.file.mistake(
                formulas[0].line,
                format!("the {what} has a size of {all}, but the limit is {most}"),
            )),
            _ => Ok(sizes),
        }
    }

    /// One grid, on a GPU or spread over all.
    fn kernel(&mut self, launch: &Launch, gpu: Option<u32>) -> Result<Kernel, Error> {
        self.environment.set(GPU, gpu.unwrap_or(0).into());
        let (file, target, environment, program) = (
            &self.file,
            &self.target,
            &self.environment,
            &launch.code.program,
        );
        let mut arguments = vec![
            0;
            program
                .parameters
                .last()
                .map_or(0, |it| it.bytes.end as usize)
        ];
        for (offset, ty, formula) in &launch.arguments {
            let written = file
                .evaluate(formula, environment)?
                .write(*ty, &mut arguments[*offset..]);
            let number = program
                .parameters
                .partition_point(|it| it.bytes.start as usize <= *offset);
            written.map_err(|cause| {
                file.mistake(
                    formula.line,
                    format!(
                        "in argument {number} of {}, {cause}",
                        shown(&launch.code.name)
                    ),
                )
            })?;
        }
        let optional = |what, formula: &Option<Formula>, most| {
            formula
                .as_ref()
                .map_or(Ok(0), |it| file.count(what, it, environment, 0..=most))
        };
        let own = gpu.unwrap_or(0) as usize;
        let copy = if matches!(launch.gpus, Gpus::Each) {
            own
        } else {
            0
        };
        let grid = cohesim_ptx::Launch {
            program: Arc::clone(program),
            file: file.ptx_name.clone(),
            gpu: gpu.filter(|_| target.gpus > 1),
            grid: self.dimensions("grid", &launch.grid, MOST_GRID, MOST_BLOCKS)?,
            block: self.dimensions(
                "block",
                &launch.block,
                MOST_BLOCK,
                program
                    .most_threads
                    .unwrap_or(MOST_THREADS)
                    .min(MOST_THREADS),
            )?,
            dynamic_shared_bytes: optional("`shared`", &launch.shared, 1 << 24)? as u32,
            arguments,
            constants: Arc::clone(&self.constants),
            variables: self.variables.get(copy).copied().unwrap_or(0),
            workspace: self.workspaces.get(own).copied().unwrap_or(0),
            extents: Arc::clone(&self.extents),
            line_bytes: target.line_bytes,
            widest_scope: if target.gpus > 1 {
                Scope::Sys
            } else {
                Scope::Gpu
            },
            cus: target.cus * if gpu.is_some() { 1 } else { target.gpus },
            pipeline: target.pipeline,
            cycle_nanoseconds: target.cycle_femtoseconds as f64 * 1e-6,
        };
        let (shape, shared) = ((grid.blocks(), grid.warps()), grid.shared_bytes());
        let resident = (shape.0 * u64::from(shape.1)).min(CU_WARPS * u64::from(grid.cus));
        let grids = if matches!(launch.gpus, Gpus::Each) {
            target.gpus
        } else {
            1
        };
        if resident * u64::from(grids) * program.warp_bytes() > MOST_WARP_BYTES {
            let cause = "the registers and local memory of the running warps would take over 8 GiB, the limit; use a smaller grid";
            return Err(file.mistake(launch.line, cause));
        }
        let registers = optional("`registers`", &launch.registers, 255)? as u32;
        // A grid that is spread treats all the GPUs as its one device.
        let widens_scopes = gpu.is_none() && target.gpus > 1 && !launch.keeps_scopes;
        let running = Running::new(grid);
        let kernel = threads::kernel(
            &launch.code,
            Arc::clone(&running),
            target,
            shape,
            widens_scopes,
        );
        self.running.push(running);
        // A warp here has 32 threads, however wide the system's registers are.
        Ok(kernel.with_resources(shared, (registers * 32).div_ceil(self.target.lanes)))
    }
}
