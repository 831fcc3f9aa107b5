//! The voices and sounds that a player can choose: their lists, and the check that a choice exists.

use super::studio::Studio;
use super::{Row, Sheet};
use crate::infer::speech::can_play;
use crate::story::sound::{Layer, Sounding};
use crate::story::{Change, NONE, Record, Refusal};

pub fn cast(record: &Record, studio: &Studio) -> Sheet {
    let soundtrack = record.soundtrack();
    let parts = soundtrack.parts().filter_map(|(id, part)| {
        let text = format!(
            "{}: {part}",
            record.get(id).filter(|entry| entry.id == id)?.name
        );
        Some(Row {
            offer: Some(format!("/voice {text}")),
            text,
        })
    });
    let respellings = soundtrack.respellings().iter().map(|(word, said)| Row {
        text: format!("{word} is said {said}"),
        offer: Some(format!("/pronounce {word}: {said}")),
    });
    let available = Row::from(format!("Voices: {}", listed(studio.voices())));
    Sheet {
        title: "The cast",
        rows: parts.chain(respellings).chain([available]).collect(),
    }
}

pub fn layers(record: &Record, studio: &Studio) -> Sheet {
    let row = |layer: &Layer| {
        let now = record.playing(*layer).unwrap_or(NONE);
        Row {
            text: format!(
                "{}: {now}. There are: {}",
                layer.word(),
                listed(&names(*layer, studio))
            ),
            offer: Some(format!("/sound {}: ", layer.word())),
        }
    };
    Sheet {
        title: "Sounds",
        rows: Layer::ALL.iter().map(row).collect(),
    }
}

pub fn check(change: &Change, studio: &Studio) -> Result<(), Refusal> {
    let (missing, available) = match (change.sounding(), change.starts()) {
        (Some(Sounding::Voice { part, .. }), _) => {
            let missing = part.voices.iter().find(|id| !can_play(studio.voices(), id));
            (missing.map(String::as_str), studio.voices().to_vec())
        }
        (_, Some((layer, name))) => {
            let available = names(layer, studio);
            (
                available.iter().all(|known| known != name).then_some(name),
                available,
            )
        }
        _ => return Ok(()),
    };
    match missing {
        Some(name) => Err(Refusal(format!(
            "there is no \"{name}\" for that; there are: {}",
            listed(&available)
        ))),
        None => Ok(()),
    }
}

fn names(layer: Layer, studio: &Studio) -> Vec<String> {
    let suited = studio
        .sounds()
        .iter()
        .filter(|sound| sound.layers.contains(&layer));
    suited.map(|sound| sound.name.clone()).collect()
}

fn listed(names: &[String]) -> String {
    if names.is_empty() {
        "none, as that is turned off".to_owned()
    } else {
        names.join(", ")
    }
}
