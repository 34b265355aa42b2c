//! The grammar of a file and of a machine's members.

use super::ast::{
    Field, File, Handler, Item, Machine, Member, Message, Name, Pattern, Procedure, Property,
    Range, State, Type, Verify,
};
use super::lexer::TokenKind;
use super::parser::{Parsed, Parser, check_name_length};
use super::problem::Problem;
use crate::semantics::network::Delivery;

const ITEMS: [&str; 15] = [
    "protocol",
    "promises",
    "assumes",
    "issue",
    "param",
    "table",
    "verify",
    "region",
    "seed",
    "network",
    "message",
    "spontaneous",
    "machine",
    "invariant",
    "reachable",
];
const MEMBERS: [&str; 5] = ["state", "transient", "var", "proc", "on"];

impl Parser<'_> {
    pub fn file(&mut self) -> File {
        let mut items = self.sequence(Self::item);
        while self.peek(0) == "}" {
            self.report(Problem::new(self.span(), "this `}` closes nothing").hint("remove it"));
            self.advance();
            items.extend(self.sequence(Self::item));
        }
        items
    }

    fn item(&mut self) -> Parsed<Item> {
        let keyword = self.peek(0);
        if !ITEMS.contains(&keyword) {
            return Err(self.expected_keyword("a declaration", &ITEMS));
        }
        self.advance();
        Ok(match keyword {
            "protocol" => Item::Protocol(self.dashed_name()?),
            "promises" => Item::Promises(self.name("a memory model")?, self.eat("tested")),
            "assumes" => Item::Assumes(self.name("`coherence`")?),
            "issue" => Item::Issue(self.name("a rule of issue")?),
            "param" => {
                let name = self.name("the parameter's name")?;
                self.expect("=")?;
                Item::Param(name, self.expr()?)
            }
            "table" => {
                let name = self.name("the table's name")?;
                (self.expect("=").and_then(|()| self.expect("["))).map_err(|problem| {
                    problem.hint(format!("write `table {} = [8, 16, 32]`", name.text))
                })?;
                Item::Table(name, self.list_until("]", Self::expr)?)
            }
            "verify" => Item::Verify(self.verify()?),
            "region" => {
                let lines = self.expr();
                let lines = lines.map_err(|it| it.hint("give its size, as in `region 4 lines`"))?;
                self.eat("lines");
                Item::Region(lines)
            }
            "seed" => Item::Seed(self.expr()?),
            "spontaneous" => Item::Spontaneous(
                self.name("the event's name")?,
                self.clause("every", Self::expr)?,
            ),
            "invariant" => Item::Invariant(self.property(keyword)?),
            "reachable" => Item::Reachable(self.property(keyword)?),
            "network" => Item::Network(self.name("the network's name")?, self.delivery()?),
            "message" => Item::Message(self.message()?),
            _ => Item::Machine(self.machine()?),
        })
    }

    fn verify(&mut self) -> Parsed<Verify> {
        let size = |p: &mut Self| Ok((p.name("a dimension such as `gpus`")?, p.number()?));
        let sizes = self.separated(size).map_err(|problem| match self.peek(0) {
            "=" => problem.hint(
                "give a shape first, with no `=`, as in `verify gpus 3` or `verify gpus 3 with pointers = 2`",
            ),
            _ => problem,
        })?;
        let values = self.clause("with", |p| {
            p.separated(|p| {
                let name = p.name("a parameter")?;
                let hint = format!("give its value, as in `with {} = 2`", name.text);
                p.expect("=").map_err(|problem| problem.hint(hint))?;
                Ok((name, p.expr()?))
            })
        })?;
        Ok(Verify {
            sizes,
            values: values.unwrap_or_default(),
        })
    }

    fn property(&mut self, keyword: &str) -> Parsed<Property> {
        let hint = |problem: Problem| problem.hint(format!("write `{keyword} NAME: CONDITION`"));
        let name = self.name("a name").map_err(hint)?;
        self.expect(":").map_err(hint)?;
        self.skip_newlines();
        self.joins_lines = true;
        let condition = self.expr();
        self.joins_lines = false;
        Ok(Property {
            name,
            condition: condition?,
        })
    }

    /// Parses a protocol's name, which may contain dashes.
    fn dashed_name(&mut self) -> Parsed<Name> {
        let mut name = self.name("a protocol's name")?;
        while self.span().start == name.span.end
            && (self.peek(0) == "-"
                || matches!(self.token(0).kind, TokenKind::Word | TokenKind::Number))
        {
            name.text += self.peek(0);
            name.span.end = self.span().end;
            self.advance();
        }
        check_name_length(name)
    }

    fn delivery(&mut self) -> Parsed<Delivery> {
        if self.eat("unordered") {
            Ok(Delivery::Unordered)
        } else if !self.eat("fifo") {
            Err(self.expected_keyword("the network's order", &["unordered", "fifo"]))
        } else if self.eat("on") {
            self.expect("arrival").map(|()| Delivery::FifoOnArrival)
        } else if !self.eat("per") {
            Ok(Delivery::Fifo)
        } else if self.eat("line") {
            Ok(Delivery::FifoPerLine)
        } else if self.eat("receiver") {
            Ok(Delivery::FifoPerReceiver)
        } else {
            Err(self.expected("`line` or `receiver`"))
        }
    }

    fn field(&mut self) -> Parsed<Field> {
        let name = self.name("a name")?;
        self.expect(":").map_err(|problem| {
            problem.hint(format!("give its type, as in `{}: data`", name.text))
        })?;
        Ok(Field {
            name,
            ty: self.ty()?,
        })
    }

    pub fn ty(&mut self) -> Parsed<Type> {
        let starts_range = matches!(self.peek(0), "-" | "(")
            || self.token(0).kind == TokenKind::Number
            || matches!(self.peek(1), ".." | "+" | "-" | "*" | "/");
        if !starts_range {
            return self.name("a type").map(Type::Named);
        }
        let low = self.expr()?;
        self.expect("..")
            .map_err(|problem| problem.hint("a range has two ends, as in `0..7`"))?;
        Ok(Type::Range(Box::new(Range {
            low,
            high: self.expr()?,
        })))
    }

    fn message(&mut self) -> Parsed<Message> {
        let name = self.name("the message's name")?;
        let fields = self.arguments(Self::field)?;
        self.expect("on")
            .map_err(|problem| problem.hint("name its network, as in `message Ack on down`"))?;
        let network = self.name("a network")?;
        let has_line = !self.eat("without");
        if !has_line {
            self.expect("line")?;
        }
        Ok(Message {
            name,
            fields,
            network,
            has_line,
        })
    }

    fn machine(&mut self) -> Parsed<Machine> {
        let name = self.name("the machine's name")?;
        let level = self.clause("per", |p| p.name("a level such as `cu`"))?;
        let banked = self.eat("banked");
        let by = self.span();
        let by_region = self
            .clause("by", |p| p.expect("region"))?
            .map(|()| self.since(by));
        let mut base = None;
        if self.eat("extends") {
            let protocol = self.dashed_name()?;
            self.expect(".")
                .map_err(|problem| problem.hint("write `extends protocol.machine`"))?;
            base = Some((protocol, self.name("a machine")?));
        }
        let bodiless = base.is_some()
            && matches!((self.peek(0), self.peek(1)), ("\n" | "", next) if next != "{");
        let members = if bodiless {
            Vec::new()
        } else {
            self.braced(Self::member)?
        };
        Ok(Machine {
            name,
            level,
            banked,
            by_region,
            base,
            members,
        })
    }

    fn member(&mut self) -> Parsed<Member> {
        // A state may be called `state`: what follows a handler's first word tells them apart.
        let starts_handler = self.peek(0) == "on" || matches!(self.peek(1), "on" | ",");
        if starts_handler {
            return self.handler().map(Member::Handler);
        }
        if self.eat("var") {
            let field = self.field()?;
            let per = self.clause("per", |p| p.name("`warp` or `line`"))?;
            Ok(Member::Variable { field, per })
        } else if self.eat("issue") {
            self.name("a rule of issue").map(Member::Issue)
        } else if self.eat("proc") {
            let name = self.name("the procedure's name")?;
            Ok(Member::Procedure(Procedure {
                name,
                params: self.arguments(Self::field)?,
                body: self.block()?,
            }))
        } else if let keyword @ ("state" | "transient") = self.peek(0) {
            self.advance();
            let name = self.name("the state's name")?;
            let fields = self.arguments(Self::field)?;
            let readable = self.eat("readable");
            let writable = self.eat("writable");
            let transient = keyword == "transient";
            Ok(Member::State(State {
                name,
                fields,
                transient,
                readable: readable || writable,
                writable,
            }))
        } else {
            let what = "a declaration, or a handler such as `Valid on load(r) { … }`";
            Err(match self.peek(0) {
                keyword if ITEMS.contains(&keyword) => (self.expected(what))
                    .hint(format!("move this `{keyword}` line out of the machine")),
                _ => self.expected_keyword(what, &MEMBERS),
            })
        }
    }

    fn handler(&mut self) -> Parsed<Handler> {
        let start = self.span();
        let states = if self.peek(0) == "on" {
            Vec::new()
        } else {
            self.separated(|p| p.name("a state"))?
        };
        self.expect("on")?;
        let events = self.separated(|p| {
            let event = p.name("an event")?;
            let bindings = p.clause("(", |p| {
                p.list_until(")", |p| p.name("a name for the field"))
            })?;
            Ok(Pattern { event, bindings })
        })?;
        let period = self.clause("every", Self::expr)?;
        let guard = self
            .eat_past_newlines("when")
            .then(|| self.expr())
            .transpose()?;
        let heading = self.since(start);
        Ok(Handler {
            states,
            events,
            period,
            guard,
            body: self.block()?,
            heading,
        })
    }
}
