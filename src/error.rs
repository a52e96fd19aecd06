//! What can go wrong outside a call. A call that goes wrong is a denial, never an error.

use std::fmt;

use crate::screen::{one_line, redact};
use crate::timestamp::Timestamp;

/// Any failure to set up a guard, start a session or read stored data.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The policy is wrong, or lacks something that the host asked for.
    #[error(transparent)]
    Policy(#[from] PolicyError),
    /// A token was refused.
    #[error(transparent)]
    Token(#[from] TokenError),
    /// A key, snapshot, request, approval, proof or revocation list could not be read.
    #[error("cannot read the {what}: {cause}")]
    #[non_exhaustive]
    Unreadable {
        /// What was being read.
        what: &'static str,
        /// What is wrong with it.
        cause: String,
    },
    /// A revocation list is well formed, but forged, expired or older than the one in force.
    #[error("the revocation list is refused: {0}")]
    RevocationList(String),
    /// The host asked for something that this guard or session cannot do.
    #[error("{0}")]
    Usage(String),
    /// A child's answer is not a value of the closed type that its parent expects.
    #[error("the answer is not {0}")]
    NotClosed(String),
    /// The operating system gave no entropy.
    #[error("the operating system gave no entropy")]
    Entropy,
}

impl Error {
    pub(crate) fn unreadable(what: &'static str, cause: impl fmt::Display) -> Self {
        Self::Unreadable { what, cause: format!("{:.300}", one_line(&redact(&cause.to_string()))) }
    }
}

/// Why a token was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TokenError {
    /// It is not a Biscuit.
    #[error("this is not a token: {0}")]
    Malformed(&'static str),
    /// It passes one of the stated limits.
    #[error("the token has more than {limit} {what}")]
    #[non_exhaustive]
    TooLarge {
        /// What was counted.
        what: &'static str,
        /// The most that a token may have.
        limit: usize,
    },
    /// No trusted root signed it, or it was changed after signing.
    #[error("the token's signature is not valid under any trusted root")]
    BadSignature,
    /// It holds something that capguard does not decode, and so could not enforce.
    #[error("block {block} of the token holds {what}")]
    #[non_exhaustive]
    Unsupported {
        /// The block, from 0.
        block: usize,
        /// What it holds.
        what: &'static str,
    },
    /// Its first block is not a capguard grant.
    #[error("the token's first block holds no capguard grant")]
    NoGrant,
    /// It is in a format that this release does not know.
    #[error("the token is in format {0}; this release reads format 1")]
    Version(i64),
    /// Its time has passed.
    #[error("the token expired at {0}, by the latest time that the guard has been given")]
    Expired(Timestamp),
    /// Its time has not come.
    #[error("the token is not valid before {0}")]
    NotYetValid(Timestamp),
    /// It is meant for another service.
    #[error("the token is meant for the audience {0:?}")]
    Audience(String),
    /// Its paths follow another platform's rules.
    #[error("the token is meant for the platform {0:?}")]
    Platform(String),
    /// It was narrowed more often than one of its blocks allows.
    #[error("block {0} of the token allows no further delegation")]
    TooDeep(usize),
    /// It is sealed, so nothing can be added to it.
    #[error("the token is sealed")]
    Sealed,
    /// One of its blocks is revoked.
    #[error("the token is revoked")]
    Revoked,
    /// A change of holder is not signed by the holder before it.
    #[error("only the token's present holder can hand it over")]
    NotHolder,
    /// Its budget is counted elsewhere.
    #[error("the token's budget is kept in the ledger {0:?}, which this guard does not share")]
    Ledger(String),
    /// It continues a session of which the guard has no record.
    #[error("the guard no longer has the state of the session that this token continues")]
    StateLost,
}

/// A mistake in a policy, with its place in the file where there is one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct PolicyError {
    message: String,
    suggestion: Option<String>,
    position: Option<Position>,
}

impl PolicyError {
    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// What to write instead.
    pub fn suggestion(&self) -> Option<&str> {
        self.suggestion.as_deref()
    }

    /// The line, from 1.
    pub fn line(&self) -> Option<usize> {
        self.position.map(|at| at.line)
    }

    /// The column, in characters from 1.
    pub fn column(&self) -> Option<usize> {
        self.position.map(|at| at.column)
    }

    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), suggestion: None, position: None }
    }

    /// An unknown name, with the nearest known one or else the choices.
    pub(crate) fn unknown<'k>(
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = &'k str>,
    ) -> Self {
        let mut known: Vec<_> = known.into_iter().collect();
        known.sort_unstable();
        known.dedup();
        let suggestion = match nearest(name, known.iter().copied()) {
            Some(near) => format!("did you mean `{near}`?"),
            None if known.is_empty() => format!("no {what} is defined"),
            None => {
                known.truncate(24);
                format!("expected one of `{}`", known.join("`, `"))
            }
        };
        Self::new(format!("unknown {what} `{name}`")).suggest(suggestion)
    }

    pub(crate) fn suggest(mut self, suggestion: impl Into<String>) -> Self {
        self.suggestion = Some(suggestion.into());
        self
    }

    /// The first position given is the most exact, so it stays.
    pub(crate) fn at(mut self, position: Option<Position>) -> Self {
        self.position = self.position.or(position);
        self
    }
}

impl fmt::Display for PolicyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Position { line, column }) = self.position {
            write!(f, "line {line}, column {column}: ")?;
        }
        f.write_str(&one_line(&redact(&self.message)))?;
        self.suggestion.iter().try_for_each(|text| write!(f, "; {}", one_line(text)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    pub(crate) line: usize,
    pub(crate) column: usize,
}

/// The known name that `name` most likely misspells.
pub(crate) fn nearest<'k>(name: &str, known: impl Iterator<Item = &'k str>) -> Option<&'k str> {
    let name = name.to_lowercase();
    known
        .filter(|known| known.len().abs_diff(name.len()) <= 3)
        .map(|known| (strsim::osa_distance(&name, &known.to_lowercase()), known))
        .filter(|(distance, _)| *distance <= (name.len() / 3).clamp(1, 3))
        .min()
        .map(|(_, known)| known)
}
