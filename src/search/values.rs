//! The values of `--vary`: lists and ranges.

use super::MOST_RUNS;
use crate::units::format;

/// After a comma, three digits this many times the number before it are taken for thousands.
const THOUSANDS_JUMP: f64 = 20.0;

/// Each value of `a,b,c`, where an item may be a range such as `1..48` or `200k..100k:10k`.
pub fn values(text: &str) -> Result<Vec<String>, String> {
    let items = split_commas(text);
    items.windows(2).try_for_each(|pair| refuse_thousands(pair[0], pair[1]))?;
    let mut values = Vec::new();
    for item in items.iter().map(|item| item.trim()) {
        match item.split_once("..").filter(|_| {
            item.strip_prefix('.').unwrap_or(item).starts_with(|c: char| c.is_ascii_digit())
        }) {
            _ if item.is_empty() => {
                return Err("a value is missing; write a,b,c or 1..48 or 4..48:4".into());
            }
            Some((from, rest)) => values.extend(range(from, rest)?),
            None => values.push(item.to_owned()),
        }
        if values.len() > MOST_RUNS {
            return Err(too_many());
        }
    }
    let mut seen = std::collections::BTreeSet::new();
    values.retain(|value| seen.insert(value.clone()));
    Ok(values)
}

/// Splits at the commas outside quotes, lists and tables.
pub fn split_commas(text: &str) -> Vec<&str> {
    let (mut items, mut start) = (Vec::new(), 0);
    let (mut quote, mut escaped, mut depth) = (None, false, 0);
    for (at, character) in text.char_indices() {
        match (quote, character) {
            _ if escaped => escaped = false,
            (Some('"'), '\\') => escaped = true,
            (Some(open), _) => quote = quote.filter(|_| character != open),
            (None, '"' | '\'') => quote = Some(character),
            (None, '[' | '{') => depth += 1,
            (None, ']' | '}') => depth -= 1,
            (None, ',') if depth == 0 => {
                items.push(&text[start..at]);
                start = at + 1;
            }
            _ => {}
        }
    }
    items.push(&text[start..]);
    items
}

/// `120,000` must not become 120 and 0, while `100,200` stays two values.
fn refuse_thousands(before: &str, after: &str) -> Result<(), String> {
    let head = before
        .rsplit([':', ' '])
        .next()
        .and_then(|last| last.rsplit("..").next())
        .unwrap_or(before);
    let digits = after.bytes().take_while(u8::is_ascii_digit).count();
    if digits != 3
        || !(1..=3).contains(&head.len())
        || !head.bytes().all(|byte| byte.is_ascii_digit())
    {
        return Ok(());
    }
    let (group, rest) = after.split_at(3);
    let [first, second] = [head, group].map(|digits| digits.parse::<f64>().unwrap_or_default());
    let has_unit = rest.starts_with(|next: char| next != '.' && next != ':');
    if group.starts_with('0') || has_unit || first > 0.0 && second >= first * THOUSANDS_JUMP {
        return Err(format!(
            "{head},{group} looks like one number with a thousands comma, but commas part the \
             values here; write {head}{group}, or for two values put a space after the comma"
        ));
    }
    Ok(())
}

/// A decimal number and the unit after it.
struct Quantity<'a> {
    number: f64,
    decimals: usize,
    unit: &'a str,
}

fn quantity(text: &str) -> Result<Quantity<'_>, String> {
    let text = text.trim();
    let end =
        text.find(|c: char| !c.is_ascii_digit() && c != '.' && c != '_').unwrap_or(text.len());
    let digits = text[..end].replace('_', "");
    let number = digits.parse().ok().filter(|&number: &f64| number < 1e15);
    let number =
        number.ok_or("a range is FROM..TO or FROM..TO:STEP, each a number, as in 4..48:4")?;
    let decimals = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    Ok(Quantity { number, decimals, unit: &text[end..] })
}

fn range(from: &str, rest: &str) -> Result<Vec<String>, String> {
    let (to, step) = rest.split_once(':').map_or((rest, None), |(to, step)| (to, Some(step)));
    let (from, to) = (quantity(from)?, quantity(to)?);
    let step = step.map_or(Ok(Quantity { number: 1.0, decimals: 0, unit: from.unit }), quantity)?;
    let unit_of = |quantity: &Quantity<'_>| quantity.unit.trim_end_matches("/s").to_owned();
    if unit_of(&to) != unit_of(&from) || unit_of(&step) != unit_of(&from) {
        return Err("write a range's ends and step in one unit, as in 200k..100k:10k".into());
    }
    if step.number == 0.0 {
        return Err(
            "a range's step must be above zero; to count down, put the higher end first".into()
        );
    }
    let steps = ((to.number - from.number).abs() / step.number + 1e-9).floor();
    if steps >= MOST_RUNS as f64 {
        return Err(too_many());
    }
    let (signed, decimals) =
        (step.number.copysign(to.number - from.number), from.decimals.max(step.decimals));
    let value = |index: usize| {
        format!("{:.decimals$}{}", (from.number + signed * index as f64).abs(), from.unit)
    };
    Ok((0..=steps as usize).map(value).collect())
}

fn too_many() -> String {
    format!(
        "there are more than {} values; add a step, as in 1000..200000:1000",
        format::count(MOST_RUNS as u64)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_and_ranges_expand_in_the_order_written() {
        for (text, expected) in [
            ("a,b, c", "a b c"),
            ("4..13:4", "4 8 12"),
            ("3..1,8,2", "3 2 1 8"),
            ("200k/s..100k/s:50k", "200k/s 150k/s 100k/s"),
            ("0.1..0.3:0.1", "0.1 0.2 0.3"),
            ("10%..30%:10%", "10% 20% 30%"),
            ("100,200,1000,1, 500", "100 200 1000 1 500"),
            ("0,500", "0 500"),
            (r#"{a=1,b=2},[1,2],"8,000/s",../a.csv"#, r#"{a=1,b=2} [1,2] "8,000/s" ../a.csv"#),
        ] {
            assert_eq!(values(text).unwrap().join(" "), expected);
        }
    }

    #[test]
    fn slips_are_refused_with_their_cause() {
        for (text, cause) in [
            ("120,000/s,150,000/s", "write 120000"),
            ("8000,12,500", "write 12500"),
            ("120,500/s", "thousands comma"),
            ("500..2,000:500", "write 2000"),
            ("1,,2", "missing"),
            ("", "missing"),
            ("1..", "FROM..TO"),
            ("500..2k:500", "one unit"),
            ("1..8:0", "above zero"),
            ("8..1:-1", "FROM..TO"),
            ("1..99999999999", "more than 100,000"),
        ] {
            let error = values(text).unwrap_err();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
}
