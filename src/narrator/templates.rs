//! The files in `prompts/` and `grammars/`. A file of the same name in the player's home wins.

use std::borrow::Cow;

use anyhow::{Context, Result, ensure};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde::Deserialize;
use serde_json::Value;

use super::cast::Names;
use crate::config::Home;
use crate::infer::planner::gbnf;
use crate::story::Calls;
use crate::story::dice::Roll;

macro_rules! embedded {
    ($name:literal) => {
        ($name, include_str!(concat!("../../", $name)))
    };
}

const PROMPTS: [(&str, &str); 28] = [
    embedded!("prompts/system.md"),
    embedded!("prompts/example.md"),
    embedded!("prompts/opening.md"),
    embedded!("prompts/action.md"),
    embedded!("prompts/say.md"),
    embedded!("prompts/story.md"),
    embedded!("prompts/continue.md"),
    embedded!("prompts/edit.md"),
    embedded!("prompts/recap.md"),
    embedded!("prompts/record.md"),
    embedded!("prompts/scene.md"),
    embedded!("prompts/recall.md"),
    embedded!("prompts/dice.md"),
    embedded!("prompts/chapter.md"),
    embedded!("prompts/beat.md"),
    embedded!("prompts/epilogue.md"),
    embedded!("prompts/director/brief.md"),
    embedded!("prompts/director/arc.md"),
    embedded!("prompts/director/characters.md"),
    embedded!("prompts/director/guest.md"),
    embedded!("prompts/director/places.md"),
    embedded!("prompts/director/beats.md"),
    embedded!("prompts/director/critic.md"),
    embedded!("prompts/director/revise.md"),
    embedded!("prompts/director/heed.md"),
    embedded!("prompts/director/move.md"),
    embedded!("prompts/director/reword.md"),
    embedded!("prompts/director/voice.md"),
];

/// A premise to start from.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Starter {
    pub title: String,
    pub genre: String,
    pub premise: String,
    pub style: String,
}

pub fn starters(home: &Home) -> Result<Vec<Starter>> {
    #[derive(Deserialize)]
    struct File {
        starter: Vec<Starter>,
    }
    let (name, text) = embedded!("prompts/starters.toml");
    Ok(toml::from_str::<File>(&home.text(name, text)?)
        .with_context(|| format!("{name} doesn't parse"))?
        .starter)
}

pub struct Templates {
    /// The files that the player's home replaces with something different.
    pub(super) overridden: Vec<&'static str>,
    prompts: Environment<'static>,
    pub(super) tools: Value,
    pub(super) example: Vec<ExampleTurn>,
    pub(super) narration_grammar: GrammarFile,
    pub(super) picture_grammar: GrammarFile,
    pub(super) chapter_grammar: GrammarFile,
    pub(super) bible_grammar: GrammarFile,
    pub(super) names: Names,
}

pub(super) struct GrammarFile {
    pub name: &'static str,
    pub rules: Cow<'static, str>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Example {
    turn: Vec<ExampleTurn>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ExampleTurn {
    pub action: String,
    pub roll: Option<Roll>,
    pub calls: Calls,
}

impl Templates {
    pub fn load(home: &Home) -> Result<Self> {
        let mut prompts = Environment::new();
        prompts.set_undefined_behavior(UndefinedBehavior::Strict);
        prompts.set_syntax(SyntaxConfig::builder().trim_blocks(true).build()?);
        let mut overridden = Vec::new();
        let mut read = |(name, text): (&'static str, &'static str)| {
            home.text(name, text)
                .inspect(|found| overridden.extend((found != text).then_some(name)))
        };
        for file @ (name, _) in PROMPTS {
            prompts
                .add_template_owned(name, read(file)?)
                .with_context(|| format!("{name} doesn't parse"))?;
        }
        let example: Example = toml::from_str(&read(embedded!("prompts/example.toml"))?)
            .context("prompts/example.toml doesn't parse")?;
        let tools = serde_json::from_str(&read(embedded!("prompts/tools.json"))?)
            .context("prompts/tools.json doesn't parse")?;
        let names = toml::from_str(&read(embedded!("prompts/names.toml"))?)
            .context("prompts/names.toml doesn't parse")?;
        let mut grammar = |file: (&'static str, _)| {
            let (name, rules) = (file.0, read(file)?);
            gbnf::check(&rules).with_context(|| format!("{name} doesn't parse"))?;
            anyhow::Ok(GrammarFile { name, rules })
        };
        Ok(Self {
            narration_grammar: grammar(embedded!("grammars/narration.gbnf"))?,
            picture_grammar: grammar(embedded!("grammars/picture.gbnf"))?,
            chapter_grammar: grammar(embedded!("grammars/chapter.gbnf"))?,
            bible_grammar: grammar(embedded!("grammars/bible.gbnf"))?,
            names,
            overridden,
            prompts,
            tools,
            example: example.turn,
        })
    }

    /// Fills in `prompts/NAME.md`. Nothing may go missing in silence: not a variable that the
    /// template names, and not a text or list that it is given. Numbers and flags are optional.
    pub fn render(&self, name: &str, variables: &Value) -> Result<String> {
        let name = format!("prompts/{name}.md");
        let template = self.prompts.get_template(&name)?;
        let named = template.undeclared_variables(false);
        let given = variables.as_object().context("variables must have names")?;
        for variable in &named {
            let known = given.contains_key(variable)
                || self.prompts.globals().any(|(global, _)| global == variable);
            ensure!(
                known,
                "{name} names `{variable}`, but has only {:?}",
                given.keys().collect::<Vec<_>>()
            );
        }
        for (variable, value) in given
            .iter()
            .filter(|(_, value)| !value.is_number() && !value.is_boolean())
        {
            ensure!(named.contains(variable), "{name} must use `{variable}`");
            let blank =
                value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty());
            ensure!(!blank, "{name}: `{variable}` is blank");
        }
        Ok(template
            .render(Serde(variables))
            .with_context(|| format!("{name} failed"))?
            .trim()
            .to_owned())
    }
}
