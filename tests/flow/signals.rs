//! What monitors and phases put on the record.

use super::*;

#[test]
fn each_monitor_signals_what_it_saw_and_changes_no_verdict() {
    for (monitor, seen) in [
        ("loop = { count = 3 }", "the same call 3 times in a row"),
        ("burst = { count = 3, within = '1s' }", "3 calls within 1s"),
        ("sweep = { action = 'write', count = 2, within = '1s' }", "`write` on 2 different"),
        ("sequence = { steps = ['write_file', 'write_*', '*'] }", "the forbidden sequence"),
        ("baseline = { steps = [['', 'write_file']] }", "`write_file` after `write_file`"),
    ] {
        let guard = guard(&format!("monitor.{monitor}"));
        let session = start(&guard);
        let write = |path: &str| code(&session, "write_file", json!({"path": path}));
        assert_eq!(write("a"), ALLOWED);
        assert_eq!(events(&guard, Kind::Signal), [""; 0], "{monitor}");
        assert_eq!(["b"; 3].map(write), [ALLOWED; 3]);
        let signals = events(&guard, Kind::Signal);
        assert!(signals.first().is_some_and(|signal| signal.contains(seen)), "{signals:?}");
    }
}

#[test]
fn a_flood_raises_one_signal_and_the_next_flood_another() {
    let guard = guard("monitor.denials = { count = 3 }");
    let session = start(&guard);
    for _ in 0..2 {
        for _ in 0..10 {
            assert_eq!(code(&session, "nothing", json!({})), Some(Code::UnknownTool));
        }
        run(&session, "contacts");
        let signals = events(&guard, Kind::Signal);
        assert_eq!(signals.len(), 1);
        assert!(signals[0].contains("3 denials in a row"));
    }
}

#[test]
fn a_freeze_says_why_and_its_release_says_who() {
    let guard = guard("monitor.loop = { count = 2, then = 'freeze' }");
    let session = start(&guard);
    run(&session, "contacts");
    assert_eq!(code(&session, "contacts", json!({})), Some(Code::Frozen));
    let Decision::Deny(denial) = session.check("read_page", "{}", now()) else { panic!("thawed") };
    assert!(denial.to_string().contains("the same call 2 times in a row"));
    assert_eq!(events(&guard, Kind::Signal).len(), 1);

    session.release("ann", now());
    assert!(events(&guard, Kind::Release)[0].contains("\"ann\""));
    run(&session, "contacts");
}

#[test]
fn a_phase_moves_on_a_result_or_the_hosts_word_and_says_which() {
    let guard =
        guard("phases = ['a', 'b']\ntransitions = [{ from = 'a', to = 'b', on = 'contacts' }]");
    let session = start(&guard);
    let running = permit(&session, "contacts", json!({}));
    assert_eq!(session.phase().as_deref(), Some("a"));
    running.finish(Value::Null);
    assert!(session.set_phase("c", now()).is_err());
    assert_eq!(session.phase().as_deref(), Some("b"));
    session.set_phase("a", now()).unwrap();

    let moves = events(&guard, Kind::Phase);
    assert_eq!(moves.len(), 2);
    assert!(moves[0].contains("as `contacts` succeeded") && moves[1].contains("by the host"));
}

#[test]
fn a_mistake_in_a_setting_is_refused_by_name() {
    for (setting, named) in [
        ("monitor.loop = { count = 0 }", "out of range"),
        ("monitor.lop = { count = 2 }", "lop"),
        ("monitor.burst = { count = 2 }", "within"),
        ("reach.rh.never = ['web']", "rh"),
        ("reach.web.never = ['rh']", "rh"),
        ("phases = ['a']\ntransitions = [{ from = 'a', to = 'zed', on = 'send' }]", "zed"),
        ("[tools.t]\nlookup.resolve = {}", "resolve"),
        ("[tools.t]\nlookup.resolves = { write = 'id' }", "no destination"),
    ] {
        let error = Policy::from_toml(&format!("{POLICY}{setting}")).unwrap_err().to_string();
        assert!(error.contains(named), "{setting}: {error}");
    }
}

#[test]
fn a_loop_of_denied_calls_trips_the_monitor_too() {
    let session = start(&guard("monitor.loop = { count = 3, then = 'freeze' }"));
    let write = || code(&session, "write_file", json!({"path": "/etc/a", "content": ""}));
    assert_eq!([write(), write()], [Some(Code::NoRule); 2]);
    write();
    assert_eq!(send(&session, ANN), Some(Code::Frozen));
}
