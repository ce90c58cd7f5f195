//! Where a value sits in an object. A path is a few numbers; it becomes text only when needed.

use std::fmt::Write;

use super::shape::{MAX_ENTRIES, Shape};

const _: () = assert!(MAX_ENTRIES < u16::MAX as usize);

/// No declared type is deeper.
const MAX_DEPTH: usize = 12;

/// Positions of fields and list entries, sixteen bits each, the last in the lowest. Each is stored
/// plus one, so zero ends the path. Whole words stay in registers, where an indexed array would not,
/// and every access to a field makes a path.
#[derive(Clone, Copy, Default)]
pub struct Path([u64; MAX_DEPTH / 4]);

pub enum Step {
    Field(&'static str),
    Index(u16),
}

impl Path {
    #[inline]
    pub fn then(self, position: usize) -> Self {
        let [low, middle, high] = self.0;
        Self([
            low << 16 | u64::from((position as u16).saturating_add(1)),
            middle << 16 | low >> 48,
            high << 16 | middle >> 48,
        ])
    }

    /// From the root.
    fn positions(self) -> impl Iterator<Item = u16> {
        let stored =
            self.0.into_iter().rev().flat_map(|word| [48, 32, 16, 0].map(|shift| (word >> shift) as u16));
        stored.filter_map(|stored| stored.checked_sub(1))
    }

    pub fn depth(&self) -> usize {
        self.positions().count()
    }

    pub fn steps(self, mut shape: &'static Shape) -> impl Iterator<Item = Step> {
        self.positions().map_while(move |position| {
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
