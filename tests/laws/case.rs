//! A token of several blocks, and calls that its rules nearly match.

use capguard::{Action, Flow, Guard, Platform, Role, Rule, Seed, Session, Token, Verdict};
use serde_json::{Value, json};

use crate::resources::{Kind, TOPICS, Topic};
use crate::support::{Dice, HOUR, POLICY, ROOT, now};

/// A list longer than this is looked up through an index.
pub const SHORT_LIST: usize = 12;
const PHASES: [&str; 2] = ["edit", "release"];

#[derive(Clone, Debug)]
pub struct Case {
    pub blocks: Vec<Block>,
    pub calls: Vec<Call>,
    /// The host's `env` fact.
    pub env: Option<&'static str>,
    pub phase: &'static str,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub lines: Vec<Line>,
    pub otherwise_asks: bool,
    pub restricts: Option<Vec<&'static str>>,
    /// Its allow rules lie within its parent's, so the guard may skip the parent.
    pub is_derived: bool,
}

#[derive(Clone, Debug)]
pub struct Line {
    pub verdict: Verdict,
    pub action: &'static str,
    pub pattern: String,
    pub condition: Option<Condition>,
}

#[derive(Clone, Copy, Debug)]
pub enum Condition {
    Tool(&'static str),
    Env(&'static str),
    Phase(&'static str),
    AfterTests,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub topic: Topic,
    pub tool: &'static str,
    pub resources: Vec<String>,
}

/// The resources that a case's rules and calls are both made from.
struct Pool {
    topic: Topic,
    resources: Vec<String>,
}

impl Case {
    pub fn roll(dice: &mut Dice) -> Self {
        let topics = dice.several(1, 2, |dice| dice.pick(&TOPICS));
        Self::about(&topics, dice)
    }

    pub fn about(topics: &[Topic], dice: &mut Dice) -> Self {
        let pool = |topic: &Topic| Pool {
            topic: *topic,
            resources: dice.several(5, 7, |dice| topic.kind.resource(dice)),
        };
        let pools: Vec<_> = topics.iter().map(pool).collect();
        let mut blocks = vec![Block::roll(&pools, dice)];
        for _ in 0..dice.between(0, 3) {
            let mut block = match blocks.last() {
                Some(parent) if dice.percent(60) => parent.derive(dice),
                _ => Block::roll(&pools, dice),
            };
            if dice.percent(25) {
                block.restricts = Some(dice.several(0, 2, |dice| dice.pick(topics).name));
            }
            blocks.push(block);
        }
        let calls = (0..16).map(|at| pools[at % pools.len()].call(dice)).collect();
        let env = dice.pick(&[None, Some("staging"), Some("prod")]);
        Self { blocks, calls, env, phase: dice.pick(&PHASES) }
    }

    /// The token after each block.
    pub fn tokens(&self, seed: &Seed) -> Vec<Token> {
        let mut tokens: Vec<Token> = Vec::new();
        for block in &self.blocks {
            let role = block.role();
            let terms = POLICY.terms(&role).platform(Platform::Linux);
            let token = match tokens.last() {
                Some(parent) => terms.narrow(parent, seed, now()),
                None => terms.mint(&ROOT, seed, now()),
            };
            tokens.push(token.unwrap());
        }
        tokens
    }

    /// Opens `token` with the case's fact and phase.
    pub fn open(&self, guard: &Guard, token: &Token) -> Session {
        let open = guard.open(token).cwd("/w");
        let open = self.env.into_iter().fold(open, |open, env| open.fact("env", env));
        let session = open.at(now()).unwrap();
        session.set_phase(self.phase, now()).unwrap();
        session
    }

    pub fn session(&self, guard: &Guard, seed: &Seed) -> Session {
        self.open(guard, self.tokens(seed).last().unwrap())
    }
}

impl Block {
    fn roll(pools: &[Pool], dice: &mut Dice) -> Self {
        let line = |verdict, pattern: &str, condition| Line {
            verdict,
            action: "tool",
            pattern: pattern.to_owned(),
            condition,
        };
        let mut lines = vec![line(Verdict::Allow, "*", None)];
        if dice.percent(15) {
            let verdict = dice.pick(&[Verdict::Ask, Verdict::Deny]);
            let pattern = dice.pick(&["PEEK_*", "*_eur", "*e*e*"]);
            lines.push(line(verdict, pattern, Condition::roll(50, dice)));
        }
        for pool in pools {
            for verdict in [Verdict::Allow, Verdict::Ask, Verdict::Deny] {
                lines.extend(pool.lines(verdict, dice));
            }
        }
        Self { lines, otherwise_asks: dice.percent(25), ..Self::default() }
    }

    /// A child as people write them: fewer or deeper allow rules, and mostly the same others.
    fn derive(&self, dice: &mut Dice) -> Self {
        let dropped = dice.pick(&[None, None, Some(Verdict::Ask), Some(Verdict::Deny)]);
        let mut lines = self.lines.clone();
        lines.retain(|line| match line.verdict {
            Verdict::Allow => line.action == "tool" || dice.percent(90),
            verdict => Some(verdict) != dropped,
        });
        for line in lines.iter_mut().filter(|line| line.verdict == Verdict::Allow) {
            // Some of these are wider than the parent's rule, or only look narrower.
            let pattern = &line.pattern;
            line.pattern = match line.action {
                _ if dice.percent(75) => continue,
                "read" | "write" | "delete" => match pattern.rsplit_once('/') {
                    Some((above, _)) if above.len() > 2 && dice.percent(30) => above.to_owned(),
                    _ if pattern.ends_with('*') => continue,
                    _ => format!("{pattern}{}", dice.pick(&["/src", "/*", "*", "s"])),
                },
                "spend" => format!("<= {} USD", Kind::Amount.resource(dice)),
                "send" => Kind::Recipient.resource(dice),
                _ => pattern.clone(),
            };
            line.condition = line.condition.filter(|_| dice.percent(50));
        }
        Self { lines, otherwise_asks: dice.percent(10), restricts: None, is_derived: true }
    }

    pub fn role(&self) -> Role {
        let action = |name: &str| name.parse::<Action>().unwrap();
        let mut role = Role::new(HOUR).flow(Flow::Off).phases(PHASES);
        for line in &self.lines {
            role = match line.verdict {
                Verdict::Allow => role.allow(action(line.action), line.rule()),
                Verdict::Ask => role.ask(action(line.action), line.rule()),
                Verdict::Deny => role.deny(action(line.action), line.rule()),
            };
        }
        if let Some(names) = &self.restricts {
            role = role.restricts(names.iter().map(|name| action(name)));
        }
        if self.otherwise_asks { role.otherwise_ask() } else { role }
    }

    pub fn count(&self, verdict: Verdict, action: &str) -> usize {
        self.lines.iter().filter(|line| line.verdict == verdict && line.action == action).count()
    }
}

impl Line {
    fn rule(&self) -> Rule {
        let rule = Rule::new(&self.pattern);
        match self.condition {
            None => rule,
            Some(Condition::Tool(tool)) => rule.tool(tool),
            Some(Condition::Env(env)) => rule.when("env", env),
            Some(Condition::Phase(phase)) => rule.phase(phase),
            Some(Condition::AfterTests) => rule.after("run_tests"),
        }
    }
}

impl Condition {
    fn roll(chance: usize, dice: &mut Dice) -> Option<Self> {
        let choices = [
            Self::Tool(dice.pick(&["read_file", "p*", "*e", "*e*", "mail"])),
            Self::Env(dice.pick(&["staging", "prod"])),
            Self::Phase(dice.pick(&PHASES)),
            Self::AfterTests,
        ];
        dice.percent(chance).then(|| dice.pick(&choices))
    }
}

impl Call {
    pub fn args(&self) -> Value {
        json!({"it": self.topic.kind.argument(&self.resources)})
    }

    pub fn verdict(&self, session: &Session) -> Verdict {
        session.check(self.tool, self.args(), now()).verdict()
    }
}

impl Pool {
    fn lines(&self, verdict: Verdict, dice: &mut Dice) -> Vec<Line> {
        let (kind, allows) = (self.topic.kind, verdict == Verdict::Allow);
        let mut resources = match verdict {
            Verdict::Allow => dice.several(3, 8, |dice| dice.pick(&self.resources)),
            _ => dice.several(0, 1, |dice| dice.pick(&self.resources)),
        };
        if dice.percent(if allows { 25 } else { 12 }) {
            resources.extend(dice.several(SHORT_LIST + 1, 16, |dice| kind.resource(dice)));
        }
        let line = |resource: &String| Line {
            verdict,
            action: self.topic.name,
            pattern: match allows && dice.percent(6) {
                true => kind.everything().to_owned(),
                false => kind.pattern(resource, allows, dice),
            },
            condition: Condition::roll(20, dice),
        };
        resources.iter().map(line).collect()
    }

    fn call(&self, dice: &mut Dice) -> Call {
        let kind = self.topic.kind;
        let most = if kind != Kind::Command && dice.percent(20) { 2 } else { 1 };
        let resources = dice.several(most, most, |dice| match dice.between(1, 10) {
            1 => kind.resource(dice),
            2..=4 => kind.neighbour(&dice.pick(&self.resources), dice),
            _ => dice.pick(&self.resources),
        });
        Call { topic: self.topic, tool: dice.pick(self.topic.tools), resources }
    }
}
