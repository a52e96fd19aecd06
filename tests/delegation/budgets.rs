use std::sync::Barrier;
use std::thread;

use capguard::{Answer, Code, Decision, Error, Session, TokenError};
use serde_json::json;

use crate::host::*;

#[test]
fn a_budget_covers_the_whole_tree() {
    let (_, lead) = start(builder(), "lead");
    let child = lead.narrow("greedy").at(at(0)).unwrap();
    let grandchild = child.narrow("greedy").at(at(0)).unwrap();
    for session in [&lead, &child, &grandchild] {
        assert_eq!(ruling(send(session, "ann@example.com", 0)), ALLOWED);
    }
    let newcomer = lead.narrow("greedy").at(at(0)).unwrap();
    for session in [&lead, &child, &grandchild, &newcomer] {
        assert_eq!(ruling(send(session, "ann@example.com", 0)), denied(Code::BudgetSpent));
        assert_eq!(read(session, 0), ALLOWED);
    }
}

#[test]
fn ancestors_are_charged_at_once_or_not_at_all() {
    let (_, root) = start(builder(), "thousand");
    let child = root.narrow("reviewer").at(at(0)).unwrap();
    let rulings = [(); 3].map(|()| read(&child, 0));
    assert_eq!(rulings, [ALLOWED, ALLOWED, denied(Code::BudgetSpent)]);
    assert_eq!((0..2000).filter(|_| read(&root, 0) == ALLOWED).count(), 998);
}

#[test]
fn effects_are_counted_and_a_call_that_does_not_fit_costs_nothing() {
    let (_, lead) = start(builder(), "lead");
    let two = "ann@example.com, bob@example.com";
    assert_eq!(ruling(send(&lead, two, 0)), ALLOWED);
    let Decision::Deny(denial) = send(&lead, two, 0) else { panic!("four sends were allowed") };
    assert!(denial.to_string().contains("limit of 3 send effects, with 1"), "{denial}");
    assert_eq!(sends_left(&lead, 0), 1);
}

#[test]
fn money_sums_exactly() {
    let (_, lead) = start(builder(), "lead");
    for _ in 0..1499 {
        assert_eq!(ruling(lead.check("pay", json!({"amount": 0.1}), at(0))), ALLOWED);
    }
    assert_eq!(pay(&lead, "0.10000001", 0), denied(Code::BudgetSpent));
    assert_eq!(pay(&lead, "0.1", 0), ALLOWED);
    assert_eq!(pay(&lead, "0.000000000001", 0), denied(Code::BudgetSpent));
    assert_eq!(pay(&lead, "-5", 0), denied(Code::MalformedCall));
}

#[test]
fn a_cap_in_dollars_leaves_no_euros() {
    let (_, lead) = start(builder(), "lead");
    let euros = lead.check("pay_euros", json!({"amount": 1}), at(0));
    assert_eq!(ruling(euros), denied(Code::BudgetSpent));
}

#[test]
fn a_dropped_permit_and_a_failed_tool_cost_the_full_charge() {
    let (_, lead) = start(builder(), "lead");
    drop(send(&lead, "ann@example.com", 0));
    let Decision::Allow(permit) = send(&lead, "ann@example.com", 0) else { panic!("refused") };
    permit.fail("the server is down".to_owned());
    assert_eq!(sends_left(&lead, 0), 1);
}

#[test]
fn denied_waiting_and_refused_calls_cost_nothing() {
    let (_, lead) = start(builder(), "lead");
    assert_eq!(ruling(send(&lead, "ann@example.com, x@evil.test", 0)), denied(Code::NoRule));
    request(send(&lead, "eve@example.org", 0));
    let refused = request(send(&lead, "eve@example.org", 0));
    assert_eq!(ruling(lead.answer(&refused, Answer::No, at(0))), denied(Code::Refused));
    assert_eq!(sends_left(&lead, 0), 3);
    assert_eq!(ruling(send(&lead, "eve@example.org", 0)), denied(Code::BudgetSpent));
}

#[test]
fn a_rate_slides_and_is_shared_with_children() {
    let (_, paced) = start(builder(), "paced");
    let child = paced.narrow("greedy").at(at(0)).unwrap();
    let limited = denied(Code::RateLimited);
    let steps =
        [(0, ALLOWED), (30, ALLOWED), (59, limited), (60, ALLOWED), (89, limited), (90, ALLOWED)];
    for ((secs, expected), session) in steps.into_iter().zip([&paced, &child].into_iter().cycle()) {
        assert_eq!(read(session, secs), expected, "at {secs} s");
    }
    assert_eq!(pay(&paced, "60", 100), ALLOWED);
    assert_eq!(pay(&child, "60", 100 + 10 * MINUTE - 1), limited);
    assert_eq!(pay(&child, "100", 100 + 10 * MINUTE), ALLOWED);
}

