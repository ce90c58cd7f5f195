use crate::companion::Lifecycle;

pub static LIFECYCLE: Lifecycle = Lifecycle {};
