//! Asking a person, and what their answers leave behind.

use std::collections::{BTreeSet, VecDeque};
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::code::Code;
use crate::digest::Digest;
use crate::effect::{Action, Effect};
use crate::screen::one_line;
use crate::stored::{self, Version, json_text};
use crate::timestamp::Timestamp;
use crate::token::chain::BlockId;
use crate::token::keys::{PublicKey, SecretKey, Signature};
use crate::token::proof::Proof;

const DOMAIN: &str = "capguard approval 1";
/// Past these, the oldest request lapses and a new `always` is not remembered. Both only tighten.
const MAX_WAITING: usize = 256;
const MAX_REMEMBERED: usize = 4096;
const MAX_WIDER: usize = 64;
const SHOWN_ARGUMENT_CHARS: usize = 2000;

/// A call that waits for a person. It is plain data and carries no authority: store it, show it,
/// and answer it later with [`Session::answer`](crate::Session::answer).
///
/// It displays as a prompt, with control and direction characters made visible.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Request(pub(crate) Box<Asked>);

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Asked {
    pub(crate) v: Version,
    pub(crate) id: Digest,
    /// The first of the requests whose place it takes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) replaces: Option<Digest>,
    pub(crate) session: BlockId,
    pub(crate) call: String,
    pub(crate) tool: String,
    pub(crate) definition: Digest,
    /// As text, so that storing it cannot round a number.
    pub(crate) args: String,
    pub(crate) effects: Vec<Effect>,
    pub(crate) reasons: Vec<Reason>,
    pub(crate) expires: Timestamp,
    pub(crate) proof: Option<Proof>,
}

json_text!(Request, "request", 64 << 20);

/// One reason why a call asks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reason {
    pub(crate) code: Code,
    pub(crate) effect: Option<Effect>,
    pub(crate) text: String,
    /// Tells it from others of its code, where its effect does not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) key: Option<String>,
}

/// A person's answer to a [`Request`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Answer {
    /// Allows this call.
    Once,
    /// Also stops asking about these exact effects of this tool, in this session and its
    /// descendants. Flow, zones, monitors, screening and unread shell still ask. For an outward
    /// command, it covers only the same arguments in the same folder.
    Always,
    /// Refuses this call.
    No,
}

/// A signed answer, from an approver on another machine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Approval {
    v: Version,
    pub(crate) answer: Answer,
    pub(crate) approver: PublicKey,
    signature: Signature,
}

json_text!(Approval, "approval", 1024);

impl Request {
    /// No other request has it.
    pub fn id(&self) -> String {
        self.0.id.to_string()
    }

    /// The session that asked, which is the only one that can be answered.
    pub fn session(&self) -> BlockId {
        self.0.session
    }

    /// The tool's name.
    pub fn tool(&self) -> &str {
        &self.0.tool
    }

    /// The arguments as they were sent, as JSON text.
    pub fn args_json(&self) -> &str {
        &self.0.args
    }

    /// All that the call would do.
    pub fn effects(&self) -> &[Effect] {
        &self.0.effects
    }

    /// Why it asks.
    pub fn reasons(&self) -> &[Reason] {
        &self.0.reasons
    }

    /// The first instant at which it can no longer be answered.
    pub fn expires(&self) -> Timestamp {
        self.0.expires
    }

    /// Signs an answer to exactly this request.
    pub fn sign(&self, answer: Answer, approver: &SecretKey) -> Approval {
        let signature =
            approver.sign(DOMAIN, &[self.to_json().as_bytes(), stored::write(&answer).as_bytes()]);
        Approval { v: Version, answer, approver: approver.public(), signature }
    }

    /// What a permit uses up. A request shares it with those that it replaces.
    pub(crate) fn nonce(&self) -> Digest {
        self.0.replaces.unwrap_or(self.0.id)
    }

    pub(crate) fn digest(&self) -> Digest {
        Digest::of("capguard request 1", &[self.to_json().as_bytes()])
    }
}

impl Reason {
    /// Its stable name.
    pub fn code(&self) -> Code {
        self.code
    }

