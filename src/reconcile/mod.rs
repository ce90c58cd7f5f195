//!
pub async fn run(_: std::sync::Arc<crate::cluster::Replica>) { std::future::pending().await }
