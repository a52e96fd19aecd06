//! Turns a stream of choices into blocks that are nearly valid.

use arbitrary::{Result, Unstructured};
use biscuit_auth::format::schema::{self, op, term::Content};
use prost::Message;

const FIRST_OWN_SYMBOL: u64 = 1024;

/// A real token's blocks, perhaps with a generated one after them, and a few edits.
pub fn blocks(u: &mut Unstructured<'_>, real: &[Vec<schema::Block>]) -> Result<Vec<Vec<u8>>> {
    let mut blocks = u.choose(real)?.clone();
    if u.arbitrary()? {
        blocks.push(generate(u, &blocks)?);
    }
    let symbols = blocks.iter().map(|block| block.symbols.len() as u64).sum();
    for _ in 0..u.int_in_range(0..=3)? {
        edit(pick(u, &mut blocks)?, u, symbols)?;
    }
    let mut encoded: Vec<_> = blocks.iter().map(Message::encode_to_vec).collect();
    if u.int_in_range(0..=15)? == 15 {
        splice(pick(u, &mut encoded)?, u)?;
    }
    Ok(encoded)
}

/// New checks, put together from the parts of earlier ones, whose symbols are in scope.
fn generate(u: &mut Unstructured<'_>, earlier: &[schema::Block]) -> Result<schema::Block> {
    let checks: Vec<_> = earlier.iter().flat_map(|block| &block.checks).collect();
    let queries: Vec<_> = checks.iter().flat_map(|check| &check.queries).collect();
    let facts: Vec<_> = earlier.iter().flat_map(|block| &block.facts).collect();
    let mut block = schema::Block { version: Some(6), ..schema::Block::default() };
    for _ in 0..u.int_in_range(0..=4)? {
        match u.int_in_range(0..=7)? {
            0 if !facts.is_empty() => block.facts.push((*u.choose(&facts)?).clone()),
            0..=2 => block.checks.push((*u.choose(&checks)?).clone()),
            kind => {
                let (kind, count) = if kind < 5 { (2, 1) } else { (0, u.int_in_range(1..=6)?) };
                let queries = (0..count).map(|_| u.choose(&queries).map(|query| (*query).clone()));
                let queries = queries.collect::<Result<_>>()?;
                block.checks.push(schema::Check { queries, kind: Some(kind) });
            }
        }
    }
    Ok(block)
}

fn edit(block: &mut schema::Block, u: &mut Unstructured<'_>, symbols: u64) -> Result<()> {
    match u.int_in_range(0..=15)? {
        0..=5 if !block.symbols.is_empty() => {
            let symbol = pick(u, &mut block.symbols)?;
            let mut bytes = std::mem::take(symbol).into_bytes();
            splice(&mut bytes, u)?;
            *symbol = String::from_utf8_lossy(&bytes).into_owned();
        }
        6 => shuffle(&mut block.facts, u)?,
        7 if !block.facts.is_empty() => {
            edit_term(pick_term(u, &mut block.facts)?, u, symbols)?;
        }
        8 => shuffle(&mut block.checks, u)?,
        9 => block.version = Some(u.int_in_range(2..=7)?),
        _ if !block.checks.is_empty() => edit_check(pick(u, &mut block.checks)?, u, symbols)?,
        _ => {}
    }
    Ok(())
}

fn edit_check(check: &mut schema::Check, u: &mut Unstructured<'_>, symbols: u64) -> Result<()> {
    match u.int_in_range(0..=7)? {
        0 => check.kind = Some(u.int_in_range(0..=3)?),
        1 | 2 => shuffle(&mut check.queries, u)?,
        _ => edit_query(pick(u, &mut check.queries)?, u, symbols)?,
    }
    Ok(())
}

fn edit_query(query: &mut schema::Rule, u: &mut Unstructured<'_>, symbols: u64) -> Result<()> {
    match u.int_in_range(0..=7)? {
        0 => shuffle(&mut query.body, u)?,
        1 => shuffle(&mut query.expressions, u)?,
        2 => pick(u, &mut query.body)?.name = symbol(u, symbols)?,
        3..=5 if !query.expressions.is_empty() => {
            let ops = &mut pick(u, &mut query.expressions)?.ops;
            match &mut pick(u, ops)?.content {
                Some(op::Content::Value(term)) => edit_term(term, u, symbols)?,
                Some(op::Content::Binary(binary)) => binary.kind = u.int_in_range(0..=30)?,
                _ => shuffle(ops, u)?,
            }
        }
        _ => {
            let terms = &mut pick(u, &mut query.body)?.terms;
            edit_term(pick(u, terms)?, u, symbols)?;
        }
    }
    Ok(())
}

/// Mostly keeps the term's type, so that the edit gets past the decoder.
fn edit_term(term: &mut schema::Term, u: &mut Unstructured<'_>, symbols: u64) -> Result<()> {
    match (&mut term.content, u.int_in_range(0..=15)?) {
        (Some(Content::Integer(number)), 0..=11) => *number = u.arbitrary()?,
        (Some(Content::Date(date)), 0..=11) => *date = u.arbitrary()?,
        (Some(Content::Bool(flag)), 0..=11) => *flag = !*flag,
        (Some(Content::Set(set)), 0..=11) => shuffle(&mut set.set, u)?,
        (Some(Content::Array(list)), 0..=11) => shuffle(&mut list.array, u)?,
        (content, 12) => *content = None,
        (content, 13) => *content = Some(Content::Integer(u.arbitrary()?)),
        (content, 14) => *content = Some(Content::Variable(symbol(u, symbols)? as u32)),
        (content, _) => *content = Some(Content::String(symbol(u, symbols)?)),
    }
    Ok(())
}

/// One of Biscuit's own symbols, one of the token's, or the first that is undefined.
fn symbol(u: &mut Unstructured<'_>, symbols: u64) -> Result<u64> {
    let index = u.int_in_range(0..=symbols + 28)?;
    Ok(if index < 28 { index } else { FIRST_OWN_SYMBOL + index - 28 })
}

/// Drops, repeats or moves one item.
fn shuffle<T: Clone>(items: &mut Vec<T>, u: &mut Unstructured<'_>) -> Result<()> {
    if !items.is_empty() {
        let item = items.remove(u.choose_index(items.len())?);
        for _ in 0..u.int_in_range(0..=2)? {
            items.insert(u.int_in_range(0..=items.len())?, item.clone());
        }
    }
    Ok(())
}

fn splice(bytes: &mut Vec<u8>, u: &mut Unstructured<'_>) -> Result<()> {
    let start = u.int_in_range(0..=bytes.len())?;
    let end = bytes.len().min(start + u.int_in_range(0..=7)?);
    let count = u.int_in_range(0..=7)?.min(u.len());
    bytes.splice(start..end, u.bytes(count)?.iter().copied());
    Ok(())
}

fn pick_term<'f>(
    u: &mut Unstructured<'_>,
    facts: &'f mut [schema::Fact],
) -> Result<&'f mut schema::Term> {
    let terms = &mut pick(u, facts)?.predicate.terms;
    pick(u, terms)
}

fn pick<'i, T>(u: &mut Unstructured<'_>, items: &'i mut [T]) -> Result<&'i mut T> {
    Ok(&mut items[u.choose_index(items.len())?])
}
