//! From a field's path to its place in the text.

use std::ops::Range;

use super::Document;

/// Where a value stands, in bytes. That of a map or a list is empty, at its start.
#[derive(Clone, Default)]
pub struct Mark {
    /// The key of a map's entry.
    pub name: Option<(String, Range<usize>)>,
    pub value: Range<usize>,
    pub children: Vec<Mark>,
}

impl Mark {
    /// The child that `path` begins with, and the rest of the path.
    fn step<'p>(&self, path: &'p str) -> Option<(&Self, &'p str)> {
        if let Some((inside, rest)) = path.strip_prefix('[').and_then(|path| path.split_once(']')) {
            let child = match self.children.first()?.name {
                None => self.children.get(inside.parse::<usize>().ok()?),
                Some(_) => self
                    .children
                    .iter()
                    .rfind(|child| child.name.as_ref().is_some_and(|(key, _)| key == inside)),
            };
            return child.map(|child| (child, rest));
        }
        // A key may hold dots, so the longest that fits is taken; of equal ones, the last.
        let path = path.strip_prefix('.').unwrap_or(path);
        let fitting = self.children.iter().filter_map(|child| {
            let rest = path.strip_prefix(child.name.as_ref()?.0.as_str())?;
            (rest.is_empty() || rest.starts_with(['.', '['])).then_some((child, rest))
        });
        fitting.rev().min_by_key(|(_, rest)| rest.len())
    }

    /// The deepest mark on the path, and whether it is the path's end.
    fn follow(&self, path: &str) -> (&Self, bool) {
        match self.step(path).filter(|_| !path.is_empty()) {
            Some((child, rest)) => child.follow(rest),
            None => (self, path.is_empty()),
        }
    }

    fn head(&self) -> Range<usize> {
        let own_or_first = self.name.as_ref().or_else(|| self.children.first()?.name.as_ref());
        own_or_first.map_or(&self.value, |(_, span)| span).clone()
    }
}

impl Document {
    /// The bytes of a scalar, or else the key of the field or of the nearest parent that is there.
    pub fn locate(&self, path: &str) -> Range<usize> {
        match self.marks.follow(path) {
            (mark, true) if !mark.value.is_empty() => mark.value.clone(),
            (mark, _) => mark.head(),
        }
    }

    /// How many steps of the path are there.
    pub fn reach(&self, path: &str) -> usize {
        std::iter::successors(self.marks.step(path), |(mark, rest)| {
            mark.step(rest).filter(|_| !rest.is_empty())
        })
        .count()
    }

    pub fn locate_key(&self, path: &str) -> Range<usize> {
        self.marks.follow(path).0.head()
    }
}

/// Both count from 1, and the column counts characters.
pub fn line_column(text: &str, offset: usize) -> (usize, usize) {
    Lines::new(text).line_column(offset)
}

/// Finds lines without counting from the top each time.
pub struct Lines<'a> {
    text: &'a str,
    starts: Vec<usize>,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, starts: [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect() }
    }

    pub fn line_column(&self, offset: usize) -> (usize, usize) {
        let (line, start, _) = self.around(offset);
        (line, self.text.get(start..offset).map_or(0, |before| before.chars().count()) + 1)
    }

    /// The number, start and text of the line that holds `offset`.
    pub fn around(&self, offset: usize) -> (usize, usize, &'a str) {
        let line = self.starts.partition_point(|&start| start <= offset);
        let start = self.starts.get(line - 1).copied().unwrap_or(0);
        let end = self.starts.get(line).copied().unwrap_or(self.text.len());
        (line, start, self.text.get(start..end).unwrap_or("").trim_end_matches(['\r', '\n']))
    }
}
