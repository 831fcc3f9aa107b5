//! The models that Talewright knows by id.

use std::fmt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

/// The embedded catalog.
pub const CATALOG: &str = include_str!("../../../models/catalog.toml");

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Catalog {
    #[serde(rename = "model")]
    pub models: Vec<Model>,
}

/// `models/catalog.toml` explains each field.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    pub id: String,
    pub role: Role,
    pub about: String,
    pub licence: String,
    pub megabytes: u64,
    pub repo: String,
    pub revision: String,
    pub files: Vec<String>,
    #[serde(default)]
    pub optional_files: Vec<String>,
    #[serde(default)]
    pub needs_tensors: Vec<String>,
    pub convert_with_tokenizer: Option<String>,
    pub transformer_of: Option<String>,
    #[serde(default)]
    pub fallback: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Planner,
    Voice,
    Painter,
    Classifier,
    Memory,
    Hearing,
}

impl Catalog {
    pub fn parse(text: &str) -> Result<Self> {
        let catalog: Self = toml::from_str(text).context("models/catalog.toml doesn't parse")?;
        for model in &catalog.models {
            let mut names = [&model.id, &model.repo, &model.revision]
                .into_iter()
                .chain(&model.files)
                .chain(&model.optional_files);
            ensure!(
                !model.files.is_empty() && names.all(|name| stays_inside(name)),
                "models/catalog.toml: {} needs at least one file, and names that stay inside its folder",
                model.id
            );
        }
        Ok(catalog)
    }

    pub fn get(&self, id: &str) -> Result<&Model> {
        let model = self.models.iter().find(|model| model.id == id);
        model.with_context(|| {
            format!("there is no model `{id}`; `talewright models list` shows the ids")
        })
    }

    pub fn of_role(&self, role: Role) -> impl Iterator<Item = &Model> {
        self.models.iter().filter(move |model| model.role == role)
    }
}

impl Model {
    /// A planner is loaded from its one file, and every other model from its folder.
    pub(super) fn entry_point(&self, folder: &Path) -> PathBuf {
        if self.role == Role::Planner {
            folder.join(&self.files[0])
        } else {
            folder.to_owned()
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// Whether joining `name` to a folder gives a path inside that folder.
pub(super) fn stays_inside(name: &str) -> bool {
    !name.is_empty()
        && Path::new(name)
            .components()
            .all(|part| matches!(part, Component::Normal(_)))
}
