//! What `/readyz` and `/healthz` ask.

use std::sync::Arc;

use parking_lot::Mutex;

type Check = Box<dyn Fn() -> Option<String> + Send + Sync>;

/// Named checks, each answering with its problem, if it has one.
#[derive(Clone, Default)]
pub struct Checks(Arc<Mutex<Vec<(&'static str, Check)>>>);

impl Checks {
    pub fn add(&self, name: &'static str, check: impl Fn() -> Option<String> + Send + Sync + 'static) {
        self.0.lock().push((name, Box::new(check)));
    }

    /// One line for each check that fails.
    pub fn problems(&self) -> Vec<String> {
        let checks = self.0.lock();
        checks.iter().filter_map(|(name, check)| Some(format!("{name}: {}", check()?))).collect()
    }
}

#[derive(Clone, Default)]
pub struct Health {
    /// The API server's next call will succeed.
    pub ready: Checks,
    /// Nothing needs an operator. A restart would not help, so no probe should use these.
    pub healthy: Checks,
}
