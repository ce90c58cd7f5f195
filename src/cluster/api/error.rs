//! Why a call to the API server failed.

#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{message}")]
    Status { code: u16, reason: String, message: String },
    #[error("the API server did not answer in time")]
    Timeout,
    #[error("cannot reach the API server: {0}")]
    Transport(String),
}

impl ApiError {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Status { code, .. } => Some(*code),
            Self::Timeout | Self::Transport(_) => None,
        }
    }

    /// The name is taken, or a precondition no longer holds.
    pub fn is_conflict(&self) -> bool {
        self.code() == Some(409)
    }

    pub fn is_absent(&self) -> bool {
        self.code() == Some(404)
    }
}

/// An error with its causes, which libraries leave out of their own message.
pub fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

/// A webhook or policy that refuses a Secret may quote its values, so only the code is passed on.
pub(super) fn withhold(error: ApiError) -> ApiError {
    let ApiError::Status { code, reason, .. } = error else { return error };
    let message =
        format!("the API server answered {code} {reason} (its text is withheld, as it may quote the Secret)");
    ApiError::Status { code, reason, message }
}
