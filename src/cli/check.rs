#[derive(clap::Args)]
pub struct Options {}

pub fn run(_options: Options) -> super::Outcome {
    Err("not built yet".into())
}
