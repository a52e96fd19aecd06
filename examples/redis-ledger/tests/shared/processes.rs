//! Starts Redis servers and hosts, and ends each when it is dropped.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::{Child, ChildStdout, Command, Stdio};

use capguard::{PublicKey, Token};
use serde_json::{Value, json};

pub const LEDGER: &str = "fleet";

struct Process {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Process {
    fn start(command: &mut Command) -> Self {
        let started = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = started.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        Self { output: BufReader::new(child.stdout.take().unwrap()), child }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.child.kill());
        drop(self.child.wait());
    }
}

pub struct Redis {
    _process: Process,
    pub port: u16,
}

impl Redis {
    pub fn start() -> Self {
        let free_port = || TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        (0..10).find_map(|_| Self::start_on(free_port())).expect("redis-server starts")
    }

    /// `None` if something else has taken the port.
    pub fn start_on(port: u16) -> Option<Self> {
        let options = ["--bind", "127.0.0.1", "--port", &port.to_string(), "--save", ""];
        let mut process = Process::start(Command::new("redis-server").args(options));
        let is_ready =
            (&mut process.output).lines().any(|line| line.unwrap().contains("Ready to accept"));
        is_ready.then_some(Self { _process: process, port })
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub fn query<T: redis::FromRedisValue>(&self, words: &[&str]) -> T {
        let mut connection = redis::Client::open(self.url()).unwrap().get_connection().unwrap();
        redis::cmd(words[0]).arg(&words[1..]).query(&mut connection).unwrap()
    }
}

pub struct Host(Process);

impl Host {
    pub fn start(redis: &Redis, root: PublicKey, approver: PublicKey, token: &Token) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_redis-ledger"));
        command.args([&redis.url(), LEDGER, concat!(env!("CARGO_MANIFEST_DIR"), "/policy.toml")]);
        let mut host = Self(Process::start(command.args([root, approver].map(String::from))));
        let opened = host.send(&json!({"open": token.expose_secret()}));
        assert!(opened["session"].is_string(), "{opened}");
        host
    }

    pub fn send(&mut self, message: &Value) -> Value {
        let input = self.0.child.stdin.as_mut().unwrap();
        input.write_all(format!("{message}\n").as_bytes()).unwrap();
        let mut reply = String::new();
        self.0.output.read_line(&mut reply).unwrap();
        serde_json::from_str(&reply).unwrap()
    }

    /// A denial's code, or else the verdict.
    pub fn outcome(&mut self, message: &Value) -> String {
        let reply = self.send(message);
        let outcome = reply["code"].as_str().or(reply["verdict"].as_str());
        outcome.unwrap_or_else(|| panic!("{reply}")).to_owned()
    }
}
