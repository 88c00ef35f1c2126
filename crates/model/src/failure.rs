use serde::{Deserialize, Serialize};

use crate::OverBudget;

/// Why there is no answer, in words for the user.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, thiserror::Error)]
pub enum Failure {
    /// The call or its SQL is wrong, and would be on any host.
    #[error("{0}")]
    Mistake(String),
    /// The call is fine, and the host or the fleet could not carry it out.
    #[error("{0}")]
    Trouble(String),
}

impl Failure {
    pub fn mistake(reason: impl ToString) -> Self {
        Self::Mistake(reason.to_string())
    }

    pub fn trouble(reason: impl ToString) -> Self {
        Self::Trouble(reason.to_string())
    }

    /// Says where it happened, in front of the reason.
    pub fn within(self, place: &str) -> Self {
        match self {
            Self::Mistake(reason) => Self::Mistake(format!("{place}: {reason}")),
            Self::Trouble(reason) => Self::Trouble(format!("{place}: {reason}")),
        }
    }
}

impl From<OverBudget> for Failure {
    fn from(error: OverBudget) -> Self {
        Self::trouble(error)
    }
}
