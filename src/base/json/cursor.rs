//! Reads JSON front to back, with no tree and few copies.
//!
//! Every review passes through here, and with serde_json reading it cost more than TLS, HTTP and all rules
//! together. A failure says only where it happened: callers ask serde_json for the reason.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use smallvec::SmallVec;

use super::scan;

/// Each method reads one value, and gives `None` if the text is no JSON or holds another type.
pub struct Cursor<'a> {
    rest: &'a str,
}

impl<'a> Cursor<'a> {
    /// Gives `text` to `read`, which must leave nothing but blanks. The error is the offset where it stopped.
    pub fn whole(text: &'a str, read: impl FnOnce(&mut Self) -> Option<()>) -> Result<(), usize> {
        let mut cursor = Self { rest: text };
        let is_read = read(&mut cursor).is_some() && cursor.peek().is_none();
        if is_read { Ok(()) } else { Err(text.len() - cursor.rest.len()) }
    }

    /// The first byte of the next token.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<u8> {
        match self.rest.as_bytes() {
            &[byte, ..] if byte > b' ' => Some(byte),
            _ => self.peek_past_blanks(),
        }
    }

    /// An API server sends none.
    #[cold]
    fn peek_past_blanks(&mut self) -> Option<u8> {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\n', '\r']);
        self.rest.bytes().next()
    }

    /// Reads `word` if it is the very next text.
    #[inline(always)]
    fn word(&mut self, word: &str) -> Option<()> {
        self.rest.strip_prefix(word).map(|rest| self.rest = rest)
    }

    /// Reads `token` if it is next, after any blanks.
    #[inline(always)]
    fn take(&mut self, token: &str) -> Option<()> {
        self.word(token).or_else(|| {
            self.rest.bytes().next().filter(|&byte| byte <= b' ').and_then(|_| self.take_past_blanks(token))
        })
    }

    #[cold]
    fn take_past_blanks(&mut self, token: &str) -> Option<()> {
        self.peek_past_blanks().and_then(|_| self.word(token))
    }

    fn advance(&mut self, length: usize) -> Option<&'a str> {
        self.rest.split_at_checked(length).map(|(read, rest)| {
            self.rest = rest;
            read
        })
    }

    /// What has been read since `earlier` was the rest.
    fn since(&self, earlier: &'a str) -> Option<&'a str> {
        earlier.get(..earlier.len() - self.rest.len())
    }

    /// Reads a `null` if one is next.
    #[inline(always)]
    pub fn is_null(&mut self) -> bool {
        self.peek() == Some(b'n') && self.word("null").is_some()
    }

    pub fn bool(&mut self) -> Option<bool> {
        match self.peek()? {
            b't' => self.word("true").map(|()| true),
            _ => self.word("false").map(|()| false),
        }
    }

    /// As it is written.
    pub fn number(&mut self) -> Option<&'a str> {
        self.peek()?;
        let start = self.rest;
        self.word("-");
        self.word("0").or_else(|| self.digits())?;
        if let [b'.' | b'e' | b'E', ..] = self.rest.as_bytes() {
            self.fraction_and_exponent()?;
        }
        self.since(start)
    }

    #[cold]
    fn fraction_and_exponent(&mut self) -> Option<()> {
        if self.word(".").is_some() {
            self.digits()?;
        }
        if self.word("e").or_else(|| self.word("E")).is_some() {
            self.word("+").or_else(|| self.word("-"));
            self.digits()?;
        }
        Some(())
    }

    #[inline]
    fn digits(&mut self) -> Option<()> {
        let count = self.rest.bytes().take_while(u8::is_ascii_digit).count();
        self.advance(count).filter(|_| count > 0).map(drop)
    }

    pub fn string(&mut self) -> Option<Cow<'a, str>> {
        self.short_string().map(Cow::Borrowed).or_else(|| self.any_string())
    }

    /// The usual string, with no loop and no escape. It reads nothing if another comes next.
    #[inline(always)]
    pub fn short_string(&mut self) -> Option<&'a str> {
        self.short_string_until("\"")
    }

    #[inline(always)]
    fn short_string_until(&mut self, end: &str) -> Option<&'a str> {
        let inside = self.rest.strip_prefix('"')?;
        let (text, rest) = inside.split_at_checked(scan::plain_length(inside.as_bytes().first_chunk()?))?;
        self.rest = rest.strip_prefix(end)?;
        Some(text)
    }

    #[inline(never)]
    fn any_string(&mut self) -> Option<Cow<'a, str>> {
        match self.quoted()? {
            (plain, false) => plain.get(1..plain.len() - 1).map(Cow::Borrowed),
            (escaped, true) => serde_json::from_str(escaped).ok().map(Cow::Owned),
        }
    }

    /// A string with its quotes, and whether it has escapes. Those are not checked.
    fn quoted(&mut self) -> Option<(&'a str, bool)> {
        self.peek()?;
        let (length, has_escapes) = scan::string_length(self.rest.as_bytes())?;
        Some((self.advance(length)?, has_escapes))
    }

    /// `member` gets each key, and reads its value.
    pub fn object(&mut self, member: &mut dyn FnMut(&mut Self, &str) -> Option<()>) -> Option<()> {
        self.members(member)
    }

    /// [`Self::object`], with a copy of the code for this caller.
    #[inline(always)]
    pub fn members(&mut self, mut member: impl FnMut(&mut Self, &str) -> Option<()>) -> Option<()> {
        let mut unusual = Cow::Borrowed("");
        self.sequence("{", "}", |cursor| {
            let key = match cursor.short_string_until("\":") {
                Some(key) => key,
                None => {
                    unusual = cursor.any_string()?;
                    cursor.take(":")?;
                    &unusual
                }
            };
            member(cursor, key)
        })
    }

    #[inline(always)]
    pub fn list(&mut self, item: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        self.sequence("[", "]", item)
    }

    #[inline(always)]
    fn sequence(
        &mut self,
        open: &str,
        close: &str,
        mut entry: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<()> {
        self.take(open)?;
        self.take(close).or_else(|| {
            loop {
                entry(self)?;
                if self.take(",").is_none() {
                    break self.take(close);
                }
            }
        })
    }

    /// Any value, as it is written. It may nest without limit.
    pub fn value(&mut self) -> Option<&'a str> {
        self.peek()?;
        let start = self.rest;
        // For each level that is open, whether it is an object.
        let mut open = SmallVec::<[bool; 16]>::new();
        let close =
            |cursor: &mut Self, is_object| if is_object { cursor.take("}") } else { cursor.take("]") };
        loop {
            if open.last() == Some(&true) && self.short_string_until("\":").is_none() {
                self.skip_any_string().and_then(|()| self.take(":"))?;
            }
            match self.peek()? {
                b'"' => self.short_string().map(drop).or_else(|| self.skip_any_string())?,
                bracket @ (b'{' | b'[') => {
                    self.advance(1)?;
                    if close(self, bracket == b'{').is_none() {
                        open.push(bracket == b'{');
                        continue;
                    }
                }
                b'n' => self.word("null")?,
                b't' | b'f' => _ = self.bool()?,
                _ => _ = self.number()?,
            }
            while !open.is_empty() && self.take(",").is_none() {
                close(self, open.pop()?)?;
            }
            if open.is_empty() {
                return self.since(start);
            }
        }
    }

    #[inline(never)]
    fn skip_any_string(&mut self) -> Option<()> {
        let (quoted, has_escapes) = self.quoted()?;
        (!has_escapes || serde_json::from_str::<IgnoredAny>(quoted).is_ok()).then_some(())
    }

    /// Like [`Self::value`] and far quicker, for text that is read again: of an object it checks only that
    /// its strings and braces close.
    pub fn unchecked_value(&mut self) -> Option<&'a str> {
        if self.peek()? == b'{' {
            self.advance(scan::object_length(self.rest.as_bytes())?)
        } else {
            self.value()
        }
    }
}
