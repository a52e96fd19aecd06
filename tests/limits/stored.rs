//! Limits on stored formats.

use std::str::FromStr;
use std::time::Duration;

use capguard::audit::Event;
use capguard::{
    Answer, Approval, Decision, Error, Proof, Prover, Reply, Request, RevocationList, SecretKey,
    Seed,
};

use crate::{KIB, MIB, assert_limit, builder, now, seed, session, start};

const READ: &str = r#"{"path": "/w/a"}"#;

fn key(number: u8) -> SecretKey {
    SecretKey::generate(&Seed::from_bytes([number; 32]))
}

/// `text(padding)` is a valid `T` that is so much longer than `text(0)`.
#[track_caller]
fn assert_longest<T: FromStr<Err = Error>>(limit: usize, text: impl Fn(usize) -> String + Sync) {
    let shortest = text(0).len();
    let named = format!("longer than {limit} bytes");
    assert_limit(limit, &named, 4 * limit + 64 * KIB, |bytes| text(bytes - shortest).parse::<T>());
}

fn spaced(json: &str) -> impl Fn(usize) -> String {
    move |padding| ["{", &" ".repeat(padding), &json[1..]].concat()
}

#[test]
fn requests_and_approvals() {
    let session = session(r#"ask.read = ["/w/a"]"#);
    let Decision::Ask(request) = session.check("read", READ, now()) else { panic!() };
    let json = request.to_json();
    let (before, after) = json.split_at(json.find("/w/a").unwrap());
    assert_longest::<Request>(64 * MIB, |padding| [before, &"a".repeat(padding), after].concat());
    assert_longest::<Approval>(KIB, spaced(&request.sign(Answer::Once, &key(2)).to_json()));
}

#[test]
fn signatures_on_one_answer() {
    let guard = builder(r#"ask.read = ["/w/a"]"#).approvers(1, [key(2).public()]).build().unwrap();
    let session = start(&guard);
    assert_limit(256, "too few of the guard's approvers", MIB, |count| {
        let Decision::Ask(request) = session.check("read", READ, now()) else { panic!() };
        let mut approvals = vec![request.sign(Answer::Once, &key(3)); count - 1];
        approvals.push(request.sign(Answer::Once, &key(2)));
        match session.answer(&request, Reply::signed(&approvals), now()) {
            Decision::Deny(denial) => Err(denial),
            _ => Ok(()),
        }
    });
}

#[test]
fn proofs() {
    let guard = builder("").build().unwrap();
    let session = guard.start("agent").bind(key(2).public()).at(now()).unwrap();
    let prover = Prover::new(&session.token().unwrap(), key(2), seed()).unwrap();
    let prove = |ahead| prover.prove("", "read", READ, now() + ahead).unwrap();
    assert_longest::<Proof>(KIB, spaced(&prove(Duration::ZERO).to_json()));
    assert_limit(59_999, "over a minute", 64 * KIB, |millis| {
        let proof = prove(Duration::from_millis(millis as u64));
        match session.call("read", READ).proof(&proof).check(now()) {
            Decision::Deny(denial) => Err(denial),
            _ => Ok(()),
        }
    });
}

#[test]
fn revocation_lists() {
    let list = RevocationList::sign(&key(2), 1, now(), []);
    assert_longest::<RevocationList>(16 * MIB, spaced(&list.to_json()));
}

#[test]
fn audit_lines() {
    let guard = builder("").audit(1).build().unwrap();
    start(&guard);
    let event = guard.drain_audit().remove(0);
    let line = event.to_json();
    let (body, _) = line.rsplit_once(r#","hash":"#).unwrap();
    assert_longest::<Event>(8 * MIB, |padding| {
        let body = spaced(body)(padding);
        format!(r#"{body},"hash":"{}"}}"#, blake3::hash(body.as_bytes()))
    });
}
