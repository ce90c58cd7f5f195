//! The limit on the work of one definition, rule or default for one parent.

use super::ExpressionError;

/// One step is an operation, a value that is visited or given, or `BYTES_PER_STEP` of text.
const STEPS: usize = 1_000_000;
const BYTES_PER_STEP: usize = 4;
const EXHAUSTED: &str = "the work exceeds the limit of";

pub struct Budget(usize);

impl Default for Budget {
    fn default() -> Self {
        Self(STEPS)
    }
}

impl Budget {
    /// Once it has failed it always fails, so `||` cannot hide it.
    pub fn spend(&mut self, steps: usize) -> Result<(), ExpressionError> {
        self.0 = self.0.saturating_sub(steps);
        if self.0 == 0 { Err(format!("{EXHAUSTED} {STEPS} steps").into()) } else { Ok(()) }
    }

    pub fn is_exhausted_by(error: &ExpressionError) -> bool {
        error.0.starts_with(EXHAUSTED)
    }

    pub fn spend_bytes(&mut self, bytes: usize) -> Result<(), ExpressionError> {
        self.spend(1 + bytes / BYTES_PER_STEP)
    }
}