#[test]
fn reopening_a_token_does_not_refill_it() {
    let (guard, lead) = start(builder(), "lead");
    assert_eq!(ruling(send(&lead, "ann@example.com", 0)), ALLOWED);
    let token = lead.token().unwrap();
    drop(lead);
    let narrowed = guard.policy().terms("greedy").narrow(&token, &seed(), at(0)).unwrap();
    assert_eq!(sends_left(&guard.open(&narrowed.seal().unwrap()).at(at(0)).unwrap(), 0), 2);
    assert_eq!(sends_left(&guard.open(&token).at(at(0)).unwrap(), 0), 0);
}

#[test]
fn another_guard_refuses_a_budget_unless_it_opts_in() {
    let (_, lead) = start(builder().ledger("home"), "lead");
    let refused = builder().build().unwrap().open(&lead.token().unwrap()).at(at(0));
    assert_eq!(refused.unwrap_err(), Error::Token(TokenError::Ledger("home".to_owned())));
    assert_eq!(sends_left(&open(&builder().count_locally().build().unwrap(), &lead, 0), 0), 3);
}

#[test]
fn sixteen_threads_get_exactly_a_thousand_permits() {
    let (guard, root) = start(builder(), "thousand");
    let sessions = (0..16).map(|thread| match thread % 3 {
        0 => root.clone(),
        1 => root.narrow("greedy").at(at(0)).unwrap(),
        _ => open(&guard, &root, 0),
    });
    let barrier = Barrier::new(16);
    let work = |session: Session| {
        barrier.wait();
        (0..200).map(|step| read(&session, step)).collect::<Vec<_>>()
    };
    let rulings: Vec<_> = thread::scope(|scope| {
        let threads: Vec<_> = sessions.map(|session| scope.spawn(|| work(session))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    let count = |wanted| rulings.iter().filter(|ruling| **ruling == wanted).count();
    assert_eq!((count(ALLOWED), count(denied(Code::BudgetSpent))), (1000, 2200));
}

#[test]
fn a_script_pays_for_each_repeat_of_a_command_or_a_connection() {
    for budget in ["run = 3", "net = 3"] {
        let policy = format!(
            "version = 1\ntools.shell.run = 'command'\n[roles.agent]\nttl = '1h'\nflow = 'off'
            allow = {{ tool = ['*'], run = ['...'], net = ['docs.rs'] }}\nbudget.{budget}"
        );
        let (_, agent) = start(builder_for(&policy), "agent");
        let fetch = |times| {
            let command = "curl https://docs.rs/a; ".repeat(times);
            ruling(agent.check("shell", json!({ "command": command }), at(0)))
        };
        let spent = denied(Code::BudgetSpent);
        assert_eq!([4, 2, 2, 1, 1].map(fetch), [spent, ALLOWED, spent, ALLOWED, spent], "{budget}");
    }
}

#[test]
fn a_command_that_is_read_in_two_ways_is_paid_for_once() {
    for (command, action, cost) in [
        ("cargo t", "run", 1),
        ("cargo b; cargo b", "run", 2),
        ("ls; mkdir -p src/{a,b}", "run", 2),
        ("git push https://docs.rs/r {main,dev}", "net", 1),
        ("curl https://docs.rs/a; curl https://docs.rs/{a,b}", "net", 3),
    ] {
        let is_spent = |budget| {
            let policy = format!(
                "version = 1\ntools.shell.run = 'command'
                roles.agent = {{ ttl = '1h', otherwise = 'ask', budget.{action} = {budget} }}"
            );
            let (_, agent) = start(builder_for(&policy), "agent");
            let code = agent.check("shell", json!({ "command": command }), at(0)).code();
            code == Some(Code::BudgetSpent)
        };
        assert_eq!([cost - 1, cost].map(is_spent), [true, false], "{command}");
    }
}

#[test]
fn each_unit_has_a_cap_of_its_own() {
    let policy = edited(POLICY, r#"spend = "150 USD""#, r#"spend = ["150 USD", "50 EUR"]"#);
    let (_, lead) = start(builder_for(&policy), "lead");
    let euros = |amount| ruling(lead.check("pay_euros", json!({ "amount": amount }), at(0)));
    assert_eq!([pay(&lead, "100", 0), euros(50), pay(&lead, "50", 0)], [ALLOWED; 3]);
    assert_eq!(euros(1), denied(Code::BudgetSpent));
}
