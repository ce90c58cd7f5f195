//! Reading JSON.

mod cursor;
mod scan;
#[cfg(test)]
mod tests;
mod tree;

pub use self::{cursor::Cursor, tree::decode};
