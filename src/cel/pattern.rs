//! Regular expressions with Go's meaning, as Kubernetes has them.
//!
//! Rust's dialect is close, but its `\w`, `\d`, `\s` and `\b` cover all of Unicode, and it gives a meaning to
//! characters that Go takes literally. So a pattern is respelt before it is compiled.

use regex_automata::meta::Regex;

use super::{ExpressionError, budget::Budget};

const MAX_BYTES: usize = 16 << 20;
const MAX_REPEATS: u32 = 1000;
const COMPILE_STEPS: usize = 500;

pub struct Pattern {
    pub regex: Regex,
    /// Grows with the automaton, as the time for each byte of text can.
    steps_per_byte: usize,
}

impl Pattern {
    pub fn compile(source: &str) -> Result<Self, ExpressionError> {
        let invalid = |reason: &str| format!("invalid regular expression: {reason}");
        let respelt = Speller { rest: source, out: String::new() }.pattern().map_err(invalid)?;
        let config = Regex::config().nfa_size_limit(Some(MAX_BYTES)).dfa(false);
        let regex = Regex::builder().configure(config).build(&respelt).map_err(|error| {
            let text = error.syntax_error().map_or_else(|| "it is too large".into(), ToString::to_string);
            invalid(text.lines().last().unwrap_or_default().trim_start_matches("error: "))
        })?;
        Ok(Self { steps_per_byte: 1 + (regex.memory_usage() >> 14).min(64), regex })
    }

    /// For a pattern that is computed, and so is compiled for each call.
    pub fn compile_paying(source: &str, budget: &mut Budget) -> Result<Self, ExpressionError> {
        // A Unicode class takes long to look up, even if the pattern then fails.
        budget.spend(
            COMPILE_STEPS
                + source.len() * 16
                + (source.matches("\\p").count() + source.matches("\\P").count()) * COMPILE_STEPS,
        )?;
        let pattern = Self::compile(source);
        let is_too_large = pattern.as_ref().is_err_and(|error| error.0.ends_with("too large"));
        let bytes = pattern
            .as_ref()
            .map_or(usize::from(is_too_large) * MAX_BYTES, |pattern| pattern.regex.memory_usage());
        budget.spend(bytes / 8).and(pattern)
    }

    pub fn pay_for_search(&self, bytes: usize, budget: &mut Budget) -> Result<(), ExpressionError> {
        budget.spend_bytes(bytes.saturating_mul(self.steps_per_byte))
    }
}

type Spelt<T> = Result<T, &'static str>;

struct Speller<'a> {
    rest: &'a str,
    out: String,
}

impl<'a> Speller<'a> {
    fn next(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let first = chars.next();
        self.rest = chars.as_str();
        first
    }

    fn eat(&mut self, start: &str) -> bool {
        self.rest.strip_prefix(start).inspect(|rest| self.rest = rest).is_some()
    }

