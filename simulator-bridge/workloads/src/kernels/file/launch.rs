//! Reading the launches of a launch file, and lowering their kernels.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use cohesim_ptx::{KernelParameter, Module, Program, Type};
use cohesim_text::name::{nearest, printable};
use cohesim_text::number::counted;
use toml::{Spanned, Value};

use super::arrays::element_type;
use super::reader::Reader;
use super::{Code, Formula, Gpus, Launch, mistake};
use crate::kernels::expression::{GPU, ITERATION, Names, ROUND, shown};
use crate::kernels::schema::{self, Entry};
use crate::stream::Error;

const VARYING: [usize; 3] = [GPU, ROUND, ITERATION];

/// Lowers each kernel once, and numbers the source lines of all.
pub(super) struct Linker<'a> {
    module: &'a Module,
    path: &'a Path,
    codes: HashMap<String, Arc<Code>>,
    numbers: HashMap<String, u32>,
    sources: Vec<String>,
}

impl<'a> Linker<'a> {
    pub fn new(module: &'a Module, path: &'a Path) -> Self {
        Self {
            module,
            path,
            codes: HashMap::new(),
            numbers: HashMap::new(),
            sources: Vec::new(),
        }
    }

    fn file_name(&self) -> String {
        printable(&self.path.file_name().unwrap_or_default().to_string_lossy())
    }

    /// The name of the PTX file, and the source lines.
    pub fn finish(self) -> (String, Vec<String>) {
        (self.file_name(), self.sources)
    }

    fn code(&mut self, name: &Spanned<String>, reader: &Reader<'_>) -> Result<Arc<Code>, Error> {
        let (span, name) = (name.span(), name.get_ref());
        if let Some(code) = self.codes.get(name) {
            return Ok(Arc::clone(code));
        }
        let Some(program) = self.module.kernel(name) else {
            let known = self.module.kernel_names();
            let hint = match nearest(name, known.iter().copied()) {
                Some(near) => format!("did you mean `{near}`?"),
                None if known.is_empty() => "it has no kernels".to_owned(),
                None => format!("it has {}", known[..known.len().min(20)].join(", ")),
            };
            return Err(reader.mistake(
                span,
                format!(
                    "{} does not name one kernel of {}; {hint}",
                    shown(name),
                    self.file_name()
                ),
            ));
        };
        let program = program.map_err(|it| mistake(self.path, it.line.into(), it.cause))?;
        let code = Arc::new(Code {
            name: name.clone(),
            sources: self.number_sources(&program),
            program: Arc::new(program),
        });
        self.codes.insert(name.clone(), Arc::clone(&code));
        Ok(code)
    }

    fn number_sources(&mut self, program: &Program) -> Arc<[u32]> {
        let (mut numbers, file) = (vec![0; program.sites.len()], self.file_name());
        for index in program.memory_sites() {
            let site = &program.sites[index];
            let source = site
                .source
                .clone()
                .unwrap_or_else(|| format!("{file}:{}", site.line));
            numbers[index] = *self.numbers.entry(source).or_insert_with_key(|source| {
                self.sources.push(source.clone());
                self.sources.len() as u32
            });
        }
        numbers.into()
    }
}

impl Reader<'_> {
    pub(super) fn launch(
        &self,
        index: usize,
        keys: &schema::Launch,
        linker: &mut Linker<'_>,
    ) -> Result<Launch, Error> {
        let code = linker.code(&keys.kernel, self)?;
        let (parameters, span) = (&code.program.parameters, keys.kernel.span());
        if parameters.len() != keys.args.len() {
            let takes = counted(parameters.len() as u64, "argument");
            return Err(self.mistake(
                span,
                format!(
                    "{} takes {takes}, but `args` has {}",
                    shown(&code.name),
                    keys.args.len()
                ),
            ));
        } else if keys.with_previous && (index == 0 || keys.repeat.is_some()) {
            return Err(self.mistake(
                span,
                "`with_previous` needs a launch before this one, whose `repeat` counts for both",
            ));
        }
        let mut arguments = Vec::new();
        for (parameter, entry) in parameters.iter().zip(&keys.args) {
            arguments.extend(self.argument(parameter, entry)?);
        }
        let gpus = match keys.on.as_ref().map(|it| (it, it.get_ref().as_str())) {
            None | Some((_, Some("all"))) => Gpus::All,
            Some((_, Some("each"))) => Gpus::Each,
            Some((entry, _)) => {
                Gpus::One(self.formula(entry, &[ROUND, ITERATION]).map_err(|_| {
                    self.mistake(
                        entry.span(),
                        "expected \"all\", \"each\" or the number of a GPU",
                    )
                })?)
            }
        };
        Ok(Launch {
            line: self.line(span),
            grid: self.dimensions(&keys.grid)?,
            block: self.dimensions(&keys.block)?,
            arguments,
            shared: self.optional(&keys.shared, &VARYING)?,
            registers: self.optional(&keys.registers, &[])?,
            gpus,
            repeat: self.optional(&keys.repeat, &[ROUND])?,
            with_previous: keys.with_previous,
            keeps_scopes: keys.keep_scopes,
            code,
        })
    }

    fn dimensions(&self, entry: &Entry) -> Result<Vec<Formula>, Error> {
        let axes = match entry.get_ref() {
            Value::Array(axes) if (1..=3).contains(&axes.len()) => axes,
            Value::Array(_) => {
                return Err(self.mistake(entry.span(), "expected from one to three dimensions"));
            }
            single => std::slice::from_ref(single),
        };
        axes.iter()
            .map(|it| self.formula_of(it, entry.span(), self.names(&VARYING)))
            .collect()
    }

    /// The numbers of one argument. A structure is a list of typed fields, laid out as in C.
    fn argument(
        &self,
        parameter: &KernelParameter,
        entry: &Entry,
    ) -> Result<Vec<(usize, Type, Formula)>, Error> {
        let names = Names {
            buffers: &self.buffers,
            ..self.names(&VARYING)
        };
        let (start, bytes) = (parameter.bytes.start as usize, parameter.bytes.len());
        let wrong = || {
            let example = "[{ u64 = \"data\" }, { f32 = 0.5 }]";
            self.mistake(entry.span(), format!("this argument has {bytes} bytes, so its fields must fill those, as in {example}"))
        };
        let fields = match (entry.get_ref(), parameter.ty) {
            (Value::Array(fields), _) => fields,
            (field @ Value::Table(_), _) => std::slice::from_ref(field),
            (value, Some(ty)) => {
                return Ok(vec![(
                    start,
                    ty,
                    self.formula_of(value, entry.span(), names)?,
                )]);
            }
            (_, None) => return Err(wrong()),
        };
        let (mut numbers, mut end, mut alignment) = (Vec::new(), 0usize, 1);
        for field in fields {
            let (ty, value) = field
                .as_table()
                .filter(|it| it.len() == 1)
                .and_then(|it| it.iter().next())
                .ok_or_else(wrong)?;
            let ty = element_type(ty).map_err(|cause| self.mistake(entry.span(), cause))?;
            let size = ty.bytes() as usize;
            (end, alignment) = (end.next_multiple_of(size) + size, alignment.max(size));
            numbers.push((
                start + end - size,
                ty,
                self.formula_of(value, entry.span(), names)?,
            ));
        }
        (end.next_multiple_of(alignment) == bytes)
            .then_some(numbers)
            .ok_or_else(wrong)
    }
}
