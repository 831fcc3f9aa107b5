//! Character cards: V1 is flat, and V2 and V3 have the same fields under `data`.

use anyhow::Result;
use serde_json::Value;

use super::fields::{first, text};
use super::macros::{Macros, PLAYER};
use super::{Import, Report, lorebook};
use crate::story::lore::{Guest, Lore, Lorebook};
use crate::story::{calling_words, prose};

/// In characters. A name must fit in a call, and a premise in a prompt.
const LONGEST_NAME: usize = 60;
const LONGEST_PREMISE: usize = 900;
/// A card's own character comes before any other lore.
const ORDER: i64 = i64::MAX;
/// Notes for people, orders for another narrator, and chat that isn't this story's.
const UNUSED: [&str; 6] = [
    "system_prompt",
    "post_history_instructions",
    "mes_example",
    "alternate_greetings",
    "creator_notes",
    "tags",
];

pub fn is_card(json: &Value) -> bool {
    let is_flat = json.get("entries").is_none()
        && ["first_mes", "personality", "scenario", "description"]
            .iter()
            .any(|name| json.get(name).is_some());
    text(&json["spec"]).starts_with("chara_card")
        || json["data"].get("first_mes").is_some()
        || is_flat && json.get("storyCards").is_none()
}

pub fn read(json: &Value) -> Result<Import> {
    let field = |name: &str| first(json, &[&format!("data/{name}"), name]);
    let mut report = Report::default();
    let [name, nickname] = ["name", "nickname"].map(|name| plain_name(&text(field(name))));
    let name = name.or(nickname.clone());
    let nickname = nickname.filter(|nickname| Some(nickname) != name.as_ref());
    let macros = Macros::new(nickname.as_deref().or(name.as_deref()));
    let expanded = |name| macros.expand(&text(field(name)));
    let about = [expanded("description"), expanded("personality")]
        .join("\n")
        .trim()
        .to_owned();
    let guest = name.clone().map(|name| Guest {
        name,
        nickname: nickname.clone(),
        description: prose::one_line(&format!(
            "{} {about}",
            expanded("extensions/sd_character_prompt/positive")
                + &expanded("extensions/sd_character_prompt")
        )),
    });
    let names = name.iter().chain(&nickname);
    let keys: Vec<_> = names
        .flat_map(|name| {
            calling_words(name)
                .into_iter()
                .filter(|word| word.len() > 2)
                .chain([name.clone()])
        })
        .collect();
    let (scenario, title) = (expanded("scenario"), name.clone().unwrap_or_default());
    // A card with no name is about a world, which is always there.
    let own = [&about, &scenario]
        .into_iter()
        .filter(|text| !text.is_empty())
        .zip([ORDER, ORDER - 1])
        .map(|(text, order)| Lore {
            title: title.clone(),
            text: text.clone(),
            keys: keys.clone(),
            is_constant: keys.is_empty(),
            order,
            ..Lore::default()
        });
    let book = lorebook::entries(field("character_book")).unwrap_or_default();
    let entries = own
        .chain(lorebook::read(&book, &macros, &mut report)?)
        .collect();
    for unused in UNUSED {
        report.skip_if_filled(
            if json["data"].is_object() {
                &json["data"]
            } else {
                json
            },
            unused,
        );
    }
    if name.is_none() {
        report.skip::<()>("the character, who has no name");
    }
    let meeting = name.as_ref().map(|name| format!("I meet {name}."));
    let premise = premise(
        meeting,
        if scenario.is_empty() {
            expanded("first_mes")
        } else {
            scenario
        },
    );
    Ok(Import {
        book: Lorebook { guest, entries },
        premise,
        report,
    })
}

/// Without what a call uses to set names apart, or a tag after it: "Ada (v2)" is Ada.
fn plain_name(text: &str) -> Option<String> {
    let name = Macros::new(None).expand(text);
    let name = name
        .split(['(', ')', '[', ']', '<', '>', '|', ';', ':', ',', '\n'])
        .map(str::trim)
        .find(|part| part.contains(char::is_alphanumeric))?;
    Some(prose::one_line(
        &name
            .replace(['"', '\\'], "")
            .chars()
            .take(LONGEST_NAME)
            .collect::<String>(),
    ))
}

fn premise(meeting: Option<String>, scene: String) -> Option<String> {
    let scene = prose::one_line(&scene);
    let clarified = scene.contains(PLAYER).then(|| format!("I am {PLAYER}."));
    let excerpt = textwrap::wrap(&scene, LONGEST_PREMISE)
        .first()
        .map(|line| line.chars().take(LONGEST_PREMISE).collect());
    Some(prose::one_line(
        &[clarified, meeting, excerpt]
            .into_iter()
            .flatten()
            .collect::<Vec<String>>()
            .join(" "),
    ))
    .filter(|premise| !premise.is_empty())
}
