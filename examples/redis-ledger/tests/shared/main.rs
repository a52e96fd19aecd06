//! Real processes that share a real Redis. `redis-server` must be on the path.

mod processes;

use std::thread;
use std::time::{Duration, Instant, SystemTime};

use capguard::{Action, Answer, Policy, Prover, Request, Role, RoleRef, SecretKey, Seed, Token};
use serde_json::{Value, json};

use crate::processes::{Host, LEDGER, Redis};

const HOUR: Duration = Duration::from_secs(3600);
const ROOT: u8 = 1;
const APPROVER: u8 = 2;
const AGENT: u8 = 3;

fn key(owner: u8) -> SecretKey {
    SecretKey::generate(&Seed::from_bytes([owner; 32]))
}

fn seed() -> Seed {
    Seed::from_os().unwrap()
}

fn mint<'r>(role: impl Into<RoleRef<'r>>) -> Token {
    let policy = Policy::from_toml(include_str!("../../policy.toml")).unwrap();
    let role: RoleRef<'_> = role.into();
    policy.terms(role).ledger(LEDGER).mint(&key(ROOT), &seed(), SystemTime::now()).unwrap()
}

/// Each host also counts for itself, so only one that has spent nothing shows what Redis decides.
fn hosts<const N: usize>(redis: &Redis, token: &Token) -> [Host; N] {
    [(); N].map(|()| Host::start(redis, key(ROOT).public(), key(APPROVER).public(), token))
}

fn search() -> Value {
    json!({"call": {"tool": "search", "args": {}}})
}

fn pay(amount: &str) -> Value {
    json!({"call": {"tool": "pay", "args": {"amount": amount}}})
}

#[test]
fn two_processes_get_exactly_a_thousand_permits() {
    let redis = Redis::start();
    let work = |mut host: Host| thread::spawn(move || [(); 800].map(|()| host.outcome(&search())));
    let outcomes =
        hosts::<2>(&redis, &mint("worker")).map(work).map(|t| t.join().unwrap()).concat();
    let count = |wanted: &str| outcomes.iter().filter(|outcome| *outcome == wanted).count();
    assert_eq!((count("allow"), count("budget_spent")), (1000, 600));
}

#[test]
fn a_proof_works_in_one_process_only() {
    let (redis, token) =
        (Redis::start(), mint("worker").bind(key(AGENT).public(), &seed()).unwrap());
    let [mut first, mut second] = hosts(&redis, &token);
    let prover = Prover::new(&token, key(AGENT), seed()).unwrap();
    let [call, another] = [(); 2].map(|()| {
        let proof = prover.prove("", "search", "{}", SystemTime::now()).unwrap();
        json!({"call": {"tool": "search", "args": {}, "proof": proof}})
    });
    assert_eq!(first.outcome(&call), "allow");
    assert_eq!(second.outcome(&call), "replayed");
    assert_eq!(second.outcome(&another), "allow");
}

#[test]
fn a_signed_approval_works_in_one_process_only() {
    let redis = Redis::start();
    let [mut first, mut second] = hosts(&redis, &mint("worker"));
    let asked =
        first.send(&json!({"call": {"tool": "send_email", "args": {"to": "eve@example.org"}}}));
    let request: Request = serde_json::from_value(asked["request"].clone()).unwrap();
    let approval = request.sign(Answer::Once, &key(APPROVER));
    let answer = json!({"answer": {"request": request, "approvals": [approval]}});
    assert_eq!(second.outcome(&answer), "allow");
    assert_eq!(first.outcome(&answer), "replayed");
}

