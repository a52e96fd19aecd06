//! An async host whose budgets and nonces live in Redis. Run several, and they share one ledger.
//!
//! It reads one JSON message a line, and prints one verdict a line. It runs no tool.

mod ledger;

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use capguard::{
    Approval, Decision, Guard, Policy, Proof, PublicKey, Reply, Request, Seed, Session,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::ledger::RedisLedger;

const USAGE: &str = "usage: redis-ledger REDIS_URL LEDGER POLICY ROOT_KEY [APPROVER_KEY...]";
const TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Message {
    /// The token for the messages that follow.
    Open(String),
    Call {
        tool: String,
        args: Value,
        proof: Option<Proof>,
    },
    Answer {
        request: Request,
        approvals: Vec<Approval>,
    },
}

struct Host {
    guard: Guard,
    ledger: RedisLedger,
    session: Option<Session>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let Err(error) = serve().await else { return ExitCode::SUCCESS };
    eprintln!("redis-ledger: {error}");
    ExitCode::from(2)
}

async fn serve() -> Result<(), Box<dyn Error>> {
    let mut host = Host::new(&std::env::args().skip(1).collect::<Vec<_>>())?;
    for line in io::stdin().lines() {
        let line = line?;
        if !line.trim().is_empty() {
            let reply = host.reply(&line).await;
            let reply = reply.unwrap_or_else(|error| json!({"error": error.to_string()}));
            writeln!(io::stdout(), "{reply}")?;
        }
    }
    Ok(())
}

impl Host {
    fn new(arguments: &[String]) -> Result<Self, Box<dyn Error>> {
        let [url, name, policy, root, approvers @ ..] = arguments else { return Err(USAGE.into()) };
        let policy =
            std::fs::read_to_string(policy).map_err(|error| format!("{policy}: {error}"))?;
        let mut builder = Guard::builder(Policy::from_toml(&policy)?, Seed::from_os()?)
            .trust(root.parse()?)
            .shared_ledger(name);
        if !approvers.is_empty() {
            let keys = approvers.iter().map(|key| key.parse::<PublicKey>());
            builder = builder.approvers(1, keys.collect::<Result<Vec<_>, _>>()?);
        }
        let ledger = RedisLedger::new(url, name, TIMEOUT)?;
        Ok(Self { guard: builder.build()?, ledger, session: None })
    }

    async fn reply(&mut self, line: &str) -> Result<Value, Box<dyn Error>> {
        let message: Message = serde_json::from_str(line)?;
        let call = match (&message, &self.session) {
            (Message::Open(token), _) => return self.open(token),
            (_, None) => return Err("no token is open".into()),
            (Message::Call { tool, args, proof }, Some(session)) => {
                proof.iter().fold(session.call(tool, args), |call, proof| call.proof(proof))
            }
            (Message::Answer { request, approvals }, Some(session)) => {
                session.answering(request, Reply::signed(approvals))
            }
        };
        Ok(match self.ledger.check(call).await {
            Decision::Allow(permit) => json!({"verdict": "allow", "args": permit.args()}),
            Decision::Ask(request) => json!({"verdict": "ask", "request": request}),
            Decision::Deny(denial) => {
                json!({"verdict": "deny", "code": denial.code(), "reason": denial.to_string()})
            }
        })
    }

    fn open(&mut self, token: &str) -> Result<Value, Box<dyn Error>> {
        // A refused token must not leave the one before it open.
        self.session = None;
        let session = self.guard.open(&token.parse()?).at(SystemTime::now())?;
        Ok(json!({"session": self.session.insert(session).id()}))
    }
}
