//! A parsed module: its kernels, and the layout and contents of its global and constant variables.

use foldhash::HashMap;

use crate::error::{Error, quoted};
use crate::program::{FUNCTIONS, Program, window};
use crate::syntax::{self, Operand, Source, Space, Statement, Variable};

/// The size of the constant bank.
const CONSTANT_BYTES: u64 = 64 << 10;
/// Global variables lie this far apart, so that no two share a line.
const GLOBAL_ALIGNMENT: u64 = 256;

/// A PTX file.
pub struct Module {
    pub(super) source: Source,
    pub(super) functions: HashMap<String, usize>,
    pub(super) variables: HashMap<String, usize>,
    symbols: Vec<Symbol>,
    /// The index in `symbols` of each variable that is there, by its line and name.
    symbol_of: HashMap<(u32, String), usize>,
}

/// A `__device__` or `__constant__` variable.
#[derive(Clone)]
pub struct Symbol {
    /// Its name in the PTX.
    pub name: String,
    /// Whether it is in the constant bank, rather than in global memory.
    pub is_constant: bool,
    /// Its place in the constant bank, or among the global variables.
    pub offset: u64,
    /// Its size, at least one.
    pub bytes: u64,
    declaration: Variable,
}

/// The last name in a C++ symbol, as `ring` in `_ZN3net4ringEPii`, or the symbol if it is plain.
fn plain_name(symbol: &str) -> &str {
    let Some(rest) = symbol.strip_prefix("_Z") else {
        return symbol;
    };
    let (is_nested, mut rest, mut name) = (
        rest.starts_with('N'),
        rest.trim_start_matches(['N', 'L']),
        symbol,
    );
    loop {
        let (digits, tail) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
        let Some((part, tail)) = digits.parse().ok().and_then(|it| tail.split_at_checked(it))
        else {
            return name;
        };
        (name, rest) = (part, tail.trim_start_matches('L'));
        if !is_nested {
            return name;
        }
    }
}

/// The indices of the symbols that `name` means: the one that it spells, or else all of that C++ name.
fn matches<'a>(name: &str, symbols: impl Iterator<Item = (usize, &'a str)> + Clone) -> Vec<usize> {
    match symbols.clone().find(|it| it.1 == name) {
        Some((index, _)) => vec![index],
        None => symbols
            .filter(|it| plain_name(it.1) == name)
            .map(|it| it.0)
            .collect(),
    }
}

