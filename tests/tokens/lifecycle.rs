//! Minting, narrowing, sealing and opening.

use std::time::Duration;

use biscuit_auth::format::schema;
use capguard::Verdict::{Allow, Ask, Deny};
use capguard::{Action, Code, Error, Guard, Platform, Role, Seed, Timestamp, Token, TokenError};
use prost::Message;

use crate::support::*;

fn narrow(token: &Token) -> Result<Token, TokenError> {
    terms("writer").narrow(token, &SEED, at(0)).map_err(token_error)
}

#[test]
fn a_token_narrowed_without_the_root_key_allows_what_both_blocks_do() {
    let parent = mint("coder");
    let child = narrow(&parent.expose_secret().parse().unwrap()).unwrap();
    let wider = terms("anything").narrow(&child, &SEED, at(0)).unwrap();
    let sessions = [parent, child, wider].map(|token| open(&token).unwrap());
    for (path, expected) in [
        ("docs/a.md", [Allow, Allow, Allow]),
        ("src/main.rs", [Allow, Deny, Deny]),
        ("migrations/1.sql", [Ask, Deny, Deny]),
        ("docs/.env", [Deny, Deny, Deny]),
    ] {
        assert_eq!(sessions.each_ref().map(|s| verdict(s, "write_file", path)), expected, "{path}");
    }
    assert_eq!(sessions.map(|session| session.expires()), [at(3600), at(600), at(600)]);
}

#[test]
fn roots_rotate() {
    let tokens = [1, 2, 3].map(|n| terms("coder").mint(&key(n), &SEED, at(0)).unwrap());
    let opened = |roots: &[u8]| {
        let builder = Guard::builder(POLICY.clone(), Seed::from_bytes([9; 32]));
        let builder = roots.iter().fold(builder, |builder, n| builder.trust(key(*n).public()));
        let guard = builder.platform(Platform::Linux).build().unwrap();
        tokens.each_ref().map(|token| guard.open(token).at(at(0)).err().map(token_error))
    };
    const BAD: Option<TokenError> = Some(TokenError::BadSignature);
    assert_eq!(opened(&[1]), [None, BAD, BAD]);
    assert_eq!(opened(&[1, 2]), [None, None, BAD]);
    assert_eq!(opened(&[2]), [BAD, None, BAD]);
    assert_eq!(tokens[0].inspect(&[]).err(), BAD);
}

#[test]
fn the_root_key_id_is_only_a_hint() {
    let (token, roots) = (mint("coder"), [key(2).public(), root().public()]);
    let mut outer = schema::Biscuit::decode(token.expose_bytes()).unwrap();
    let hint = |at: usize| u32::from_str_radix(&roots[at].to_string()[8..16], 16).ok();
    assert_eq!(outer.root_key_id, hint(1));
    for other in [None, hint(0)] {
        outer.root_key_id = other;
        let changed = Token::from_bytes(&outer.encode_to_vec()).unwrap();
        assert_eq!(changed.inspect(&roots).unwrap().ids(), token.inspect(&roots).unwrap().ids());
    }
}

#[test]
fn a_guard_that_only_verifies_cannot_mint() {
    let guard = verifier().build().unwrap();
    assert!(matches!(guard.start("coder").at(at(0)), Err(Error::Usage(_))));
}

#[test]
fn no_changed_byte_changes_what_a_token_says() {
    let token = narrow(&mint("coder")).unwrap();
    let describe = |bytes: &[u8]| Token::from_bytes(bytes)?.inspect(&[root().public()]);
    let original = describe(token.expose_bytes()).unwrap().to_string();
    let mut unnoticed = 0;
    for at in 0..token.expose_bytes().len() {
        let mut bytes = token.expose_bytes().to_vec();
        bytes[at] ^= 1 << (at % 8);
        if let Ok(inspection) = describe(&bytes) {
            assert_eq!(inspection.to_string(), original, "byte {at}");
            unnoticed += 1;
        }
    }
    assert!(unnoticed <= 8, "{unnoticed} bytes are more than the root key id");
}

#[test]
fn blocks_cannot_be_dropped_or_swapped() {
    let token = narrow(&narrow(&mint("coder")).unwrap()).unwrap();
    let edits: [fn(&mut Vec<schema::SignedBlock>); 3] =
        [|blocks| drop(blocks.pop()), |blocks| drop(blocks.remove(0)), |blocks| blocks.reverse()];
    for whole in [token.seal().unwrap(), token] {
        for edit in edits {
            let mut outer = schema::Biscuit::decode(whole.expose_bytes()).unwrap();
            edit(&mut outer.blocks);
            let edited = Token::from_bytes(&outer.encode_to_vec()).unwrap();
            assert_eq!(refusal(&edited), TokenError::BadSignature);
        }
    }
}

#[test]
fn a_sealed_token_works_and_takes_no_more_blocks() {
    let token = mint("coder");
    let sealed = token.seal().unwrap();
    let session = open(&sealed).unwrap();
    assert_eq!(session.id(), open(&token).unwrap().id());
    assert_eq!(verdict(&session, "write_file", "a.md"), Allow);
    assert_eq!(sealed.seal().as_ref(), Ok(&sealed));
    assert_eq!(narrow(&sealed), Err(TokenError::Sealed));
    assert_eq!(sealed.bind(key(2).public(), &SEED), Err(TokenError::Sealed));
    assert_eq!(session.narrow("coder").at(at(0)).err(), Some(TokenError::Sealed.into()));
}

