//! The parser of directives, declarations and function bodies.

use foldhash::HashMap;

use super::lexer::{Token, Tokens};
use super::{Function, Instruction, Source, Space, Statement, Variable};
use crate::error::{Error, quoted};
use crate::types::Type;

/// The largest variable.
const MOST_BYTES: u64 = 1 << 30;
/// How deeply the blocks of a function may nest.
const MOST_BLOCKS: u32 = 64;

pub(crate) fn parse(text: &str) -> Result<Source, Error> {
    if !text.contains(".version") {
        return Err(Error::new(
            1,
            "the file is not PTX, which begins with `.version`",
        ));
    }
    let (mut tokens, mut source) = (Tokens::of(text)?, Source::default());
    let (mut is_extern, mut address_size) = (false, 32);
    while tokens.peek() != Token::End {
        let line = tokens.line();
        let Token::Dotted(directive) = tokens.peek() else {
            return Err(tokens.expected("a directive"));
        };
        if Space::named(directive).is_some() {
            let variables = tokens.declarations()?.into_iter();
            source
                .variables
                .extend(variables.map(|it| Variable { is_extern, ..it }));
            is_extern = false;
            continue;
        }
        tokens.advance();
        match directive {
            "version" => _ = tokens.advance(),
            "target" => while tokens.word().map(|_| tokens.take_mark(b','))? {},
            "address_size" => address_size = tokens.count()?,
            "visible" | "weak" | "common" => {}
            "extern" => is_extern = true,
            "pragma" | "tex" | "texref" | "samplerref" | "surfref" => tokens.skip_past(b';')?,
            "section" => tokens.skip_past(b'}')?,
            "file" => tokens.file(line, &mut source)?,
            "alias" => {
                let names = tokens.list(b';', Tokens::word)?;
                let pair = <[String; 2]>::try_from(names);
                source.aliases.push(
                    pair.map_err(|_| Error::new(line, "expected two names"))?
                        .into(),
                );
            }
            "entry" | "func" if address_size != 64 => {
                return Err(Error::new(line, "only `.address_size 64` is supported"));
            }
            "entry" | "func" => {
                is_extern = false;
                tokens.function(directive == "entry", &mut source)?;
            }
            _ => return Err(unknown_directive(line, directive)),
        }
    }
    Ok(source)
}

fn unknown_directive(line: u32, name: &str) -> Error {
    let name = quoted(&format!(".{name}"));
    Error::new(line, format!("the directive {name} is not supported"))
}

/// The source lines of one function. Code that was inlined from another file, as from a header,
/// counts as the line of the function's own file that called it.
#[derive(Default)]
struct Origins {
    own_file: Option<u32>,
    resolved: HashMap<[u32; 3], (u32, u32)>,
    current: Option<(u32, u32)>,
}

