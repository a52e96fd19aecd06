//! Blocks that the stock library writes from Datalog text, following the format's page.

use biscuit_auth::AuthorizerLimits;
use biscuit_auth::builder::AuthorizerBuilder;
use capguard::Verdict::{self, Allow, Ask, Deny};
use capguard::{Action, Flow, Label, Role, SecretKey, Token, TokenError};
use ed25519_dalek::{Signer, SigningKey};

use crate::support::*;

fn with(source: &str) -> Token {
    stock_append(&mint("anything"), datalog(source)).unwrap()
}

#[test]
fn the_pages_first_example_is_what_its_role_mints() {
    let source = |token: &Token| stock_verify(token).print_block_source(0).unwrap();
    let documented = stock_mint(documented_examples()[0]);
    assert_eq!(source(&mint("coder")), source(&documented));
    assert_eq!(verdict(&open(&documented).unwrap(), "write_file", "migrations/1.sql"), Ask);
}

#[test]
fn the_pages_narrowing_and_label_blocks_are_enforced() {
    let session = open(&with(documented_examples()[1])).unwrap();
    assert_eq!(session.expires(), at(600));
    let written =
        ["docs/a", "src/a", "docs/Private/a"].map(|it| verdict(&session, "write_file", it));
    assert_eq!(written, [Allow, Deny, Deny]);
    assert_eq!(verdict(&session, "read_file", "src/a"), Allow);
    let session = open(&with(documented_examples()[2])).unwrap();
    assert_eq!(verdict(&session, "exec", "git push origin --force"), Deny);
    assert_eq!(verdict(&session, "fetch", "http://Blog.example.com:8080"), Deny);
    assert_eq!(verdict(&session, "mail", "Legal+x@example.com"), Ask);
    assert_eq!(open(&with(documented_examples()[4])).unwrap().labels(), [Label::Untrusted]);
}

