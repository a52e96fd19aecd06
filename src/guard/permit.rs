//! Leave to run one call.

use std::borrow::Cow;
use std::fmt;

use serde_json::Value;

use super::obligation::{Duties, Obligation};
use super::session::Session;
use crate::grant::settings::Screening;
use crate::registry::args::Args;
use crate::screen;

/// Leave to run one call. Only the guard can make one.
///
/// Run the tool with [`Permit::args`], not with what the model sent, and report how it went with
/// [`Permit::finish`] or [`Permit::fail`]. The call was charged when the permit was made: a failed
/// tool or a dropped permit gets no refund.
#[must_use = "run the tool with the permit's arguments"]
pub struct Permit<'a> {
    receipt: Receipt<'a>,
    sent: Args<'a>,
    rewrite: Option<Box<Rewrite>>,
    duties: Duties<'a>,
}

/// What must run, where that is not what was sent.
pub(super) struct Rewrite {
    args: Option<Value>,
    argv: Option<Vec<String>>,
}

impl Rewrite {
    pub(super) fn new(
        canonical: Option<Value>,
        completed: Cow<'_, Value>,
        argv: Option<Vec<String>>,
    ) -> Option<Box<Self>> {
        let args = canonical.or(match completed {
            Cow::Owned(completed) => Some(completed),
            Cow::Borrowed(_) => None,
        });
        (args.is_some() || argv.is_some()).then(|| Box::new(Self { args, argv }))
    }
}

/// Ties a result to its call.
#[derive(Debug)]
pub(super) struct Receipt<'a> {
    session: Cow<'a, Session>,
    tool: Cow<'a, str>,
}

/// A tool's result: a `String`, which may hold JSON, or a [`serde_json::Value`].
pub trait Output: sealed::Sealed {}

impl Output for String {}
impl Output for Value {}

mod sealed {
    use std::borrow::Cow;

    use serde_json::Value;

    pub trait Sealed {
        fn json(&self) -> Cow<'_, Value>;
        fn screen(&mut self, clean: fn(&str) -> Cow<'_, str>);
    }

    impl Sealed for String {
        fn json(&self) -> Cow<'_, Value> {
            Cow::Owned(serde_json::from_str(self).unwrap_or_default())
        }

        fn screen(&mut self, clean: fn(&str) -> Cow<'_, str>) {
            if let Cow::Owned(cleaned) = clean(self) {
                *self = cleaned;
            }
        }
    }

    impl Sealed for Value {
        fn json(&self) -> Cow<'_, Value> {
            match self {
                Value::String(text) => text.json(),
                _ => Cow::Borrowed(self),
            }
        }

        fn screen(&mut self, clean: fn(&str) -> Cow<'_, str>) {
            let mut pending = vec![self];
            while let Some(value) = pending.pop() {
                match value {
                    Value::String(text) => text.screen(clean),
                    Value::Array(items) => pending.extend(items),
                    Value::Object(fields) => {
                        if fields.keys().any(|key| clean(key) != *key) {
                            let old = std::mem::take(fields).into_iter();
                            *fields =
                                old.map(|(key, value)| (clean(&key).into_owned(), value)).collect();
                        }
                        pending.extend(fields.values_mut());
                    }
                    _ => {}
                }
            }
        }
    }
}

impl<'a> Permit<'a> {
    #[inline]
    pub(super) fn new(
        session: &'a Session,
        tool: &'a str,
        sent: Args<'a>,
        rewrite: Option<Box<Rewrite>>,
        duties: Duties<'a>,
    ) -> Self {
        Self { receipt: Receipt::new(session, tool), sent, rewrite, duties }
    }

    /// The tool's name.
    pub fn tool(&self) -> &str {
        &self.receipt.tool
    }

    /// The arguments as they were judged: absolute paths, canonical URLs, bare addresses and
    /// explicit defaults. Always a JSON object.
    pub fn args(&self) -> &Value {
        self.rewrite.as_ref().and_then(|rewrite| rewrite.args.as_ref()).unwrap_or(self.sent.value())
    }

    /// For a command template or an argv: the words to execute, with no shell.
    pub fn argv(&self) -> Option<&[String]> {
        self.rewrite.as_ref()?.argv.as_deref()
    }

    /// What the guard could not check without I/O.
    pub fn obligations(&self) -> Vec<Obligation> {
        let config = &self.receipt.session.0.guard.0.config;
        self.duties.list(config.place.platform, config.enforced)
    }

    /// Reports that the tool succeeded, and returns its result, screened if the role says so.
    /// Vouched fields are remembered, and rules and phases that wait for the tool move on.
    pub fn finish<T: Output>(self, output: T) -> T {
        self.receipt.record(Some(&output));
        self.receipt.screen(output)
    }

    /// Reports that the tool failed, and returns its message, screened if the role says so.
    pub fn fail<T: Output>(self, message: T) -> T {
        self.receipt.record::<T>(None);
        self.receipt.screen(message)
    }

    /// A permit that borrows nothing, for a framework that sees a call and its result in different hooks.
    pub fn into_owned(self) -> Permit<'static> {
        let Receipt { session, tool } = self.receipt;
        Permit {
            receipt: Receipt {
                session: Cow::Owned(session.into_owned()),
                tool: tool.into_owned().into(),
            },
            sent: self.sent.into_owned(),
            rewrite: self.rewrite,
            duties: self.duties.into_owned(),
        }
    }
}

impl<'a> Receipt<'a> {
    #[inline]
    pub(super) fn new(session: &'a Session, tool: &'a str) -> Self {
        Self { session: Cow::Borrowed(session), tool: tool.into() }
    }

    /// `None` is a failure.
    pub(super) fn record<T: Output>(&self, output: Option<&T>) {
        self.session.record_outcome(&self.tool, output.is_some());
        let entry = self.session.guard().registry().entry(&self.tool);
        if let (Ok(entry), Some(output)) = (entry, output)
            && !(entry.tool.vouches.is_empty() && entry.tool.resolves.is_empty())
        {
            self.session.vouch(entry, &output.json());
        }
    }

    fn screen<T: Output>(&self, mut output: T) -> T {
        match self.session.0.plan.results {
            Screening::Off => {}
            Screening::Reveal => output.screen(screen::reveal),
            Screening::Strip => output.screen(screen::strip),
        }
        output
    }
}

/// Without the arguments, which may hold secrets.
impl fmt::Debug for Permit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Permit").field("tool", &self.tool()).finish_non_exhaustive()
    }
}