#[test]
fn sums_near_two_to_the_63_are_exact_and_a_refused_call_charges_nothing() {
    let redis = Redis::start();
    let [mut first, mut second, mut third] = hosts(&redis, &mint("treasurer"));
    assert_eq!(first.outcome(&pay("89999999999.99999999")), "allow");
    for _ in 0..3 {
        assert_eq!(second.outcome(&pay("0.00000002")), "budget_spent");
    }
    assert_eq!(second.outcome(&pay("0.00000001")), "allow");
    assert_eq!(third.outcome(&pay("0.00000001")), "budget_spent");
    // The last of three calls is still there.
    assert_eq!([(); 2].map(|()| third.outcome(&pay("0"))), ["allow", "budget_spent"]);
}

#[test]
fn a_window_slides_and_its_key_expires() {
    let role = Role::new(HOUR).allow(Action::Tool, "*").rate(Action::Tool, 2, HOUR);
    let redis = Redis::start();
    let [mut first, mut second] = hosts(&redis, &mint(&role));
    assert_eq!([(); 2].map(|()| first.outcome(&search())), ["allow"; 2]);
    assert_eq!(second.outcome(&search()), "rate_limited");

    // Ages the first entry by an hour, rather than waiting for one.
    let [key]: [String; 1] = redis.query(&["KEYS", "*"]);
    redis.query::<()>(&["HINCRBY", &key, "time0", "-3600000"]);
    assert_eq!([(); 2].map(|()| second.outcome(&search())), ["allow", "rate_limited"]);
    assert!(!redis.query::<bool>(&["HEXISTS", &key, "time0"]));
    assert!((3000..=3600).contains(&redis.query::<i64>(&["TTL", &key])));
}

#[test]
fn a_short_window_reopens_by_the_servers_clock() {
    let window = Duration::from_millis(300);
    let redis = Redis::start();
    let token = mint(&Role::new(HOUR).allow(Action::Tool, "*").rate(Action::Tool, 1, window));
    let [mut first, mut second] = hosts(&redis, &token);
    let began = Instant::now();
    assert_eq!(first.outcome(&search()), "allow");
    while second.outcome(&search()) != "allow" {
        assert!(began.elapsed() < Duration::from_secs(30), "the window never reopened");
        thread::sleep(window / 10);
    }
    // Redis's time is taken to the millisecond.
    assert!(began.elapsed() >= window - Duration::from_millis(1));
}

#[test]
fn a_budgets_key_outlives_any_renewal_and_then_expires() {
    let redis = Redis::start();
    let [mut host] = hosts(&redis, &mint("worker"));
    assert_eq!(host.outcome(&search()), "allow");
    let [key]: [String; 1] = redis.query(&["KEYS", "*"]);
    assert_eq!(redis.query::<i64>(&["TTL", &key]) / 86_400, 30);
}

#[test]
fn a_store_that_is_down_denies_until_it_is_back() {
    let redis = Redis::start();
    let ([mut host], port) = (hosts(&redis, &mint("worker")), redis.port);
    assert_eq!(host.outcome(&search()), "allow");
    drop(redis);
    assert_eq!([(); 2].map(|()| host.outcome(&search())), ["ledger_unavailable"; 2]);
    let _redis = Redis::start_on(port).expect("the port is still free");
    assert_eq!(host.outcome(&search()), "allow");
}

#[test]
fn a_store_that_hangs_denies() {
    let redis = Redis::start();
    let [mut host] = hosts(&redis, &mint("worker"));
    redis.query::<()>(&["CLIENT", "PAUSE", "600000", "WRITE"]);
    assert_eq!(host.outcome(&search()), "ledger_unavailable");
    redis.query::<()>(&["CLIENT", "UNPAUSE"]);
    assert_eq!(host.outcome(&search()), "allow");
}

#[test]
fn a_bad_message_is_an_error_and_a_bad_token_closes_the_session() {
    let redis = Redis::start();
    let [mut host] = hosts(&redis, &mint("worker"));
    assert!(host.send(&json!({"cal": {}}))["error"].is_string());
    assert_eq!(host.outcome(&search()), "allow");
    assert!(host.send(&json!({"open": "not a token"}))["error"].is_string());
    assert_eq!(host.send(&search())["error"], "no token is open");
}
