//! One line of the audit log.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::code::Code;
use crate::effect::{Action, CallEffect, Effect, is_false};
use crate::error::Error;
use crate::grant::Verdict;
use crate::grant::settings::is_default;
use crate::resource::{Resource, command};
use crate::screen::{Secrets, one_line, redact};
use crate::stored::{self, Version};
use crate::timestamp::Timestamp;
use crate::token::chain::BlockId;
use crate::token::keys::{PublicKey, Signature};

const HASH_FIELD: &str = ",\"hash\":\"";
const MAX_LINE_BYTES: usize = 8 << 20;
const MAX_TEXT_CHARS: usize = 1024;
const MAX_WORD_BYTES: usize = 128;
const MAX_WORDS: usize = 32;

/// What an event records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// A verdict on a call.
    Decision,
    /// A verdict on a call that a person answered.
    Answer,
    /// The guard minted a token.
    Start,
    /// The guard opened a token.
    Open,
    /// A session was narrowed.
    Delegation,
    /// A token was renewed.
    Renewal,
    /// A block was revoked, or a revocation list was loaded.
    Revocation,
    /// A monitor tripped.
    Signal,
    /// A person released a frozen session.
    Release,
    /// A person cleared a label.
    LabelCleared,
    /// A session took in another's message.
    Message,
    /// A session moved to another phase.
    Phase,
    /// The buffer was full, and events were dropped.
    Lost,
    /// A signature over all that came before.
    Checkpoint,
}

/// One event. It holds no token and no file body. Write [`Event::to_json`] as a line of the log;
/// it displays as a line of a timeline.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub(crate) record: Record,
    pub(super) hash: Hash,
    pub(super) line: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Hash(#[serde(with = "hex")] pub(super) [u8; 32]);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Record {
    pub(crate) v: Version,
    pub(crate) seq: u64,
    pub(crate) time: Timestamp,
    pub(crate) kind: Kind,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) chain: Vec<BlockId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) role: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) call: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) tool: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) verdict: Option<Verdict>,
    #[serde(default, skip_serializing_if = "is_false")]
    pub(crate) observed: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) code: Option<Code>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) effects: Vec<Effect>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) effects_omitted: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) block: Option<usize>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) rule: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) line: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) unchecked: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) by: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) detail: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) lost: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) signed: Option<(PublicKey, Signature)>,
    pub(crate) prev: Hash,
}

impl Event {
    /// The hash covers the line's bytes before its last field, so a later release can add fields.
    pub(super) fn seal(record: Record) -> Self {
        let mut line = stored::write(&record);
        line.pop();
        let hash = Hash(blake3::hash(line.as_bytes()).into());
        line.extend([HASH_FIELD, &hex::encode(hash.0), "\"}"]);
        Self { record, hash, line }
    }

    /// One line of versioned JSON, without a line break. Read it back with [`str::parse`].
    pub fn to_json(&self) -> String {
        self.line.clone()
    }

    /// Its place in the log, from 0.
    pub fn seq(&self) -> u64 {
        self.record.seq
    }

    /// When it happened.
    pub fn time(&self) -> Timestamp {
        self.record.time
    }

    /// What it records.
    pub fn kind(&self) -> Kind {
        self.record.kind
    }

    /// The token's blocks, from the authority down to the session.
    pub fn chain(&self) -> &[BlockId] {
        &self.record.chain
    }

    /// The session's role, if it was written from a named one.
    pub fn role(&self) -> Option<&str> {
        self.record.role.as_deref()
    }

    /// The call's id: the host's, or else a number that is unique among the token's relatives.
    pub fn call(&self) -> Option<&str> {
        self.record.call.as_deref()
    }

    /// The tool that was called.
    pub fn tool(&self) -> Option<&str> {
        self.record.tool.as_deref()
    }

    /// The verdict, or in observe mode what it would have been.
    pub fn verdict(&self) -> Option<Verdict> {
        self.record.verdict
    }

    /// Whether the verdict was only observed, not enforced.
    pub fn is_observed(&self) -> bool {
        self.record.observed
    }

    /// Why the call was not simply allowed.
    pub fn code(&self) -> Option<Code> {
        self.record.code
    }

    /// What the call does, without queries, long words and credentials.
    pub fn effects(&self) -> &[Effect] {
        &self.record.effects
    }

    /// How many further effects the call had, past what an event holds.
    pub fn effects_omitted(&self) -> usize {
        self.record.effects_omitted
    }

    /// What happened or why, in words for people.
    pub fn detail(&self) -> Option<&str> {
        self.record.detail.as_deref()
    }

    /// The rule that decided, as its action and pattern.
    pub fn rule(&self) -> Option<&str> {
        self.record.rule.as_deref()
    }