#[test]
fn each_test_is_enforced_in_each_kind_of_rule() {
    #[rustfmt::skip]
    let rules = [
        (r#"action("net"), host("docs.rs")"#, "fetch", "docs.rs/a", "x.docs.rs"),
        (r#"action("net"), host($h), $h.ends_with(".docs.rs")"#, "fetch", "x.docs.rs", "docs.rs"),
        (r#"action("net"), host($h), $h.matches("^d(?s:.*)\\.rs$")"#, "fetch", "docs.rs", "lib.rs"),
        (r#"action("net"), url_path($p), $p.starts_with("/v1/")"#, "fetch", "docs.rs/v1", "docs.rs/v10"),
        (r#"action("read"), path($p), $p.starts_with("/a/")"#, "read_file", "/a/b", "/ab"),
        (r#"action("read"), path($p), $p.matches("^/a/(?:[^/]*/)*[^/]*\\.md/")"#, "read_file", "/a/b/c.md", "/a/cxmd"),
        (r#"action("read"), tool($t), path($p), $t.starts_with("read_"), $p.starts_with("/a/")"#, "read_file", "/a", "/b"),
        (r#"action("send"), recipient($r), $r.ends_with("@example.com")"#, "mail", "Ann@example.com", "ann@example.net"),
        (r#"action("send"), recipient($r), $r.matches("^team-[^@]*$")"#, "mail", "team-a", "team-a@example.com"),
        (r#"action("spend"), amount($a), $a <= 10000000000, unit("USD")"#, "pay", "100", "100.01"),
        (r#"action("spend"), amount(500000000)"#, "pay", "5", "4"),
        (r#"action("run"), command(["frob", "a"])"#, "exec", "frob a", "frob a b"),
        (r#"action("run"), command($c), $c.starts_with(["frob", "a"])"#, "exec", "frob a b", "frob b"),
        (r#"action("run"), program("frob"), word("-f"), operands($n), $n <= 1"#, "exec", "/bin/frob a -rf", "frob a b -f"),
    ];
    let guard = verifier().build().unwrap();
    for (rule, tool, matching, other) in rules {
        let forms: [(String, [Verdict; 2]); 5] = [
            (format!(r#"check if action("tool") or {rule};"#), [Allow, Deny]),
            (format!(r#"check if action("tool") or approved(true), {rule};"#), [Ask, Deny]),
            (format!(r#"check if action("tool") or {rule} or approved(true);"#), [Allow, Ask]),
            (format!("reject if {rule};"), [Deny, Allow]),
            (format!("reject if approved(false), {rule};"), [Ask, Allow]),
        ];
        for (source, expected) in forms {
            let token = with(&source);
            let session = guard.open(&token).cwd("/srv/app").at(at(0)).expect(&source);
            assert_eq!(
                [matching, other].map(|it| verdict(&session, tool, it)),
                expected,
                "{source}"
            );
        }
    }
}

#[test]
fn biscuits_usual_time_checks_are_read_to_the_second() {
    let opened = |sign, now| {
        let token = with(&format!("check if time($time), $time {sign} 2027-01-15T08:01:00Z;"));
        open_with(verifier(), &token, at(now)).map(|session| session.expires())
    };
    assert_eq!(opened("<", 0), Ok(at(60)));
    assert_eq!(opened("<=", 0), Ok(at(61)));
    assert_eq!(opened(">=", 60), Ok(at(3600)));
    assert_eq!(opened(">", 60), Err(TokenError::NotYetValid(at(61))));
}

#[test]
fn conditions_budgets_and_empty_gates_are_enforced() {
    let guard = verifier().ledger("main").build().unwrap();
    let token = with(
        r#"budget("read", 1, 0); ledger("main");
        check if enforces("budget"); check if enforces("context");
        reject if action("write"), context("env", $v), {"", "prod"}.contains($v);"#,
    );
    let [unknown, staging] = [guard.open(&token), guard.open(&token).fact("env", "staging")]
        .map(|open| open.at(at(0)).unwrap());
    assert_eq!([&unknown, &staging].map(|s| verdict(s, "write_file", "/a")), [Deny, Allow]);
    assert_eq!([&unknown, &staging].map(|s| verdict(s, "read_file", "/a")), [Allow, Deny]);
    assert_eq!(open(&token).err(), Some(TokenError::Ledger("main".to_owned())));
    assert_eq!(verdict(&open(&with("check if false;")).unwrap(), "read_file", "/a"), Deny);
}

#[test]
fn a_stateless_verifier_fails_closed_on_each_stateful_feature() {
    let role = || Role::new(HOUR).flow(Flow::Off).allow(Action::Tool, "*");
    let conditional = capguard::Rule::new("*").when("env", "prod");
    for (feature, token) in [
        ("budget", mint(&role().budget(Action::Tool, 5))),
        ("depth", mint(&role().max_depth(1))),
        ("flow", mint(&role().flow(Flow::Provenance))),
        ("controls", mint(&role().unchecked(Ask))),
        ("context", mint(&role().deny(Action::Tool, conditional))),
        ("holder", mint(&role()).bind(key(2).public(), &SEED).unwrap()),
    ] {
        let passes = |enforced: &str| {
            let source = format!(
                r#"capguard(1); time(2027-01-15T08:00:00Z); platform("linux"); approved(false);
                action("tool"); enforces("{enforced}"); allow if true;"#
            );
            let limits = AuthorizerLimits { max_time: HOUR, ..Default::default() };
            let builder = AuthorizerBuilder::new().code(source).unwrap().set_limits(limits);
            builder.build(&stock_verify(&token)).unwrap().authorize().is_ok()
        };
        assert!(passes(feature) && !passes("nothing"), "{feature}");
    }
}

#[test]
fn ids_renewals_and_handovers_follow_the_pages_formulas() {
    let parent = mint("coder");
    let child = terms("writer").narrow(&parent, &SEED, at(0)).unwrap();
    let signatures = stock_verify(&child).revocation_identifiers();
    let bindings = [0, 1].map(|at| hash("capguard block 1", &[&signatures[at]])[..16].to_vec());
    let first = &hash("capguard id 1", &[&[0; 16], &bindings[0]])[..16];
    let second = &hash("capguard id 1", &[first, &bindings[1]])[..16];
    let ids = |token: &Token| {
        let ids = token.inspect(&[root().public()]).unwrap().ids();
        ids.iter().map(ToString::to_string).collect::<Vec<_>>()
    };
    assert_eq!(ids(&child), [first, second].map(hex::encode));

    let renewal = format!(r#"renews("{}", 2027-01-15T08:10:00Z);"#, hex::encode(&bindings[1]));
    assert_eq!(ids(&stock_append(&parent, datalog(&renewal)).unwrap()), ids(&child));
    assert_ne!(ids(&stock_append(&mint("coder"), datalog(&renewal)).unwrap())[1], ids(&child)[1]);

    let holder = |token: &Token, terms: String| {
        let source = format!(r#"holder({terms}); check if enforces("holder");"#);
        stock_append(token, datalog(&source)).unwrap()
    };
    let (bound, next) = (holder(&child, format!(r#""{}""#, key(2).public())), key(3).public());
    let handed_over_by = |signer: SecretKey| {
        let message = hash("capguard handover 1", &[&bindings[1], &digits(&next.to_string())]);
        let signature = SigningKey::from_bytes(&digits(&signer.expose_secret())).sign(&message);
        holder(&bound, format!(r#""{next}", "{}""#, hex::encode(signature.to_bytes())))
    };
    assert_eq!(handed_over_by(key(2)).inspect(&[root().public()]).unwrap().holder(), Some(next));
    assert_eq!(refusal(&handed_over_by(key(3))), TokenError::NotHolder);
    assert_eq!(refusal(&holder(&bound, format!(r#""{next}""#))), TokenError::NotHolder);
}

fn hash(domain: &str, parts: &[&[u8]]) -> [u8; 32] {
    let framed = |part: &&[u8]| [&(part.len() as u64).to_le_bytes(), *part].concat();
    let input: Vec<u8> = [domain.as_bytes()].iter().chain(parts).flat_map(framed).collect();
    blake3::hash(&input).into()
}

fn digits(key: &str) -> [u8; 32] {
    hex::FromHex::from_hex(key.split_once('/').unwrap().1).unwrap()
}
