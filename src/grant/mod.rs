//! What one block of a token says, in the compiled form that judges an effect.

pub(crate) mod judge;
pub(crate) mod labels;
pub(crate) mod rule;
pub(crate) mod settings;

use std::fmt;

use serde::{Deserialize, Serialize};

use self::rule::Rules;
use self::settings::Settings;
use crate::effect::Action;
use crate::timestamp::Timestamp;

/// The three answers, from the most lenient to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The call may run.
    Allow,
    /// A person must decide.
    Ask,
    /// The call may not run.
    Deny,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Deny => "deny",
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Grant {
    /// For people only.
    pub(crate) role: Option<String>,
    /// An effect must pass every gate.
    pub(crate) gates: Vec<Gate>,
    /// Generous rules, which only tighten.
    pub(crate) denies: Rules,
    pub(crate) asks: Rules,
    /// The first instant at which the block is no longer valid.
    pub(crate) expires: Option<Timestamp>,
    pub(crate) not_before: Option<Timestamp>,
    pub(crate) audience: Option<String>,
    pub(crate) platform: Option<String>,
    /// How many more times the token may be narrowed.
    pub(crate) max_depth: Option<u32>,
    pub(crate) settings: Settings,
}

/// The rules that let an effect through. One `check if` in the token.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Gate {
    /// The actions that it restricts. `None` is all of them.
    pub(crate) only: Option<Vec<Action>>,
    pub(crate) allows: Rules,
    /// These let an effect through only with approval.
    pub(crate) offers: Rules,
    pub(crate) otherwise_asks: bool,
}

impl Gate {
    #[inline]
    pub(crate) fn restricts(&self, action: &Action) -> bool {
        self.only.as_ref().is_none_or(|only| only.contains(action))
    }
}

impl Grant {
    pub(crate) fn rules(&self) -> impl Iterator<Item = &rule::Rule> {
        let gated = self.gates.iter().flat_map(|gate| gate.allows.iter().chain(gate.offers.iter()));
        gated.chain(self.denies.iter()).chain(self.asks.iter())
    }
}
