//! Reading the buffers and the variables of a launch file.

use std::path::{Path, PathBuf};

use cohesim_ptx::{Module, Type};
use toml::{Spanned, Value};

use super::reader::Reader;
use super::{Array, Data, Formula, Placement, Storage};
use crate::kernels::expression::{Expression, GPU, INDEX, Operator, shown};
use crate::kernels::npy::Npy;
use crate::kernels::number::Number;
use crate::kernels::schema::{self, Entry};
use crate::stream::Error;

type Entries = Vec<(Spanned<String>, schema::Buffer)>;

const TYPES: &str = "u8, u16, u32, u64, s8, s16, s32, s64, f16, bf16, f32 and f64";

/// The type of an element. Signed integers may also be spelt as in Rust.
pub(super) fn element_type(name: &str) -> Result<Type, String> {
    let spelt = name
        .strip_prefix('i')
        .map_or(name.to_owned(), |bits| format!("s{bits}"));
    let ty = Type::named(&spelt).filter(|it| !it.is_untyped() && !name.ends_with("x2"));
    ty.ok_or_else(|| format!("the type {} is not one of {TYPES}", shown(name)))
}

fn is_npy(path: &str) -> bool {
    Path::new(path)
        .extension()
        .is_some_and(|it| it.eq_ignore_ascii_case("npy"))
}

impl Reader<'_> {
    pub(super) fn arrays(
        &mut self,
        module: &Module,
        buffers: Entries,
        variables: Entries,
    ) -> Result<Vec<Array>, Error> {
        let mut arrays = Vec::new();
        for (name, buffer) in &buffers {
            arrays.push(self.array(name, buffer, None)?);
            self.buffers.push(name.get_ref().clone());
        }
        for (name, variable) in &variables {
            let cause = match module.symbol_named(name.get_ref()) {
                None => "is not one `__device__` or `__constant__` variable of the PTX",
                Some(_)
                    if variable.size.is_some()
                        || variable.count.is_some()
                        || variable.place.is_some() =>
                {
                    "is a variable, so the PTX gives its size and its place"
                }
                Some(index)
                    if module.symbols()[index].is_constant
                        && (variable.expect.is_some() || variable.save.is_some()) =>
                {
                    "is constant, so it has no result to expect or to save"
                }
                symbol => {
                    arrays.push(self.array(name, variable, symbol)?);
                    continue;
                }
            };
            return Err(self.mistake(name.span(), format!("{} {cause}", shown(name.get_ref()))));
        }
        let saves = buffers
            .iter()
            .chain(&variables)
            .filter_map(|it| it.1.save.as_ref());
        let mut taken = Vec::from_iter(self.inputs.iter().filter_map(|it| it.canonicalize().ok()));
        for save in saves {
            let path = self.output(save)?;
            if taken.contains(&path) {
                return Err(self.mistake(
                    save.span(),
                    "saving here would replace an input or another result",
                ));
            }
            taken.push(path);
        }
        Ok(arrays)
    }

    /// The canonical path of a file that is to be saved.
    fn output(&self, save: &Spanned<String>) -> Result<PathBuf, Error> {
        let path = Path::new(".").join(self.beside(save.get_ref()));
        let folder = path.parent().and_then(|it| it.canonicalize().ok());
        match folder.zip(path.file_name()) {
            Some((folder, name)) if is_npy(save.get_ref()) => {
                Ok(path.canonicalize().unwrap_or(folder.join(name)))
            }
            _ => Err(self.mistake(
                save.span(),
                "expected the name of an .npy file, in a folder that exists",
            )),
        }
    }

    /// The source of an array's elements, with the file's header if it is one.
    fn data(&mut self, entry: &Option<Entry>) -> Result<(Option<Data>, Option<Npy>), Error> {
        let Some(entry) = entry else {
            return Ok((None, None));
        };
        let Some(name) = entry.get_ref().as_str().filter(|it| is_npy(it)) else {
            return Ok((
                Some(Data::Formula(self.formula(entry, &[GPU, INDEX])?)),
                None,
            ));
        };
        let path = self.beside(name);
        let npy = Npy::open(&path).map_err(|it| {
            self.mistake(
                entry.span(),
                format!("cannot read {}: {it}", path.display()),
            )
        })?;
        self.inputs.push(path.clone());
        Ok((Some(Data::Npy(path)), Some(npy)))
    }

    fn array(
        &mut self,
        name: &Spanned<String>,
        keys: &schema::Buffer,
        symbol: Option<usize>,
    ) -> Result<Array, Error> {
        let ((init, given), (expect, expected)) =
            (self.data(&keys.init)?, self.data(&keys.expect)?);
        let (npy, line) = (given.or(expected), self.line(name.span()));
        let is_real = |data: &Option<Data>| {
            matches!(
                data,
                Some(Data::Formula(Formula {
                    expression: Expression::Constant(Number::Real(_)),
                    ..
                }))
            )
        };
        let ty = match (&keys.ty, &npy) {
            (Some(ty), _) => {
                element_type(ty.get_ref()).map_err(|cause| self.mistake(ty.span(), cause))?
            }
            (None, Some(npy)) => npy.ty,
            (None, None) if is_real(&init) || is_real(&expect) => {
                return Err(self.mistake(
                    name.span(),
                    "the elements are not integers, so give a `type`, such as \"f32\"",
                ));
            }
            (None, None) => {
                element_type("u32").map_err(|cause| self.mistake(name.span(), cause))?
            }
        };
        let constant = |whole: u64| Expression::Constant(Number::Whole(whole.into()));
        let bytes_of = |count: Formula| Formula {
            expression: Expression::Binary(
                Operator::Multiply,
                Box::new([count.expression, constant(ty.bytes().into())]),
            ),
            ..count
        };
        let storage = match symbol {
            Some(symbol) => Storage::Variable(symbol),
            None => Storage::Buffer {
                bytes: match (
                    self.optional(&keys.size, &[])?,
                    self.optional(&keys.count, &[])?,
                    npy,
                ) {
                    (Some(bytes), None, _) => bytes,
                    (None, Some(count), _) => bytes_of(count),
                    (None, None, Some(npy)) => bytes_of(Formula {
                        expression: constant(npy.count),
                        line,
                    }),
                    _ => {
                        return Err(self.mistake(
                            name.span(),
                            "a buffer needs either `size`, in bytes, or `count`, in elements",
                        ));
                    }
                },
                placement: self.placement(&keys.place)?,
            },
        };
        if let Some(tolerance) = keys
            .tolerance
            .as_ref()
            .filter(|it| !(0.0..=f64::MAX).contains(it.get_ref()))
        {
            return Err(self.mistake(tolerance.span(), "a tolerance is a number from 0"));
        }
        Ok(Array {
            name: name.get_ref().clone(),
            line,
            storage,
            ty,
            init,
            expect,
            tolerance: keys.tolerance.as_ref().map_or(0.0, |it| *it.get_ref()),
            save: keys.save.as_ref().map(|it| self.beside(it.get_ref())),
        })
    }

    fn placement(&self, entry: &Option<Entry>) -> Result<Placement, Error> {
        let Some(entry) = entry else {
            return Ok(Placement::Split);
        };
        Ok(match entry.get_ref() {
            Value::String(word) if word == "split" => Placement::Split,
            Value::String(word) if word == "host" => Placement::Host,
            Value::String(word) if word == "each" => Placement::Each,
            _ => Placement::Gpu(self.formula(entry, &[]).map_err(|_| {
                self.mistake(
                    entry.span(),
                    "expected \"split\", \"each\", \"host\" or the number of a GPU",
                )
            })?),
        })
    }
}
