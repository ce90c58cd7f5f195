//! Why a call to the API server failed.

use crate::base::message_error;

message_error! {
    /// There is no usable kubeconfig or service account.
    ConnectError
}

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
    /// As the API server would answer, for what Trellis finds out by itself.
    pub fn status(code: u16, reason: &str, message: String) -> Self {
        Self::Status { code, reason: reason.into(), message }
    }

    /// For an error that may quote something secret.
    pub fn without_text(self) -> Self {
        let Self::Status { code, reason, .. } = self else { return self };
        Self::Status { message: format!("the API server answered {code} {reason}"), code, reason }
    }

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

    /// The object itself is wrong, wherever it would go. A refusal by a policy or a webhook is no such error.
    pub fn is_malformed(&self) -> bool {
        let is_by_admission =
            ["denied request", "denied the request"].iter().any(|words| self.to_string().contains(words));
        self.unknown_field().is_some() || (matches!(self.code(), Some(400 | 422)) && !is_by_admission)
    }

    pub fn is_absent(&self) -> bool {
        self.code() == Some(404)
    }

    /// The first field that the API server refused because the kind does not have it.
    pub fn unknown_field(&self) -> Option<&str> {
        let Self::Status { code: 400 | 422 | 500, message, .. } = self else { return None };
        let of_create = || Some(message.split_once("unknown field \"")?.1.split_once('"')?.0);
        let of_apply = || Some(message.split_once(": field not declared in schema")?.0.rsplit_once(" .")?.1);
        of_create().or_else(of_apply)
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

/// A webhook or policy that refuses a Secret may quote its values, so only the code and the name of an
/// unknown field are passed on.
pub(super) fn withhold(error: ApiError) -> ApiError {
    let field = error.unknown_field().map(|field| format!("unknown field \"{field}\""));
    let ApiError::Status { code, reason, .. } = error else { return error };
    let message = field.unwrap_or_else(|| {
        format!("the API server answered {code} {reason} (its text is withheld, as it may quote the Secret)")
    });
    ApiError::Status { code, reason, message }
}
