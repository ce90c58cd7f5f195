//! Each planner, by tables: what exists, and exactly the steps that follow.

mod admission;
mod release;
mod repair;
mod sweep;
