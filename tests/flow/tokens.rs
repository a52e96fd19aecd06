//! Labels and audiences across guards.

use capguard::{Error, Label, Token, TokenError};

use super::*;

fn server(issuer: &Guard, audience: &str) -> Guard {
    builder("", 2).trust(issuer.issuer().unwrap()).audience(audience).build().unwrap()
}

/// Only the token's text crosses.
fn open(guard: &Guard, token: &Token) -> Result<Session, Error> {
    guard.open(&token.expose_secret().parse().unwrap()).at(now())
}

#[test]
fn labels_travel_to_another_guard_and_back() {
    let home = guard("");
    let parent = start(&home);
    run(&parent, "read_page");
    let child = parent.narrow("agent").at(now()).unwrap();
    let remote = open(&server(&home, "worker"), &child.token().unwrap()).unwrap();
    assert_eq!(remote.labels(), [Label::Untrusted]);
    assert_eq!(send(&remote, ANN), UNNAMED, "the prompt stays with its host");

    run(&remote, "read_payroll");
    assert_eq!(send(&parent, ANN), ALLOWED);
    parent.receive(&open(&home, &remote.token().unwrap()).unwrap());
    assert_eq!(send(&parent, ANN), PRIVATE);
}

#[test]
fn an_earlier_copy_of_a_token_sheds_no_label_at_the_guard_that_saw_the_read() {
    let home = guard("");
    let session = start(&home);
    let earlier = session.token().unwrap();
    run(&session, "read_page");
    let seed = Seed::from_bytes([3; 32]);
    let narrowed = home.policy().terms("agent").narrow(&earlier, &seed, now()).unwrap();
    for token in [earlier, narrowed] {
        assert_eq!(send(&open(&home, &token).unwrap(), STRANGER), UNNAMED);
    }
}

#[test]
fn a_zones_token_opens_only_at_its_server_and_only_for_its_tools() {
    let home = guard("");
    let token = start(&home).token_for("hr").unwrap();
    let session = open(&server(&home, "hr-server"), &token).unwrap();
    assert_eq!(code(&session, "hr_lookup", json!({})), ALLOWED);
    assert_eq!(send(&session, ANN), Some(Code::NoRule));

    let web = server(&home, "web-server");
    for (guard, token) in
        [(&web, &token), (&home, &token), (&web, &session.token_for("web").unwrap())]
    {
        assert!(matches!(open(guard, token), Err(Error::Token(TokenError::Audience(_)))));
    }
}

#[test]
fn a_zones_token_carries_the_labels() {
    let home = guard("");
    let (session, web) = (start(&home), server(&home, "web-server"));
    let fetch = || {
        let remote = open(&web, &session.token_for("web").unwrap()).unwrap();
        code(&remote, "fetch", json!({"url": "example.org"}))
    };
    assert_eq!(fetch(), ALLOWED);
    run(&session, "hr_lookup");
    assert_eq!(fetch(), Some(Code::Zone));
}

#[test]
fn a_zone_that_is_unknown_or_has_no_audience_has_no_token() {
    let session = start(&guard(""));
    let error = |zone| session.token_for(zone).unwrap_err().to_string();
    assert!(error("mail").contains("has no audience"));
    assert!(error("wbe").contains("wbe"));
}

#[test]
fn a_sealed_token_is_not_handed_on_without_its_labels() {
    let home = guard("");
    let session = open(&home, &start(&home).token().unwrap().seal().unwrap()).unwrap();
    assert!(session.token().is_ok());
    run(&session, "read_page");
    assert!(matches!(session.token(), Err(Error::Token(TokenError::Sealed))));
}
