//! A parent is left out of a call's judging only where its child is no more lenient.

use crate::support::*;

fn child(parent: &str, own: &str) -> capguard::Session {
    let role = format!("[roles.child]\nttl = '1h'\nflow = 'off'\nallow.tool = ['*']\n{own}");
    session_with(&role, parent).narrow("child").at(now()).unwrap()
}

#[test]
fn a_higher_amount_in_a_child_lifts_nothing() {
    let child = child("allow.spend = ['<= 100 USD']", "allow.spend = ['<= 1000 USD']");
    expect(&child, "pay", &[(100, ALLOW), (101, NO_RULE)]);
}

#[test]
fn a_child_that_would_ask_about_the_rest_does_not_soften_its_parents_denial() {
    let child = child("allow.read = ['/w']", "allow.read = ['/w']\notherwise = 'ask'");
    expect(&child, "read", &[("/w/a", ALLOW), ("/etc/passwd", NO_RULE)]);
}

#[test]
fn a_wider_wildcard_in_a_child_lifts_nothing() {
    let rules = "allow.read = ['/w/*.md']\nallow.send = ['team-*', '*a*']";
    let child = child(rules, "allow.read = ['/w/*']\nallow.send = ['team-*@example.com', 'a*']");
    expect(&child, "read", &[("a.md", ALLOW), ("a.rs", NO_RULE)]);
    expect(&child, "send", &[("ann", ALLOW), ("team-b@example.com", NO_RULE)]);
}
