//! The results of a run: reading buffers back through the protocol, checking them and saving them.
//!
//! The latest values may lie in any cache, so the reading is one more kernel. It runs after the
//! run's figures have been taken.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};

use super::expression::{Environment, shown};
use super::file::{Array, LaunchFile};
use super::number::Number;
use super::{memory, npy};
use crate::stream::{Error, Exchange, Flow, Kernel, Step, Steps, Target, Threads, Transfer};

/// The lines that each warp of the reading kernel loads.
const WARP_LINES: u64 = 32;

struct Output {
    array: usize,
    copies: Vec<Transfer>,
    expected: Option<Vec<Vec<u8>>>,
}

pub(super) struct Results {
    file: Arc<LaunchFile>,
    outputs: Vec<Output>,
}

/// A warp that loads some lines of one copy into `bytes`, from `offset` on.
#[derive(Default)]
struct Reader {
    bytes: Arc<Mutex<Vec<u8>>>,
    offset: usize,
}

impl Threads for Reader {
    fn exchange(&self, _: usize) -> Exchange {
        Exchange {
            ticket: Some(0),
            change: None,
            is_progress: true,
        }
    }

    fn deliver(&mut self, _: u32, request: usize, line: &[u32]) {
        let mut bytes = self.bytes.lock().unwrap_or_else(PoisonError::into_inner);
        let words = bytes[self.offset + 4 * request * line.len()..]
            .as_chunks_mut()
            .0;
        words
            .iter_mut()
            .zip(line)
            .for_each(|(bytes, word)| *bytes = word.to_le_bytes());
    }
}

fn reading_kernel(copy: Transfer, bytes: Arc<Mutex<Vec<u8>>>, target: &Target) -> Kernel {
    let share = WARP_LINES * u64::from(target.line_bytes);
    Kernel::new(
        "reading results",
        target,
        copy.bytes.div_ceil(share),
        1,
        move |state, out| {
            let offset = state.block * share;
            *state.execution.threads() = Reader {
                bytes: Arc::clone(&bytes),
                offset: offset as usize,
            };
            out.span(copy.address + offset, share.min(copy.bytes - offset))
                .load();
            Flow::Done
        },
    )
}

impl Results {
    /// Works out the expected values, so that a mistake in them comes before the run.
    pub fn new(
        file: &Arc<LaunchFile>,
        copies: &[Vec<Transfer>],
        environment: &Environment,
        stop: &AtomicBool,
    ) -> Result<Self, Error> {
        let mut outputs = Vec::new();
        for (index, (array, copies)) in file.arrays.iter().zip(copies).enumerate() {
            let expected = array
                .expect
                .as_ref()
                .map(|data| memory::elements(file, (array, data), copies, environment, stop));
            if expected.is_some() || array.save.is_some() {
                outputs.push(Output {
                    array: index,
                    copies: copies.clone(),
                    expected: expected.transpose()?,
                });
            }
        }
        Ok(Self {
            file: Arc::clone(file),
            outputs,
        })
    }

    /// What the host copies out after the last launch.
    pub fn copies(&self) -> Vec<Transfer> {
        self.outputs
            .iter()
            .flat_map(|it| it.copies.clone())
            .collect()
    }

    /// The steps that read every result, and that end with an error if one is wrong.
    pub fn inspection(self, target: &Target) -> Steps {
        let (mut kernels, mut found) = (Vec::new(), Vec::new());
        for copy in self.copies() {
            let bytes = Arc::new(Mutex::new(vec![0; copy.bytes.next_multiple_of(4) as usize]));
            kernels.push(Ok(Step::Kernel(reading_kernel(
                copy,
                Arc::clone(&bytes),
                target,
            ))));
            found.push((copy, bytes));
        }
        let verdict = std::iter::once_with(move || {
            let mut found = found.into_iter().map(|(copy, bytes)| {
                let mut bytes =
                    std::mem::take(&mut *bytes.lock().unwrap_or_else(PoisonError::into_inner));
                bytes.truncate(copy.bytes as usize);
                bytes
            });
            let found = self
                .outputs
                .iter()
                .map(|it| found.by_ref().take(it.copies.len()).collect());
            self.conclude(&Vec::from_iter(found)).err()
        });
        Steps::new(kernels.into_iter().chain(verdict.flatten().map(Err)))
    }

    /// Checks the copies of each output. Only a run whose results are all right saves any.
    fn conclude(&self, found: &[Vec<Vec<u8>>]) -> Result<(), Error> {
        for (output, found) in self.outputs.iter().zip(found) {
            let array = &self.file.arrays[output.array];
            for (gpu, (expected, bytes)) in output.expected.iter().flatten().zip(found).enumerate()
            {
                if let Some(cause) = difference(array, expected, bytes) {
                    let copy = if found.len() > 1 {
                        format!(" on GPU {gpu}")
                    } else {
                        String::new()
                    };
                    let (place, name) = (self.file.place(array.line), shown(&array.name));
                    return Err(Error::Failed(format!(
                        "{place}: {name}{copy} has a wrong result: {cause}"
                    )));
                }
            }
        }
        for (output, found) in self.outputs.iter().zip(found) {
            let array = &self.file.arrays[output.array];
            if let Some(path) = &array.save {
                npy::save(path, array.ty, &found.concat()).map_err(|cause| Error::Unwritable {
                    path: path.clone(),
                    cause,
                })?;
            }
        }
        Ok(())
    }
}

/// The first wrong element, and how many there are.
fn difference(array: &Array, expected: &[u8], found: &[u8]) -> Option<String> {
    if expected == found {
        return None;
    }
    let size = array.ty.bytes() as usize;
    let pairs = expected.chunks(size).zip(found.chunks(size));
    let pairs = pairs.map(|(expected, found)| {
        (
            Number::read(array.ty, expected),
            Number::read(array.ty, found),
        )
    });
    let mut wrong = pairs.enumerate().filter(|&(_, (expected, found))| {
        let (wanted, got) = (expected.real(), found.real());
        let is_near = array.tolerance > 0.0
            && wanted.is_finite()
            && (wanted - got).abs() <= array.tolerance * wanted.abs().max(1.0);
        !(expected == found || is_near || (wanted.is_nan() && got.is_nan()))
    });
    let (index, (wanted, got)) = wrong.next()?;
    Some(format!(
        "element {index} is {got}, where {wanted} is expected ({} of {} are wrong)",
        wrong.count() + 1,
        expected.len() / size
    ))
}
