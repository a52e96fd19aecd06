//! Where a destination came from: the user's prompt, or a field that no outsider can write.

pub(crate) mod closed;
pub(crate) mod links;
mod prompt;
pub(crate) mod reads;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::effect::Action;
use crate::resource::Resource;
use crate::resource::url::Url;

/// Past these, nothing more is remembered, so later destinations ask.
const MAX_PROMPT_BYTES: usize = 256 * 1024;
const MAX_PROMPT_LINKS: usize = 256;
const MAX_VOUCHED: usize = 4096;
const MAX_VOUCHED_BYTES: usize = 512;
const MAX_CLEAN_CALLS: usize = 256;

/// The destinations that one session has from a trusted source.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Names {
    /// In lower case.
    prompts: Vec<String>,
    vouched: BTreeSet<(Action, String)>,
    /// The latest lookup, if no untrusted content can have shaped it and its result is still to come.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pending: Option<String>,
    /// The calls of repeatable tools that came before any untrusted content.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    clean_calls: BTreeSet<Digest>,
}

impl Names {
    pub(crate) const NONE: Self = Self {
        prompts: Vec::new(),
        vouched: BTreeSet::new(),
        pending: None,
        clean_calls: BTreeSet::new(),
    };

    pub(crate) fn add_prompt(&mut self, text: &str) {
        self.keep(text);
        // A call's URL is judged in its canonical form, which may not be the one that was typed.
        for link in links::links(text).take(MAX_PROMPT_LINKS) {
            let typed = prompt::lower(link);
            if let Ok(url) = Url::parse(link)
                && prompt::lower(url.text()).trim_end_matches('/') != typed.trim_end_matches('/')
                && self.prompts.iter().any(|prompt| prompt::names(prompt, &typed))
            {
                self.keep(url.text());
            }
        }
    }

    fn keep(&mut self, text: &str) {
        let held: usize = self.prompts.iter().map(String::len).sum();
        // Cutting inside a word could turn `ann@example.com.au` into a name for another address.
        let mut room = MAX_PROMPT_BYTES.saturating_sub(held);
        let fits = |word: &&str| room.checked_sub(word.len()).map(|left| room = left).is_some();
        let kept: String =
            prompt::lower(text).split_inclusive(char::is_whitespace).take_while(fits).collect();
        if !kept.is_empty() && !self.prompts.contains(&kept) {
            self.prompts.push(kept);
        }
    }

    pub(crate) fn vouch(&mut self, action: &Action, destination: String) {
        if self.vouched.len() < MAX_VOUCHED && destination.len() <= MAX_VOUCHED_BYTES {
            self.vouched.insert((action.clone(), destination));
        }
    }

    /// Results can arrive in any order, so a tainted lookup also voids a clean one in flight.
    pub(crate) fn begin_lookup(&mut self, tool: &str, is_clean: bool) {
        self.pending = is_clean.then(|| tool.to_owned());
    }

    /// Whether this result of `tool` answers a clean lookup.
    pub(crate) fn end_lookup(&mut self, tool: &str) -> bool {
        self.pending.take_if(|lookup| lookup == tool).is_some()
    }

    pub(crate) fn add_clean_call(&mut self, call: Digest) {
        if self.clean_calls.len() < MAX_CLEAN_CALLS {
            self.clean_calls.insert(call);
        }
    }

    pub(crate) fn repeats_clean_call(&self, call: Digest) -> bool {
        self.clean_calls.contains(&call)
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
        let lowered = prompt::lower(&text);
        match destination {
            // People leave out the scheme, and the slash of a bare host.
            Resource::Url(url) => {
                let whole =
                    lowered.strip_suffix('/').filter(|_| url.path().is_empty()).unwrap_or(&lowered);
                let (scheme, rest) = whole.split_once("://").unwrap_or_default();
                named(whole) || named(rest) || scheme == "https" && named(&format!("http://{rest}"))
            }
            _ => named(&lowered),
        }
    }
}
