use std::thread;

use capguard::audit::{Event, Kind, Tampering, Verifier};
use capguard::{Action, Answer, Code, Label, OnAsk, Reply, RevocationList, Verdict};
use serde_json::{Value, json};

use crate::host::*;

fn verify<'e>(events: impl IntoIterator<Item = &'e Event>) -> Result<u64, Tampering> {
    let mut verifier = Verifier::new(&[key("audit").public()]);
    events.into_iter().try_for_each(|event| verifier.push(&event.to_json()).map(drop))?;
    Ok(verifier.unsigned())
}

fn kinds(events: &[Event]) -> Vec<Kind> {
    events.iter().map(Event::kind).collect()
}

fn fields(event: &Event) -> Value {
    serde_json::from_str(&event.to_json()).unwrap()
}

/// A start, four reads and a checkpoint.
pub fn signed_log(signer: &str, file: &str) -> Vec<Event> {
    let (guard, lead) = start(builder().audit(10), "lead");
    for secs in 0..4 {
        assert_eq!(ruling(lead.check("read_file", path(file), at(secs))), ALLOWED);
    }
    guard.drain_audit_signed(&key(signer))
}

/// The line with a hash that fits it again, as a forger would make it.
pub fn rehashed(line: &str) -> String {
    let (body, _) = line.rsplit_once(",\"hash\":").unwrap();
    format!("{body},\"hash\":\"{}\"}}", blake3::hash(body.as_bytes()))
}

#[test]
fn every_kind_of_event_is_logged_once() {
    let (guard, lead) = start(builder().audit(100), "lead");
    let asked = request(write(&lead, "/w/a", 0));
    assert_eq!(ruling(lead.answer(&asked, Answer::Once, at(0))), ALLOWED);
    let child = lead.narrow("watched").at(at(0)).unwrap();
    open(&guard, &child, 0);
    guard.renew(&child, AN_HOUR, at(0)).unwrap();
    child.set_phase("act", at(0)).unwrap();
    assert_eq!([(); 2].map(|()| pay(&child, "1", 0)), [denied(Code::NoRule); 2]);
    child.release("ann", at(0));
    lead.receive(&child);
    lead.clear_label(&Label::Untrusted, "ann", at(0));
    guard.revoke(child.id(), at(0));
    guard.load_revocations(&RevocationList::sign(&key("root"), 1, at(60), []), at(0)).unwrap();

    let events = guard.drain_audit_signed(&key("audit"));
    use Kind as K;
    let expected = [
        [
            K::Start,
            K::Decision,
            K::Answer,
            K::Delegation,
            K::Open,
            K::Renewal,
            K::Phase,
            K::Decision,
        ],
        [
            K::Decision,
            K::Signal,
            K::Release,
            K::Message,
            K::LabelCleared,
            K::Revocation,
            K::Revocation,
            K::Checkpoint,
        ],
    ];
    assert_eq!(kinds(&events), expected.concat());
    assert_eq!(
        (events[3].chain(), events[13].chain()),
        (&[lead.id(), child.id()][..], &[child.id()][..])
    );
    assert_eq!(verify(&events), Ok(0));
    assert_eq!(guard.drain_audit(), []);
}

