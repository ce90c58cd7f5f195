//! Where a value sits in an object. A path is a few numbers; it becomes text only when needed.

use std::fmt::Write;

use super::shape::{MAX_ENTRIES, Shape};

const _: () = assert!(MAX_ENTRIES <= u16::MAX as usize);

/// Positions of fields and list entries, from the root. No declared type is deeper.
#[derive(Clone, Copy, Default)]
pub struct Path {
    positions: [u16; 11],
    depth: u16,
}

pub enum Step {
    Field(&'static str),
    Index(u16),
}

impl Path {
    #[inline]
    pub fn then(mut self, position: usize) -> Self {
        if let Some(next) = self.positions.get_mut(usize::from(self.depth)) {
            *next = position as u16;
            self.depth += 1;
        }
        self
    }

    pub fn depth(&self) -> usize {
        self.depth.into()
    }

    pub fn steps(self, mut shape: &'static Shape) -> impl Iterator<Item = Step> {
        self.positions.into_iter().take(self.depth()).map_while(move |position| {
            if let Shape::List(item) = shape {
                shape = item;
                return Some(Step::Index(position));
            }
            let field = shape.fields().get(usize::from(position))?;
            shape = field.shape;
            Some(Step::Field(field.name))
        })
    }

    /// As in `spec.provider.workers[0].name`.
    pub fn dotted(self, prefix: &str, root: &'static Shape) -> String {
        let mut text = prefix.to_owned();
        for step in self.steps(root) {
            let _ = match step {
                Step::Field(name) if text.is_empty() => write!(text, "{name}"),
                Step::Field(name) => write!(text, ".{name}"),
                Step::Index(index) => write!(text, "[{index}]"),
            };
        }
        text
    }

    pub fn pointer(self, root: &'static Shape) -> json_patch::jsonptr::PointerBuf {
        let mut pointer = json_patch::jsonptr::PointerBuf::new();
        for step in self.steps(root) {
            match step {
                Step::Field(name) => pointer.push_back(name),
                Step::Index(index) => pointer.push_back(usize::from(index)),
            }
        }
        pointer
    }
}
