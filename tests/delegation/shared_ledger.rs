//! The split check, with a store in memory. examples/redis-ledger does the same with Redis.

use std::collections::HashMap;

use capguard::{
    Answer, Call, Charge, Code, Error, Guard, GuardBuilder, Pending, Prepared, Prover, Reply,
    Session, Timestamp,
};
use serde_json::json;

use crate::host::*;

#[derive(Default)]
struct Store(HashMap<String, Counter>);

#[derive(Default)]
struct Counter {
    entries: Vec<(Timestamp, u64)>,
    keep_until: Option<Timestamp>,
}

impl Store {
    fn check(&mut self, call: Call<'_>, secs: u64) -> Ruling {
        let now = at(secs);
        let pending = match call.prepare(now) {
            Prepared::Decided(decision) => return ruling(decision),
            Prepared::Pending(pending) => pending,
        };
        self.0.retain(|_, counter| counter.keep_until > Some(now));
        let is_over = |charge: &Charge| self.used(charge, now) + charge.amount() > charge.limit();
        if let Some(index) = pending.charges().iter().position(is_over) {
            return ruling(pending.refused(index, now));
        }
        for charge in pending.charges() {
            let counter = self.0.entry(charge.key().to_owned()).or_default();
            counter.entries.push((now, charge.amount()));
            counter.keep_until = counter.keep_until.max(Some(charge.keep_until()));
        }
        ruling(pending.charged(now))
    }

    fn used(&self, charge: &Charge, now: Timestamp) -> u64 {
        let entries = self.0.get(charge.key()).into_iter().flat_map(|counter| &counter.entries);
        let counted = entries.filter(|(time, _)| charge.window().is_none_or(|w| *time + w > now));
        counted.map(|(_, amount)| amount).sum()
    }
}

fn machine() -> GuardBuilder {
    builder().shared_ledger("fleet").approvers(1, [key("ann").public()])
}

fn two_machines(role: &str) -> (Guard, Session, Session) {
    let (guard, here) = start(machine(), role);
    let there = open(&machine().build().unwrap(), &here, 0);
    (guard, here, there)
}

fn payment<'s>(session: &'s Session, dollars: u64) -> Call<'s> {
    session.call("pay", json!({ "amount": dollars }))
}

