//! From YAML events to JSON values, with the place of each.

use std::{borrow::Cow, collections::HashMap, ops::Range};

use base64::{Engine, prelude::BASE64_STANDARD};
use granit_parser::{Event, Parser, ScalarStyle, ScanError, StrInput, StructureStyle, Tag};
use serde_json::{Map, Value};

use super::{Document, Error, MAX_ALIAS_BYTES, kubectl, locate::Mark, scalar};
use crate::base::FormatError;

const MAX_DEPTH: usize = 100;
/// Each costs another reading of the text.
const MAX_MENDS: usize = 200;
const NODE_BYTES: usize = 32;

pub fn parse(original: &str, alias_bytes: usize) -> Result<Vec<Document>, Error> {
    let (mut text, mut mends) = (Cow::Borrowed(original), 0);
    loop {
        let parser =
            Parser::new_from_str_with_options(&text, granit_parser::options! { emit_comments: false });
        let mut reader = Reader {
            text: original,
            parser,
            anchors: HashMap::new(),
            alias_bytes,
            brackets: Vec::new(),
            read_up_to: 0,
            duplicates: Vec::new(),
            doubts: Vec::new(),
        };
        let error = match reader.documents() {
            Ok(documents) => return Ok(documents),
            Err(error) => error,
        };
        mends += 1;
        let mended = kubectl::mended(&text, &error, reader.is_in_brackets()).filter(|_| mends <= MAX_MENDS);
        drop(reader);
        text = Cow::Owned(mended.ok_or(error)?);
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
    /// What aliases may still expand to.
    alias_bytes: usize,
    /// For each open list or map, whether it is written in brackets.
    brackets: Vec<bool>,
    /// The end of the last scalar.
    read_up_to: usize,
    doubts: Vec<(&'static str, Range<usize>)>,
    duplicates: Vec<(String, Range<usize>)>,
}

impl<'a> Reader<'a> {
    fn documents(&mut self) -> Result<Vec<Document>, Error> {
        let mut documents = Vec::new();
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => return Ok(documents),
                (Event::DocumentStart(..), _) => self.anchors.clear(),
                (event, span) if event.is_node() => {
                    let Node { value, marks, .. } = self.node(event, span, 0)?;
                    let (duplicates, doubts) =
                        (std::mem::take(&mut self.duplicates), std::mem::take(&mut self.doubts));
                    documents.extend((!value.is_null()).then_some(Document {
                        value,
                        duplicates,
                        doubts,
                        marks,
                    }));
                }
                _ => {}
            }
        }
    }

    fn is_in_brackets(&self) -> bool {
        self.brackets.last() == Some(&true)
    }

    fn note(&mut self, event: &Event, span: &Range<usize>) {
        match event {
            Event::SequenceStart(style, ..) | Event::MappingStart(style, ..) => {
                self.brackets.push(*style == StructureStyle::Flow)
            }
            Event::SequenceEnd | Event::MappingEnd => drop(self.brackets.pop()),
            Event::Scalar(value, style, ..) => {
                let gap =
                    self.text.get(self.read_up_to..span.start).filter(|gap| gap.contains(['\t', '&', '%']));
                self.doubts.extend(
                    gap.and_then(|gap| kubectl::doubt_between(gap, self.read_up_to, self.is_in_brackets())),
                );
                self.read_up_to = self.read_up_to.max(span.end);
                if *style == ScalarStyle::Plain && self.is_in_brackets() {
                    self.doubts
                        .extend(kubectl::doubt_in_brackets(value).map(|sentence| (sentence, span.clone())));
                }
            }
            _ => {}
        }
    }

    fn next(&mut self) -> Result<(Event<'a>, Range<usize>), Error> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => {
                let span = span.byte_range().unwrap_or_default();
                self.note(&event, &span);
                Ok((event, span))
            }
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
        self.alias_bytes = self.alias_bytes.saturating_sub(weight);
        if self.alias_bytes == 0 {
            let limit = MAX_ALIAS_BYTES >> 20;
            return Err(self.error(
                span,
                format!("anchors and aliases expand to more than the limit of {limit} MiB for one file"),
            ));
        }
        Ok(())
    }

    fn node(&mut self, event: Event<'a>, span: Range<usize>, depth: usize) -> Result<Node, Error> {
        self.check_depth(depth, &span)?;
        let anchor = event.anchor_id();
        let node = match event {
            Event::Alias(id) => return self.alias(id, span, depth),
            Event::Scalar(text, style, _, tag) => {
                let is_dash = text == kubectl::DASH && self.text.get(span.clone()) == Some("-");
                let value = scalar(if is_dash { "-" } else { &text }, style, tag.as_deref())
                    .map_err(|message| self.error(&span, message))?;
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
