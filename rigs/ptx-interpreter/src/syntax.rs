//! PTX text to a tree. No instruction is interpreted here.

use omnatomic_launch::Error;

use crate::types::Type;

pub(crate) fn error_at(line: usize, message: impl std::fmt::Display) -> Error {
    Error::Driver(format!("PTX line {line}: {message}"))
}

/// The functions and variables of one PTX file.
#[derive(Default)]
pub(crate) struct File<'a> {
    /// The chip that `.target` names: 60 for `sm_60`.
    pub sm: u32,
    pub functions: Vec<Function<'a>>,
    pub variables: Vec<Variable<'a>>,
}

pub(crate) struct Function<'a> {
    pub name: &'a str,
    pub is_entry: bool,
    pub results: Vec<Variable<'a>>,
    pub parameters: Vec<Variable<'a>>,
    pub body: Vec<Statement<'a>>,
}

pub(crate) struct Variable<'a> {
    pub name: &'a str,
    /// The state space as written, such as `.reg` or `.shared`.
    pub space: &'a str,
    pub ty: Type,
    pub align: usize,
    /// Array elements, or the `N` of the register family `%r<N>`. The launch sizes an array of none.
    pub count: Option<usize>,
    pub initial: Vec<Argument<'a>>,
}

pub(crate) enum Statement<'a> {
    Block(Vec<Statement<'a>>),
    Declare(Variable<'a>),
    Label(&'a str),
    BranchTargets(&'a str, Vec<Argument<'a>>),
    Instruction(Instruction<'a>),
}

pub(crate) struct Instruction<'a> {
    pub line: usize,
    pub guard: Option<Argument<'a>>,
    pub opcode: &'a str,
    pub arguments: Vec<Argument<'a>>,
}

#[derive(Debug)]
pub(crate) enum Argument<'a> {
    Number(u64),
    /// A register, label or variable, with the offset added to it.
    Name(&'a str, u64),
    Not(&'a str),
    Address(Box<Argument<'a>>),
    /// `{a, b}`, `(a, b)` or `a|b`.
    List(Vec<Argument<'a>>),
}

pub(crate) fn parse(text: &str) -> Result<File<'_>, Error> {
    let mut parser = Parser {
        tokens: tokens(text),
        next: 0,
    };
    parser
        .file()
        .map_err(|message| error_at(parser.line(), message))
}

/// Words and single punctuation marks, each with its line number.
fn tokens(text: &str) -> Vec<(&str, usize)> {
    const IGNORED: [&str; 5] = [".version", ".address_size", ".file", ".loc", ".pragma"];
    let mut tokens = Vec::new();
    for (line, number) in text.lines().zip(1..) {
        let mut rest = line.split_once("//").map_or(line, |(code, _)| code).trim();
        while let Some(first) = rest.chars().next() {
            let mut end = 0;
            loop {
                end += match rest.as_bytes()[end..] {
                    [b':', b':', ..] => 2,
                    [c, ..] if c.is_ascii_alphanumeric() || b"_$%.".contains(&c) => 1,
                    _ => break,
                };
            }
            let (token, tail) = rest.split_at(end.max(first.len_utf8()));
            if IGNORED.contains(&token) {
                break;
            }
            tokens.push((token, number));
            rest = tail.trim_start();
        }
    }
    tokens
}

struct Parser<'a> {
    tokens: Vec<(&'a str, usize)>,
    next: usize,
}

impl<'a> Parser<'a> {
    fn line(&self) -> usize {
        self.tokens
            .get(self.next)
            .or(self.tokens.last())
            .map_or(1, |token| token.1)
    }

    fn peek(&self, ahead: usize) -> &'a str {
        self.tokens
            .get(self.next + ahead)
            .map_or("", |token| token.0)
    }

    fn take(&mut self) -> Result<&'a str, String> {
        let token = self
            .tokens
            .get(self.next)
            .ok_or("the file ends too early")?;
        self.next += 1;
        Ok(token.0)
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.peek(0) == token;
        self.next += usize::from(found);
        found
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.eat(token) {
            Ok(())
        } else {
            Err(format!("expected `{token}`, found `{}`", self.peek(0)))
        }
    }

    /// Comma-separated items, and then `close`.
    fn list<T>(
        &mut self,
        close: &str,
        item: fn(&mut Self) -> Result<T, String>,
    ) -> Result<Vec<T>, String> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn file(&mut self) -> Result<File<'a>, String> {
        let mut file = File::default();
        loop {
            match self.peek(0) {
                "" => return Ok(file),
                ".target" => {
                    self.next += 1;
                    let chip = self.take()?.trim_matches(|c: char| !c.is_ascii_digit());
                    file.sm = chip.parse().map_err(|_| "`.target` names no chip")?;
                    while self.eat(",") {
                        self.take()?;
                    }
                }
                ".visible" | ".extern" | ".weak" => self.next += 1,
                ".entry" | ".func" => file.functions.extend(self.function()?),
                _ => file.variables.extend(self.declaration()?),
            }
        }
    }

    /// `None` for a prototype.
    fn function(&mut self) -> Result<Option<Function<'a>>, String> {
        let is_entry = self.take()? == ".entry";
        let results = self.signature()?;
        let name = self.take()?;
        let parameters = self.signature()?;
        // What follows, such as `.noreturn` and `.maxntid`, only guides the compiler.
        loop {
            match self.take()? {
                ";" => return Ok(None),
                "{" => {
                    return Ok(Some(Function {
                        name,
                        is_entry,
                        results,
                        parameters,
                        body: self.block()?,
                    }));
                }
                _ => {}
            }
        }
    }

    fn signature(&mut self) -> Result<Vec<Variable<'a>>, String> {
        if self.eat("(") {
            self.list(")", Self::variable)
        } else {
            Ok(Vec::new())
        }
    }

    fn declaration(&mut self) -> Result<Vec<Variable<'a>>, String> {
        let mut variables = vec![self.variable()?];
        while self.eat(",") {
            let Variable {
                space, ty, align, ..
            } = variables[0];
            variables.push(self.declarator(space, ty, align)?);
        }
        self.expect(";")?;
        Ok(variables)
    }

    fn variable(&mut self) -> Result<Variable<'a>, String> {
        let space = self.take()?;
        let (mut ty, mut align) = (None, 1);
        while let Some(word) = self.peek(0).strip_prefix('.') {
            self.next += 1;
            match word {
                "align" => align = self.number()? as usize,
                "ptr" | "global" => {}
                _ => ty = Some(Type::named(word).ok_or(format!("unknown type `.{word}`"))?),
            }
        }
        let ty = ty.ok_or(format!("unknown directive `{space}`"))?;
        self.declarator(space, ty, align.max(ty.bytes()))
    }

    fn declarator(
        &mut self,
        space: &'a str,
        ty: Type,
        align: usize,
    ) -> Result<Variable<'a>, String> {
        let mut variable = Variable {
            name: self.take()?,
            space,
            ty,
            align,
            count: None,
            initial: Vec::new(),
        };
        for (open, close) in [("<", ">"), ("[", "]")] {
            if self.eat(open) {
                let is_unsized = self.peek(0) == "]";
                variable.count = Some(if is_unsized {
                    0
                } else {
                    self.number()? as usize
                });
                self.expect(close)?;
            }
        }
        if self.eat("=") {
            variable.initial = match self.argument()? {
                Argument::List(values) => values,
                value => vec![value],
            };
        }
        Ok(variable)
    }

    fn block(&mut self) -> Result<Vec<Statement<'a>>, String> {
        let mut body = Vec::new();
        while !self.eat("}") {
            if self.eat("{") {
                body.push(Statement::Block(self.block()?));
            } else if self.peek(0).starts_with('.') {
                body.extend(self.declaration()?.into_iter().map(Statement::Declare));
            } else if self.peek(1) == ":" {
                let name = self.take()?;
                self.expect(":")?;
                body.push(if self.eat(".branchtargets") {
                    Statement::BranchTargets(name, self.list(";", Self::argument)?)
                } else {
                    Statement::Label(name)
                });
            } else {
                body.push(Statement::Instruction(Instruction {
                    line: self.line(),
                    guard: if self.eat("@") {
                        Some(self.argument()?)
                    } else {
                        None
                    },
                    opcode: self.take()?,
                    arguments: self.list(";", Self::argument)?,
                }));
            }
        }
        Ok(body)
    }

    fn argument(&mut self) -> Result<Argument<'a>, String> {
        if self
            .peek(0)
            .starts_with(|c: char| c == '-' || c.is_ascii_digit())
        {
            return self.number().map(Argument::Number);
        }
        Ok(match self.take()? {
            "!" => Argument::Not(self.take()?),
            "{" => Argument::List(self.list("}", Self::argument)?),
            "(" => Argument::List(self.list(")", Self::argument)?),
            "[" => {
                let address = self.argument()?;
                self.expect("]")?;
                Argument::Address(Box::new(address))
            }
            mut name => {
                // A global variable's generic address is its own.
                if name == "generic" && self.eat("(") {
                    name = self.take()?;
                    self.expect(")")?;
                }
                if self.eat("|") {
                    Argument::List(vec![Argument::Name(name, 0), self.argument()?])
                } else {
                    Argument::Name(name, if self.eat("+") { self.number()? } else { 0 })
                }
            }
        })
    }

    /// An integer, or the bits of a float written in hexadecimal.
    fn number(&mut self) -> Result<u64, String> {
        if self.eat("-") {
            return self.number().map(u64::wrapping_neg);
        }
        let word = self.take()?.trim_end_matches('U');
        match word.split_at_checked(2) {
            Some(("0x" | "0X" | "0f" | "0F" | "0d" | "0D", digits)) => {
                u64::from_str_radix(digits, 16)
            }
            _ => word.parse(),
        }
        .map_err(|_| format!("expected a number, found `{word}`"))
    }
}
