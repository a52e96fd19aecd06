//! Every stored format. The first byte chooses the reader.
#![no_main]

use std::fmt::Debug;
use std::str::FromStr;
use std::sync::LazyLock;
use std::time::Duration;

use capguard::audit::{Event, Kind, Verifier};
use capguard::{
    Answer, Approval, BlockId, Code, Decision, Error, Guard, GuardBuilder, Platform, Proof, Prover,
    PublicKey, Reply, Request, RevocationList, SecretKey, Session, Token, Verdict,
};
use capguard_fuzz::fixture::{self, CALLS, HOLDER, ROOT, now, seed};
use capguard_fuzz::seeds::{self, Seeds, tagged};
use capguard_fuzz::{assert_one_line, assert_presentable, refused, target};

target!(seeds, check);

const READERS: [fn(&str) -> bool; 7] = [snapshot, proof, request, approval, list, event, keys];
const READ: &str = r#"{"path": "/w/a"}"#;
const HASH_FIELD: &str = ",\"hash\":\"";

/// One of each thing that is stored, as a guard made it. No check spends any of them.
struct Genuine {
    guard: Guard,
    session: Session,
    token: Token,
    bound: Session,
    snapshot: String,
    proof: Proof,
    request: Request,
    approval: Approval,
    list: RevocationList,
    events: Vec<Event>,
}

static GENUINE: LazyLock<Genuine> = LazyLock::new(|| {
    let guard = builder().build().unwrap();
    let session = fixture::start(&guard, "stateful", Platform::Linux);
    let token = session.token().unwrap();
    let bound = session.narrow("plain").bind(HOLDER.public()).at(now()).unwrap();
    let prover = Prover::new(&bound.token().unwrap(), HOLDER.clone(), seed("prover")).unwrap();
    let prove = || prover.prove("", "read", READ, now()).unwrap();
    assert_eq!(bound.call("read", READ).proof(&prove()).check(now()).code(), None);
    let list = RevocationList::sign(&ROOT, 1, now() + Duration::from_secs(60), [stranger()]);
    guard.load_revocations(&list, now()).unwrap();
    session.add_prompt("Write to bo@example.net");
    exercise(&session);
    // Listing the workspace read this zone, whose denials would hide a forged answer's success.
    session.clear_label(&capguard::Label::Zone("notes".to_owned()), "the target", now());
    let Decision::Ask(request) = session.check("send", r#"{"to": "cy@example.org"}"#, now()) else {
        panic!("the role asks about this recipient");
    };
    let events = guard.drain_audit_signed(&ROOT);
    guard.revoke(stranger(), now());
    let snapshot = String::from_utf8(guard.snapshot()).unwrap();
    let (proof, approval) = (prove(), request.sign(Answer::Once, &ROOT));
    Genuine { guard, session, token, bound, snapshot, proof, request, approval, list, events }
});

fn seeds() -> Seeds {
    let Genuine { snapshot, proof, request, approval, list, events, .. } = &*GENUINE;
    let mut texts = seeds::files("golden", "");
    texts.extend([snapshot.clone(), proof.to_json(), request.to_json(), approval.to_json()]);
    texts.extend([list.to_json(), ROOT.public().to_string(), HOLDER.expose_secret()]);
    texts.extend(events.iter().map(|event| event.to_json()));
    let lines = texts.iter().flat_map(|text| text.lines());
    lines.flat_map(|line| (0..READERS.len() as u8).map(|tag| tagged(tag, line))).collect()
}

fn check(input: &[u8]) -> bool {
    let Some((tag, text)) = input.split_first() else { return false };
    READERS[usize::from(*tag) % READERS.len()](&String::from_utf8_lossy(text))
}

fn builder() -> GuardBuilder {
    fixture::builder(&fixture::POLICY, Platform::Linux).approvers(1, [ROOT.public()]).audit(64)
}

