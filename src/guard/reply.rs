//! What a host passes back to answer a request.

use super::call::{Call, Decision};
use super::session::Session;
use crate::approval::{Answer, Approval, Request};
use crate::effect::Action;
use crate::timestamp::Timestamp;

/// An [`Answer`] with more to it: who gave it, a wider rule, or approvers' signatures. A plain
/// `Answer` converts to one.
///
/// ```
/// # use capguard::*;
/// # let policy = "version = 1\ntools.send_email.send = 'to'\n[roles]
/// # assistant = { ttl = '1h', allow.tool = ['*'], allow.send = ['*@example.com'], ask.send = ['*@example.org'] }";
/// # let (seed, now) = (Seed::from_bytes([1; 32]), Timestamp::from_unix_secs(1_800_000_000));
/// # let session = Guard::from_toml(policy, seed)?.start("assistant").at(now)?;
/// let send = |args| session.check("send_email", args, now);
/// let Decision::Ask(request) = send(r#"{"to": "ann@example.org"}"#) else { panic!() };
///
/// // A request can be stored, and answered later.
/// let request: Request = request.to_json().parse()?;
/// let reply = Reply::new(Answer::Always).by("cy").remembering(Action::Send, "*@example.org");
/// assert_eq!(session.answer(&request, reply, now).verdict(), Verdict::Allow);
/// assert_eq!(send(r#"{"to": "bob@example.org"}"#).verdict(), Verdict::Allow);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Reply<'a> {
    pub(super) given: Given<'a>,
    pub(super) by: Option<&'a str>,
    pub(super) wider: Vec<(Action, &'a str)>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Given<'a> {
    ByHost(Answer),
    Signed(&'a [Approval]),
}

/// A reply, with the request that it is for.
#[derive(Clone, Debug)]
pub(super) struct Answered<'a> {
    pub(super) request: &'a Request,
    pub(super) reply: Reply<'a>,
}

impl<'a> Reply<'a> {
    /// An answer on the host's word.
    pub fn new(answer: Answer) -> Self {
        Self { given: Given::ByHost(answer), by: None, wider: Vec::new() }
    }

    /// The joint answer of the guard's [approvers](crate::GuardBuilder::approvers). It works once:
    /// at the guard that asked, or at any that shares its ledger.
    pub fn signed(approvals: &'a [Approval]) -> Self {
        Self { given: Given::Signed(approvals), by: None, wider: Vec::new() }
    }

    /// Who answered, for the audit log. Signed answers are logged under their keys.
    pub fn by(mut self, person: &'a str) -> Self {
        self.by = Some(person);
        self
    }

    /// With [`Answer::Always`] on the host's word, and no other answer: also stops this tool asking
    /// about `action` on whatever `pattern` matches. Show the person that rule first. It has no
    /// variables.
    pub fn remembering(mut self, action: Action, pattern: &'a str) -> Self {
        self.wider.push((action, pattern));
        self
    }

    /// Approvers sign no wider rule, so one counts only on the host's word.
    pub(super) fn wider_rules(&self) -> &[(Action, &str)] {
        if matches!(self.given, Given::ByHost(Answer::Always)) { &self.wider } else { &[] }
    }
}

impl From<Answer> for Reply<'_> {
    fn from(answer: Answer) -> Self {
        Self::new(answer)
    }
}

impl Session {
    /// Gives a person's answer, and judges the call again from the start. Each request takes one.
    ///
    /// A yes covers the reasons that the request showed. If another has come up since, the decision
    /// is a new request.
    pub fn answer<'a>(
        &'a self,
        request: &'a Request,
        reply: impl Into<Reply<'a>>,
        now: impl Into<Timestamp>,
    ) -> Decision<'a> {
        self.answering(request, reply).check(now)
    }

    /// An answer that needs more than [`Session::answer`]: a new proof or a shared ledger.
    pub fn answering<'a>(&'a self, request: &'a Request, reply: impl Into<Reply<'a>>) -> Call<'a> {
        let mut call = self.call(request.tool(), request.args_json()).id(&request.0.call);
        call.header.proof = request.0.proof.as_ref();
        call.header.answered = Some(Box::new(Answered { request, reply: reply.into() }));
        call
    }
}