    fn until(&mut self, end: &str) -> Option<&'a str> {
        let (before, after) = self.rest.split_once(end)?;
        self.rest = after;
        Some(before)
    }

    fn literal(&mut self, c: char) {
        self.out += &format!("\\x{{{:x}}}", u32::from(c));
    }

    fn pattern(mut self) -> Spelt<String> {
        let mut was_repeat = false;
        while !self.rest.is_empty() {
            let is_repeat = self.repeat()?;
            if is_repeat && was_repeat {
                return Err("a repetition cannot be repeated");
            } else if !is_repeat {
                self.atom()?;
            }
            was_repeat = is_repeat;
        }
        Ok(self.out)
    }

    /// Copies a repetition, if one comes next.
    fn repeat(&mut self) -> Spelt<bool> {
        let is_number = |text: &str| text.parse::<u32>().is_ok_and(|count| count.to_string() == text);
        let counted =
            self.rest.strip_prefix('{').and_then(|rest| rest.split_once('}')).map(|(inside, _)| inside);
        let counted = counted.filter(|inside| {
            let (least, most) = inside.split_once(',').unwrap_or((inside, ""));
            is_number(least) && (most.is_empty() || is_number(most))
        });
        if counted.is_some_and(|inside| {
            inside.split(',').any(|count| count.parse().is_ok_and(|count: u32| count > MAX_REPEATS))
        }) {
            return Err("a repetition may count to 1000");
        }
        let length =
            counted.map_or(usize::from(self.rest.starts_with(['*', '+', '?'])), |inside| inside.len() + 2);
        let (operator, rest) = self.rest.split_at(length);
        self.out += operator;
        self.rest = rest;
        if length > 0 && self.eat("?") {
            self.out.push('?');
        }
        Ok(length > 0)
    }

    fn atom(&mut self) -> Spelt<()> {
        if self.eat("\\Q") {
            let quoted = self.until("\\E").unwrap_or_else(|| std::mem::take(&mut self.rest));
            quoted.chars().for_each(|c| self.literal(c));
            return Ok(());
        }
        for (anchor, spelling) in [("\\b", "(?-u:\\b)"), ("\\B", "(?-u:\\B)"), ("\\A", "\\A"), ("\\z", "\\z")]
        {
            if self.eat(anchor) {
                self.out += spelling;
                return Ok(());
            }
        }
        if self.named_class()? {
            return Ok(());
        }
        match self.next() {
            Some('\\') => self.escape().map(|c| self.literal(c))?,
            Some('[') => self.class()?,
            Some('(') if self.eat("?") => self.group()?,
            Some(c @ ('(' | ')' | '|' | '.' | '^' | '$')) => self.out.push(c),
            Some(c) => self.literal(c),
            None => {}
        }
        Ok(())
    }

    /// What follows `(?`.
    fn group(&mut self) -> Spelt<()> {
        if self.eat("P<") || self.eat("<") {
            let is_word =
                |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            self.until(">")
                .filter(is_word)
                .ok_or("a group's name must be a word, and there is no look-behind")?;
            self.out += "(?:";
            return Ok(());
        }
        let rest = self.rest.trim_start_matches(['i', 'm', 's', 'U', '-']);
        if !rest.starts_with([':', ')']) {
            return Err("the flags are i, m, s and U, and there is no look-ahead");
        }
        let (flags, rest) = self.rest.split_at(self.rest.len() - rest.len() + 1);
        self.out.extend(["(?", flags].into_iter().filter(|_| flags != ")"));
        self.rest = rest;
        Ok(())
    }

    /// Copies a class such as `\d` or `\pL`, if one comes next.
    fn named_class(&mut self) -> Spelt<bool> {
        for (name, members) in [('d', "0-9"), ('w', "0-9A-Za-z_"), ('s', "\\t\\n\\f\\r\\x20")] {
            for (name, negation) in [(name, ""), (name.to_ascii_uppercase(), "^")] {
                if self.eat(&format!("\\{name}")) {
                    self.out += &format!("[{negation}{members}]");
                    return Ok(true);
                }
            }
        }
        let is_negated = self.eat("\\P");
        if !is_negated && !self.eat("\\p") {
            return Ok(false);
        }
        let name =
            if self.eat("{") { self.until("}").map(String::from) } else { self.next().map(String::from) };
        let name = name.ok_or("a Unicode class has no name")?;
        let (is_negated, name) =
            name.strip_prefix('^').map_or((is_negated, name.as_str()), |name| (!is_negated, name));
        if !name.starts_with(|c: char| c.is_ascii_uppercase())
            || !name.chars().all(|c| c.is_ascii_alphabetic() || c == '_')
        {
            return Err("a Unicode class is a category such as Lu, or a script such as Greek");
        }
        let property = if name == "Any" {
            ""
        } else if name.len() <= 2 && name != "Yi" {
            "gc="
        } else {
            "sc="
        };
        self.out += &format!("\\{}{{{property}{name}}}", if is_negated { 'P' } else { 'p' });
        Ok(true)
    }

    /// What follows `[`.
    fn class(&mut self) -> Spelt<()> {
        let opening = if self.eat("^") { "[^" } else { "[" };
        self.out += opening;
        let mut is_first = true;
        while std::mem::take(&mut is_first) || !self.eat("]") {
            if self.rest.starts_with("[:")
                && let Some(name) = self.until(":]")
            {
                const KNOWN: &str =
                    "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
                if KNOWN.split(' ').all(|known| known != name.trim_start_matches(['[', ':', '^'])) {
                    return Err("there is no such class as that between [: and :]");
                }
                self.out.extend([name, ":]"]);
            } else if !self.named_class()? {
                self.member()?;
                if !self.rest.starts_with("-]") && self.eat("-") {
                    self.out.push('-');
                    self.member()?;
                }
            }
        }
        self.out.push(']');
        Ok(())
    }

    fn member(&mut self) -> Spelt<()> {
        let c = if self.eat("\\") { self.escape()? } else { self.next().ok_or("a [ is not closed")? };
        self.literal(c);
        Ok(())
    }

    /// The one character that the text after a backslash stands for.
    fn escape(&mut self) -> Spelt<char> {
        const UNKNOWN: &str = "a backslash is followed by something that has no meaning";
        let octal = self.rest.bytes().take(3).take_while(|digit| (b'0'..=b'7').contains(digit)).count();
        let (digits, radix) = if octal > 1 || self.rest.starts_with('0') {
            (self.take(octal), 8)
        } else if self.eat("x{") {
            (self.until("}"), 16)
        } else if self.eat("x") {
            (self.take(2), 16)
        } else {
            let c = self.next().ok_or(UNKNOWN)?;
            let control = "afnrtv".chars().zip("\x07\x0c\n\r\t\x0b".chars()).find(|(name, _)| *name == c);
            return control
                .map(|(_, c)| c)
                .or(Some(c).filter(|c| c.is_ascii() && !c.is_ascii_alphanumeric()))
                .ok_or(UNKNOWN);
        };
        let digits = digits.filter(|digits| !digits.starts_with('+'));
        digits.and_then(|digits| char::from_u32(u32::from_str_radix(digits, radix).ok()?)).ok_or(UNKNOWN)
    }

    fn take(&mut self, bytes: usize) -> Option<&'a str> {
        let (taken, rest) = self.rest.split_at_checked(bytes)?;
        self.rest = rest;
        Some(taken)
    }
}
