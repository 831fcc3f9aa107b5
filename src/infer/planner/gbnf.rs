//! The mistakes in a grammar that llama.cpp doesn't report: it takes all memory, or aborts.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use regex::Regex;

const DEEPEST_GROUP: usize = 100;
const MOST_RULES: usize = 1000;

/// A comment, a literal, a class, a repeat with its bounds, a name, or a sign.
static PIECE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s)#[^\n]*|"(?:[^"\\]|\\.)*"|\[(?:[^\]\\]|\\.)*\]|\{[^}]*\}|[\w-]+|::=|\S"#)
        .expect("the pattern is valid")
});

/// Whatever else is wrong is left for llama.cpp to find.
pub fn check(gbnf: &str) -> Result<()> {
    let pieces: Vec<_> = PIECE
        .find_iter(gbnf)
        .map(|piece| piece.as_str())
        .filter(|piece| !piece.starts_with('#'))
        .collect();
    for piece in &pieces {
        ensure!(
            !["<", "!"].contains(piece),
            "it names a token; write text in quotation marks"
        );
        ensure!(
            bounds(piece).is_none_or(|(least, most)| least <= most),
            "in {piece}, the smaller number must come first"
        );
    }
    let starts: Vec<_> = (1..pieces.len())
        .filter(|at| pieces[*at] == "::=")
        .collect();
    ensure!(starts.len() <= MOST_RULES, "it has over {MOST_RULES} rules");
    let ends = starts
        .iter()
        .skip(1)
        .map(|next| next - 1)
        .chain([pieces.len()]);
    let rules: HashMap<_, _> = starts
        .iter()
        .zip(ends)
        .map(|(at, end)| (pieces[at - 1], pieces.get(at + 1..end).unwrap_or_default()))
        .collect();
    let mut walk = Walk {
        rules: &rules,
        begun: HashSet::new(),
        may_be_empty: HashMap::new(),
    };
    starts
        .iter()
        .try_for_each(|at| walk.rule(pieces[at - 1]).map(drop))
}

fn bounds(piece: &str) -> Option<(u64, u64)> {
    let inside = piece.strip_circumfix('{', '}')?;
    let (least, most) = inside.split_once(',').unwrap_or((inside, inside));
    Some((
        least.trim().parse().ok()?,
        most.trim().parse().unwrap_or(u64::MAX),
    ))
}

/// Follows each rule as far as it can go without reading a character. llama.cpp's own test of that stops at an optional rule.
struct Walk<'a> {
    rules: &'a HashMap<&'a str, &'a [&'a str]>,
    begun: HashSet<&'a str>,
    may_be_empty: HashMap<&'a str, bool>,
}

impl<'a> Walk<'a> {
    /// Whether it may match no text.
    fn rule(&mut self, name: &'a str) -> Result<bool> {
        let (None, Some(body)) = (self.may_be_empty.get(name), self.rules.get(name)) else {
            return Ok(self.may_be_empty.get(name) == Some(&true));
        };
        if !self.begun.insert(name) {
            bail!("`{name}` can begin with itself")
        }
        // For the rule and each open group: whether the start reaches it, an alternative may be empty, and this one may be so far.
        let (mut outer, mut level) = (Vec::new(), (true, false, true));
        for (at, piece) in body.iter().enumerate() {
            let (is_reached, any_empty, empty_so_far) = level;
            let is_empty = match *piece {
                "|" => {
                    level = (is_reached, any_empty || empty_so_far, true);
                    continue;
                }
                "(" => {
                    outer.push(std::mem::replace(
                        &mut level,
                        (is_reached && empty_so_far, false, true),
                    ));
                    ensure!(
                        outer.len() <= DEEPEST_GROUP,
                        "`{name}` has groups over {DEEPEST_GROUP} deep"
                    );
                    continue;
                }
                ")" => {
                    level = outer.pop().unwrap_or(level);
                    any_empty || empty_so_far
                }
                _ if piece.starts_with(['?', '*', '+', '{']) => continue,
                _ => *piece == "\"\"" || is_reached && empty_so_far && self.rule(piece)?,
            };
            let is_optional = body.get(at + 1).is_some_and(|next| {
                ["?", "*"].contains(next) || matches!(bounds(next), Some((0, _)))
            });
            level.2 &= is_empty || is_optional;
        }
        self.may_be_empty.insert(name, level.1 || level.2);
        Ok(level.1 || level.2)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_would_be_fatal_is_refused() {
        let sound = [
            r#"a ::= "x" a | "y""#,
            r#"a ::= b? c a | "<{5,3}"  # a ::= a <
               b ::= [<\]] c ::= (b | "z")+ b{2,}"#,
            r#"a ::= "x" ("" | b*) a? b ::= "y"{0,3} "z""#,
            "::= ::= ) (",
        ];
        for grammar in sound {
            assert!(super::check(grammar).is_ok(), "{grammar}");
        }
        let fatal = [
            (r#"a ::= "x"{25, 21}"#, "smaller number"),
            ("a ::= !<[5]>+", "token"),
            (r#"a ::= gap a "x" | "y" gap ::= " "?"#, "`a` can begin"),
            (
                r#"a ::= "y" | ("" | "z") [x]{0,2} (b) b ::= a "x""#,
                "`a` can begin",
            ),
            (&format!("a ::= {}", "(".repeat(101)), "deep"),
        ];
        for (grammar, cause) in fatal {
            assert!(
                super::check(grammar).is_err_and(|error| error.to_string().contains(cause)),
                "{grammar}"
            );
        }
    }
}
