//! The fields of a Shoot.

mod api_server;
mod kubelet;
mod kubernetes;
mod spec;
mod status;
mod worker;

pub use self::{api_server::*, kubelet::*, kubernetes::*, spec::*, status::*, worker::*};
