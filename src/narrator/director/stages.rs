//! The replies that hold the arc, the characters and the places.

use anyhow::Result;

use crate::narrator::scribe::{Line, Page};
use crate::narrator::script::Script;
use crate::narrator::stale::NOT_NAMES;
use crate::story::bible::{Act, Beat, Bible, Location, Role, is_dead, is_name};
use crate::story::described::stated;
use crate::story::{EntryId, Kind, Level, Story, Trait};

/// With the hero. At least one is new to the story.
const CHARACTERS: usize = 4;
/// The tree of places: each one's level, and the index of the place that it lies within.
const PLACES: [(Level, Option<usize>); 4] = [
    (Level::Region, None),
    (Level::Building, Some(0)),
    (Level::Building, Some(0)),
    (Level::Room, Some(1)),
];

/// Until there are beats, each act stands in for its own.
pub fn arc(page: &mut Page, bible: &mut Bible, story: &Story) -> Result<()> {
    bible.title = page.words("Title", "title", &[])?;
    bible.a_plot = page.sentence("A plot")?;
    bible.b_plot = page.sentence("B plot")?;
    for (act, label) in Act::ALL.iter().zip([
        "Exposition",
        "Rising action",
        "Climax",
        "Falling action",
        "Resolution",
    ]) {
        bible.arc.insert(*act, page.sentence(label)?);
    }
    if bible.beats.iter().all(|beat| beat.place.is_empty()) {
        let sketches = bible
            .acts_ahead(story)
            .iter()
            .map(|act| Beat::sketch(*act, &bible.arc[act]));
        bible.beats = bible
            .divide(story)
            .0
            .iter()
            .cloned()
            .chain(sketches)
            .collect();
    }
    Ok(())
}

pub fn fresh_names(script: &Script, story: &Story) -> Vec<String> {
    script
        .templates
        .names
        .fresh(story, story.record(), CHARACTERS)
}

/// The hero and those seen last keep their names and their pins.
pub fn characters(page: &mut Page, script: &Script, story: &Story) -> Result<Vec<Role>> {
    let record = story.record();
    let mut known: Vec<_> = record
        .world()
        .people()
        .iter()
        .filter(|(_, person)| person.alive && !record.is_blank())
        .collect();
    known.sort_by_key(|(id, person)| (**id != EntryId::PLAYER, std::cmp::Reverse(person.seen)));
    known.truncate(CHARACTERS - 1);
    let (mut roles, mut taken) = (Vec::<Role>::new(), Vec::new());
    for index in 0..CHARACTERS {
        let label = if index == 0 { "Hero" } else { "\nCharacter" };
        let mut name = match known.get(index) {
            Some((id, _)) => page.given(label, record.name(**id)),
            None => page.words(
                label,
                "person",
                &[&taken[..], &NOT_NAMES.map(String::from)].concat(),
            )?,
        };
        if !is_name(&name, &taken) || is_dead(&name, record) {
            let Some(fresh) = fresh_names(script, story)
                .into_iter()
                .find(|name| is_name(name, &taken))
            else {
                continue;
            };
            name = page.given("Name", &fresh);
        }
        let earlier = |field: fn(&Role) -> &String| {
            roles
                .iter()
                .map(field)
                .filter(|text| text.contains(' '))
                .cloned()
                .collect::<Vec<_>>()
        };
        let role = Role {
            personality: page.words("Personality", "manner", &earlier(|role| &role.personality))?,
            belief: page.sentence("Belief")?,
            motive: page.sentence("Motive")?,
            speech: page.words("Way of speaking", "manner", &earlier(|role| &role.speech))?,
            secret: if index == 0 {
                String::new()
            } else {
                page.sentence("Secret")?
            },
            look: match record.find(Kind::Character, &name) {
                Some(entry) => entry.look.descriptor(),
                None => look(page, script, &roles)?,
            },
            name: name.clone(),
        };
        taken.push(name);
        roles.push(role);
    }
    Ok(roles)
}