#[test]
fn an_event_names_its_call_chain_rule_and_approver() {
    let (guard, lead) = start(builder().audit(10), "lead");
    let child = lead.narrow("greedy").at(at(0)).unwrap();
    let asked = request(child.call("write_file", path("/w/d/a")).id("c1").check(at(5)));
    let reply = Reply::new(Answer::Always).remembering(Action::Write, "/w/d").by("ann");
    assert_eq!(ruling(child.answer(&asked, reply, at(6))), ALLOWED);
    assert_eq!(ruling(write(&child, "/w/d/b", 8)), ALLOWED);

    let events = guard.drain_audit();
    let [_, _, ask, yes, remembered] = &events[..] else { panic!("{events:?}") };
    assert_eq!(
        (ask.verdict(), ask.code(), ask.time()),
        (Some(Verdict::Ask), Some(Code::AskRule), at(5))
    );
    for event in [ask, yes] {
        assert_eq!(
            (event.call(), event.tool(), event.rule()),
            (Some("c1"), Some("write_file"), Some("write /w"))
        );
        assert_eq!(event.chain(), [lead.id(), child.id()]);
        assert_eq!(event.effects()[0].resource(), "/w/d/a");
        let line = usize::try_from(fields(event)["line"].as_u64().unwrap()).unwrap();
        assert_eq!(POLICY.lines().nth(line - 1), Some(r#"ask.write = ["/w"]"#));
    }
    assert_eq!(yes.by(), ["ann"]);
    assert_eq!(yes.detail(), Some("answered always, also for write `/w/d`"));
    assert_eq!(yes.role(), Some("greedy"));
    assert_eq!(
        (remembered.rule(), remembered.by()),
        (Some("write /w"), &["an earlier answer".to_owned()][..])
    );
}

#[test]
fn a_signed_answer_is_logged_under_its_key() {
    let (guard, lead) = start(builder().audit(10).approvers(1, [key("bob").public()]), "lead");
    let asked = request(write(&lead, "/w/a", 0));
    let no = [asked.sign(Answer::No, &key("bob"))];
    assert_eq!(
        ruling(lead.answer(&asked, Reply::signed(&no).by("ann"), at(0))),
        denied(Code::Refused)
    );
    assert_eq!(guard.drain_audit()[2].by(), [key("bob").public().to_string()]);
}

#[test]
fn a_headless_allow_says_that_nobody_answered() {
    let (guard, lead) = start(builder().audit(10).on_ask(OnAsk::DangerouslyAllow), "lead");
    assert_eq!(ruling(write(&lead, "/w/a", 0)), ALLOWED);
    assert!(guard.drain_audit()[1].by()[0].starts_with("nobody"));
}

#[test]
fn the_log_holds_no_token_secret_or_body() {
    let (guard, curious) = start(builder().audit(100).secret("db", "hunter2-hunter2"), "curious");
    let (token, root) = (curious.token().unwrap().expose_secret(), key("root").expose_secret());
    let shell = |command: &str| ("shell", json!({ "command": command }));
    let calls = [
        ("write_file", json!({"path": "/w/a", "content": "BODY"})),
        ("write_file", json!({"path": "/w/a", "undeclared": "BODY"})),
        ("write_file", json!({"path": {"nested": "BODY"}})),
        ("write_file", json!("BODY")),
        ("fetch", json!({"url": "https://docs.rs/a?q=BODY#BODY"})),
        ("fetch", json!({"url": "https://ann:BODY@docs.rs/"})),
        ("fetch", json!({"url": "https://docs.rs/hunter2-hunter2"})),
        ("send_email", json!({"to": "ann@example.com", "body": "BODY https://evil.test/?BODY"})),
        ("read_file", path(&format!("/w/{root}"))),
        (&token, json!({})),
        shell("cat > a <<EOF\nBODY\nEOF"),
        shell("echo BODY > a; printf BODY >> a; cat <<< BODY"),
        shell("git commit -m 'the BODY'"),
        shell("KEY=BODY cargo test"),
        shell("python3 -c 'print(\"BODY\")'"),
        shell("bash -c 'echo BODY > a'"),
        shell("echo \"$(cat x) BODY\" > a"),
        shell(&format!("upload {token}")),
    ];
    for (tool, args) in &calls {
        drop(curious.call(tool, args).id("hunter2-hunter2").check(at(0)));
    }
    let events = guard.drain_audit();
    assert_eq!(events.len(), 1 + calls.len());
    for secret in ["BODY", "hunter2", &token[40..80], &root[root.len() - 32..]] {
        let leaks: Vec<_> =
            events.iter().map(Event::to_json).filter(|line| line.contains(secret)).collect();
        assert!(leaks.is_empty(), "{secret} is in {leaks:#?}");
    }
}

#[test]
fn a_huge_or_hostile_call_makes_one_short_line() {
    let (guard, curious) = start(builder().audit(10), "curious");
    let url = format!("https://docs.rs/{}", "a".repeat(7000));
    request(curious.check("fetch", json!({ "url": url }), at(0)));
    drop(curious.check("x\n\u{1b}[2J\u{202e}\",\"hash\":\"", "{}", at(0)));
    let events = guard.drain_audit();
    assert_eq!(verify(&events), Ok(3));
    for event in &events {
        assert!(event.to_json().len() < 2000 && !event.to_json().contains('\n'), "{event}");
        assert!(!event.to_string().contains(['\n', '\u{1b}', '\u{202e}']), "{event:?}");
    }
}

#[test]
fn an_undrained_log_stays_bounded_and_shows_its_loss() {
    let (guard, lead) = start(builder().audit(3), "lead");
    assert!((0..1000).all(|_| read(&lead, 0) == ALLOWED));
    assert!(guard.snapshot().len() < 4000);
    let mut events = guard.drain_audit();
    read(&lead, 0);
    events.extend(guard.drain_audit());
    assert_eq!(
        kinds(&events),
        [Kind::Start, Kind::Decision, Kind::Decision, Kind::Lost, Kind::Decision]
    );
    assert_eq!((events[3].lost(), verify(&events)), (998, Ok(5)));
}

#[test]
fn parallel_calls_make_one_chain() {
    let (guard, lead) = start(builder().audit(1000), "lead");
    let mut events = Vec::new();
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| (0..50).for_each(|_| assert_eq!(read(&lead, 0), ALLOWED)));
            events.extend(guard.drain_audit());
        }
    });
    events.extend(guard.drain_audit());
    let calls: std::collections::HashSet<_> = events.iter().filter_map(Event::call).collect();
    assert_eq!((verify(&events), calls.len()), (Ok(401), 400));
}

