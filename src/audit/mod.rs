//! A hash-chained record of what the guard decided, and the means to check one.
//!
//! Turn it on with [`GuardBuilder::audit`](crate::GuardBuilder::audit), take events with
//! [`Guard::drain_audit`](crate::Guard::drain_audit), and write each as a line.

mod event;
mod log;
mod verify;

pub use event::{Event, Kind};
pub(crate) use event::{Record, loggable};
pub(crate) use log::Log;
pub use verify::{Tampering, Verifier};