    /// Who answered, cleared or released.
    pub fn by(&self) -> &[String] {
        &self.record.by
    }

    /// For [`Kind::Lost`], how many events were dropped.
    pub fn lost(&self) -> u64 {
        self.record.lost
    }
}

/// An effect without the parts that carry content.
pub(crate) fn loggable(effect: &CallEffect<'_>, secrets: &Secrets) -> Effect {
    let mut logged = effect.to_effect();
    match &effect.resource {
        Resource::Url(_) => {
            logged.resource.truncate(logged.resource.find(['?', '#']).unwrap_or(usize::MAX))
        }
        Resource::Command(run) => {
            let prints = run
                .words
                .first()
                .is_some_and(|name| name.ends_with("echo") || name.ends_with("printf"));
            // Options, names and paths stay; prose, code and queries do not.
            let is_plain = |c: char| c.is_alphanumeric() || "-_./\\:=@+,~*%^[]".contains(c);
            let is_content =
                |word: &String| word.len() > MAX_WORD_BYTES || !word.chars().all(is_plain);
            let kept = run.words.iter().take(if prints { 1 } else { MAX_WORDS });
            let kept: Vec<_> = kept.take_while(|word| !is_content(word)).cloned().collect();
            let more = if kept.len() < run.words.len() { " ..." } else { "" };
            logged.resource = command::quote(&kept) + more;
        }
        _ => {}
    }
    logged.resource = Record::clipped(&logged.resource, secrets);
    logged
}

impl Record {
    pub(crate) fn new(kind: Kind) -> Self {
        Self {
            v: Version,
            seq: 0,
            time: Timestamp::MIN,
            kind,
            chain: Vec::new(),
            role: None,
            call: None,
            tool: None,
            verdict: None,
            observed: false,
            code: None,
            effects: Vec::new(),
            effects_omitted: 0,
            block: None,
            rule: None,
            line: None,
            unchecked: Vec::new(),
            by: Vec::new(),
            detail: None,
            lost: 0,
            signed: None,
            prev: Hash::default(),
        }
    }

    /// Cleaned first, as half a secret is no longer recognised.
    pub(crate) fn clipped(text: &str, secrets: &Secrets) -> String {
        let clean = Self::clean(text, secrets);
        let mut chars = clean.chars();
        let mut kept: String = chars.by_ref().take(MAX_TEXT_CHARS).collect();
        kept.extend(chars.next().map(|_| '…'));
        kept
    }

    pub(crate) fn clean<'t>(text: &'t str, secrets: &Secrets) -> Cow<'t, str> {
        match secrets.redact(text) {
            Cow::Borrowed(text) => redact(text),
            Cow::Owned(text) => redact(&text).into_owned().into(),
        }
    }
}

/// Fails if the line does not match its own hash.
impl FromStr for Event {
    type Err = Error;

    fn from_str(line: &str) -> Result<Self, Error> {
        let line = stored::trim(line);
        let record = stored::read("audit event", line, MAX_LINE_BYTES)?;
        let (body, stated) = line.rsplit_once(HASH_FIELD).unwrap_or_default();
        let hash = Hash(blake3::hash(body.as_bytes()).into());
        if stated.strip_suffix("\"}") != Some(&hex::encode(hash.0)) {
            return Err(Error::unreadable(
                "audit event",
                "it was edited: it does not match its hash",
            ));
        }
        Ok(Self { record, hash, line: line.to_owned() })
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let record = &self.record;
        let session = record.chain.last().map(|id| format!("{id:.8}")).unwrap_or_default();
        let mut words = vec![match record.verdict {
            Some(verdict) if record.observed => format!("would {verdict}"),
            Some(verdict) => verdict.to_string(),
            None => stored::write(&record.kind).replace('"', "").replace('_', " "),
        }];
        words.extend(record.call.as_ref().map(|id| format!("#{id}")));
        words.extend(record.tool.as_ref().or(record.role.as_ref()).cloned());
        let effects = record.effects.iter().filter(|effect| *effect.action() != Action::Tool);
        let effects: Vec<_> = effects.map(Effect::to_string).collect();
        words.extend((!effects.is_empty()).then(|| format!("({})", effects.join(", "))));
        words.extend(record.code.map(|code| format!("[{code}]")));
        words.extend(record.detail.clone());
        words.extend(
            (record.lost > 0).then(|| {
                format!("{} event{}", record.lost, if record.lost == 1 { "" } else { "s" })
            }),
        );
        let by = record.by.iter().cloned().chain(record.signed.map(|(key, _)| key.to_string()));
        words.extend(by.map(|name| format!("by {name}")));
        write!(f, "{:>5} {} {session:8} {}", record.seq, record.time, one_line(&words.join(" ")))
    }
}
