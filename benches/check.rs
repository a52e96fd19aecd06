//! One whole allowed `check` of a path, beside the stock Biscuit authorizer on the same token.
//!
//! The authorizer is given the token already verified and the path already canonical. The call has
//! two effects, `tool` and `read`, and takes one run for each. `benches/peers` has the wider comparison.

use std::hint::black_box;
use std::time::Duration;

use biscuit_auth::builder::{Term, fact, string};
use biscuit_auth::{AuthorizerBuilder, AuthorizerLimits, Biscuit, PublicKey};
use capguard::{Guard, Platform, Policy, Seed, Timestamp, Verdict};
use criterion::Criterion;
use serde_json::json;

const POLICY: &str = r#"
version = 1
tools.read_file.read = "path"

[roles.reader]
ttl = "1h"
allow.tool = ["read_file"]
allow.read = ["/srv/app"]

[roles.coder]
ttl = "1h"
allow.tool = ["*"]
allow.read = ["/srv/app"]
allow.write = ["/srv/app"]
ask.write = ["/srv/app/migrations"]
deny.read = ["**/.env"]
"#;
const PATH: &str = "/srv/app/src/main.rs";
const NOW: u64 = 1_800_000_000;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut criterion = Criterion::default().configure_from_args();
    // The smallest token that allows the call, and the quickstart's.
    compare(&mut criterion, "reader")?;
    compare(&mut criterion, "coder")?;
    criterion.final_summary();
    Ok(())
}

fn compare(criterion: &mut Criterion, role: &str) -> Result<(), Box<dyn std::error::Error>> {
    let now = Timestamp::from_unix_secs(NOW);
    let guard = Guard::builder(Policy::from_toml(POLICY)?, Seed::from_bytes([1; 32]))
        .platform(Platform::Linux)
        .build()?;
    let session = guard.start(role).at(now)?;
    let args = json!({"path": PATH});

    let root: PublicKey = guard.issuer().ok_or("no issuer")?.to_string().parse()?;
    let token = Biscuit::from(session.token()?.expose_bytes(), root)?;
    let base = AuthorizerBuilder::new()
        .code(
            r#"capguard(1); platform("linux"); approved(false); enforces("flow"); allow if true;"#,
        )?
        .fact(fact("time", &[Term::Date(NOW)]))?
        .set_limits(AuthorizerLimits { max_time: Duration::from_secs(60), ..Default::default() });
    let path = format!("{PATH}/");
    let judge = |action, name, value| {
        let facts = base
            .clone()
            .fact(fact("action", &[string(action)]))?
            .fact(fact(name, &[string(value)]))?;
        facts.build(&token)?.authorize()
    };
    let authorize =
        || judge("tool", "name", "read_file").and_then(|_| judge("read", "path", &path));

    let mut group = criterion.benchmark_group(role);
    group.bench_function("capguard", |bencher| {
        bencher.iter(|| {
            assert_eq!(
                session.check(black_box("read_file"), black_box(&args), now).verdict(),
                Verdict::Allow
            )
        });
    });
    group.bench_function("stock authorizer", |bencher| {
        bencher.iter(|| assert!(authorize().is_ok()))
    });
    group.finish();
    Ok(())
}