    /// The effect that it is about, if it is about one.
    pub fn effect(&self) -> Option<&Effect> {
        self.effect.as_ref()
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.effect.iter().try_for_each(|effect| write!(f, "{effect}: "))?;
        f.write_str(&one_line(&self.text))
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "The agent wants to call `{}`.", one_line(self.tool()))?;
        let mut effects = self.effects().iter().filter(|effect| *effect.action() != Action::Tool);
        effects.try_for_each(|effect| writeln!(f, "  It would {effect}."))?;
        self.reasons()
            .iter()
            .try_for_each(|reason| writeln!(f, "  Why you are asked: {reason}."))?;
        let shown: String = self.args_json().chars().take(SHOWN_ARGUMENT_CHARS).collect();
        write!(f, "  Arguments: {}", one_line(&shown))?;
        match self.args_json().len() - shown.len() {
            0 => Ok(()),
            hidden => write!(f, " … and {hidden} more bytes, not shown"),
        }
    }
}

/// Without the arguments, which may hold secrets.
impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let codes: Vec<_> = self.reasons().iter().map(Reason::code).collect();
        f.debug_struct("Request")
            .field("tool", &self.tool())
            .field("reasons", &codes)
            .finish_non_exhaustive()
    }
}

/// The keys that may answer from elsewhere, and how many must agree.
#[derive(Clone, Debug, Default)]
pub(crate) struct Approvers {
    pub(crate) keys: Vec<PublicKey>,
    pub(crate) needed: usize,
}

impl Approvers {
    /// The joint answer and who gave it. One no is enough; `always` needs a quorum of its own.
    /// An agent's key, one of `holders`, never counts.
    pub(crate) fn tally(
        &self,
        request: &Request,
        approvals: &[Approval],
        holders: &[PublicKey],
    ) -> Option<(Answer, Vec<String>)> {
        let text = request.to_json();
        let valid = approvals.iter().take(256).filter(
            |Approval { approver, answer, signature, .. }| {
                self.keys.contains(approver)
                    && !holders.contains(approver)
                    && approver.verifies(
                        signature,
                        DOMAIN,
                        &[text.as_bytes(), stored::write(answer).as_bytes()],
                    )
            },
        );
        let valid: Vec<_> = valid.collect();
        let outcomes = [
            (Answer::No, &[Answer::No][..], 1),
            (Answer::Always, &[Answer::Always], self.needed),
            (Answer::Once, &[Answer::Once, Answer::Always], self.needed),
        ];
        outcomes.into_iter().find_map(|(answer, counted, needed)| {
            let voters = valid.iter().filter(|approval| counted.contains(&approval.answer));
            let voters: BTreeSet<_> =
                voters.map(|approval| approval.approver.to_string()).collect();
            (voters.len() >= needed.max(1)).then(|| (answer, voters.into_iter().collect()))
        })
    }
}

/// One session's record of what it asked and what it was told.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Approvals {
    waiting: VecDeque<(Digest, Timestamp)>,
    remembered: BTreeSet<Digest>,
    /// A tool's digest, an action and a pattern that a person allowed for good.
    pub(crate) wider: Vec<(Digest, Action, String)>,
}

impl Approvals {
    pub(crate) const NONE: Self =
        Self { waiting: VecDeque::new(), remembered: BTreeSet::new(), wider: Vec::new() };

    pub(crate) fn wait_for(&mut self, request: &Request, now: Timestamp) {
        self.sweep(now);
        if self.waiting.len() >= MAX_WAITING {
            self.waiting.pop_front();
        }
        self.waiting.push_back((request.digest(), request.expires()));
    }

    pub(crate) fn is_waiting(&self, request: Digest) -> bool {
        self.waiting.iter().any(|(digest, _)| *digest == request)
    }

    pub(crate) fn close(&mut self, request: Digest) {
        self.waiting.retain(|(digest, _)| *digest != request);
    }

    pub(crate) fn sweep(&mut self, now: Timestamp) {
        self.waiting.retain(|(_, expires)| *expires > now);
    }

    pub(crate) fn remember(&mut self, tool: Digest, code: Code, effect: &Effect) {
        if self.remembered.len() < MAX_REMEMBERED {
            self.remembered.insert(memory(tool, code, effect));
        }
    }

    pub(crate) fn remember_wider(&mut self, rule: (Digest, Action, String)) {
        if self.wider.len() < MAX_WIDER && !self.wider.contains(&rule) {
            self.wider.push(rule);
        }
    }

    pub(crate) fn remembers(&self, tool: Digest, code: Code, effect: &Effect) -> bool {
        !self.remembered.is_empty() && self.remembered.contains(&memory(tool, code, effect))
    }
}

/// Having allowed an effect, a person has not also waived an obligation on it.
fn memory(tool: Digest, code: Code, effect: &Effect) -> Digest {
    let waives = [u8::from(code == Code::Unchecked)];
    Digest::of("capguard always 1", &[&tool.0, &waives, stored::write(effect).as_bytes()])
}