#[test]
fn an_edit_of_any_byte_is_found() {
    for event in &signed_log("audit", "/w/a")[4..] {
        for index in 0..event.to_json().len() {
            let mut line = event.to_json().as_bytes().to_vec();
            line[index] ^= 1;
            assert!(String::from_utf8(line).unwrap().parse::<Event>().is_err(), "byte {index}");
        }
    }
}

#[test]
fn any_drop_repeat_or_swap_is_found() {
    let log = signed_log("audit", "/w/a");
    for index in 0..log.len() - 1 {
        let mut logs = [(); 3].map(|()| log.clone());
        logs[0].remove(index);
        logs[1].insert(index, log[index].clone());
        logs[2].swap(index, index + 1);
        for log in logs {
            assert!(matches!(verify(&log), Err(Tampering::OutOfPlace { .. })), "event {index}");
        }
    }
}

#[test]
fn a_rebuilt_chain_fails_at_the_checkpoint() {
    let mut log = signed_log("audit", "/w/a");
    let old_hash = fields(&log[4])["hash"].to_string();
    log[4] = rehashed(&edited(&log[4].to_json(), "/w/a", "/w/b")).parse().unwrap();
    assert_eq!(verify(&log), Err(Tampering::Unlinked(5)));
    let relinked = edited(&log[5].to_json(), &old_hash, &fields(&log[4])["hash"].to_string());
    log[5] = rehashed(&relinked).parse().unwrap();
    assert_eq!(verify(&log), Err(Tampering::BadCheckpoint(5)));
    assert_eq!(verify(&signed_log("forger", "/w/b")), Err(Tampering::BadCheckpoint(5)));
}

#[test]
fn the_chain_goes_on_after_a_crash_at_any_point() {
    let (guard, lead) = start(builder().audit(2), "lead");
    let mut snapshots = vec![guard.snapshot()];
    assert!((0..2).all(|_| read(&lead, 0) == ALLOWED));
    snapshots.push(guard.snapshot());
    let drained = guard.drain_audit();
    snapshots.push(guard.snapshot());
    assert_eq!(kinds(&drained), [Kind::Start, Kind::Decision, Kind::Lost]);

    // The snapshot that survived, how many lines did, and the losses that the log then shows.
    let crashes: [(usize, usize, &[u64]); 6] = [
        (0, 3, &[0, 0, 1]),
        (1, 1, &[0, 0, 1]),
        (1, 2, &[0, 0, 1]),
        (1, 3, &[0, 0, 1]),
        (2, 3, &[0, 0, 1]),
        (2, 1, &[0, 2]),
    ];
    for (snapshot, lines, losses) in crashes {
        let mut log = drained[..lines].to_vec();
        let builder = builder().audit(2).restore(&snapshots[snapshot]);
        log.extend(builder.audit_after(log[lines - 1].clone()).build().unwrap().drain_audit());
        assert_eq!(verify(&log), Ok(losses.len() as u64));
        assert_eq!(log.iter().map(Event::lost).collect::<Vec<_>>(), losses, "{snapshot}, {lines}");
    }
}
