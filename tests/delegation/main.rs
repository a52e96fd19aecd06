//! Budgets, approvals, revocation, holder proofs, audit and snapshots, as a host uses them.

mod approvals;
mod audit;
mod audit_command;
mod budgets;
#[path = "../support/cli.rs"]
mod cli;
mod golden;
mod host;
mod host_mistakes;
mod model;
mod observe;
mod proofs;
mod renewal;
mod revocation;
mod shared_ledger;
mod signed_approvals;
mod snapshots;
