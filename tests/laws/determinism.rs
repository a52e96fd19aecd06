//! Law 5: same input, same verdict.

use capguard::{Decision, Guard, Seed, Session};
use proptest::prelude::*;

use crate::case::{Call, Case};
use crate::support::{POLICY, Tally, builder, check, guard, now, rolled};

#[test]
fn the_same_seed_gives_the_same_tokens_reasons_audit_log_and_state() {
    let guards = [(); 2].map(|()| builder(&POLICY, 2).audit(1000).build().unwrap());
    check(25, rolled(Case::roll), |case| {
        let [first, second] = guards.each_ref().map(|guard| {
            let session = narrowed(guard, &case);
            let outcomes: Vec<_> = case.calls.iter().map(|call| outcome(&session, call)).collect();
            let log = guard.drain_audit().iter().map(|event| event.to_json()).collect::<String>();
            (session.token().unwrap().expose_secret(), outcomes, log)
        });
        prop_assert_eq!(first, second);
        Ok(())
    });
    assert!(guards[0].snapshot() == guards[1].snapshot());
}

#[test]
fn a_verdict_does_not_depend_on_the_seed_the_order_the_thread_or_the_arguments_form() {
    let (issuer, verifier) = (guard(), builder(&POLICY, 9).build().unwrap());
    let (seed, tally) = (Seed::from_bytes([3; 32]), Tally::default());
    check(30, rolled(Case::roll), |case| {
        let session = narrowed(&issuer, &case);
        let forwards: Vec<_> = case.calls.iter().map(|call| call.verdict(&session)).collect();
        let other = case.session(&verifier, &seed);
        let backwards = || {
            let from_text = |call: &Call| {
                other.check(call.tool, format!("{:#}", call.args()).as_str(), now()).verdict()
            };
            case.calls.iter().rev().map(from_text).collect::<Vec<_>>()
        };
        let runs = std::thread::scope(|scope| {
            [scope.spawn(backwards), scope.spawn(backwards)].map(|thread| thread.join().unwrap())
        });
        for mut run in runs {
            run.reverse();
            prop_assert_eq!(&run, &forwards);
        }
        forwards.iter().for_each(|verdict| tally.add(verdict));
        Ok(())
    });
    tally.assert_at_least(40, ["allow", "ask", "deny"]);
}

/// The case's last session, made inside one guard rather than opened from a token.
fn narrowed(guard: &Guard, case: &Case) -> Session {
    let first = case.blocks[0].role();
    let start = guard.start(&first).cwd("/w");
    let start = case.env.into_iter().fold(start, |start, env| start.fact("env", env));
    let root = start.at(now()).unwrap();
    root.set_phase(case.phase, now()).unwrap();
    case.blocks[1..]
        .iter()
        .fold(root, |parent, block| parent.narrow(&block.role()).at(now()).unwrap())
}

fn outcome(session: &Session, call: &Call) -> String {
    match session.check(call.tool, call.args(), now()) {
        Decision::Allow(permit) => format!("{} {:?}", permit.args(), permit.obligations()),
        Decision::Ask(request) => serde_json::to_string(&request).unwrap(),
        Decision::Deny(denial) => format!("{denial} {}", denial.for_model()),
    }
}