/// Touches every kind of state. None of it can lift a deny rule.
fn exercise(session: &Session) {
    for (tool, args) in [("contacts", "{}")].into_iter().chain(CALLS) {
        let decision = session.check(tool, args, now());
        assert_presentable(&decision);
        assert!(!args.contains(".env") || decision.verdict() == Verdict::Deny);
        match decision {
            Decision::Allow(permit) => drop(permit.finish(r#"[{"email": "di@x.net"}]"#.to_owned())),
            Decision::Ask(request) => {
                assert_presentable(&session.answer(&request, Answer::Always, now()));
            }
            Decision::Deny(_) => {}
        }
    }
}

/// The input is the body. It gets a true checksum, so that the state behind it is reached.
fn snapshot(body: &str) -> bool {
    let restore = |bytes: &[u8]| builder().restore(bytes).build();
    let body = body.trim();
    let whole = format!("capguard snapshot 1 {}\n{body}\n", blake3::hash(body.as_bytes()));
    let guard = match restore(whole.as_bytes()) {
        Ok(guard) => guard,
        Err(error) => return refused(error),
    };
    if let Ok(session) = guard.open(&GENUINE.token).cwd("/w").resume(now()) {
        exercise(&session);
    }
    let saved = guard.snapshot();
    assert!(restore(&saved).unwrap().snapshot() == saved, "a snapshot changed on its way through");
    guard.drain_audit().iter().for_each(|event| assert_one_line(&event.to_string()));
    true
}

fn proof(text: &str) -> bool {
    forged(text, Proof::to_json, &GENUINE.proof, |proof| {
        let decision = GENUINE.bound.call("read", READ).proof(proof).check(now());
        assert_eq!(decision.code(), Some(Code::BadProof));
    })
}

fn request(text: &str) -> bool {
    forged(text, Request::to_json, &GENUINE.request, |request| {
        request.to_string().split('\n').for_each(assert_one_line);
        let (session, approvals) = (&GENUINE.session, [GENUINE.approval.clone()]);
        let signed = session.answering(request, Reply::signed(&approvals));
        for call in [session.answering(request, Answer::Once), signed] {
            let decision = call.check(now());
            assert_presentable(&decision);
            assert_eq!(decision.verdict(), Verdict::Deny);
        }
        session.release("the target", now());
    })
}

fn approval(text: &str) -> bool {
    forged(text, Approval::to_json, &GENUINE.approval, |approval| {
        let call = GENUINE
            .session
            .answering(&GENUINE.request, Reply::signed(std::slice::from_ref(approval)));
        assert_eq!(call.check(now()).code(), Some(Code::BadApproval));
        GENUINE.session.release("the target", now());
    })
}

fn list(text: &str) -> bool {
    forged(text, RevocationList::to_json, &GENUINE.list, |list| {
        let error = GENUINE.guard.load_revocations(list, now()).unwrap_err();
        assert!(error.to_string().contains("no trusted key"), "{error}");
    })
}

/// What reads must survive a round trip, and is shown to `assert_refused` unless it is `genuine`.
fn forged<T: FromStr<Err = Error> + PartialEq + Debug>(
    text: &str,
    write: fn(&T) -> String,
    genuine: &T,
    assert_refused: impl FnOnce(&T),
) -> bool {
    let value = match text.parse() {
        Ok(value) => value,
        Err(error) => return refused(error),
    };
    assert_eq!(write(&value).parse().as_ref(), Ok(&value));
    if value != *genuine {
        assert_refused(&value);
    }
    true
}

/// The line gets a true hash, which anyone can compute. A checkpoint's signature they cannot.
fn event(text: &str) -> bool {
    let body = text.rsplit_once(HASH_FIELD).map_or(text, |(body, _)| body).trim_start();
    let line = format!("{body}{HASH_FIELD}{}\"}}", blake3::hash(body.as_bytes()));
    let event: Event = match line.parse() {
        Ok(event) => event,
        Err(error) => return refused(error),
    };
    assert_eq!(event.to_json().parse().as_ref(), Ok(&event));
    assert_one_line(&event.to_string());
    let is_edited = text.parse::<Event>().is_ok_and(|stated| stated != event);
    assert!(!is_edited, "a line with a wrong hash was read");
    if event.kind() == Kind::Checkpoint && Verifier::partial(&[ROOT.public()]).push(&line).is_ok() {
        assert_eq!(event.to_string(), GENUINE.events.last().unwrap().to_string());
    }
    true
}

fn keys(text: &str) -> bool {
    let public = text.parse::<PublicKey>().map(|key| assert_eq!(key.to_string().parse(), Ok(key)));
    let id = text.parse::<BlockId>().map(|id| assert_eq!(id.to_string().parse(), Ok(id)));
    let secret = text.parse::<SecretKey>().map(|key| {
        let exposed = key.expose_secret();
        assert_eq!(exposed.parse::<SecretKey>().unwrap().public(), key.public());
        let digits = exposed.rsplit('/').next().unwrap();
        assert!(!format!("{key:?} {public:?} {id:?}").contains(digits), "a secret was printed");
    });
    [public, id, secret].map(|read| read.map_or_else(refused, |()| true)).contains(&true)
}

/// The id of no block.
fn stranger() -> BlockId {
    "0".repeat(32).parse().unwrap()
}
