//! Settings in layers: defaults, the profile, the settings file, then `--set`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use toml::{Table, Value};
use toml_edit::{Document, DocumentMut, TableLike};

use super::keys::{Allowed, KEYS, Key, PROFILE_EXTRAS, PROFILES, starter_file};
use super::{Settings, read_text};

/// Where settings come from.
#[derive(Clone, Debug)]
pub struct Layers {
    /// Need not exist.
    pub file: PathBuf,
    /// `KEY=VALUE` pairs from the command line. Later ones win.
    pub overrides: Vec<String>,
}

/// The keys that the player has set.
#[derive(Default)]
struct Chosen(HashMap<&'static str, Value>);

impl Layers {
    pub fn settings(&self) -> Result<Settings> {
        let settings: Settings = self.table()?.try_into()?;
        let (least, most) = (settings.narration.min_words, settings.narration.max_words);
        ensure!(
            least <= most,
            "narration.min_words ({least}) must not be over narration.max_words ({most})"
        );
        Ok(settings)
    }

    /// Every setting with its value in force.
    pub fn table(&self) -> Result<Table> {
        let mut chosen = Chosen::default();
        if self.file.exists() {
            let text = read_text(&self.file)?;
            let file = self.file.display();
            let document =
                Document::parse(&text).with_context(|| format!("{file} is not valid TOML"))?;
            chosen
                .read(&text, document.as_table(), "")
                .map_err(|error| anyhow!("{file}, {error:#}"))?;
        }
        for pair in &self.overrides {
            chosen
                .set_pair(pair)
                .with_context(|| format!("--set {pair}"))?;
        }
        chosen.over_defaults()
    }
}

impl Chosen {
    fn read(&mut self, text: &str, table: &dyn TableLike, section: &str) -> Result<()> {
        for (name, item) in table.iter() {
            let start = table
                .key(name)
                .and_then(|key| key.span())
                .map_or(0, |span| span.start);
            let line = || format!("line {}", text[..start].matches('\n').count() + 1);
            let name = format!("{section}{name}");
            let is_section = KEYS.iter().any(|key| key.parts().0 == name);
            match item.as_table_like() {
                Some(inner) if is_section => self.read(text, inner, &format!("{name}."))?,
                _ => {
                    let mut value = item
                        .clone()
                        .into_value()
                        .map_err(|_| anyhow!("{}: no value", line()))?;
                    value.decor_mut().clear();
                    self.set(&name, value.to_string().parse()?)
                        .with_context(line)?;
                }
            }
        }
        Ok(())
    }

    fn set_pair(&mut self, pair: &str) -> Result<()> {
        let (name, text) = pair.split_once('=').context("write it as KEY=VALUE")?;
        let (name, text) = (name.trim(), text.trim());
        let value = bare_value(text);
        if let Some(biased) = name.strip_prefix("bias.tokens.") {
            let mut biases = self
                .0
                .get("bias.tokens")
                .and_then(Value::as_table)
                .cloned()
                .unwrap_or_default();
            biases.insert(biased.trim_matches('"').to_owned(), value);
            return self.set("bias.tokens", biases.into());
        }
        let value = match (Key::named(name).map(|key| key.allowed), value) {
            (Some(Allowed::Text), value) if !value.is_str() => text.into(),
            (Some(Allowed::Number(..)), Value::String(text)) => {
                text.parse::<f64>().map_or(text.into(), Value::from)
            }
            (_, value) => value,
        };
        self.set(name, value)
    }

    fn set(&mut self, name: &str, value: Value) -> Result<()> {
        let Some(key) = Key::named(name) else {
            bail!("there is no setting `{name}`; {}", alternatives(name))
        };
        ensure!(
            key.allowed.admits(&value),
            "`{name}` can't be {value}; it takes {}",
            key.allowed
        );
        self.0.insert(key.name, value);
        Ok(())
    }

    fn over_defaults(mut self) -> Result<Table> {
        let profile = self.0.get("profile").cloned();
        let planners = PROFILES.map(|(name, planner)| (name, "planner.model", planner));
        for (name, key, value) in planners.into_iter().chain(PROFILE_EXTRAS) {
            if profile == Some(name.into()) {
                self.0.entry(key).or_insert_with(|| bare_value(value));
            }
        }
        let mut table = Table::new();
        for key in KEYS {
            let value = self
                .0
                .remove(key.name)
                .map_or_else(|| key.default.parse(), Ok)?;
            let section = match key.parts().0 {
                "" => Some(&mut table),
                section => table
                    .entry(section)
                    .or_insert(Table::new().into())
                    .as_table_mut(),
            };
            section
                .context("a section shares its name with a key")?
                .insert(key.parts().1.to_owned(), value);
        }
        Ok(table)
    }
}

/// A TOML value, in which text needs no quotes.
fn bare_value(text: &str) -> Value {
    text.parse().unwrap_or_else(|_| text.into())
}

/// What may stand where an unknown key does.
fn alternatives(name: &str) -> String {
    let (section, last) = name.split_once('.').unwrap_or((name, name));
    let names = |wanted: &dyn Fn(&Key) -> bool| {
        KEYS.iter()
            .filter(|key| wanted(key))
            .map(|key| key.name)
            .collect()
    };
    let misplaced: Vec<_> = names(&|key| key.parts().1 == last);
    let siblings: Vec<_> = names(&|key| key.parts().0 == section);
    if !misplaced.is_empty() {
        format!("did you mean {}?", misplaced.join(" or "))
    } else if !siblings.is_empty() {
        format!("that section has {}", siblings.join(", "))
    } else {
        let mut sections: Vec<_> = KEYS
            .iter()
            .filter_map(|key| key.name.split('.').next())
            .collect();
        sections.dedup();
        format!("the top level has {}", sections.join(", "))
    }
}

/// Sets these in the settings file and keeps the rest, comments included. A missing file is started.
pub fn write_settings(file: &Path, settings: &[(&str, Value)]) -> Result<()> {
    let text = if file.exists() {
        read_text(file)?
    } else {
        starter_file()
    };
    Layers {
        file: file.to_owned(),
        overrides: Vec::new(),
    }
    .table()?;
    let mut document: DocumentMut = text.parse()?;
    for (name, value) in settings {
        let item = name
            .split('.')
            .fold(document.as_item_mut(), |item, part| &mut item[part]);
        let mut value: toml_edit::Value = value.to_string().parse()?;
        *value.decor_mut() = item
            .as_value()
            .map(|old| old.decor().clone())
            .unwrap_or_default();
        *item = value.into();
    }
    // Written beside its place and renamed, so that a full disk leaves the old file.
    let write = || {
        let target = file.canonicalize().or_else(|_| std::path::absolute(file))?;
        let folder = target.parent().unwrap_or(&target);
        std::fs::create_dir_all(folder)?;
        let draft = tempfile::NamedTempFile::new_in(folder)?;
        std::fs::write(&draft, document.to_string())?;
        draft.persist(&target)?;
        anyhow::Ok(())
    };
    write().with_context(|| format!("can't write {}", file.display()))
}
