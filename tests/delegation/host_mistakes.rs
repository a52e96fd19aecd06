//! Settings that would quietly do less than they say are refused.

use capguard::{Action, Error, OnAsk, Policy, Role, Verdict};

use crate::host::*;

#[test]
fn settings_that_contradict_one_another_do_not_build() {
    let (guard, _) = start(builder().audit(1), "lead");
    for (builder, words) in [
        (builder().shared_ledger("a").ledger("b"), "one ledger"),
        (builder().audit_after(guard.drain_audit().remove(0)), "needs `audit`"),
        (
            builder().approvers(1, [key("ann").public()]).on_ask(OnAsk::DangerouslyAllow),
            "approvers",
        ),
    ] {
        assert!(
            matches!(builder.build(), Err(Error::Usage(text)) if text.contains(words)),
            "{words}"
        );
    }
}

#[test]
fn a_secret_swapped_with_its_name_does_not_print() {
    let error = builder().secret("correct horse battery", "db").build().unwrap_err().to_string();
    assert!(error.starts_with("secret number 1 is shorter") && !error.contains("horse"), "{error}");
}

#[test]
fn money_is_not_capped_by_a_count() {
    let role = || Role::new(AN_HOUR);
    for role in [role().budget(Action::Spend, 500), role().rate(Action::Spend, 500, AN_HOUR)] {
        let error = Policy::new().role("payer", role).unwrap_err();
        assert_eq!(error.suggestion(), Some("use `spend_budget` or `spend_rate`"));
    }
}

#[test]
fn a_second_list_of_tools_only_narrows_the_first() {
    let guard = builder().build().unwrap();
    let start = guard.start("lead").tools(["read_file"]).tools(["read_file", "write_file"]);
    let lead = start.at(at(0)).unwrap();
    assert_eq!((read(&lead, 0), write(&lead, "/w/a", 0).verdict()), (ALLOWED, Verdict::Deny));
}

#[test]
fn a_child_cannot_change_a_fact_that_an_ancestor_tests() {
    let policy = "version = 1\ntools.read_file.read = 'path'\n[roles.agent]\nttl = '1h'
        allow.tool = ['*']\nallow.read = [{ pattern = '/w', when = { env = 'staging' } }]";
    let guard = builder_for(policy).build().unwrap();
    for start in [guard.start("agent"), guard.start("agent").fact("env", "prod")] {
        let parent = start.at(at(0)).unwrap();
        let error = parent.narrow("agent").fact("env", "staging").at(at(0)).unwrap_err();
        assert!(error.to_string().contains("cannot change the fact \"env\""), "{error}");
    }
    let parent = guard.start("agent").fact("env", "staging").at(at(0)).unwrap();
    let child = parent.narrow("agent").fact("env", "staging").fact("team", "web").at(at(0));
    assert_eq!(read(&child.unwrap(), 0), ALLOWED);
}

#[test]
fn a_revoked_session_has_no_rule_left() {
    let (guard, lead) = start(builder(), "lead");
    let verdict = || lead.rule_verdict("read_file", Action::Read, "/w/a");
    assert_eq!(verdict(), Verdict::Allow);
    guard.revoke(lead.id(), at(0));
    assert_eq!(verdict(), Verdict::Deny);
}