impl Tokens<'_> {
    fn file(&mut self, line: u32, source: &mut Source) -> Result<(), Error> {
        let number = self.count()?;
        while let Token::Text(path) = self.peek() {
            let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
            source
                .files
                .insert(number, name.replace(char::is_control, "?"));
            self.advance();
        }
        self.skip_line(line);
        Ok(())
    }

    /// A state space, with the attributes and the type that follow it.
    fn declaration_head(&mut self) -> Result<Variable, Error> {
        let (line, mut space, mut ty, mut alignment, mut lanes) =
            (self.line(), None, None, None, 1);
        let mut is_pointer = false;
        while let Token::Dotted(word) = self.peek() {
            self.advance();
            match word {
                // After `.ptr`, an alignment and a space are those of what is pointed at.
                "align" if is_pointer => _ = self.count()?,
                "align" => alignment = Some(self.count()?),
                "ptr" => is_pointer = true,
                "attribute" => self.skip_past(b')')?,
                "v2" => lanes = 2,
                "v4" => lanes = 4,
                "b128" => (ty, lanes) = (Some(Type::B64), 2),
                "texref" | "samplerref" | "surfref" => ty = Some(Type::B64),
                _ => match (Space::named(word), Type::named(word)) {
                    (Some(named), _) => space = space.or(Some(named)),
                    (_, Some(named)) => ty = Some(named),
                    _ => return Err(unknown_directive(line, word)),
                },
            }
        }
        let (space, ty) = space
            .zip(ty)
            .ok_or_else(|| self.expected("a state space and a type"))?;
        let bytes = lanes * ty.bytes();
        let alignment = alignment.unwrap_or(bytes);
        if !alignment.is_power_of_two() || alignment > 1 << 16 {
            return Err(Error::new(
                line,
                "an alignment must be a power of two up to 65536",
            ));
        }
        Ok(Variable {
            name: String::new(),
            line,
            space,
            ty,
            alignment,
            bytes,
            is_array: lanes > 1,
            is_extern: false,
            count: None,
            initial: Vec::new(),
        })
    }

    fn declarator(&mut self, mut variable: Variable) -> Result<Variable, Error> {
        variable.name = self.word()?;
        if self.take_mark(b'<') {
            variable.count = Some(self.count()?);
            self.mark(b'>')?;
        }
        let mut bytes = u64::from(variable.bytes);
        while self.take_mark(b'[') {
            let has_length = self.peek() != Token::Mark(b']');
            bytes = bytes.saturating_mul(if has_length { self.count()?.into() } else { 0 });
            variable.is_array = true;
            self.mark(b']')?;
        }
        if self.take_mark(b'=') {
            self.initialiser(0, &mut variable.initial)?;
        }
        let given = variable.initial.len() as u64 * u64::from(variable.ty.bytes());
        let cause = match bytes {
            1.. if given > bytes => "has more initial values than elements",
            _ if bytes.max(given) > MOST_BYTES => "is larger than 1 GiB, the limit",
            _ => {
                variable.bytes = bytes.max(given) as u32;
                return Ok(variable);
            }
        };
        Err(Error::new(
            variable.line,
            format!("{} {cause}", quoted(&variable.name)),
        ))
    }

    fn declarations(&mut self) -> Result<Vec<Variable>, Error> {
        let head = self.declaration_head()?;
        self.list(b';', |it| it.declarator(head.clone()))
    }

    fn parameters(&mut self) -> Result<Vec<Variable>, Error> {
        match self.take_mark(b'(') {
            true => self.list(b')', |it| {
                it.declaration_head().and_then(|head| it.declarator(head))
            }),
            false => Ok(Vec::new()),
        }
    }

    fn function(&mut self, is_entry: bool, source: &mut Source) -> Result<(), Error> {
        let mut function = Function {
            line: self.line(),
            is_entry,
            results: self.parameters()?,
            name: self.word()?,
            parameters: self.parameters()?,
            ..Function::default()
        };
        while let Token::Dotted(directive) = self.peek() {
            self.advance();
            let mut product = 1u64;
            while let Token::Number(_) = self.peek() {
                product = product.saturating_mul(self.count()?.into());
                self.take_mark(b',');
            }
            match directive {
                "maxntid" | "reqntid" => function.most_threads = Some(product),
                "pragma" => self.skip_past(b';')?,
                // The rest tune the machine code, or shape clusters, whose instructions are refused.
                _ => {}
            }
        }
        if !self.take_mark(b';') {
            self.mark(b'{')?;
            function.body = self.body(source)?;
            source.functions.push(function);
        }
        Ok(())
    }

    fn body(&mut self, source: &mut Source) -> Result<Vec<Statement>, Error> {
        let (mut body, mut depth, mut origins) = (Vec::new(), 0, Origins::default());
        loop {
            let line = self.line();
            if matches!(self.peek(), Token::Dotted(word) if Space::named(word).is_some()) {
                body.extend(self.declarations()?.into_iter().map(Statement::Declare));
                continue;
            }
            let start = self.position;
            match self.advance() {
                Token::Mark(b'{') if depth == MOST_BLOCKS => {
                    return Err(Error::new(
                        line,
                        format!("blocks nest over {MOST_BLOCKS} deep"),
                    ));
                }
                Token::Mark(b'{') => {
                    depth += 1;
                    body.push(Statement::Open);
                }
                Token::Mark(b'}') if depth == 0 => return Ok(body),
                Token::Mark(b'}') => {
                    depth -= 1;
                    body.push(Statement::Close);
                }
                Token::Mark(b';') => {}
                Token::Dotted("loc") => self.location(&mut origins)?,
                Token::Dotted("file") => self.file(line, source)?,
                Token::Dotted("pragma" | "callprototype" | "calltargets") => {
                    self.skip_past(b';')?
                }
                Token::Dotted(other) => return Err(unknown_directive(line, other)),
                Token::Word(name) if self.take_mark(b':') => {
                    body.push(match self.take(Token::Dotted("branchtargets")) {
                        true => Statement::Targets(name.to_owned(), self.list(b';', Self::word)?),
                        false => Statement::Label(name.to_owned(), line),
                    });
                }
                _ => {
                    self.position = start;
                    body.push(Statement::Instruction(self.instruction(origins.current)?));
                }
            }
        }
    }

    fn location(&mut self, origins: &mut Origins) -> Result<(), Error> {
        let triple = |it: &mut Self| Ok::<_, Error>([it.count()?, it.count()?, it.count()?]);
        let here = triple(self)?;
        let mut origin = (here[0], here[1]);
        let is_own = *origins.own_file.get_or_insert(here[0]) == here[0];
        while self.take_mark(b',') {
            if self.take(Token::Word("inlined_at")) {
                let caller = triple(self)?;
                if !is_own {
                    origin = *origins
                        .resolved
                        .get(&caller)
                        .unwrap_or(&(caller[0], caller[1]));
                }
            } else {
                self.word()?;
                self.operand(0)?;
            }
        }
        origins.resolved.insert(here, origin);
        // Line 0 marks code that belongs to no line.
        if origin.1 != 0 {
            origins.current = Some(origin);
        }
        Ok(())
    }

    fn instruction(&mut self, origin: Option<(u32, u32)>) -> Result<Instruction, Error> {
        let (line, mut guard) = (self.line(), None);
        if self.take_mark(b'@') {
            let is_negated = self.take_mark(b'!');
            guard = Some((self.word()?, is_negated));
        }
        let mut name = self.word().map_err(|_| self.expected("an instruction"))?;
        while let Token::Dotted(modifier) = self.peek() {
            name.extend([".", modifier]);
            self.advance();
        }
        let operands = self.list(b';', |it| it.operand(0));
        if let Err(error) = &operands {
            self.skip_past(b';').map_err(|_| error.clone())?;
        }
        Ok(Instruction {
            line,
            origin,
            guard,
            name,
            operands,
        })
    }
}
