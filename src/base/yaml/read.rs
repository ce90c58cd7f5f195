//! From YAML events to JSON values, with the place of each.

use std::{collections::HashMap, ops::Range};

use base64::{Engine, prelude::BASE64_STANDARD};
use granit_parser::{Event, Parser, ScalarStyle, ScanError, StrInput, Tag};
use serde_json::{Map, Value};

use super::{Document, Error, locate::Mark, scalar};
use crate::base::FormatError;

const MAX_DEPTH: usize = 100;
/// What the aliases of one document may expand to. A value weighs its text and `NODE_BYTES`.
const MAX_ALIAS_BYTES: usize = 16 << 20;
const NODE_BYTES: usize = 32;

pub fn parse(text: &str) -> Result<Vec<Document>, Error> {
    let options = granit_parser::options! { emit_comments: false };
    let parser = Parser::new_from_str_with_options(text, options);
    let mut reader = Reader { text, parser, anchors: HashMap::new(), aliased: 0, duplicates: Vec::new() };
    let mut documents = Vec::new();
    loop {
        match reader.next()? {
            (Event::StreamEnd, _) => return Ok(documents),
            (Event::DocumentStart(..), _) => (reader.anchors, reader.aliased) = (HashMap::new(), 0),
            (event, span) if event.is_node() => {
                let Node { value, marks, .. } = reader.node(event, span, 0)?;
                let duplicates = std::mem::take(&mut reader.duplicates);
                documents.extend((!value.is_null()).then_some(Document { value, duplicates, marks }));
            }
            _ => {}
        }
    }
}

#[derive(Clone)]
struct Node {
    value: Value,
    marks: Mark,
    weight: usize,
    height: usize,
}

impl Node {
    fn new(value: Value, span: Range<usize>) -> Self {
        let weight = NODE_BYTES + value.as_str().map_or(0, str::len);
        Self { value, marks: Mark { value: span, ..Mark::default() }, weight, height: 0 }
    }

    fn account_for(&mut self, child: &Self) {
        self.weight += child.weight;
        self.height = self.height.max(child.height + 1);
    }
}

