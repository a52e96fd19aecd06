//! Why a call asks or is denied, as data. Its words are made only when somebody reads them.

use std::fmt;

use super::obligation::Duty;
use crate::code::Code;
use crate::grant::rule::Rule;
use crate::grant::settings::Limit;
use crate::registry::Fault;
use crate::stored;
use crate::timestamp::Timestamp;

pub(super) type Refusal = Box<Objection>;

#[derive(Clone, Debug)]
pub(super) struct Objection {
    pub(super) cause: Cause,
    /// Its place among the call's effects.
    pub(super) effect: Option<usize>,
    /// Its place among the chain's links.
    pub(super) link: Option<usize>,
}

/// A `source` describes the earlier call that labelled the session.
#[derive(Clone, Debug)]
pub(super) enum Cause {
    Fault(Fault),
    Expired(Timestamp),
    Revoked,
    StaleRevocations,
    NoRule,
    AskRule(Rule),
    DenyRule(Rule),
    UnreadShell,
    Unchecked(Vec<Duty>),
    /// `left` is unknown when a shared store refused.
    Spent {
        limit: Limit,
        left: Option<u64>,
    },
    UncappedUnit,
    BadProof(&'static str),
    Replayed,
    BadApproval(&'static str),
    Refused,
    Unattended(Box<Cause>),
    LedgerUnavailable(&'static str),
    Unnamed {
        source: String,
    },
    UnnamedLink {
        link: String,
        source: String,
    },
    NoDestination {
        source: String,
    },
    PrivateData {
        untrusted: String,
        private: String,
    },
    UntrustedContent {
        source: String,
    },
    Zone {
        from: String,
        to: Option<String>,
        source: String,
    },
    /// `place` is among its block's monitors.
    Monitor {
        place: usize,
        seen: String,
    },
    Frozen(String),
    Secret(String),
    InvalidContent(String),
}

impl Objection {
    pub(super) fn new(cause: Cause) -> Self {
        Self { cause, effect: None, link: None }
    }

    pub(super) fn on(self, effect: impl Into<Option<usize>>) -> Self {
        Self { effect: effect.into(), ..self }
    }

    /// Which zone rule or monitor it is. Their words change with time, and they have no effect.
    pub(super) fn key(&self) -> Option<String> {
        match &self.cause {
            Cause::Zone { from, to, .. } => Some(stored::write(&(self.link, from, to))),
            Cause::Monitor { place, .. } => Some(stored::write(&(self.link, place))),
            _ => None,
        }
    }

    #[cold]
    pub(super) fn refuse<T>(self) -> Result<T, Refusal> {
        Err(Box::new(self))
    }
}

impl From<Fault> for Refusal {
    #[cold]
    fn from(fault: Fault) -> Self {
        Box::new(Objection::new(Cause::Fault(fault)))
    }
}

impl Cause {
    pub(super) fn by(self, link: usize) -> Objection {
        Objection { cause: self, effect: None, link: Some(link) }
    }

    pub(super) fn refuse<T>(self) -> Result<T, Refusal> {
        Objection::new(self).refuse()
    }

    pub(super) fn rule(&self) -> Option<&Rule> {
        match self {
            Self::AskRule(rule) | Self::DenyRule(rule) => Some(rule),
            Self::Unattended(cause) => cause.rule(),
            _ => None,
        }
    }

    pub(super) fn code(&self) -> Code {
        match self {
            Self::Fault(Fault::UnknownTool) => Code::UnknownTool,
            Self::Fault(Fault::NoEffects) => Code::UndeclaredTool,
            Self::Fault(Fault::Changed(_)) => Code::ToolChanged,
            Self::Fault(Fault::Json(_) | Fault::Malformed { .. }) => Code::MalformedCall,
            Self::Fault(Fault::TooLarge(_)) => Code::TooLarge,
            Self::Fault(Fault::Undeclared { .. }) => Code::UndeclaredArgument,
            Self::Expired(_) => Code::Expired,
            Self::Revoked => Code::Revoked,
            Self::StaleRevocations => Code::StaleRevocations,
            Self::NoRule => Code::NoRule,
            Self::AskRule(_) => Code::AskRule,
            Self::DenyRule(_) => Code::DenyRule,
            Self::UnreadShell => Code::UnreadShell,
            Self::Unchecked(_) => Code::Unchecked,
            Self::Spent { limit, .. } if limit.window > 0 => Code::RateLimited,
            Self::Spent { .. } | Self::UncappedUnit => Code::BudgetSpent,
            Self::BadProof(_) => Code::BadProof,
            Self::Replayed => Code::Replayed,
            Self::BadApproval(_) => Code::BadApproval,
            Self::Refused => Code::Refused,
            Self::Unattended(_) => Code::Unattended,
            Self::LedgerUnavailable(_) => Code::LedgerUnavailable,
            Self::Unnamed { .. } | Self::UnnamedLink { .. } | Self::NoDestination { .. } => {
                Code::UnnamedDestination
            }
            Self::PrivateData { .. } => Code::PrivateData,
            Self::UntrustedContent { .. } => Code::UntrustedContent,
            Self::Zone { .. } => Code::Zone,
            Self::Monitor { .. } => Code::Monitor,
            Self::Frozen(_) => Code::Frozen,
            Self::Secret(_) => Code::Secret,
            Self::InvalidContent(_) => Code::InvalidContent,
        }
    }
}

/// Worded to follow the effect, if there is one, and a colon.
impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNNAMED: &str = "neither the user, a vouched field nor a rule named";
        match self {
            Self::Fault(Fault::UnknownTool) => f.write_str("no such tool is registered"),
            Self::Fault(Fault::NoEffects) => f.write_str("nobody has declared what this tool does"),
            Self::Fault(Fault::Changed(digest)) => {
                write!(
                    f,
                    "the tool's definition has changed, and is held until its digest {digest} is accepted"
                )
            }
            Self::Fault(Fault::Json(problem)) => {
                write!(f, "the arguments cannot be read: {problem}")
            }
            Self::Fault(Fault::TooLarge(limit)) => {
                write!(f, "the call is too large to judge: {limit}")
            }
            Self::Fault(Fault::Undeclared { argument, .. }) => {
                write!(
                    f,
                    "the argument `{argument}` is not declared for this tool, or has another shape"
                )
            }
            Self::Fault(Fault::Malformed { argument, problem }) => {
                write!(f, "the argument `{argument}` {problem}")
            }
            Self::Expired(at) => write!(f, "the token expired at {at}"),
            Self::Revoked => f.write_str("the token is revoked"),
            Self::StaleRevocations => {
                f.write_str("the guard's revocation list is missing or has expired")
            }
            Self::NoRule => f.write_str("no rule allows it"),
            Self::AskRule(rule) => write!(f, "the rule ask.{} {rule} matches", rule.action),
            Self::DenyRule(rule) => write!(f, "the rule deny.{} {rule} matches", rule.action),
            Self::UnreadShell => {
                f.write_str("the guard does not understand this, so it went unchecked")
            }
            Self::Unchecked(duties) => {
                let names: Vec<_> = duties.iter().map(Duty::to_string).collect();
                write!(f, "the host does not enforce the obligation `{}`", names.join("` or `"))
            }
            Self::Spent { limit, left: None } => write!(f, "it would pass the limit of {limit}"),
            Self::Spent { limit, left: Some(left) } => {
                write!(f, "it would pass the limit of {limit}, with {} left", limit.quantity(*left))
            }
            Self::UncappedUnit => f.write_str("the budget is in another unit"),
            Self::BadProof(problem)
            | Self::BadApproval(problem)
            | Self::LedgerUnavailable(problem) => f.write_str(problem),
            Self::Replayed => f.write_str("the proof or the answer was used before"),
            Self::Refused => f.write_str("a person refused it"),
            Self::Unattended(cause) => write!(f, "{cause}, and nobody is there to ask"),
            Self::Unnamed { source } => {
                write!(f, "{source} brought in untrusted content, and {UNNAMED} this")
            }
            Self::UnnamedLink { link, source } => {
                write!(f, "{source} brought in untrusted content, and {UNNAMED} the link `{link}`")
            }
            Self::NoDestination { source } => {
                write!(
                    f,
                    "{source} brought in untrusted content, and this call does not say whom it reaches"
                )
            }
            Self::PrivateData { untrusted, private } => {
                write!(
                    f,
                    "{untrusted} brought in untrusted content and then {private} read private data, which this could carry out"
                )
            }
            Self::UntrustedContent { source } => {
                write!(f, "{source} brought in untrusted content, and flow is strict")
            }
            Self::Zone { from, to, source } => {
                write!(f, "{source} read from the zone `{from}`, whose data may not reach ")?;
                to.as_ref().map_or(Ok(()), |to| write!(f, "the zone `{to}`"))?;
                f.write_str(if to.is_none() { "anywhere outside the zones" } else { "" })
            }
            Self::Monitor { seen, .. } => write!(f, "a monitor saw {seen}"),
            Self::Frozen(seen) => write!(f, "the session is frozen, because a monitor saw {seen}"),
            Self::Secret(what) => write!(f, "the arguments hold {what}"),
            Self::InvalidContent(problem) => {
                write!(f, "the host's validator refused it: {problem}")
            }
        }
    }
}
