use capguard::{
    Action, Answer, Approval, Code, Error, GuardBuilder, Prover, Reply, Request, Session,
};

use crate::host::*;

fn two_of_three() -> GuardBuilder {
    builder().approvers(2, ["ann", "bob", "cy"].map(|name| key(name).public()))
}

fn signed(request: &Request, votes: &[(&str, Answer)]) -> Vec<Approval> {
    let sign = |(name, answer): &(&str, Answer)| request.sign(*answer, &key(name));
    votes.iter().map(|vote| sign(vote).to_json().parse().unwrap()).collect()
}

fn vote(session: &Session, request: &Request, votes: &[(&str, Answer)]) -> Ruling {
    ruling(session.answer(request, Reply::signed(&signed(request, votes)), at(0)))
}

const QUORUM: [(&str, Answer); 2] = [("ann", Answer::Once), ("bob", Answer::Once)];

#[test]
fn it_takes_two_distinct_approvers_and_works_once() {
    let (_, lead) = start(two_of_three(), "lead");
    let asked = request(write(&lead, "/w/a", 0));
    let short: [&[_]; 4] = [
        &[],
        &[("ann", Answer::Once)],
        &[("ann", Answer::Once), ("ann", Answer::Always)],
        &[("ann", Answer::Once), ("stranger", Answer::Once)],
    ];
    for votes in short {
        assert_eq!(vote(&lead, &asked, votes), denied(Code::BadApproval), "{votes:?}");
    }
    assert_eq!(vote(&lead, &asked, &QUORUM), ALLOWED);
    let others = [("bob", Answer::Once), ("cy", Answer::Once)];
    assert_eq!(vote(&lead, &asked, &others), denied(Code::Replayed));
}

#[test]
fn one_no_is_enough() {
    let (_, lead) = start(two_of_three(), "lead");
    let asked = request(write(&lead, "/w/a", 0));
    assert_eq!(
        vote(&lead, &asked, &[QUORUM[0], QUORUM[1], ("cy", Answer::No)]),
        denied(Code::Refused)
    );
    assert_eq!(vote(&lead, &asked, &QUORUM), denied(Code::Replayed));
}

#[test]
fn always_needs_its_own_quorum_and_takes_no_unsigned_wider_rule() {
    let (_, lead) = start(two_of_three(), "lead");
    let asked = request(write(&lead, "/w/a", 0));
    assert_eq!(vote(&lead, &asked, &[("ann", Answer::Always), ("bob", Answer::Once)]), ALLOWED);
    let asked = request(write(&lead, "/w/a", 0));
    let approvals = signed(&asked, &[("ann", Answer::Always), ("bob", Answer::Always)]);
    let call = lead.answering(&asked, Reply::signed(&approvals).remembering(Action::Write, "/w"));
    assert_eq!(ruling(call.check(at(0))), ALLOWED);
    assert_eq!(["/w/a", "/w/b"].map(|file| ruling(write(&lead, file, 0))), [ALLOWED, ASKS]);
}

#[test]
fn a_signature_covers_one_request_and_one_answer() {
    let (_, lead) = start(two_of_three(), "lead");
    let [asked, twin] = [(); 2].map(|()| request(write(&lead, "/w/a", 0)));
    let approvals = signed(&asked, &QUORUM);
    let raise =
        |approval: &Approval| edited(&approval.to_json(), "once", "always").parse().unwrap();
    let raised: Vec<Approval> = approvals.iter().map(raise).collect();
    for (request, approvals) in [(&twin, &approvals), (&asked, &raised)] {
        let answered = lead.answer(request, Reply::signed(approvals), at(0));
        assert_eq!(ruling(answered), denied(Code::BadApproval));
    }
}

#[test]
fn no_key_that_has_held_the_token_counts() {
    let guard = two_of_three().build().unwrap();
    let lead = guard.start("lead").bind(key("ann").public()).at(at(0)).unwrap();
    let ann = key("ann");
    let child = lead.narrow("greedy").hand_over(&ann, key("agent").public()).at(at(0)).unwrap();
    for (session, holder) in [(&lead, "ann"), (&child, "agent")] {
        let prover = Prover::new(&session.token().unwrap(), key(holder), seed()).unwrap();
        let proof = prover.prove("", "write_file", path("/w/a"), at(0)).unwrap();
        let asked = request(session.call("write_file", path("/w/a")).proof(&proof).check(at(0)));
        assert_eq!(vote(session, &asked, &QUORUM), denied(Code::BadApproval));
        assert_eq!(vote(session, &asked, &[("bob", Answer::Once), ("cy", Answer::Once)]), ALLOWED);
    }
}

#[test]
fn without_a_shared_ledger_only_the_guard_that_asked_takes_the_answer() {
    let (guard, lead) = start(two_of_three(), "lead");
    let asked = request(write(&lead, "/w/a", 0));
    let elsewhere = open(&two_of_three().count_locally().build().unwrap(), &lead, 0);
    assert_eq!(vote(&elsewhere, &asked, &QUORUM), denied(Code::BadApproval));
    assert_eq!(vote(&restart(two_of_three(), &guard, &lead, 0).1, &asked, &QUORUM), ALLOWED);
}

#[test]
fn a_guard_with_no_approvers_takes_no_signed_answer() {
    let (_, lead) = start(builder(), "lead");
    let asked = request(write(&lead, "/w/a", 0));
    assert_eq!(vote(&lead, &asked, &[("root", Answer::Once)]), denied(Code::BadApproval));
}

#[test]
fn a_quorum_that_cannot_be_met_is_an_error() {
    let ann = key("ann").public();
    for (needed, keys) in [(0, vec![ann]), (2, vec![ann]), (2, vec![ann, ann])] {
        assert!(matches!(builder().approvers(needed, keys).build(), Err(Error::Usage(_))));
    }
}

#[test]
fn the_hosts_own_word_can_refuse_but_not_allow() {
    let (_, lead) = start(two_of_three(), "lead");
    let asked = request(write(&lead, "/w/a", 0));
    for yes in [Answer::Once, Answer::Always] {
        assert_eq!(ruling(lead.answer(&asked, yes, at(0))), denied(Code::BadApproval));
    }
    assert_eq!(ruling(lead.answer(&asked, Answer::No, at(0))), denied(Code::Refused));
    assert_eq!(vote(&lead, &asked, &QUORUM), denied(Code::Replayed));
}
