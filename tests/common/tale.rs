//! Stories made from calls alone, with no planner.

use talewright::story::{
    Action, Calls, Correction, Edit, Manner, Refusal, Ruling, Step, StepId, Story, Turn,
};

pub const YSOLDE: &str = "Ysolde Marr (34-year-old woman, wiry build, olive skin, cropped black hair, deep-set grey eyes, \
    with a scar through the left eyebrow, wearing a green oilskin coat, holding a brass boat hook)";
pub const DOVREK: &str = "Captain Dovrek (58-year-old man, barrel-chested build, ruddy skin, braided white hair, pale blue eyes, \
    with a missing right ear, wearing a navy watch coat, holding an iron lantern)";
pub const NIM: &str = "Nim Okoro (41-year-old woman, tall build, dark brown skin, short black hair, amber eyes, \
    with a silver nose ring, wearing a yellow apron, holding copper keys)";
pub const TOBIAS: &str = "Tobias Wren (25-year-old man, slight build, pale skin, curly red hair, green eyes, \
    with freckles, wearing a brown jacket, holding a pencil)";
pub const STAIRS: &str = "Tallow Stairs (wet marble, oil lamps; is: outside building; within: Old Quarter; objects: mooring rope, the crate)";

pub const BIBLE: &str = include_str!("../data/bible.toml");
/// The one secret in it.
pub const SECRET: &str = "He opened the sea gates himself.";

/// A turn at Tallow Stairs.
pub fn calls(text: &str, characters: &str, change: &str) -> Calls {
    Calls {
        text: text.into(),
        style: "oil painting".into(),
        player: YSOLDE.into(),
        detail: String::new(),
        action: "a woman waits".into(),
        characters: characters.into(),
        place: STAIRS.into(),
        change: change.into(),
        fact: "none".into(),
        sound: String::new(),
    }
}

/// Ysolde, Dovrek, Nim and Tobias, at Tallow Stairs.
pub fn opening() -> Story {
    let story = Story::new("I am a smuggler.".into(), 1);
    tell(
        &story,
        calls("Rain.", &format!("{DOVREK}; {NIM}; {TOBIAS}"), "none"),
    )
}

pub fn tell(story: &Story, calls: Calls) -> Story {
    with(story, turn(story, calls, next_id(story)).unwrap())
}

/// `None` if the rules object.
pub fn turn(story: &Story, calls: Calls, id: StepId) -> Option<Step> {
    let (ruling, shot) = Ruling::of(&calls, story.record()).ok()?;
    Some(Step::from(Turn {
        id,
        action: Action::new(Manner::Do, "I wait."),
        briefing: Default::default(),
        calls,
        responses: Default::default(),
        changes: ruling.changes,
        shot,
        picture_prompt: String::new(),
        trace: Default::default(),
    }))
}

pub fn correct(story: &Story, correction: Correction) -> Result<Story, Refusal> {
    let changes = correction.changes(story.record())?;
    Ok(with(
        story,
        Step::Edit(Edit {
            id: next_id(story),
            changes,
        }),
    ))
}

pub fn set(subject: &str, aspect: &str, value: &str) -> Correction {
    Correction::Set {
        subject: subject.into(),
        aspect: aspect.into(),
        value: value.into(),
    }
}

pub fn with(story: &Story, step: Step) -> Story {
    let mut story = story.clone();
    story.push(step);
    story
}

fn next_id(story: &Story) -> StepId {
    story.head().map_or(StepId::FIRST, StepId::next)
}
