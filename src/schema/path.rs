//! Where a value sits in an object. A path is one number; it becomes text only when needed.

use std::fmt::Write;

use super::shape::{MAX_ENTRIES, Shape, Shaped};

/// A leading one, and then the position of each field or list entry, in as few bits as its shape allows.
/// Every access to a field makes a path, so it must fit a register.
#[derive(Clone, Copy)]
pub struct Path(u64);

pub enum Step {
    Field(&'static str),
    Index(usize),
}

/// The bits of a position inside this shape.
const fn width(shape: &Shape) -> u32 {
    let positions = if let Shape::List(_) = shape { MAX_ENTRIES } else { shape.fields().len() };
    usize::BITS - positions.leading_zeros()
}

const fn longest(shape: &Shape) -> u32 {
    let (mut fields, mut below) =
        (shape.fields(), if let Shape::List(item) = shape { longest(item) } else { 0 });
    while let [field, rest @ ..] = fields {
        let own = longest(field.shape);
        (fields, below) = (rest, if own > below { own } else { below });
    }
    width(shape) + below
}

impl Path {
    pub fn root<T: Shaped>() -> Self {
        const { assert!(longest(T::SHAPE) < u64::BITS, "too deep: declare a part of this type as `Lazy`") };
        Self(1)
    }

    /// `T` is what the path leads to so far.
    #[inline(always)]
    pub fn then<T: Shaped>(self, position: usize) -> Self {
        Self(self.0 << const { width(T::SHAPE) } | position as u64)
    }

    pub fn steps(self, mut shape: &'static Shape) -> impl Iterator<Item = Step> {
        let mut left = self.0.checked_ilog2().unwrap_or(0);
        std::iter::from_fn(move || {
            left = left.checked_sub(width(shape))?;
            let position = (self.0 >> left & !(u64::MAX << width(shape))) as usize;
            if let Shape::List(item) = shape {
                shape = item;
                return Some(Step::Index(position));
            }
            let field = shape.fields().get(position)?;
            shape = field.shape;
            Some(Step::Field(field.name))
        })
    }

    /// As in `spec.provider.workers[0].name`.
    pub fn dotted(self, prefix: &str, root: &'static Shape) -> String {
        let mut text = prefix.to_owned();
        for step in self.steps(root) {
            match step {
                Step::Field(name) => text.extend([if text.is_empty() { "" } else { "." }, name]),
                Step::Index(index) => _ = write!(text, "[{index}]"),
            }
        }
        text
    }

    pub fn pointer(self, root: &'static Shape) -> json_patch::jsonptr::PointerBuf {
        let mut pointer = json_patch::jsonptr::PointerBuf::new();
        for step in self.steps(root) {
            match step {
                Step::Field(name) => pointer.push_back(name),
                Step::Index(index) => pointer.push_back(index),
            }
        }
        pointer
    }
}
