//! Every recipient in every field, and the user's own actions.

use serde_json::json;

use crate::support::*;

const RULES: &str = "allow.send = ['*@example.com', 'Bob@Partner.example', '#team-*']
    deny.send = ['all@example.com', '#team-board']";

#[test]
fn every_address_in_a_list_is_judged() {
    let rows = [
        ("ann@example.com", ALLOW),
        ("ANN@Example.COM", ALLOW),
        ("o'neil+news@example.com", ALLOW),
        ("Ren\u{e9}e Lee <ann@example.com>; bob@partner.example,", ALLOW),
        (r#""Lee, Ann" <ann@example.com>"#, ALLOW),
        ("ann@example.com, eve@other.test", NO_RULE),
        (r#""ann@example.com" <eve@other.test>"#, NO_RULE),
        ("ann@example.com.other.test", NO_RULE),
        ("ann@mail.example.com", NO_RULE),
        ("ann@notexample.com", NO_RULE),
        ("bob+x@partner.example", NO_RULE),
        ("All <ALL@example.com.>", DENIED),
        ("all+x@example.com", DENIED),
    ];
    expect(&session(RULES), "send", &rows);
}

#[test]
fn what_is_not_wholly_an_address_list_is_malformed() {
    let lists = [
        "ann@example.com\r\nBcc: eve@other.test",
        "ann@example.com\n",
        "eve@other.test ann@example.com",
        "eve@other.test <ann@example.com>",
        "eve@other.test@example.com",
        "eve%other.test@example.com",
        r#""eve@other.test"@example.com"#,
        "ann@example.com (eve@other.test)",
        "ann@example.com, eve",
        "@example.com",
        "-oQ@example.com",
    ];
    expect(&session("allow.send = ['*']"), "send", &lists.map(|list| (list, MALFORMED)));
}

#[test]
fn the_tool_gets_bare_addresses() {
    let list = r#""eve@other.test" <ann@EXAMPLE.com>; Bob <bob@partner.example>"#;
    assert_eq!(canonical(&session(RULES), "send", list), "ann@example.com, bob@partner.example");
}

#[test]
fn other_names_are_recipients_too() {
    let rows = [
        ("#team-web", ALLOW),
        ("#general", NO_RULE),
        ("#team-web,#general", NO_RULE),
        ("#team-web@other.test", NO_RULE),
        ("#team-BOARD", DENIED),
    ];
    expect(&session(RULES), "send", &rows);
}

#[test]
fn every_declared_field_is_judged() {
    let session = session_with("invite = { send = ['to', 'cc?', 'guests[].email?'] }", RULES);
    let (ann, eve) = ("ann@example.com", "eve@other.test");
    let rows = [
        (json!({"to": ann}), ALLOW),
        (json!({"to": [ann], "cc": "", "guests": []}), ALLOW),
        (json!({"to": ann, "cc": null, "guests": [{"email": ann}, {}]}), ALLOW),
        (json!({"to": [ann, eve]}), NO_RULE),
        (json!({"to": ann, "cc": [eve]}), NO_RULE),
        (json!({"to": ann, "guests": [{"email": ann}, {"email": eve}]}), NO_RULE),
        (json!({"to": ann, "bcc": eve}), UNDECLARED),
        (json!({"to": ann, "guests": [{"Email": eve}]}), UNDECLARED),
        (json!({"to": ann, "guests": [eve]}), UNDECLARED),
        (json!({"to": ann, "guests": {"email": eve}}), UNDECLARED),
        (json!({"to": [[eve]]}), MALFORMED),
        (json!({"to": {"email": eve}}), MALFORMED),
        (json!({"to": []}), MALFORMED),
    ];
    expect_args(&session, "invite", &rows);
}

#[test]
fn an_own_action_matches_a_plain_string() {
    let session = session(
        "allow.'k8s.deploy' = ['staging-*', '7']\nask.'k8s.deploy' = ['production']
         deny.'k8s.deploy' = ['staging-db']",
    );
    let rows = [
        (json!("staging-web"), ALLOW),
        (json!(7), ALLOW),
        (json!("production"), ASK),
        (json!("Staging-web"), NO_RULE),
        (json!("pre-staging-web"), NO_RULE),
        (json!(["staging-web", "other"]), NO_RULE),
        (json!("staging-DB"), DENIED),
        (json!("staging-db "), DENIED),
        (json!("staging-web\nproduction"), MALFORMED),
    ];
    expect(&session, "deploy", &rows);
}

#[test]
fn one_own_action_does_not_grant_another() {
    let session = session_with("drain = { 'k8s.drain' = 'it' }", "allow.'k8s.deploy' = ['*']");
    expect(&session, "deploy", &[("web", ALLOW)]);
    expect(&session, "drain", &[("web", NO_RULE)]);
}

#[test]
fn an_address_that_a_mailer_could_read_otherwise_is_malformed() {
    let texts = [
        "ann@exam%70le.com",
        "ann@example..com",
        "ann@exa!mple.com",
        r"Ann \ <ann@example.com>",
        r#"ann@example.com, "Bo"#,
        r#""Ann <ann@example.com>"#,
    ];
    expect(&session("allow.send = ['*']"), "send", &texts.map(|text| (text, MALFORMED)));
}

#[test]
fn a_denied_channel_is_denied_without_its_sigil() {
    let session = session("allow.send = ['*']\ndeny.send = ['#board']");
    expect(&session, "send", &[("board", DENIED), ("#board", DENIED), ("boards", ALLOW)]);
}
