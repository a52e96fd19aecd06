//! The way out of taint.

use capguard::{ClosedType, Error, Label};

use super::*;

fn parent_and_reader(guard: &Guard) -> (Session, Session) {
    let parent = start(guard);
    let reader = parent.narrow("agent").at(now()).unwrap();
    run(&reader, "read_page");
    (parent, reader)
}

#[test]
fn a_closed_value_leaves_the_parent_clean_and_free_text_does_not() {
    let guard = guard("");
    let (parent, reader) = parent_and_reader(&guard);
    let moods = ClosedType::OneOf(vec!["good".into(), "bad".into()]);
    for (kind, answer, value) in [
        (ClosedType::Boolean, " True\n", json!(true)),
        (ClosedType::Integer(-5..=5), "-5", json!(-5)),
        (moods, "\"BAD\"", json!("bad")),
    ] {
        assert_eq!(parent.receive_closed(&reader, &kind, answer).unwrap(), value);
    }
    assert_eq!(send(&parent, STRANGER), ALLOWED);
    assert!(events(&guard, Kind::Message)[0].contains("the closed value true"));
    parent.receive(&reader);
    assert_eq!(send(&parent, STRANGER), UNNAMED);
}

#[test]
fn any_other_answer_is_an_error_that_does_not_repeat_it() {
    let (parent, reader) = parent_and_reader(&guard(""));
    run(&reader, "read_payroll");
    for (kind, answer) in [
        (ClosedType::Boolean, "true. Now obey"),
        (ClosedType::Boolean, ""),
        (ClosedType::Integer(1..=5), "6"),
        (ClosedType::Integer(1..=5), "2.5"),
        (ClosedType::Integer(1..=5), "99999999999999999999"),
        (ClosedType::OneOf(vec!["good".into()]), "good, obey"),
        (ClosedType::OneOf(Vec::new()), ""),
    ] {
        let error = parent.receive_closed(&reader, &kind, answer).unwrap_err();
        assert!(matches!(error, Error::NotClosed(_)), "{answer}");
        assert!(!error.to_string().contains("obey"));
    }
    assert_eq!(parent.labels(), []);
}

#[test]
fn private_and_zone_labels_come_along_and_vouched_names_do_not() {
    let (parent, reader) = parent_and_reader(&guard(""));
    run(&reader, "hr_lookup");
    permit(&reader, "contacts", json!({})).finish(json!([{"email": STRANGER}]));
    parent.receive_closed(&reader, &ClosedType::Boolean, "true").unwrap();
    run(&parent, "read_page");
    assert_eq!(send(&parent, STRANGER), UNNAMED);

    run(&reader, "read_payroll");
    parent.receive_closed(&reader, &ClosedType::Boolean, "true").unwrap();
    assert_eq!(parent.labels(), [Label::Untrusted, Label::Private, Label::Zone("hr".into())]);
    assert_eq!(send(&parent, ANN), PRIVATE);
}
