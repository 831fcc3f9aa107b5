//! Keeps the desk playing what the story says is heard. Sounds are read and made on a thread of their own.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::desk::Desk;
use super::{Library, Speaker, Worker};
use crate::story::sound::Layer;
use crate::story::{Change, Record, prose};

pub struct Soundscape {
    library: Arc<Library>,
    /// `None` where nothing would be heard.
    worker: Option<Worker<Order>>,
}

struct Order {
    layer: Layer,
    sound: Option<String>,
    /// For an effect.
    sentence: usize,
}

impl Soundscape {
    /// `report` hears of each sound that can't be read.
    pub fn start(
        library: Library,
        speaker: &Speaker,
        volume: f32,
        report: impl Fn(anyhow::Error) + Send + 'static,
    ) -> Self {
        let library = Arc::new(library);
        let work = |desk: Arc<Mutex<Desk>>| {
            let library = library.clone();
            Worker::<Order>::spawn(move |orders| {
                let mut playing = BTreeMap::new();
                for Order {
                    layer,
                    sound,
                    sentence,
                } in orders
                {
                    if playing.insert(layer, sound.clone()).flatten() == sound
                        && layer != Layer::Effect
                    {
                        continue;
                    }
                    let name = sound.unwrap_or_default();
                    let clip = library.clip(&name, layer, volume);
                    match (layer, clip.map_err(&report).ok().flatten()) {
                        (Layer::Bed | Layer::Mood, clip) => desk.lock().play_loop(layer, clip),
                        (Layer::Often, clip) => desk
                            .lock()
                            .play_often(clip.map(|clip| (clip, library.pauses(&name)))),
                        (Layer::Effect, clip) => clip
                            .into_iter()
                            .for_each(|clip| desk.lock().play_at(sentence, clip)),
                    }
                }
            })
        };
        Self {
            worker: speaker.desk().map(work),
            library,
        }
    }

    pub fn library(&self) -> &Library {
        &self.library
    }

    /// Fades over to the place and the mood that `record` ends with.
    pub fn follow(&self, record: &Record) {
        for layer in [Layer::Bed, Layer::Mood, Layer::Often] {
            self.order(Order {
                layer,
                sound: record.playing(layer).map(String::from),
                sentence: 0,
            });
        }
    }

    /// Plays the effect among `changes` with the sentence of `narration` that calls for it, or at once if that has passed.
    pub fn cue(&self, changes: &[Change], narration: &str) {
        for (layer, name) in changes
            .iter()
            .filter_map(Change::starts)
            .filter(|(layer, _)| *layer == Layer::Effect)
        {
            let sound = self
                .library
                .sounds()
                .iter()
                .find(|sound| sound.name == name);
            let sentence = prose::sentences(narration)
                .iter()
                .position(|sentence| sound.is_some_and(|sound| sound.called_for_by(sentence) > 0));
            self.order(Order {
                layer,
                sound: Some(name.to_owned()),
                sentence: sentence.unwrap_or(0),
            });
        }
    }

    fn order(&self, order: Order) {
        if let Some(worker) = &self.worker {
            worker.send(order);
        }
    }
}
