//! Reading JSON.

mod cursor;
mod pick;
mod scan;
#[cfg(test)]
mod tests;
mod tree;

pub use self::{
    cursor::Cursor,
    pick::{FieldPaths, narrowed, pick},
    tree::decode,
};
