//! A guard for AI agents' tool calls: it says allow, ask or deny, with a reason.
//!
//! A [`Policy`] declares what each tool does and what each role may do. A [`Guard`] starts a
//! [`Session`] with a token for one task, and [`Session::check`] gives each call a [`Decision`].
//! [`Session::narrow`] makes a sub-agent that can only do less.
//!
//! The library has no runtime, clock or I/O: time is an argument, and entropy is a [`Seed`].
//! [`Guard`] has an example, and the manual is in the crate's `docs` folder.

#![forbid(unsafe_code)]
#![deny(
    clippy::allow_attributes_without_reason,
    clippy::dbg_macro,
    clippy::exit,
    clippy::print_stderr,
    clippy::print_stdout,
    clippy::todo,
    clippy::unimplemented
)]
#![cfg_attr(
    not(test),
    deny(
        clippy::disallowed_methods,
        clippy::disallowed_types,
        clippy::expect_used,
        clippy::indexing_slicing,
        clippy::panic,
        clippy::string_slice,
        clippy::unreachable,
        clippy::unwrap_used
    )
)]

// Each module uses only those in the groups above it.
mod code;
mod digest;
mod error;
pub mod screen;
mod stored;
mod timestamp;

mod effect;
mod resource;
mod shell;

mod registry;

mod grant;

mod token;

mod policy;

mod approval;
pub mod audit;
mod flow;
mod ledger;
mod monitor;

mod guard;

pub mod mcp;
pub mod review;
pub mod sandbox;

pub use approval::{Answer, Approval, Reason, Request};
pub use code::Code;
pub use effect::{Action, Effect};
pub use error::{Error, PolicyError, TokenError};
pub use flow::closed::Closed;
pub use grant::Verdict;
pub use grant::settings::{Flow, Monitor, Reach, Screening};
pub use guard::Guard;
pub use guard::builder::{GuardBuilder, OnAsk};
pub use guard::call::{Call, Decision, Observation, Pending, Prepared};
pub use guard::denial::Denial;
pub use guard::obligation::{Duty, Obligation};
pub use guard::permit::{Output, Permit};
pub use guard::session::Session;
pub use guard::start::{Open, Start};
pub use ledger::Charge;
pub use policy::packs::Pack;
pub use policy::role::{Role, Rule};
pub use policy::terms::{RoleRef, Terms};
pub use policy::{Policy, Zone};
pub use registry::args::Args;
pub use registry::tool::{Label, Source, Tool};
pub use resource::platform::Platform;
pub use timestamp::{Timestamp, parse_duration};
pub use token::Token;
pub use token::chain::BlockId;
pub use token::inspect::Inspection;
pub use token::keys::{PublicKey, SecretKey, Seed};
pub use token::proof::{Proof, Prover};
pub use token::revocation::RevocationList;

/// Compiles the Rust in the README and the manual.
#[cfg(all(doctest, feature = "os-seed"))]
mod manual {
    macro_rules! pages {
        ($($name:ident $path:literal),*) => { $(#[doc = include_str!($path)] mod $name {})* };
    }
    pages!(
        readme "../README.md",
        audit "../docs/audit.md",
        authoring "../docs/authoring.md",
        delegation "../docs/delegation.md",
        flow "../docs/flow.md",
        frameworks "../docs/frameworks.md",
        mcp "../docs/mcp.md",
        screening "../docs/screening.md"
    );
}
