//! Reading a launch file: its preamble, its parameters and its values.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use cohesim_ptx::Module;
use cohesim_text::name::printable;
use serde::de::DeserializeOwned;
use toml::{Spanned, Value};

use super::launch::Linker;
use super::{Formula, LaunchFile, mistake};
use crate::kernels::expression::{
    BUILT_IN_NAMES, Environment, Expression, Names, is_name_character, shown,
};
use crate::kernels::number::Number;
use crate::kernels::schema::{self, Entry, in_order};
use crate::parameters::{Overlap, Parameter};
use crate::stream::Error;

const VERSION: i64 = 1;
/// The most entries in one section.
const MOST_ENTRIES: usize = 4096;

pub(super) struct Reader<'a> {
    path: &'a Path,
    text: &'a str,
    /// The offset of each line break.
    breaks: Vec<usize>,
    numbers: Vec<String>,
    pub buffers: Vec<String>,
    pub inputs: Vec<PathBuf>,
}

/// Workloads name their parameters with static text. A file is read once, so the leak is small.
fn leak(text: &str) -> &'static str {
    String::leak(printable(text))
}

pub(super) fn read(
    path: &Path,
    text: &str,
    read_ptx: &dyn Fn(&Path) -> io::Result<String>,
) -> Result<LaunchFile, Error> {
    let mut reader = Reader {
        path,
        text,
        breaks: text.match_indices('\n').map(|it| it.0).collect(),
        numbers: BUILT_IN_NAMES.map(str::to_owned).into(),
        buffers: Vec::new(),
        inputs: vec![path.to_owned()],
    };
    let ptx = reader.preamble()?;
    let file: schema::File = reader.parse()?;
    let lengths = [
        file.parameters.len(),
        file.values.len(),
        file.buffers.len(),
        file.variables.len(),
        file.launch.len(),
    ];
    if lengths.iter().any(|&length| length > MOST_ENTRIES) {
        return Err(reader.mistake(
            0..0,
            format!("a section has more than {MOST_ENTRIES} entries, the limit"),
        ));
    } else if file.launch.is_empty() {
        return Err(reader.mistake(0..0, "the file has no `[[launch]]`"));
    }
    let ptx_path = reader.beside(ptx.get_ref());
    let unreadable = |cause| {
        reader.mistake(
            ptx.span(),
            format!("cannot read {}: {cause}", ptx_path.display()),
        )
    };
    let module = Module::parse(&read_ptx(&ptx_path).map_err(unreadable)?);
    let module = module.map_err(|it| mistake(&ptx_path, it.line.into(), it.cause))?;
    reader.inputs.push(ptx_path.clone());

    let mut parameters = Vec::new();
    for (name, entry) in in_order(file.parameters) {
        parameters.push(reader.parameter(leak(name.get_ref()), &entry)?);
        reader.define(name)?;
    }
    let mut values = Vec::new();
    for (name, entry) in in_order(file.values) {
        values.push(reader.formula(&entry, &[])?);
        reader.define(name)?;
    }
    let arrays = reader.arrays(&module, in_order(file.buffers), in_order(file.variables))?;
    let mut linker = Linker::new(&module, &ptx_path);
    let launches = file
        .launch
        .iter()
        .enumerate()
        .map(|(index, it)| reader.launch(index, it, &mut linker));
    let launches = launches.collect::<Result<_, _>>()?;
    let (ptx_name, sources) = linker.finish();
    Ok(LaunchFile {
        path: path.to_owned(),
        summary: file
            .summary
            .as_deref()
            .map_or("CUDA kernels, from a launch file", leak),
        parameters: parameters.leak(),
        repeat: reader.optional(&file.repeat, &[])?,
        inputs: reader.inputs,
        ptx_name,
        module,
        values,
        arrays,
        launches,
        sources,
    })
}