#[track_caller]
fn pending(call: Call<'_>) -> Pending<'_> {
    match call.prepare(at(0)) {
        Prepared::Pending(pending) => pending,
        Prepared::Decided(decision) => panic!("expected charges, got {decision:?}"),
    }
}

#[test]
fn machines_share_a_budget() {
    let ((_, here, there), mut store) = (two_machines("lead"), Store::default());
    let child = there.narrow("greedy").at(at(0)).unwrap();
    assert_eq!(store.check(payment(&here, 100), 0), ALLOWED);
    assert_eq!(store.check(payment(&child, 51), 0), denied(Code::BudgetSpent));
    assert_eq!(store.check(payment(&child, 50), 0), ALLOWED);
    assert_eq!(store.check(payment(&here, 1), 0), denied(Code::BudgetSpent));
}

#[test]
fn machines_share_a_rate() {
    let ((_, here, there), mut store) = (two_machines("paced"), Store::default());
    assert_eq!(store.check(payment(&here, 60), 0), ALLOWED);
    assert_eq!(store.check(payment(&there, 60), 599), denied(Code::RateLimited));
    assert_eq!(store.check(payment(&there, 60), 600), ALLOWED);
}

#[test]
fn a_call_owes_one_charge_to_each_ancestor() {
    let (_, root) = start(machine(), "thousand");
    let child = root.narrow("reviewer").at(at(0)).unwrap();
    let pending = pending(child.call("read_file", path("/w/src/a")));
    let charges: Vec<_> =
        pending.charges().iter().map(|c| (c.key().to_owned(), c.amount(), c.limit())).collect();
    let key = |session: &Session| format!("{}/calls/0", session.id());
    assert_eq!(charges, [(key(&root), 1, 1000), (key(&child), 1, 2)]);
}

#[test]
fn there_is_no_permit_without_the_store() {
    let (_, lead) = start(machine(), "lead");
    let unavailable = denied(Code::LedgerUnavailable);
    assert_eq!(ruling(payment(&lead, 100).check(at(0))), unavailable);
    assert_eq!(ruling(pending(payment(&lead, 100)).unavailable(at(0))), unavailable);
    assert_eq!(ruling(pending(payment(&lead, 100)).refused(99, at(0))), unavailable);
    drop(pending(payment(&lead, 100)));
    assert_eq!(Store::default().check(payment(&lead, 100), 0), ALLOWED);
}

#[test]
fn free_asking_and_denied_calls_never_reach_the_store() {
    let ((_, lead), mut store) = (start(machine(), "lead"), Store::default());
    assert_eq!(store.check(lead.call("read_file", path("/w/a")), 0), ALLOWED);
    assert_eq!(store.check(lead.call("send_email", json!({"to": "eve@example.org"})), 0), ASKS);
    assert_eq!(store.check(payment(&lead, 101), 0), denied(Code::NoRule));
    assert!(store.0.is_empty());
}

#[test]
fn a_call_is_judged_again_once_the_store_has_answered() {
    let (guard, lead) = start(machine(), "lead");
    let email = pending(lead.call("send_email", json!({"to": "ann@example.com"})));
    let paid = pending(payment(&lead, 1));
    assert_eq!(ruling(lead.check("fetch", json!({"url": "https://docs.rs"}), at(0))), ALLOWED);
    assert_eq!(email.charged(at(0)).code(), Some(Code::UnnamedDestination));
    guard.revoke(lead.id(), at(0));
    assert_eq!(ruling(paid.charged(at(0))), denied(Code::Revoked));
}

#[test]
fn a_proof_works_once_across_machines() {
    let (guard, mut store) = (machine().build().unwrap(), Store::default());
    let here = guard.start("greedy").bind(key("agent").public()).at(at(0)).unwrap();
    let there = open(&machine().build().unwrap(), &here, 0);
    let prover = Prover::new(&here.token().unwrap(), key("agent"), seed()).unwrap();
    let proof = prover.prove("", "pay", json!({"amount": 1}), at(0)).unwrap();
    assert_eq!(store.check(payment(&here, 1).proof(&proof), 0), ALLOWED);
    assert_eq!(store.check(payment(&there, 1).proof(&proof), 59), denied(Code::Replayed));
}

#[test]
fn a_signed_answer_works_once_on_any_machine() {
    let ((_, here, there), mut store) = (two_machines("lead"), Store::default());
    let asked = request(write(&here, "/w/a", 0));
    let approvals = [asked.sign(Answer::Once, &key("ann"))];
    assert_eq!(store.check(there.answering(&asked, Answer::No), 0), denied(Code::BadApproval));
    assert_eq!(store.check(there.answering(&asked, Reply::signed(&approvals)), 0), ALLOWED);
    assert_eq!(
        store.check(here.answering(&asked, Reply::signed(&approvals)), 0),
        denied(Code::Replayed)
    );
}

#[test]
fn a_budget_outlasts_an_idle_renewal() {
    let ((guard, old), mut store) = (start(machine(), "lead"), Store::default());
    assert_eq!(store.check(payment(&old, 100), 0), ALLOWED);
    let new = guard.renew(&old, 30 * 24 * AN_HOUR, at(0)).unwrap();

    // This machine has dropped all that it knew of the old token.
    let other = machine().build().unwrap();
    open(&other, &old, 0);
    other.start("greedy").at(at(29 * DAY)).unwrap();
    drop(other.snapshot());
    let there = open(&other, &new, 29 * DAY);
    assert_eq!(store.check(payment(&there, 51), 29 * DAY), denied(Code::BudgetSpent));
    assert_eq!(store.check(payment(&there, 50), 29 * DAY), ALLOWED);
    assert!(matches!(guard.renew(&new, 48 * AN_HOUR, at(29 * DAY)), Err(Error::Usage(_))));
}

#[test]
fn an_unsigned_yes_counts_only_at_the_guard_that_asked() {
    let (_, here) = start(builder().shared_ledger("fleet"), "lead");
    let there = open(&builder().shared_ledger("fleet").build().unwrap(), &here, 0);
    let (asked, mut store) = (request(write(&here, "/w/a", 0)), Store::default());
    assert_eq!(store.check(there.answering(&asked, Answer::Once), 0), denied(Code::BadApproval));
    assert_eq!(store.check(here.answering(&asked, Answer::Once), 0), ALLOWED);
}

#[test]
fn a_request_and_the_one_that_replaces_it_give_one_permit_between_them() {
    let policy = "version = 1\ntools.send_email.send = 'to'\ntools.inbox.returns = ['untrusted']
        [roles.agent]\nttl = '1h'\nflow = 'strict'\nallow.tool = ['*']\nask.send = ['*']";
    let machine = || builder_for(policy).shared_ledger("fleet").approvers(1, [key("ann").public()]);
    let ((_, here), mut store) = (start(machine(), "agent"), Store::default());
    let there = open(&machine().build().unwrap(), &here, 0);
    let yes = |asked: &capguard::Request| [asked.sign(Answer::Once, &key("ann"))];
    let first = request(send(&here, "eve@example.org", 0));
    assert_eq!(ruling(here.check("inbox", "{}", at(0))), ALLOWED);
    let second = request(here.answer(&first, Reply::signed(&yes(&first)), at(0)));
    assert_ne!(first.id(), second.id(), "a yes that is sent twice must not find the second");

    assert_eq!(store.check(here.answering(&second, Reply::signed(&yes(&second))), 0), ALLOWED);
    let again = store.check(there.answering(&first, Reply::signed(&yes(&first))), 0);
    assert_eq!(again, denied(Code::Replayed));
}

#[test]
fn a_signed_answer_travels_only_to_the_same_session_and_the_same_effects() {
    let ((_, here), mut store) = (start(machine(), "lead"), Store::default());
    let asked = request(write(&here, "notes", 0));
    let approvals = [asked.sign(Answer::Once, &key("ann"))];
    let (other, token) = (machine().build().unwrap(), here.token().unwrap());
    let [same, moved] = ["/w", "/w/docs"].map(|cwd| other.open(&token).cwd(cwd).at(at(0)).unwrap());
    let child = same.narrow("greedy").at(at(0)).unwrap();
    let answers = [&child, &moved, &same]
        .map(|session| store.check(session.answering(&asked, Reply::signed(&approvals)), 0));
    assert_eq!(answers, [denied(Code::BadApproval), denied(Code::BadApproval), ALLOWED]);
}
