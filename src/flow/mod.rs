//! Where a destination came from: the user's prompt, or a field that no outsider can write.

pub(crate) mod closed;
pub(crate) mod links;
mod prompt;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::effect::Action;
use crate::resource::Resource;
use crate::resource::fold::fold;

/// Past these, nothing more is remembered, so later destinations ask.
const MAX_PROMPT_BYTES: usize = 256 * 1024;
const MAX_VOUCHED: usize = 4096;
const MAX_VOUCHED_BYTES: usize = 512;

/// The destinations that one session has from a trusted source.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Names {
    /// Folded.
    prompts: Vec<String>,
    vouched: BTreeSet<(Action, String)>,
}

impl Names {
    pub(crate) fn add_prompt(&mut self, text: &str) {
        let held: usize = self.prompts.iter().map(String::len).sum();
        // Cutting inside a word could turn `ann@example.com.au` into a name for another address.
        let mut room = MAX_PROMPT_BYTES.saturating_sub(held);
        let fits = |word: &&str| room.checked_sub(word.len()).map(|left| room = left).is_some();
        let kept: String =
            fold(text).split_inclusive(char::is_whitespace).take_while(fits).collect();
        if !kept.is_empty() && !self.prompts.contains(&kept) {
            self.prompts.push(kept);
        }
    }

    pub(crate) fn vouch(&mut self, action: &Action, destination: String) {
        if self.vouched.len() < MAX_VOUCHED && destination.len() <= MAX_VOUCHED_BYTES {
            self.vouched.insert((action.clone(), destination));
        }
    }

    pub(crate) fn adopt_vouched(&mut self, other: &Self) {
        other
            .vouched
            .iter()
            .for_each(|(action, destination)| self.vouch(action, destination.clone()));
    }

    pub(crate) fn has(&self, action: &Action, destination: &Resource<'_>) -> bool {
        let text = destination.text();
        if !self.vouched.is_empty() && self.vouched.contains(&(action.clone(), text.to_string())) {
            return true;
        }
        let named =
            |spelling: &str| self.prompts.iter().any(|prompt| prompt::names(prompt, spelling));
        let folded = fold(&text);
        match destination {
            // People leave out the scheme, and the slash of a bare host.
            Resource::Url(url) => {
                let whole =
                    folded.strip_suffix('/').filter(|_| url.path().is_empty()).unwrap_or(&folded);
                let (scheme, rest) = whole.split_once("://").unwrap_or_default();
                named(whole) || named(rest) || scheme == "https" && named(&format!("http://{rest}"))
            }
            _ => named(&folded),
        }
    }
}