impl Reader<'_> {
    pub fn line(&self, span: Range<usize>) -> u64 {
        self.breaks.partition_point(|&it| it < span.start) as u64 + 1
    }

    pub fn mistake(&self, span: Range<usize>, cause: impl Into<String>) -> Error {
        mistake(self.path, self.line(span), cause)
    }

    /// A path in the file, which is relative to the file's folder.
    pub fn beside(&self, path: &str) -> PathBuf {
        self.path.parent().unwrap_or("".as_ref()).join(path)
    }

    fn parse<T: DeserializeOwned>(&self) -> Result<T, Error> {
        toml::from_str(self.text)
            .map_err(|it| self.mistake(it.span().unwrap_or(0..0), printable(it.message())))
    }

    /// Checks the version, and gives the path of the PTX.
    fn preamble(&self) -> Result<Spanned<String>, Error> {
        let schema::Preamble { version, ptx } = self.parse()?;
        match (version, ptx) {
            (Some(version), _) if version.get_ref().as_integer() != Some(VERSION) => {
                let cause = format!(
                    "the file has version {}, and this cohesim reads version {VERSION}",
                    version.get_ref()
                );
                Err(self.mistake(version.span(), cause))
            }
            (Some(_), Some(ptx)) => Ok(ptx),
            _ => Err(self.mistake(
                0..0,
                "a launch file begins with `version = 1` and `ptx = \"FILE\"`",
            )),
        }
    }

    fn define(&mut self, name: Spanned<String>) -> Result<(), Error> {
        let text = name.get_ref();
        let cause = if !text.chars().all(is_name_character)
            || !text.starts_with(|it: char| !it.is_ascii_digit())
        {
            "is not a name of letters, digits and `_`"
        } else if self.numbers.contains(text) || ["graph", Overlap::KEY].contains(&&**text) {
            "already has a meaning; choose another name"
        } else {
            self.numbers.push(name.into_inner());
            return Ok(());
        };
        Err(self.mistake(name.span(), format!("{} {cause}", shown(text))))
    }

    pub fn names<'a>(&'a self, varying: &'a [usize]) -> Names<'a> {
        Names {
            numbers: &self.numbers,
            varying,
            buffers: &[],
        }
    }

    pub fn formula_of(
        &self,
        value: &Value,
        span: Range<usize>,
        names: Names<'_>,
    ) -> Result<Formula, Error> {
        let expression = match value {
            Value::Integer(whole) => Ok(Expression::Constant(Number::Whole((*whole).into()))),
            Value::Boolean(truth) => Ok(Expression::Constant(Number::Whole((*truth).into()))),
            Value::Float(real) => Ok(Expression::Constant(Number::Real(*real))),
            Value::String(text) => Expression::parse(text, names),
            _ => Err("expected a number, or an expression in quotes".to_owned()),
        };
        let expression = expression.map_err(|cause| self.mistake(span.clone(), cause))?;
        Ok(Formula {
            expression,
            line: self.line(span),
        })
    }

    pub fn formula(&self, entry: &Entry, varying: &[usize]) -> Result<Formula, Error> {
        self.formula_of(entry.get_ref(), entry.span(), self.names(varying))
    }

    pub fn optional(
        &self,
        entry: &Option<Entry>,
        varying: &[usize],
    ) -> Result<Option<Formula>, Error> {
        entry
            .as_ref()
            .map(|it| self.formula(it, varying))
            .transpose()
    }

    /// A parameter, which is its default, or a table that has that or its choices.
    fn parameter(&self, key: &'static str, entry: &Entry) -> Result<Parameter, Error> {
        let mistake = |cause: &str| self.mistake(entry.span(), cause);
        let table = match entry.get_ref() {
            Value::Table(table) => table.clone(),
            default => [("default".to_owned(), default.clone())]
                .into_iter()
                .collect(),
        };
        let about = table.get("about").and_then(Value::as_str);
        let about = about.map_or("a parameter of the launch file", leak);
        let has_only = |keys: &[&str]| table.keys().all(|key| keys.contains(&&**key));
        if table.contains_key("choices") && has_only(&["choices", "about"]) {
            let names = table["choices"].as_array().filter(|it| !it.is_empty());
            let names: Option<Vec<_>> =
                names.and_then(|it| it.iter().map(|it| it.as_str().map(leak)).collect());
            let names = names.ok_or_else(|| mistake("`choices` is a list of names in quotes"))?;
            return Ok(Parameter::choice(key, names.leak()).about(about));
        } else if !has_only(&["default", "least", "most", "about"]) {
            return Err(mistake(
                "a parameter takes `default`, `least`, `most` and `about`, or else `choices` and `about`",
            ));
        }
        let constant = |key| {
            let names = Names {
                numbers: &[],
                varying: &[],
                buffers: &[],
            };
            let formula = table
                .get(key)
                .map(|it| self.formula_of(it, entry.span(), names))
                .transpose()?;
            formula
                .map(|it| {
                    it.expression
                        .evaluate(&Environment::default())
                        .map_err(|it| mistake(&it))
                })
                .transpose()
        };
        let default =
            constant("default")?.ok_or_else(|| mistake("the parameter has no `default`"))?;
        let (least, most) = (constant("least")?, constant("most")?);
        let parameter = match default {
            Number::Whole(0..) => {
                let natural =
                    |number: Number| number.whole().ok().and_then(|it| u64::try_from(it).ok());
                let bounds = least
                    .map_or(Some(0), natural)
                    .zip(most.map_or(Some(u64::MAX), natural));
                match natural(default).zip(bounds) {
                    Some((default, (least, most))) if (least..=most).contains(&default) => {
                        Parameter::number(key, default, [least, most])
                    }
                    _ => {
                        return Err(mistake(
                            "`least`, `default` and `most` must be whole numbers from 0, in that order",
                        ));
                    }
                }
            }
            _ if least.or(most).is_some() => {
                return Err(mistake(
                    "only a whole number from 0 takes `least` and `most`",
                ));
            }
            _ => Parameter::real(key, default.real()),
        };
        Ok(parameter.about(about))
    }
}