impl Module {
    /// Parses the text of a PTX file.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let source = syntax::parse(text)?;
        let mut functions = HashMap::default();
        for (index, function) in source.functions.iter().enumerate() {
            if functions.insert(function.name.clone(), index).is_some() {
                let cause = format!("{} is defined twice", quoted(&function.name));
                return Err(Error::new(function.line, cause));
            }
        }
        for (alias, name) in &source.aliases {
            functions.extend(functions.get(name).map(|&index| (alias.clone(), index)));
        }
        let variables = source
            .variables
            .iter()
            .enumerate()
            .map(|(index, it)| (it.name.clone(), index));
        let symbols = lay_out(&source)?;
        let keys = symbols
            .iter()
            .map(|it| (it.declaration.line, it.name.clone()));
        let module = Self {
            functions,
            variables: variables.collect(),
            symbol_of: keys.zip(0..).collect(),
            symbols,
            source,
        };
        for symbol in &module.symbols {
            module.initial_bytes(symbol, 0)?;
        }
        Ok(module)
    }

    fn entries(&self) -> impl Iterator<Item = (usize, &str)> + Clone {
        let functions = self.source.functions.iter().enumerate();
        functions
            .filter(|it| it.1.is_entry)
            .map(|(index, it)| (index, &*it.name))
    }

    /// The name of each kernel: its C++ name if no other has that, and otherwise its symbol.
    pub fn kernel_names(&self) -> Vec<&str> {
        let mut uses = HashMap::<&str, u32>::default();
        self.entries()
            .for_each(|it| *uses.entry(plain_name(it.1)).or_default() += 1);
        let names = self.entries().map(|it| (plain_name(it.1), it.1));
        names
            .map(|(plain, symbol)| if uses[plain] == 1 { plain } else { symbol })
            .collect()
    }

    /// Lowers the kernel of this symbol or C++ name, or gives `None` unless there is exactly one.
    pub fn kernel(&self, name: &str) -> Option<Result<Program, Error>> {
        match matches(name, self.entries())[..] {
            [index] => Some(super::lower(self, index)),
            _ => None,
        }
    }

    /// The global and constant variables.
    pub fn symbols(&self) -> &[Symbol] {
        &self.symbols
    }

    /// The index of the one variable that has this symbol or C++ name.
    pub fn symbol_named(&self, name: &str) -> Option<usize> {
        match matches(name, self.symbols.iter().map(|it| &*it.name).enumerate())[..] {
            [index] => Some(index),
            _ => None,
        }
    }

    pub(super) fn symbol(&self, variable: &Variable) -> Option<&Symbol> {
        let index = self
            .symbol_of
            .get(&(variable.line, variable.name.clone()))?;
        Some(&self.symbols[*index])
    }

    /// The functions whose addresses stand in initialisers, as in a table of virtual functions.
    pub(super) fn pointed_at(&self) -> impl Iterator<Item = usize> {
        let elements = self.symbols.iter().flat_map(|it| &it.declaration.initial);
        let functions = elements.filter_map(|element| match &element.value {
            Operand::Name(name, _) => self.functions.get(name).copied(),
            _ => None,
        });
        functions.filter(|&index| !self.source.functions[index].is_entry)
    }

    /// The first bytes of a variable, when the global ones begin at `base`. The rest are zero.
    pub fn initial_bytes(&self, symbol: &Symbol, base: u64) -> Result<Vec<u8>, Error> {
        let (
            Variable {
                ty, line, initial, ..
            },
            mut bytes,
        ) = (&symbol.declaration, Vec::new());
        for element in initial {
            let bits = match &element.value {
                Operand::Name(name, offset) => Some(
                    self.address(name, element.is_generic, base)
                        .wrapping_add(*offset),
                ),
                constant => constant.bits(*ty),
            };
            let bits =
                bits.ok_or_else(|| Error::new(*line, "an initial value does not suit its type"))?;
            bytes.extend(&(bits >> element.shift).to_le_bytes()[..ty.bytes() as usize]);
        }
        Ok(bytes)
    }

    /// The address of a name in an initialiser. What another module defines gets a null pointer.
    fn address(&self, name: &str, is_generic: bool, base: u64) -> u64 {
        let variable = self
            .variables
            .get(name)
            .map(|&index| &self.source.variables[index]);
        match variable.and_then(|it| self.symbol(it)) {
            Some(symbol) if !symbol.is_constant => base + symbol.offset,
            Some(symbol) if is_generic => window(Space::Constant) + symbol.offset,
            Some(symbol) => symbol.offset,
            None => self
                .functions
                .get(name)
                .map_or(0, |&index| FUNCTIONS + index as u64),
        }
    }
}

fn lay_out(source: &Source) -> Result<Vec<Symbol>, Error> {
    let statements = source.functions.iter().flat_map(|it| &it.body);
    let inner = statements.filter_map(|statement| match statement {
        Statement::Declare(variable) => Some(variable),
        _ => None,
    });
    let (mut symbols, mut ends) = (Vec::new(), [0u64; 2]);
    for variable in source.variables.iter().chain(inner) {
        if variable.is_extern || !matches!(variable.space, Space::Global | Space::Constant) {
            continue;
        }
        let (is_constant, bytes) = (
            variable.space == Space::Constant,
            u64::from(variable.bytes.max(1)),
        );
        let alignment =
            u64::from(variable.alignment).max(if is_constant { 1 } else { GLOBAL_ALIGNMENT });
        let offset = ends[usize::from(is_constant)].next_multiple_of(alignment);
        ends[usize::from(is_constant)] = offset + bytes;
        if is_constant && offset + bytes > CONSTANT_BYTES {
            return Err(Error::new(
                variable.line,
                "the constants are larger than 64 KiB, the limit",
            ));
        }
        let (name, declaration) = (variable.name.clone(), variable.clone());
        symbols.push(Symbol {
            name,
            is_constant,
            offset,
            bytes,
            declaration,
        });
    }
    Ok(symbols)
}