struct Reader<'a> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    aliased: usize,
    duplicates: Vec<(String, Range<usize>)>,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Range<usize>), Error> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, span.byte_range().unwrap_or_default())),
            Some(Err(error)) => Err(self.syntax_error(&error)),
            None => Err(Error::at(self.text, self.text.len(), "the text ends too early")),
        }
    }

    fn syntax_error(&self, error: &ScanError) -> Error {
        let (line, column) = (error.marker().line(), error.marker().col() + 1);
        // The parser often stumbles only on the line after.
        let mut near = self.text.lines().skip(line.saturating_sub(2)).take(2);
        let hint = if near.any(|text| text.contains('\u{a0}')) {
            " (replace the no-break space here or just above)"
        } else {
            ""
        };
        Error { line, column, message: format!("{}{hint}", error.info()) }
    }

    fn error(&self, span: &Range<usize>, message: impl Into<String>) -> Error {
        Error::at(self.text, span.start, message)
    }

    fn check_depth(&self, depth: usize, span: &Range<usize>) -> Result<(), Error> {
        if depth > MAX_DEPTH {
            return Err(
                self.error(span, format!("the nesting is deeper than the limit of {MAX_DEPTH} levels"))
            );
        }
        Ok(())
    }

    /// Called before each copy, so that the limit bounds the work too.
    fn charge(&mut self, weight: usize, span: &Range<usize>) -> Result<(), Error> {
        self.aliased += weight;
        if self.aliased > MAX_ALIAS_BYTES {
            let limit = MAX_ALIAS_BYTES >> 20;
            return Err(
                self.error(span, format!("anchors and aliases expand to more than the limit of {limit} MiB"))
            );
        }
        Ok(())
    }

    fn node(&mut self, event: Event<'a>, span: Range<usize>, depth: usize) -> Result<Node, Error> {
        self.check_depth(depth, &span)?;
        let anchor = event.anchor_id();
        let node = match event {
            Event::Alias(id) => return self.alias(id, span, depth),
            Event::Scalar(text, style, _, tag) => {
                let value =
                    scalar(&text, style, tag.as_deref()).map_err(|message| self.error(&span, message))?;
                Node::new(value, span.clone())
            }
            Event::SequenceStart(..) => self.sequence(span.start, depth)?,
            Event::MappingStart(..) => self.mapping(span.start, depth)?,
            _ => return Err(self.error(&span, "a value is missing here")),
        };
        if let Some(id) = anchor {
            self.charge(node.weight, &span)?;
            self.anchors.insert(id, node.clone());
        }
        Ok(node)
    }

    fn alias(&mut self, id: usize, span: Range<usize>, depth: usize) -> Result<Node, Error> {
        let (weight, height) = self.anchors.get(&id).map_or((0, 0), |node| (node.weight, node.height));
        self.check_depth(depth + height, &span)?;
        self.charge(weight, &span)?;
        self.anchors
            .get(&id)
            .cloned()
            .ok_or_else(|| self.error(&span, "an alias cannot stand inside its own anchor"))
    }

    fn sequence(&mut self, start: usize, depth: usize) -> Result<Node, Error> {
        let (mut list, mut items) = (Node::new(Value::Null, start..start), Vec::new());
        loop {
            let item = match self.next()? {
                (Event::SequenceEnd, _) => return Ok(Node { value: items.into(), ..list }),
                (event, span) => self.node(event, span, depth + 1)?,
            };
            list.account_for(&item);
            items.push(item.value);
            list.marks.children.push(item.marks);
        }
    }

    fn mapping(&mut self, start: usize, depth: usize) -> Result<Node, Error> {
        let (mut map, mut fields, mut has_merged) = (Node::new(Value::Null, start..start), Map::new(), false);
        loop {
            let (event, key_span) = match self.next()? {
                (Event::MappingEnd, _) => return Ok(Node { value: fields.into(), ..map }),
                other => other,
            };
            let is_merge = event.scalar() == Some(("<<", ScalarStyle::Plain));
            let key = self.key(event, key_span.clone(), depth)?;
            let (event, span) = self.next()?;
            let entry = self.node(event, span, depth + 1)?;
            map.account_for(&entry);
            map.weight += key.len();
            if is_merge {
                has_merged = true;
                merge(&mut fields, &mut map.marks, entry)
                    .ok_or_else(|| self.error(&key_span, "<< takes a map or a list of maps"))?;
                continue;
            }
            if fields.insert(key.clone(), entry.value).is_some() && !has_merged {
                self.duplicates.push((key.clone(), key_span.clone()));
            }
            map.marks.children.push(Mark { name: Some((key, key_span)), ..entry.marks });
        }
    }

    fn key(&mut self, event: Event<'a>, span: Range<usize>, depth: usize) -> Result<String, Error> {
        match self.node(event, span.clone(), depth + 1)?.value {
            Value::String(key) => Ok(key),
            key @ (Value::Bool(_) | Value::Number(_)) => Ok(key.to_string()),
            _ => Err(self.error(&span, "a key must be text; if this is a template, render it first")),
        }
    }
}

/// A merge overrides the keys before it. Within a list of maps, the earlier one wins.
fn merge(fields: &mut Map<String, Value>, marks: &mut Mark, source: Node) -> Option<()> {
    let sources = match source.value {
        Value::Array(maps) => maps.into_iter().zip(source.marks.children).collect(),
        single => vec![(single, source.marks)],
    };
    for (value, places) in sources.into_iter().rev() {
        let Value::Object(entries) = value else { return None };
        fields.extend(entries);
        marks.children.extend(places.children);
    }
    Some(())
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, FormatError> {
    let Some(tag) = tag else {
        return if style == ScalarStyle::Plain { scalar::resolve(text) } else { Ok(text.into()) };
    };
    let fits: fn(&Value) -> bool = match tag.suffix_in_namespace("tag:yaml.org,2002:").as_deref() {
        Some("int") => |value| value.is_i64() || value.is_u64(),
        Some("float") => Value::is_number,
        Some("bool") => Value::is_boolean,
        Some("null") => Value::is_null,
        Some("binary") => {
            let bytes = BASE64_STANDARD.decode(text.split_whitespace().collect::<String>());
            return bytes
                .map(|bytes| String::from_utf8_lossy(&bytes).into())
                .map_err(|_| "!!binary takes base64".into());
        }
        _ => return Ok(text.into()),
    };
    Some(scalar::resolve(text)?)
        .filter(fits)
        .ok_or_else(|| format!("the value does not fit its tag {}", tag.original()).into())
}