pub fn places(page: &mut Page, script: &Script) -> Result<Vec<Location>> {
    let (mut places, mut names) = (Vec::new(), Vec::<String>::new());
    for (level, outer) in PLACES {
        let within = outer.map(|index| names[index].clone()).unwrap_or_default();
        let label = match level {
            Level::Room => format!("\nRoom in {within}"),
            Level::Building if names.len() == 1 => {
                "\nThe building or landmark that the premise is about".to_owned()
            }
            Level::Building => format!("\nAnother in {within}"),
            Level::Region | Level::World => "Region".to_owned(),
        };
        let taken: Vec<_> = names
            .iter()
            .filter(|name| !name.is_empty())
            .cloned()
            .collect();
        let name = page.words(&label, "place", &taken)?;
        if !is_name(&name, &taken) {
            names.push(String::new());
            continue;
        }
        names.push(name.clone());
        let used: Vec<_> = places
            .iter()
            .flat_map(|place: &Location| place.objects.split(", "))
            .filter(|thing| thing.len() > 3)
            .map(String::from)
            .collect();
        places.push(Location {
            look: pinned(page, script, "Things to see", "scenery", &[])?,
            objects: pinned(page, script, "Objects to use", "objects", &used)?,
            inside: level == Level::Room
                || level == Level::Building
                    && page.choose("The scene is", &["outside", "inside"])? == 1,
            name,
            level,
            within,
        });
    }
    Ok(places)
}

/// The beats ahead serve until they are redone too, without the people and places that a stage above has dropped.
pub fn drop_stale_names(bible: &mut Bible, story: &Story) {
    let (known, record) = (bible.clone(), story.record());
    for beat in &mut bible.beats[known.divide(story).0.len()..] {
        beat.cast.retain(|name| {
            known.role(name).is_some() || record.find(Kind::Character, name).is_some()
        });
        if known.location(&beat.place).is_none() && record.find(Kind::Place, &beat.place).is_none()
        {
            beat.place.clear();
        }
        if known
            .role(&beat.reveals)
            .is_none_or(|role| role.secret.is_empty())
        {
            beat.reveals.clear();
        }
    }
}

/// Nobody's mark, dress or prop is another's.
fn look(page: &mut Page, script: &Script, others: &[Role]) -> Result<String> {
    let phrase = |part: Trait| {
        let theirs = others
            .iter()
            .filter(|_| part >= Trait::Mark)
            .filter_map(|role| role.look.split(", ").nth(part as usize));
        let taken: Vec<_> = theirs
            .filter(|phrase| !phrase.is_empty())
            .map(String::from)
            .collect();
        pinned(page, script, part.name(), part.name(), &taken)
    };
    Ok(Trait::OF_CHARACTER
        .into_iter()
        .map(phrase)
        .collect::<Result<Vec<_>>>()?
        .join(", "))
}

/// An imported character's. The planner fills in what the description leaves open.
pub fn described_look(page: &mut Page, script: &Script, description: &str) -> Result<String> {
    let phrase = |part: Trait| match stated(part, description) {
        Some(age) if part == Trait::Age => {
            page.put(&format!("age: {age}"));
            let line = Line::new(
                &script.templates.picture_grammar,
                "word",
                &script.settings.bookkeeping,
            );
            Ok(format!("{age} {}", page.go_on(" ", &line)?))
        }
        Some(phrase) => Ok(page.given(part.name(), &phrase)),
        None => page.write(
            part.name(),
            &Line::new(
                &script.templates.picture_grammar,
                part.name(),
                &script.settings.bookkeeping,
            ),
        ),
    };
    Ok(Trait::OF_CHARACTER
        .into_iter()
        .map(phrase)
        .collect::<Result<Vec<_>>>()?
        .join(", "))
}

/// A line that may become part of a pin, and so is under the picture call's grammar.
fn pinned(
    page: &mut Page,
    script: &Script,
    label: &str,
    rule: &str,
    avoided: &[String],
) -> Result<String> {
    page.write(
        label,
        &Line {
            avoided,
            ..Line::new(
                &script.templates.picture_grammar,
                rule,
                &script.settings.sampler.spread,
            )
        },
    )
}
