//! Which models there are, and getting them onto this machine.

mod catalog;
mod convert;
mod hub;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

pub use catalog::{CATALOG, Catalog, Model, Role};
pub use convert::to_gguf;
pub use hub::{Hub, Progress, PullError};

/// The catalog's models, and which of them are here.
pub struct Shelf {
    pub catalog: Catalog,
    pub hub: Hub,
    /// Where converted planners and assembled painters go. Downloads stay in the Hugging Face cache.
    pub converted: PathBuf,
}

/// What a model setting names.
pub enum Source<'a> {
    Ready(PathBuf),
    ToPull(&'a Model),
}

impl Shelf {
    /// Reads a setting as a catalog id or else a path. Needs no network.
    pub fn locate(&self, role: Role, setting: &str) -> Result<Source<'_>> {
        if let Some(model) = self.catalog.of_role(role).find(|model| model.id == setting) {
            return Ok(self
                .path(model)
                .map_or(Source::ToPull(model), Source::Ready));
        }
        let path = typed_path(setting);
        path.exists()
            .then_some(Source::Ready(path))
            .with_context(|| {
                let ids: Vec<_> = self
                    .catalog
                    .of_role(role)
                    .map(|model| model.id.as_str())
                    .collect();
                format!(
                    "the {role} `{setting}` is neither a path that exists nor one of {}",
                    ids.join(", ")
                )
            })
    }

    /// The file or folder to load, if the model is here.
    pub fn path(&self, model: &Model) -> Option<PathBuf> {
        if model.transformer_of.is_some() {
            let is_whole = |model: &Model| self.hub.cached(model).is_some();
            let folder = self.converted.join(&model.id);
            return (folder.exists()
                && is_whole(model)
                && self.other_parts(model).ok()?.as_ref().is_some_and(is_whole))
            .then_some(folder);
        }
        if model.convert_with_tokenizer.is_some() {
            return Some(self.gguf(model)).filter(|file| file.exists());
        }
        self.hub
            .cached(model)
            .map(|folder| model.entry_point(&folder))
    }

    /// Downloads whatever is missing, converts it if need be, and gives the path to load.
    pub fn pull(&self, model: &Model, watch: &mut dyn FnMut(Progress)) -> Result<PathBuf> {
        if let Some(others) = self.other_parts(model)? {
            return self.assemble(model, &others, watch);
        }
        let Some(tokenizer) = &model.convert_with_tokenizer else {
            return Ok(model.entry_point(&self.hub.pull(model, watch)?));
        };
        let gguf = self.gguf(model);
        if !gguf.exists() {
            let folder = self.hub.pull(model, watch)?;
            watch(Progress::Converting);
            to_gguf(&folder, tokenizer, &gguf)
                .with_context(|| format!("can't convert {} to GGUF", model.id))?;
        }
        Ok(gguf)
    }

    /// The painter that a quantised transformer belongs to, without its own.
    fn other_parts(&self, model: &Model) -> Result<Option<Model>> {
        let Some(id) = &model.transformer_of else {
            return Ok(None);
        };
        let mut whole = self.catalog.get(id)?.clone();
        whole
            .files
            .retain(|file| !(file.starts_with("transformer/") && file.ends_with(".safetensors")));
        ensure!(
            !whole.files.is_empty(),
            "{id} has nothing but a transformer"
        );
        Ok(Some(whole))
    }

    /// Links the files of both downloads into one folder of the diffusers layout.
    fn assemble(
        &self,
        model: &Model,
        others: &Model,
        watch: &mut dyn FnMut(Progress),
    ) -> Result<PathBuf> {
        let folder = self.converted.join(&model.id);
        for (part, place) in [
            (others, folder.clone()),
            (model, folder.join("transformer")),
        ] {
            let snapshot = std::path::absolute(self.hub.pull(part, watch)?)?;
            for file in &part.files {
                hub::link(&snapshot.join(file), &place.join(file))
                    .with_context(|| format!("can't write to {}", folder.display()))?;
            }
        }
        Ok(folder)
    }

    fn gguf(&self, model: &Model) -> PathBuf {
        self.converted.join(format!("{}.gguf", model.id))
    }
}

/// No shell has expanded `~/` in a settings file or an env file.
fn typed_path(text: &str) -> PathBuf {
    let in_home = text.strip_prefix("~/").zip(std::env::home_dir());
    in_home.map_or_else(|| text.into(), |(rest, home)| home.join(rest))
}

/// A real model, downloaded as a player's would be.
#[cfg(test)]
pub fn for_tests(id: &str) -> Result<PathBuf> {
    Hub::from_env()
        .pull(Catalog::parse(CATALOG)?.get(id)?, &mut |_| {})
        .map_err(Into::into)
}
