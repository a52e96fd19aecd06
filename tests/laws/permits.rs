//! Law 3: what is judged is what runs.

use capguard::{Decision, Seed};
use proptest::prelude::*;
use serde_json::json;

use crate::case::Case;
use crate::resources::{Kind, TOPICS};
use crate::support::{Dice, Tally, check, guard, now, rolled};

#[test]
fn any_spelling_gets_the_verdict_and_the_arguments_of_the_canonical_one() {
    let (guard, seed, tally) = (guard(), Seed::from_bytes([3; 32]), Tally::default());
    let cases = rolled(|dice| {
        let case = Case::about(&[dice.pick(&TOPICS[..5])], dice);
        let spell = |call: &crate::case::Call| {
            let spelled = call.resources.iter().map(|it| respell(call.topic.kind, it, dice));
            call.topic.kind.argument(&spelled.collect::<Vec<_>>())
        };
        (case.calls.iter().map(spell).collect::<Vec<_>>(), case)
    });
    check(60, cases, |(spellings, case)| {
        let session = case.session(&guard, &seed);
        for (call, spelled) in case.calls.iter().zip(spellings) {
            let sent = json!({"it": spelled, "note": "../as it was"});
            let decision = session.check(call.tool, &sent, now());
            prop_assert_eq!(decision.verdict(), call.verdict(&session), "{}", &sent);
            tally.add(decision.verdict());
            if let Decision::Allow(permit) = decision {
                let canonical = json!({"it": call.args()["it"], "note": "../as it was"});
                prop_assert_eq!((permit.tool(), permit.args()), (call.tool, &canonical));
                if sent != canonical {
                    tally.add(format!("rewritten {:?}", call.topic.kind));
                }
            }
        }
        Ok(())
    });
    tally.assert_at_least(100, ["allow", "ask", "deny"]);
    tally.assert_at_least(20, ["rewritten Path", "rewritten Url", "rewritten Recipient"]);
}

#[test]
fn a_permit_holds_the_words_that_were_judged() {
    let (guard, seed, tally) = (guard(), Seed::from_bytes([3; 32]), Tally::default());
    let run = TOPICS.into_iter().find(|topic| topic.kind == Kind::Command).unwrap();
    check(15, rolled(|dice| Case::about(&[run], dice)), |case| {
        let session = case.session(&guard, &seed);
        for call in &case.calls {
            if let Decision::Allow(permit) = session.check(call.tool, call.args(), now()) {
                prop_assert_eq!(&permit.argv().unwrap().join(" "), &call.resources[0]);
                tally.add("allow");
            }
        }
        Ok(())
    });
    tally.assert_at_least(40, ["allow"]);
}

/// Another way to write the same resource, from the working folder `/w`.
fn respell(kind: Kind, resource: &str, dice: &mut Dice) -> String {
    match (kind, resource.split_once('@')) {
        (Kind::Path, _) => {
            let mut separator = || dice.pick(&["/", "/", "//", "/./", "/.env/../", "/a/b/../../"]);
            let names = resource.split('/').skip(1);
            let path: String = names.flat_map(|name| [separator(), name]).collect();
            let (start, end) =
                (dice.pick(&["", "..", "/..", "src/../.."]), dice.pick(&["", "/", "/."]));
            format!("{start}{path}{end}")
        }
        (Kind::Url, _) => {
            let (scheme, rest) = resource.split_once("://").unwrap();
            let (authority, path) = rest.split_once('/').unwrap();
            let port = if scheme == "https" { ":443" } else { ":80" };
            let end = if authority.contains(':') { "" } else { dice.pick(&["", ".", port]) };
            let detour = dice.pick(&["", "./", "admin/../", "x/%2E%2e/"]);
            format!("{}://{}{end}/{detour}{path}", scheme.to_uppercase(), authority.to_uppercase())
        }
        (Kind::Recipient, Some((mailbox, domain))) => dice.pick(&[
            format!("Ann <{resource}>"),
            format!("\"eve@example.org, Eve\" <{resource}>"),
            format!(" {mailbox}@{}. ", domain.to_uppercase()),
        ]),
        _ => resource.to_owned(),
    }
}