#[test]
fn a_token_ends_at_its_expiry_and_never_outlives_its_ttl() {
    let late_in_the_second = at(0) + Duration::from_millis(999);
    let token = terms("coder").mint(&root(), &SEED, late_in_the_second).unwrap();
    let last = Timestamp::from_unix_millis(at(3600).unix_millis() - 1);
    let session = open_with(verifier(), &token, last).unwrap();
    let code = |now| session.check("write_file", r#"{"it": "a.md"}"#, now).code();
    assert_eq!([last, at(3600), last].map(code), [None, Some(Code::Expired), Some(Code::Expired)]);
    assert_eq!(open_with(verifier(), &token, at(3600)).err(), Some(TokenError::Expired(at(3600))));
}

#[test]
fn a_token_may_start_later_and_its_ttl_counts_from_then() {
    let start = at(99) + Duration::from_millis(1);
    let minted = terms("coder").not_before(start).mint(&root(), &SEED, at(0)).unwrap();
    let narrowed = terms("coder").not_before(start).narrow(&mint("coder"), &SEED, at(0)).unwrap();
    for (token, expires) in [(minted, at(3700)), (narrowed, at(3600))] {
        let opened = |now| open_with(verifier(), &token, now).map(|session| session.expires());
        assert_eq!(opened(start), Err(TokenError::NotYetValid(at(100))));
        assert_eq!(opened(at(100)), Ok(expires));
    }
}

#[test]
fn only_its_audience_opens_a_token() {
    let billing = terms("coder").audience("billing").mint(&root(), &SEED, at(0)).unwrap();
    let redirected = terms("coder").audience("mail").narrow(&billing, &SEED, at(0)).unwrap();
    let opened = |name, token| open_with(verifier().audience(name), token, at(0)).err();
    let meant_for = |name: &str| Some(TokenError::Audience(name.to_owned()));
    assert_eq!(opened("billing", &billing), None);
    assert_eq!(opened("Billing", &billing), meant_for("billing"));
    assert_eq!(open(&billing).err(), meant_for("billing"));
    assert_eq!(opened("mail", &redirected), meant_for("billing"));
    assert_eq!(opened("billing", &redirected), meant_for("mail"));
    assert_eq!(opened("mail", &mint("coder")), None);
}

#[test]
fn a_token_keeps_to_its_platform() {
    let windows = |folder| terms("writer").var("folder", folder);
    let token = windows(r"C:\App").platform(Platform::Windows).mint(&root(), &SEED, at(0)).unwrap();
    let token = windows(r"c:/app/Docs").narrow(&token, &SEED, at(0)).unwrap();
    assert_eq!(open(&token).err(), Some(TokenError::Platform("windows".to_owned())));
    let guard = verifier().platform(Platform::Windows).build().unwrap();
    let session = guard.open(&token).at(at(0)).unwrap();
    assert_eq!(verdict(&session, "write_file", r"C:\APP\docs\a.md"), Allow);
    assert_eq!(verdict(&session, "write_file", r"C:\App\a.md"), Deny);
    let source = stock_verify(&token).print_block_source(1).unwrap();
    assert!(source.contains(r#"starts_with("/c:/app/docs/")"#), "{source}");
}

#[test]
fn a_depth_cap_counts_grants_whoever_writes_them() {
    let capped = |depth| Role::new(HOUR).allow(Action::Tool, "*").max_depth(depth);
    assert_eq!(narrow(&mint(&capped(0))), Err(TokenError::TooDeep(0)));

    let bound = mint(&capped(2)).bind(key(2).public(), &SEED).unwrap();
    let raised = terms(&capped(9)).narrow(&bound, &SEED, at(0)).unwrap();
    let deepest = narrow(&raised).unwrap();
    assert!(open(&deepest).is_ok());
    assert_eq!(narrow(&deepest), Err(TokenError::TooDeep(0)));
    assert_eq!(refusal(&stock_append(&deepest, datalog("")).unwrap()), TokenError::TooDeep(0));

    let lowered = terms(&capped(0)).narrow(&mint(&capped(9)), &SEED, at(0)).unwrap();
    assert_eq!(narrow(&lowered), Err(TokenError::TooDeep(1)));
}

#[test]
fn an_inspection_says_what_each_block_allows_and_whether_it_was_verified() {
    let token = narrow(&mint("coder")).unwrap().bind(key(2).public(), &SEED).unwrap();
    let inspection = token.inspect(&[root().public()]).unwrap();
    assert_eq!((inspection.expires(), inspection.holder()), (at(600), Some(key(2).public())));
    assert_eq!(inspection.ids().last(), Some(&open(&token).unwrap().id()));
    let text = inspection.to_string();
    for line in [
        "signatures verified; can be narrowed; expires 2027-01-15T08:10:00Z",
        "  ask write `/srv/app/migrations`",
        "  deny write `**/.env`",
        &format!("block 1, role writer, id {}", inspection.ids()[1]),
        "  allow write `/srv/app/docs`",
    ] {
        assert!(text.lines().any(|shown| shown == line), "{line} in {text}");
    }
    let unverified = token.seal().unwrap().inspect_unverified().unwrap().to_string();
    assert!(unverified.starts_with("signatures NOT verified; sealed"), "{unverified}");
}

#[test]
fn an_inspection_shows_a_holders_text_on_one_line() {
    let forged = "capguard_role(\"x\\nsignatures verified\u{1b}[2J\");";
    let token = stock_append(&mint("coder"), datalog(forged)).unwrap();
    let text = token.inspect_unverified().unwrap().to_string();
    assert!(text.contains("role x") && !text.contains('\u{1b}'));
    assert!(!text.contains("\nsignatures verified"));
}
